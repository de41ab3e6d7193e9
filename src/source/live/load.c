// SPDX-License-Identifier: GPL-2.0
#include "source/live/load.h"

#include <string.h>

#include "base/log.h"
#include "source/live/locks.h"
#include "source/live/taps.h"

#define GOVERNOR_WINDOW_NS (500 * NS_PER_MS)

/* The columns of /proc/stat: user, nice, system, idle, iowait, irq, softirq. */
static const bool column_is_busy[] = { true, true, true, false, false, true, true };

static uint64_t machine_busy_ns(void)
{
	AUTO_FCLOSE FILE *stat = fopen("/proc/stat", "re");
	char line[256];
	char *at = line + strlen("cpu");
	uint64_t ticks = 0;

	if (!stat || !fgets(line, sizeof(line), stat))
		return UNKNOWN;
	for (size_t i = 0; i < ARRAY_SIZE(column_is_busy); i++)
		ticks += strtoull(at, &at, 10) * column_is_busy[i];
	return ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

void load_start(struct live *live)
{
	live->start_busy_ns = live->system_wide ? machine_busy_ns() : taps_cpu_ns(live);
	live->governor = (struct governor){ .window_start_ns = live->source.info.start_ns };
}

void load_update(struct live *live)
{
	uint64_t busy_ns = live->system_wide ? machine_busy_ns() : taps_cpu_ns(live);

	live->source.target_cpu_ns =
		busy_ns == UNKNOWN ? UNKNOWN : sub_or_zero(busy_ns, live->start_busy_ns);
}

static void drop_to_futex(struct live *live, double share)
{
	uint64_t switch_ns = clock_now_ns();
	int error = locks_drop_to_futex(live);

	if (error) {
		log_notice(
			"the probes take %.0f%% of all CPU time, and the futex engine cannot take over: %s; name a target",
			100 * share, strerror(-error));
		live->config.max_overhead = 0;
		return;
	}
	live->governor.switch_ns = switch_ns;
	log_notice(
		"the probes took %.0f%% of all CPU time, over --max-overhead %g%%; going on with the futex engine, which sees only waits that sleep",
		100 * share, 100 * live->config.max_overhead);
}

/* The window is in the stream's time, so that catching up with a backlog does not look like load.
 */
void load_govern(struct live *live)
{
	struct governor *governor = &live->governor;
	uint64_t window_ns = live_stream_ns(live) - governor->window_start_ns;

	if (!live->system_wide || live->config.max_overhead <= 0 || live->engine != ENGINE_UPROBE ||
	    governor->switch_ns || window_ns < GOVERNOR_WINDOW_NS)
		return;

	double share = (double)governor->window_events * live->source.info.cost.event_ns /
		       ((double)window_ns * (double)live->perf.cpus.count);

	*governor = (struct governor){ .window_start_ns = live_stream_ns(live) };
	if (share > live->config.max_overhead)
		drop_to_futex(live, share);
}
