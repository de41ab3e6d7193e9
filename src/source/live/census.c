// SPDX-License-Identifier: GPL-2.0
#include "source/live/census.h"

#include <dirent.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "source/live/lineage.h"
#include "source/live/taps.h"
#include "symbols/tasks.h"

/* How long splat chases threads: before the start, and when it also has to obey Ctrl-C. */
#define CHASE_NS (2 * NS_PER_S)
#define LATE_CHASE_NS (300 * NS_PER_MS)
/* One slow step is no reason to give up. */
#define LEAST_SETBACKS 4
/* Longer than a fork is kept from its CPU on a busy machine. Slower ones are taken up late. */
#define FORK_WAIT_NS (50 * NS_PER_MS)
#define FORK_POLL_US 500

void census_demand(struct live *live, uint32_t pid)
{
	map_put(&live->uncounted, pid, 0, live);
}

/*
 * The threads that were alive from before_ns until now, and that have their events or will never
 * run again. The kernel counts a thread for a while after its exit, a main thread to the end.
 */
static size_t count_known(const struct live *live, uint32_t pid, uint64_t before_ns)
{
	const struct live_process *process = map_get(&live->roster.processes, pid, 0);
	size_t count = 0;

	for (const struct live_task *task = process ? process->tasks : NULL; task;
	     task = task->next) {
		if (task->known_ns < before_ns)
			count += !task->gone_ns || tasks_exists(pid, task->tid);
	}
	return count;
}

static bool is_complete(struct live *live, uint32_t pid)
{
	uint64_t before_ns = clock_now_ns();
	size_t threads = tasks_count(pid);

	if (!live_catch_up(live) || lineage_has_suspects(live) || live->roster.is_in_doubt)
		return false;
	return count_known(live, pid, before_ns) >= threads;
}

/* A stray may soon make the next thread and exit, so this must be quicker than tasks_list(). */
static int attach_strays(struct live *live, uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task", pid);
	AUTO_CLOSEDIR DIR *threads = opendir(path);
	int error = 0;

	roster_expire(live);
	for (const struct dirent *entry; !error && threads && (entry = readdir(threads));) {
		uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (!tid || roster_get(&live->roster, tid))
			continue;
		/* Its fork may have been recorded since the last look. */
		live_catch_up(live);
		if (!roster_get(&live->roster, tid))
			error = lineage_attach(live, roster_add(live, pid, tid, NULL));
		if (live_has_started(live))
			taps_complain(live, tid, error);
	}
	return error;
}

static uint32_t first_uncounted(const struct live *live)
{
	map_for_each(slot, &live->uncounted)
		return (uint32_t)slot->a;
	return 0;
}

static void give_up(struct live *live, uint32_t pid)
{
	map_clear(&live->uncounted, NULL);
	if (!pid || live->has_lost_count)
		return;
	live->has_lost_count = true;
	live_notice_missed(
		live,
		"the threads of process %u come and go faster than splat can attach to them, so some may be missed; run it as splat's command instead",
		pid);
}

int census_take(struct live *live)
{
	uint64_t end_ns = clock_now_ns() + (live_has_started(live) ? LATE_CHASE_NS : CHASE_NS);
	int error = 0;

	for (unsigned int setbacks = 0; !error;) {
		bool is_level = live_catch_up(live);

		roster_sweep(live);

		bool has_adopted = lineage_adopt(live);
		uint32_t pid = first_uncounted(live);

		/* Behind a backlog nothing can be counted, and later rounds go on. */
		if ((!has_adopted && !pid) || (!is_level && live_has_started(live)) ||
		    io_is_told_to_stop())
			return 0;
		if (!has_adopted && is_complete(live, pid)) {
			map_remove(&live->uncounted, pid, 0);
		} else if (++setbacks > LEAST_SETBACKS && clock_now_ns() >= end_ns) {
			give_up(live, pid);
			return 0;
		} else if (!has_adopted) {
			error = attach_strays(live, pid);
		}
	}
	map_clear(&live->uncounted, NULL);
	return error;
}

int census_take_last(struct live *live)
{
	uint64_t end_ns = clock_now_ns() + FORK_WAIT_NS;

	for (;;) {
		lineage_check_doubts(live);

		int error = census_take(live);

		if (error || clock_now_ns() >= end_ns || !lineage_has_doubts(live))
			return error;
		usleep(FORK_POLL_US);
	}
}

void census_keep_up(struct live *live)
{
	if (lineage_has_suspects(live) || live->uncounted.count)
		census_take(live);
}
