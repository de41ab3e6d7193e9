// SPDX-License-Identifier: GPL-2.0
#include "cli/housekeeping.h"

#include <errno.h>

#include "base/log.h"
#include "base/mem.h"

/* The CPUs that splat was started on, and those that it has moved to; both empty at first. */
static cpu_set_t first_cpus, own_cpus;
static bool is_batch;

/* Those of splat's CPUs on which no target may run, or that --cpus leaves out. */
static cpu_set_t find_spare_cpus(const struct options *options, const struct task_table *targets)
{
	cpu_set_t used = first_cpus, spare;

	if (targets->tasks.count) {
		CPU_ZERO(&used);
		map_for_each(slot, &targets->tasks) {
			cpu_set_t allowed;

			if (!sched_getaffinity((pid_t)slot->a, sizeof(allowed), &allowed))
				CPU_OR(&used, &used, &allowed);
		}
	}
	if (options->has_cpus)
		CPU_AND(&used, &used, &options->cpus);
	CPU_XOR(&spare, &first_cpus, &used);
	CPU_AND(&spare, &spare, &first_cpus);
	return spare;
}

/* A thread that has chosen a CPU for itself stays there. */
static void move_threads(const cpu_set_t *cpus)
{
	AUTO_FREE uint32_t *tids = NULL;
	size_t count = tasks_list_ids((uint32_t)getpid(), &tids);

	for (size_t i = 0; i < count; i++) {
		cpu_set_t own;

		if (!sched_getaffinity((pid_t)tids[i], sizeof(own), &own) &&
		    CPU_EQUAL(&own, &first_cpus))
			sched_setaffinity((pid_t)tids[i], sizeof(*cpus), cpus);
	}
	own_cpus = *cpus;
	sched_setaffinity(0, sizeof(*cpus), cpus);
}

int housekeeping_check(const struct options *options)
{
	const cpu_set_t *cpus = &options->housekeeping_cpus;

	sched_getaffinity(0, sizeof(first_cpus), &first_cpus);
	if (!CPU_COUNT(cpus))
		return 0;
	if (sched_setaffinity(0, sizeof(*cpus), cpus))
		return log_error(
			-errno,
			"--house-keeping: splat may run on none of those CPUs; choose from those that 'taskset -cp $$' lists");
	sched_setaffinity(0, sizeof(first_cpus), &first_cpus);
	return 0;
}

void housekeeping_begin(const struct options *options, const struct task_table *targets)
{
	/* A batch task keeps its share of the CPU, but waits for the running task's slice to end.
	 */
	is_batch = sched_getscheduler(0) == SCHED_OTHER &&
		   !sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });

	cpu_set_t cpus = CPU_COUNT(&options->housekeeping_cpus) ? options->housekeeping_cpus
								: find_spare_cpus(options, targets);

	if (CPU_COUNT(&cpus))
		move_threads(&cpus);
}

static void schedule_as(int policy, const cpu_set_t *cpus)
{
	if (is_batch)
		sched_setscheduler(0, policy, &(struct sched_param){ 0 });
	if (CPU_COUNT(&own_cpus))
		sched_setaffinity(0, sizeof(*cpus), cpus);
}

void housekeeping_pause(void)
{
	/* Nor does a child get the nice value that splat takes in a flood. */
	schedule_as(SCHED_OTHER | SCHED_RESET_ON_FORK, &first_cpus);
}

void housekeeping_resume(void)
{
	schedule_as(SCHED_BATCH, &own_cpus);
}
