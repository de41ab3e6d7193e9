// SPDX-License-Identifier: GPL-2.0
#include "symbols/roles.h"

#include <fnmatch.h>
#include <string.h>

/* The tables hold shell patterns, with a space after each. */

static const char c_wrappers[] =
	"mtx_lock mtx_trylock mtx_timedlock mtx_unlock mtx_init mtx_destroy "
	"cnd_wait cnd_timedwait cnd_signal cnd_broadcast cnd_init cnd_destroy "
	"gthread_mutex_* gthread_recursive_mutex_* gthread_cond_* glibcxx_rwlock_* "
	"gnu_cxx::__mutex::* gnu_cxx::__recursive_mutex::* gnu_cxx::__scoped_lock::* ";

/* What follows "std::", libc++'s version namespace and leading underscores. */
static const char std_wrappers[] =
	"mutex::* recursive_mutex::* timed_mutex::* recursive_timed_mutex::* timed_mutex_impl<* "
	"recursive_mutex_base::* shared_mutex::* shared_timed_mutex::* shared_mutex_pthread::* "
	"shared_mutex_cv::* shared_mutex_base::* lock_guard<* unique_lock<* scoped_lock<* "
	"shared_lock<* lock<* try_lock<* lock_first<* detail::__lock_impl<* "
	"detail::__try_lock_impl<* condition_variable::* condition_variable_any::* condvar::* "
	"libcpp_mutex_* libcpp_recursive_mutex_* libcpp_condvar_* glibcxx_rwlock_* "
	/* ~scoped_lock() unlocks through std::apply(). */
	"apply<std::scoped_lock<* apply_impl<std::scoped_lock<* invoke<std::scoped_lock<* "
	"invoke_impl<void,?std::scoped_lock<* "
	/* Rust, whose modules have moved between releases. */
	"sync::mutex::* sync::rwlock::* sync::condvar::* sync::barrier::* sync::poison::* "
	"sync::nonpoison::* sys::sync::mutex::* sys::sync::rwlock::* sys::sync::condvar::* "
	"sys::locks::* sys::unix::locks::* sys::pal::unix::locks::* sys::unix::futex::* "
	"sys::pal::unix::futex::* sys::futex::* sys::sync::futex::* sys_common::mutex::* "
	"sys_common::rwlock::* sys_common::condvar::* ";

static const char rust_guards[] = "core::ptr::drop_in_place*<std::sync::*Guard<* "
				  "core::mem::drop*<std::sync::*Guard<* ";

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

static const char start_functions[] = "__libc_start_main* __libc_start_call_main "
				      "libc_start_main_stage2 start_thread clone clone3 __clone "
				      "__clone3 ";

static const char c_library_files[] = "libc.so libc.so.* libc-2.*.so libpthread.so.* "
				      "libpthread-2.*.so ld-musl-* libc.musl-* ";

static bool matches(const char *patterns, const char *name)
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

static bool skip(const char **name, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(*name, prefix, length) != 0)
		return false;
	*name += length;
	return true;
}

static const char *without_underscores(const char *name)
{
	return name + strspn(name, "_");
}

bool roles_is_wrapper(const char *function)
{
	/* Rust writes a trait's method as "<Type as Trait>::method". */
	skip(&function, "<");
	if (!skip(&function, "std::"))
		return matches(c_wrappers, without_underscores(function)) ||
		       matches(rust_guards, function);
	skip(&function, "__1::");
	skip(&function, "_V2::");
	return matches(std_wrappers, without_underscores(function));
}

bool roles_is_c_library(const char *function)
{
	/* A program may well have its own lock() or wait(); musl's begin with underscores. */
	if (matches("lock unlock timedwait lockfile unlockfile futex_* condvar_* ", function))
		return matches("futex_wait futex_wake ", function);
	return matches(c_library, without_underscores(function));
}

bool roles_is_start(const char *function, bool beside_c_library)
{
	return matches("_start _start_c runtime.goexit* ", function) ||
	       (beside_c_library && matches(start_functions, function));
}

bool roles_is_c_library_file(const char *path)
{
	const char *slash = strrchr(path, '/');

	return matches(c_library_files, slash ? slash + 1 : path);
}
