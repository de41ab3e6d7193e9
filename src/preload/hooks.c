// SPDX-License-Identifier: GPL-2.0
/* Calls that take no lock, but change a thread's name, its signal stack or the mappings. */
#include <fcntl.h>
#include <stdarg.h>

#include "preload/rebind.h"
#include "preload/tracer.h"

EXPORT int pthread_setname_np(pthread_t renamed, const char *name)
{
	int result = REAL(pthread_setname_np)(renamed, name);

	if (!result)
		tracer_rename(renamed, name);
	return result;
}

EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
	int result = REAL(sigaltstack)(stack, old);

	if (!result && stack) {
		uintptr_t start = (uintptr_t)stack->ss_sp;
		size_t size = stack->ss_flags & SS_DISABLE ? 0 : stack->ss_size;

		thread.signal_stack = (struct address_range){ start, start + size };
	}
	return result;
}

static bool may_have_unloaded;

/* A new library may have its locks and its calls where the last one had its own. */
static void end_all_lives(void)
{
	uint64_t start = ticks_now();

	for (uint16_t at = 0; at < CHANNEL_CELLS; at++)
		ADD(cell_at(at)->life, 1);
	ADD(process.header->cost_ns, ns_since(start));
}

/*
 * The start-up code of every library calls this profiling hook, before its constructors. Standing
 * in front of dlopen() instead would change where that looks, which depends on its caller.
 */
void __gmon_start__(void); /* NOLINT(bugprone-reserved-identifier) */

EXPORT void __gmon_start__(void) /* NOLINT(bugprone-reserved-identifier) */
{
	mappings_note_code();
	if (!tracer_is_closed() && __atomic_exchange_n(&may_have_unloaded, false, __ATOMIC_ACQ_REL))
		end_all_lives();
	if (process_is_sandboxed())
		return;
	if (visit_is_under_way() || (!tracer_is_closed() && process.settings.check_order))
		rebind_object_at(__builtin_return_address(0));
}

EXPORT int dlclose(void *handle)
{
	int result = REAL(dlclose)(handle);

	STORE(may_have_unloaded, true);
	return result;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (flags & MAP_FIXED) {
		stack_exclude(address, size);
		mappings_note_unmapped(address, size);
	}

	void *start = REAL(mmap)(address, size, protection, flags, fd, offset);

	if (flags & MAP_SHARED && start != MAP_FAILED)
		mappings_note_shared(start, size);
	return start;
}

EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

EXPORT int mprotect(void *start, size_t size, int protection)
{
	if (!(protection & PROT_READ))
		stack_exclude(start, size);
	return REAL(mprotect)(start, size, protection);
}

EXPORT int munmap(void *start, size_t size)
{
	stack_exclude(start, size);
	mappings_note_unmapped(start, size);
	return REAL(munmap)(start, size);
}

EXPORT void *shmat(int id, const void *address, int flags)
{
	void *start = REAL(shmat)(id, address, flags);

	/* Only another system call would tell its size. */
	if (start != MAP_FAILED)
		mappings_note_shared(start, UINTPTR_MAX - (uintptr_t)start);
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

	if (sem != SEM_FAILED)
		mappings_note_shared(sem, sizeof(*sem));
	return sem;
}
