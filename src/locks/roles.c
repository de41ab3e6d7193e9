// SPDX-License-Identifier: GPL-2.0
#include "locks/roles.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* The tables hold shell patterns, with a space after each. */

/* Without leading underscores. */
static const char c_library[] =
	"pthread_* lll_* futex_* *_futex_wait* GI_* libc_* IO_* new_sem_* sem_wait sem_timedwait "
	"sem_clockwait sem_post condvar_* mtx_* cnd_* thrd_* call_once syscall syscall_cancel* "
	"internal_syscall_cancel syscall_cp* sccp cp_begin cp_end timedwait timedwait_cp wait lock "
	"unlock lockfile unlockfile flockfile funlockfile malloc calloc realloc free cfree memalign "
	"int_malloc int_free* int_realloc int_memalign arena_get2 arena_get_retry sysmalloc "
	"tcache_init malloc_consolidate new_do_write vfprintf* printf fprintf puts fputs fwrite "
	"fread fflush read write pread pread64 pwrite pwrite64 readv writev open open64 openat "
	"close fsync fdatasync msync sleep usleep nanosleep clock_nanosleep sched_yield pause poll "
	"ppoll select pselect epoll_wait epoll_pwait accept accept4 connect recv recvfrom recvmsg "
	"send sendto sendmsg waitpid wait4 ioctl mmap mmap64 munmap madvise restore_rt ";

static const char lockless[] =
	"pthread_cond_* pthread_mutex_* pthread_rwlock_* pthread_barrier_* pthread_*join* "
	"pthread_kill* pthread_sigmask pthread_once* sem_* semop semtimedop syscall read* write* "
	"pread* pwrite* open open64 openat* close fsync fdatasync *sleep pause sig* raise kill "
	"poll ppoll select pselect epoll_* accept* connect recv* send* wait* ioctl fcntl* flock "
	"lockf* msgrcv mq_* system IO_fgets fgets IO_getc getc getchar getline getdelim IO_fread "
	"fread *scanf ";

static const char start_functions[] = "__libc_start_main* __libc_start_call_main "
				      "libc_start_main_stage2 start_thread clone clone3 __clone "
				      "__clone3 ";

static const char c_library_files[] = "libc.so libc.so.* libc-2.*.so libpthread.so.* "
				      "libpthread-2.*.so ld-musl-* libc.musl-* ";

bool roles_matches(const char *patterns, const char *name)
{
	for (const char *end; (end = strchr(patterns, ' ')); patterns = end + 1) {
		char pattern[64];

		if (*patterns != *name && *patterns != '*')
			continue;
		snprintf(pattern, sizeof(pattern), "%.*s", (int)(end - patterns), patterns);
		if (!fnmatch(pattern, name, 0))
			return true;
	}
	return false;
}

static const char *without_underscores(const char *name)
{
	return name + strspn(name, "_");
}

const char *roles_public_name(const char *function)
{
	static const char *const prefixes[] = { "GI_", "libc_", "new_" };

	function = without_underscores(function);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (!strncmp(function, prefixes[i], strlen(prefixes[i])))
			function = without_underscores(function + strlen(prefixes[i]));
	}
	return function;
}

bool roles_keeps_no_lock(const char *function)
{
	return roles_matches(lockless, roles_public_name(function));
}

bool roles_is_c_library(const char *function)
{
	/* A program may well have its own lock() or wait(); musl's begin with underscores. */
	if (roles_matches("lock unlock timedwait lockfile unlockfile futex_* condvar_* ", function))
		return roles_matches("futex_wait futex_wake ", function);
	return roles_matches(c_library, without_underscores(function));
}

bool roles_is_start(const char *function, bool beside_c_library)
{
	return roles_matches("_start _start_c runtime.goexit* ", function) ||
	       (beside_c_library && roles_matches(start_functions, function));
}

bool roles_is_c_library_file(const char *path)
{
	return roles_matches(c_library_files, basename(path));
}

bool roles_is_loader_file(const char *path)
{
	return roles_matches("ld-linux* ld-2.*.so ld64.so.* ", basename(path));
}

bool roles_is_system_file(const char *path)
{
	return roles_is_c_library_file(path) || roles_is_loader_file(path);
}

/* The length of a word for a lock that begins at `at` in `name`, or 0. "Block" has none. */
static size_t lock_word_at(const char *name, const char *at)
{
	static const char *const words[] = { "mutex", "mtx",  "lock",	 "rwlock",    "spinlock",
					     "latch", "cond", "condvar", "semaphore", "barrier" };

	if (at > name && isalpha((unsigned char)at[-1]) && !isupper((unsigned char)*at))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		size_t length = strlen(words[i]);

		if (!strncasecmp(at, words[i], length) && !islower((unsigned char)at[length]))
			return length;
	}
	return 0;
}

bool roles_is_lock_type(const char *type)
{
	for (const char *at = type; *at && *at != '<'; at++) {
		const char *rest = at + lock_word_at(type, at);

		if (rest > at && (!*rest || *rest == '<' || !strcmp(rest, "_t")))
			return true;
	}
	return false;
}

bool roles_mentions_lock(const char *name)
{
	for (const char *at = name; *at; at++) {
		if (lock_word_at(name, at))
			return true;
	}
	return false;
}

bool roles_takes_lock(const char *function)
{
	return !roles_matches("*[Cc]ond* *[Ss]emaphore* *[Bb]arrier* ", function) &&
	       roles_mentions_lock(function);
}
