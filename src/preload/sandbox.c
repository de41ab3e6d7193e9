// SPDX-License-Identifier: GPL-2.0
/* Calls by which a program takes rights away from itself, and so from the library. */
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "preload/tracer.h"

/* Threads that start under a filter need slots that were mapped before. */
#define SPARE_SLOTS 128

static void update_mappings(void)
{
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, THIS_FRAME);

	if (self) {
		mappings_update_all(self);
		tracer_leave(self);
	}
}

static void map_spare_slots(void)
{
	uint32_t last = LOAD(process.header->slots_used) + SPARE_SLOTS;
	struct rlimit limit = { 0 };

	/* They would count against a limit that the program chose without them. */
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur == RLIM_INFINITY)
		channel_map_body(MIN(last, process.settings.slot_count - 1));
}

/* The strict mode also takes the CPU's counter away. */
static void enter_sandbox(bool is_strict)
{
	update_mappings();
	if (is_strict || !process.settings.use_counter)
		tracer_give_up();
	if (!tracer_is_closed() && !process_is_sandboxed()) {
		map_spare_slots();
		reader_demand_polling();
	}
	ADD(process.filters, 1);
}

static long check_sandbox(long result)
{
	if (result < 0)
		ADD(process.filters, -1);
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

	bool is_strict = words[0] == SECCOMP_MODE_STRICT;
	/* Without a filter, a program only asks whether the kernel has the feature. */
	bool is_sandbox = option == PR_SET_SECCOMP && (is_strict || words[1]);

	if (is_sandbox)
		enter_sandbox(is_strict);
	else if (option == PR_SET_TSC && words[0] == PR_TSC_SIGSEGV)
		tracer_give_up();
	else if (option == PR_SET_DUMPABLE)
		update_mappings();

	int result = REAL(prctl)(option, words[0], words[1], words[2], words[3]);

	if (option == PR_SET_NAME && !result)
		tracer_rename(pthread_self(), (const char *)words[0]);
	return is_sandbox ? (int)check_sandbox(result) : result;
}

static long call_seccomp(long operation, long flags, long filter)
{
	bool is_strict = operation == SECCOMP_SET_MODE_STRICT && !flags;

	if (!is_strict && !(operation == SECCOMP_SET_MODE_FILTER && filter))
		return REAL(syscall)(SYS_seccomp, operation, flags, filter);
	enter_sandbox(is_strict);
	return check_sandbox(REAL(syscall)(SYS_seccomp, operation, flags, filter));
}

/* glibc has no function for seccomp(). The other calls leave by a jump, and so show no frame here.
 */
EXPORT long pass_syscall(long number, long a, long b, long c, long d, long e,
			 long f) __asm__("syscall");

long pass_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_seccomp)
		return call_seccomp(a, b, c);
	if (number == SYS_prctl)
		return prctl((int)a, b, c, d, e);
	return REAL(syscall)(number, a, b, c, d, e, f);
}
