// SPDX-License-Identifier: GPL-2.0
#include "cli/family.h"

#include <errno.h>
#include <libproc2/pids.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "symbols/tasks.h"

#define GRACE_NS NS_PER_S
#define KILLED_WAIT_NS NS_PER_S
#define LOOK_EVERY_US 5000

enum {
	ITEM_PID,
	ITEM_PARENT,
	ITEM_BEGAN,
	ITEM_STATE,
	ITEM_THREADS
};

/* Members are keyed by pid and start time, so a reused pid is never taken for one. */
struct family {
	struct pids_info *info;
	pid_t child;
	struct map members;
};

static pid_t pid_of(const struct pids_stack *process, int item)
{
	return process->head[item].result.s_int;
}

/* Adds to `alive`, by pid, the members that still run and the children that they have got. */
static void find_alive(struct family *family, const struct pids_fetch *all, struct map *alive)
{
	for (size_t before = SIZE_MAX; before != alive->count;) {
		before = alive->count;
		for (int i = 0; i < all->counts->total; i++) {
			const struct pids_stack *process = all->stacks[i];
			uint64_t pid = (uint64_t)pid_of(process, ITEM_PID);
			uint64_t began = process->head[ITEM_BEGAN].result.ull_int;
			/* A process whose main thread has ended shows as a zombie too. */
			bool ended = process->head[ITEM_STATE].result.s_ch == 'Z' &&
				     pid_of(process, ITEM_THREADS) <= 1;

			if (ended || (pid != (uint64_t)family->child &&
				      !map_get(&family->members, pid, began) &&
				      !map_get(alive, (uint64_t)pid_of(process, ITEM_PARENT), 0)))
				continue;
			map_put(&family->members, pid, began, family);
			map_put(alive, pid, 0, family);
		}
	}
}

static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

/* Returns whether any member still ran and could be signalled. */
static bool family_signal(struct family *family, int signal)
{
	const struct pids_fetch *all =
		family->info ? procps_pids_reap(family->info, PIDS_FETCH_TASKS_ONLY) : NULL;
	struct map alive = { 0 };
	bool any = false;

	if (all)
		find_alive(family, all, &alive);
	else if (!has_ended(family->child))
		map_put(&alive, (uint64_t)family->child, 0, family);
	map_for_each(slot, &alive) {
		any |= !kill((pid_t)slot->a, signal);
		/* A stopped process takes no TERM until it runs. */
		if (signal == SIGTERM)
			kill((pid_t)slot->a, SIGCONT);
	}
	map_clear(&alive, NULL);
	return any;
}

static bool family_outlasts(struct family *family, int signal, uint64_t ns)
{
	uint64_t end_ns = clock_now_ns() + ns;

	while (family_signal(family, signal)) {
		if (clock_now_ns() > end_ns)
			return true;
		usleep(LOOK_EVERY_US);
	}
	return false;
}

static void reap(pid_t child)
{
	/* /proc may have hidden it. */
	int error = kill(child, SIGKILL) ? errno : 0;
	uint64_t end_ns = clock_now_ns() + (error ? 0 : KILLED_WAIT_NS);

	while (!waitpid(child, NULL, WNOHANG)) {
		if (clock_now_ns() >= end_ns) {
			log_notice("process %d still runs: %s; end it yourself", child,
				   error ? strerror(error) : "it is stuck in the kernel");
			return;
		}
		usleep(LOOK_EVERY_US);
	}
}

void family_end(pid_t child)
{
	enum pids_item items[] = {
		[ITEM_PID] = PIDS_ID_PID,	[ITEM_PARENT] = PIDS_ID_PPID,
		[ITEM_BEGAN] = PIDS_TICS_BEGAN, [ITEM_STATE] = PIDS_STATE,
		[ITEM_THREADS] = PIDS_NLWP,
	};
	struct family family = { .child = child };

	/* The numbers in another namespace's /proc are those of strangers here. */
	if (!tasks_proc_is_own() || procps_pids_new(&family.info, items, ARRAY_SIZE(items)) < 0)
		family.info = NULL;
	if (family_signal(&family, SIGTERM) && family_outlasts(&family, 0, GRACE_NS))
		family_outlasts(&family, SIGKILL, KILLED_WAIT_NS);
	reap(child);
	if (family.info)
		procps_pids_unref(&family.info);
	map_clear(&family.members, NULL);
}
