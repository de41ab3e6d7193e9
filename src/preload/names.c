// SPDX-License-Identifier: GPL-2.0
/* Calls that take no lock but change what threads, code and locks are called. */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "preload/locks.h"

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
	int result = REAL(pthread_setname_np)(thread, name);

	if (!result)
		tracer_rename(thread, name);
	return result;
}

EXPORT int prctl(int option, ...)
{
	unsigned long words[4];
	va_list list;

	va_start(list, option);
	for (size_t at = 0; at < ARRAY_SIZE(words); at++)
		words[at] = va_arg(list, unsigned long);
	va_end(list);

	int result = REAL(prctl)(option, words[0], words[1], words[2], words[3]);

	if (option == PR_SET_NAME && !result)
		tracer_rename(pthread_self(), NULL);
	return result;
}

/*
 * The start-up code of every library calls this profiling hook, before its constructors. Standing
 * in front of dlopen() instead would change where that looks, which depends on its caller.
 */
void __gmon_start__(void); /* NOLINT(bugprone-reserved-identifier) */

EXPORT void __gmon_start__(void) /* NOLINT(bugprone-reserved-identifier) */
{
	ADD(process.code_changes, 1);
}

/* Sanitizers map memory before the dynamic linker can be asked for anything. */
EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *start = LOAD(real.found) ? real.mmap(address, size, protection, flags, fd, offset)
				       : (void *)syscall(SYS_mmap, address, size, (long)protection,
							 (long)flags, (long)fd, offset);

	if (flags & MAP_SHARED)
		ADD(process.shared_changes, 1);
	return start;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT void *shmat(int id, const void *address, int flags)
{
	void *start = REAL(shmat)(id, address, flags);

	ADD(process.shared_changes, 1);
	return start;
}

EXPORT sem_t *sem_open(const char *name, int flags, ...)
{
	mode_t mode = 0;
	unsigned int value = 0;

	if (flags & O_CREAT) {
		va_list list;

		va_start(list, flags);
		mode = va_arg(list, mode_t);
		value = va_arg(list, unsigned int);
		va_end(list);
	}

	sem_t *sem = REAL(sem_open)(name, flags, mode, value);

	ADD(process.shared_changes, 1);
	return sem;
}
