// SPDX-License-Identifier: GPL-2.0
#include "cli/doctor.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/utsname.h>

#include "base/mem.h"
#include "base/standalone.h"
#include "base/text.h"
#include "model/event.h"
#include "probe/group.h"
#include "probe/kernel.h"
#include "probe/leftover.h"
#include "probe/plan.h"
#include "source/filter/filter.h"
#include "source/preload.h"

static const struct obstacle no_libc = {
	-ENOEXEC,
	"the default C library cannot be probed",
	"name another with --lib, or use --engine futex",
};
static const struct obstacle no_futex_events = {
	-EOPNOTSUPP,
	"this kernel has no system call events",
	"boot one with CONFIG_FTRACE_SYSCALLS, or use --engine preload",
};
static const struct obstacle no_preload_library = {
	-ENOENT,
	"libsplat-preload.so is missing",
	"run 'make' or 'make install' again, or reinstall the package",
};

/* Kernel events that splat can do without. */
static const struct {
	const char *file;
	const char *purpose;
} optional_events[] = {
	{ "events/syscalls/sys_enter_futex", "waits that sleep" },
	{ "events/sched/sched_switch", "what a holder did" },
	{ "events/irq/irq_handler_entry", "time in interrupts" },
	{ "events/nmi/nmi_handler", "time in NMIs" },
	{ "events/workqueue/workqueue_execute_start", "kworkers' functions" },
};

static PRINTF_LIKE(3, 4) void say(FILE *out, const char *topic, const char *format, ...)
{
	char line[PATH_MAX], printable[PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	fprintf(out, "%-16s %s\n", topic, text_printable(printable, sizeof(printable), line));
}

static void check_kernel(FILE *out)
{
	struct utsname system;

	if (!uname(&system))
		say(out, "kernel", "%s %s on %s", system.sysname, system.release, system.machine);
	say(out, "return probes", "%s",
	    kernel_return_probes_are_safe() ? "safe"
					    : "can kill programs here, so splat never uses one");
	say(out, "PID namespace", "%s",
	    kernel_in_first_pid_namespace()
		    ? "the machine's own"
		    : "a container's: only its processes can be traced; for all, run on the host");
}

static void check_events(FILE *out)
{
	bool has_all = true;

	for (size_t i = 0; i < ARRAY_SIZE(optional_events); i++) {
		if (kernel_has_tracefs_file(optional_events[i].file))
			continue;
		say(out, "kernel events", "no %s: splat cannot tell %s", optional_events[i].file,
		    optional_events[i].purpose);
		has_all = false;
	}
	if (has_all)
		say(out, "kernel events", "all that the analysis uses");
}

static void check_leftovers(FILE *out)
{
	size_t count = leftover_find(NULL);

	if (count)
		say(out, "leftovers",
		    "of %zu dead run%s; the next run removes them: splat --engine futex -- true",
		    count, count == 1 ? "" : "s");
	else
		say(out, "leftovers", "none");
	if (kernel_has_tracefs_file("events/splat"))
		say(out, "lasting probes", "defined; 'splat probes remove' removes them");
}

/* Returns whether tracefs can be looked into. */
static bool check_tracefs(FILE *out)
{
	const struct obstacle *obstacle = kernel_tracefs_obstacle();
	const char *path = kernel_tracefs_path();
	bool lacks_rights = obstacle && obstacle->error == -EACCES;

	say(out, "rights", "user %u, %s", geteuid(),
	    lacks_rights ? "who may not trace" : (obstacle ? "not checked" : "who may trace"));
	if (obstacle && !lacks_rights)
		say(out, "tracefs", "%s", obstacle->cause);
	else if (path)
		say(out, "tracefs", "mounted at %s", path);
	else
		say(out, "tracefs", "not mounted, so its events are not checked; splat mounts it");
	return path && !obstacle;
}

static void check_filter(FILE *out)
{
	const char *refusal;
	struct filter_config smallest = { &(struct cpu_list){ &(uint16_t){ 0 }, 1 },
					  .stack_bytes = sizeof(uint64_t), .wants_sched = true };

	filter_destroy(filter_create(&smallest, &refusal));
	if (refusal)
		say(out, "in-kernel filter",
		    "not in use, so perf events do its work, at a higher cost: %s", refusal);
	else
		say(out, "in-kernel filter", "in use (BPF)");
}

static bool check_libc(FILE *out)
{
	struct library *library = library_open_default();
	struct plan plan;

	if (!library) {
		say(out, "C library", "no glibc with lock functions was found");
		return false;
	}

	bool works = plan_make(&plan, library, LOCK_TYPES_DEFAULT,
			       group_limit_returns(EXIT_PROBES_PREFERRED));

	if (works)
		say(out, "C library", "%s: glibc, %zu probes", library_path(library), plan.count);
	else
		say(out, "C library", "%s: %s %s", library_path(library), plan.function,
		    plan.problem);
	plan_clear(&plan);
	library_destroy(library);
	return works;
}

static bool check_preload_library(FILE *out)
{
	if (IS_STANDALONE) {
		say(out, "preload library", "inside this static program");
		return true;
	}

	AUTO_FREE char *path = preload_find_library();

	say(out, "preload library", "%s", path ?: "not found");
	return path;
}

static bool judge(FILE *out, enum engine engine, const struct obstacle *obstacle)
{
	AUTO_FREE char *topic = mem_printf("%s engine", engine_names[engine]);

	if (!obstacle) {
		say(out, topic, "works");
		return true;
	}
	say(out, topic, "does not work: %s", obstacle->cause);
	say(out, "", "fix: %s", obstacle->fix);
	return false;
}

int doctor_run(FILE *out)
{
	bool sees_tracefs = check_tracefs(out);

	check_kernel(out);
	if (sees_tracefs) {
		check_events(out);
		check_leftovers(out);
	}
	check_filter(out);

	bool has_libc = check_libc(out);
	bool has_preload_library = check_preload_library(out);
	const struct obstacle *uprobe = kernel_uprobe_obstacle() ?: kernel_perf_obstacle();
	const struct obstacle *futex = kernel_tracefs_obstacle() ?: kernel_perf_obstacle();

	if (!uprobe && !has_libc)
		uprobe = &no_libc;
	if (!futex && sees_tracefs && !kernel_has_tracefs_file("events/syscalls/sys_enter_futex"))
		futex = &no_futex_events;
	fputc('\n', out);

	bool works = judge(out, ENGINE_UPROBE, uprobe);

	works |= judge(out, ENGINE_FUTEX, futex);
	works |= judge(out, ENGINE_PRELOAD, has_preload_library ? NULL : &no_preload_library);
	return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
