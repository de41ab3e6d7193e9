// SPDX-License-Identifier: GPL-2.0
#include "cli/hang_main.h"

#include <errno.h>
#include <signal.h>

#include "base/log.h"
#include "cli/outfile.h"
#include "source/inspect/inspect.h"
#include "source/kernel/targets.h"

static int report_refusal(int error, uint32_t pid)
{
	if (error == -ESRCH)
		return log_error(error, "process %u has exited; name one that runs", pid);
	if (error == -ENOEXEC)
		return log_error(
			error, "process %u is 32-bit, or for another CPU; try 'gdb -p %u' instead",
			pid, pid);
	return log_error(error, "process %u may not be read by this user; run splat %s", pid,
			 geteuid() ? "as root" : "with CAP_SYS_PTRACE");
}

/* The processes that were named by number must all be there. Of the others, one is enough. */
static int add_processes(struct inspector *inspector, const struct targets *targets,
			 const struct options *options)
{
	size_t added = 0, refused = 0;
	uint32_t refused_pid = 0;
	int refusal = 0;

	for (size_t i = 0; i < targets->count; i++) {
		uint32_t pid = targets->choices[i].pid;
		int error = inspector_add(inspector, pid);

		if (error && i < options->pids.count)
			return report_refusal(error, pid);
		added += !error;
		if (error && error != -ESRCH && !refused++) {
			refusal = error;
			refused_pid = pid;
		}
	}
	if (!added && refused)
		return report_refusal(refusal, refused_pid);
	if (!added)
		return log_error(-ESRCH, "%s: no process runs there; see 'ps -eo pid,comm,cgroup'",
				 targets->heading);
	if (refused)
		log_notice("leaving out %zu process%s that cannot be read, such as %u", refused,
			   refused == 1 ? "" : "es", refused_pid);
	return 0;
}

/* Returns whether any thread is. */
static bool mark_wanted(struct hang *hang, const struct targets *targets)
{
	struct map chosen = { 0 };
	bool has_any = false;

	for (size_t i = 0; i < targets->count; i++)
		map_put(&chosen, targets->choices[i].pid, targets->choices[i].tid, hang);
	for (size_t i = 0; i < hang->count; i++) {
		struct seen_thread *thread = hang->threads[i];

		thread->is_wanted = map_get(&chosen, thread->task.pid, 0) ||
				    map_get(&chosen, thread->task.pid, thread->task.tid);
		has_any |= thread->is_wanted;
	}
	map_clear(&chosen, NULL);
	return has_any;
}

static int print(struct outfile *output, struct names *names, const struct hang *hang,
		 const char *target, enum format format)
{
	int error = outfile_begin(output);

	if (error)
		return error;
	view_print_hang(output->file, names, hang, target, format);
	error = outfile_flush(output) ?: outfile_close(output);
	return error == -EPIPE ? 0 : error;
}

static int look(struct hang *hang, struct inspector *inspector, struct targets *targets,
		const struct options *options)
{
	struct target target = { .pids = options->pids.ids,
				 .pid_count = options->pids.count,
				 .comm = options->comm,
				 .cgroup = options->cgroup,
				 .with_children = options->children };
	int error = targets_find(targets, &target) ?: add_processes(inspector, targets, options);

	if (error)
		return error;
	targets_notice_left_out(targets);
	inspector_look(inspector, hang);
	if (!mark_wanted(hang, targets))
		return log_error(-ESRCH, "%s exited while splat looked; name a process that runs",
				 targets->heading);
	hang_analyze(hang);
	return 0;
}

int hang_main(const struct options *options)
{
	CLEANUP(targets_clear) struct targets targets = { 0 };
	CLEANUP(hang_clear) struct hang hang = { 0 };
	struct outfile output = { 0 };
	struct names *names = names_create();

	names_set_definitions(names, options->definitions);
	signal(SIGPIPE, SIG_IGN);

	struct inspector *inspector = inspector_create(names);
	int error = outfile_open(&output, options->output, NULL)
			    ?: look(&hang, inspector, &targets, options);

	if (!error)
		error = print(&output, names, &hang, targets.heading, options->view.format);
	outfile_close(&output);
	inspector_destroy(inspector);
	names_destroy(names);
	if (error)
		return STATUS_ERROR;
	return hang.chain_count && chain_is_dead(hang.chains[0]) ? STATUS_HIT : STATUS_OK;
}
