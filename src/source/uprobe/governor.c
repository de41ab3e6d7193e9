// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/governor.h"

#include "probe/hits.h"
#include "symbols/tasks.h"

#define WINDOW_NS (50 * NS_PER_MS)
/* One window over the limit is only a burst, if later ones make up for it before the next. */
#define HOT_WINDOWS 2
/* Looking may take this fraction of a CPU. */
#define LOOK_SHARE 100
#define LONGEST_WINDOW_NS (500 * NS_PER_MS)
/* No probe's record is smaller. */
#define RECORD_BYTES 64
/* For a hit whose cost could not be measured. */
#define USUAL_HIT_NS 2000

struct reading {
	uint64_t time_ns;
	/* Written to the rings of lock events, which is cheap to find out. */
	uint64_t bytes;
	bool is_ring_filling;
	/* These take a system call for each event and thread. UNKNOWN if they were not read. */
	uint64_t hits;
	uint64_t cpu_ns;
};

static struct reading read_rings(const struct recorder *recorder)
{
	const struct perf_rings *set = &recorder->perf.sets[RINGS_LOCKS];
	struct reading reading = { clock_now_ns(), .hits = UNKNOWN };

	for (size_t i = 0; i < set->count; i++) {
		const struct perf_event_mmap_page *control = set->rings[i].control;
		uint64_t tail = __atomic_load_n(&control->data_tail, __ATOMIC_RELAXED);
		uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_RELAXED);

		reading.bytes += head;
		reading.is_ring_filling |= head - tail > set->rings[i].size / 2;
	}
	return reading;
}

static void read_counts(const struct governor *governor, struct reading *reading)
{
	struct recorder *recorder = governor->recorder;

	reading->hits = governor->uses_instance ? hits_count(session_name(recorder->session))
						: task_events_probe_hits(&recorder->events);
	reading->cpu_ns = task_events_cpu_ns(&recorder->events);
	reading->time_ns = clock_now_ns();
}

/*
 * Of all CPUs for the whole system. Else of the targets' CPU time, or of what one busy thread would
 * get if that is more.
 */
static double share_of(const struct governor *governor, double hits, uint64_t window_ns,
		       double cpu_ns)
{
	const struct recorder *recorder = governor->recorder;
	uint32_t hit_ns = recorder->producer.stream->source.info.cost.event_ns ?: USUAL_HIT_NS;
	double one_ns = (double)window_ns * governor->fair_share;
	double whole_ns = recorder->targets.is_system
				  ? (double)window_ns * (double)recorder->perf.cpus.count
				  : MAX(one_ns, cpu_ns);

	return MIN(hits * hit_ns / whole_ns, 1.0);
}

/* The counts were last read at `counted`, which may be before the window. The rings divide them. */
static double share_in_window(const struct governor *governor, const struct reading *counted,
			      const struct reading *before, const struct reading *now)
{
	uint64_t window_ns = now->time_ns - before->time_ns;
	double hits = (double)sub_or_zero(now->hits, counted->hits);
	double cpu_ns = (double)sub_or_zero(now->cpu_ns, counted->cpu_ns);

	if (before->hits == UNKNOWN) {
		hits *= (double)(now->bytes - before->bytes + 1) /
			(double)(now->bytes - counted->bytes + 1);
		cpu_ns *= (double)window_ns / (double)(now->time_ns - counted->time_ns);
	}
	return share_of(governor, hits, window_ns, cpu_ns);
}

/* Whether the counts are worth reading. Until the start, nothing is written to the rings. */
static bool may_be_hot(const struct governor *governor, const struct reading *before,
		       const struct reading *now)
{
	uint64_t started_ns = governor->recorder->producer.stream->source.started_ns;

	return governor->uses_instance || !started_ns || before->time_ns < started_ns ||
	       now->is_ring_filling ||
	       share_of(governor, (double)(now->bytes - before->bytes) / RECORD_BYTES,
			now->time_ns - before->time_ns, 0) > governor->max_overhead;
}

static uint64_t own_cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/* Returns false if it is told to quit first. */
static bool await_overhead(struct governor *governor)
{
	const struct source *source = &governor->recorder->producer.stream->source;
	struct reading before = read_rings(governor->recorder), now;
	uint64_t window_ns = WINDOW_NS;
	/* What the probes have cost beyond their limit, less what they have saved since. */
	double excess_ns = 0;

	read_counts(governor, &before);

	struct reading counted = before;

	for (unsigned int hot_windows = 0; hot_windows < HOT_WINDOWS; before = now) {
		if (urgent_sleep(&governor->thread, -1, before.time_ns + window_ns) == URGENT_QUIT)
			return false;

		uint64_t look_began_ns = own_cpu_ns();

		now = read_rings(governor->recorder);
		governor->fair_share = tasks_fair_share();
		governor->is_suspicious = hot_windows || may_be_hot(governor, &before, &now);
		governor->share = 0;
		if (governor->is_suspicious) {
			read_counts(governor, &now);
			governor->share = share_in_window(governor, &counted, &before, &now);
			counted = now;
		}
		excess_ns += (governor->share - governor->max_overhead) *
			     (double)(now.time_ns - before.time_ns);
		excess_ns = MAX(excess_ns, 0);
		hot_windows = excess_ns > 0
				      ? hot_windows + (governor->share > governor->max_overhead)
				      : 0;
		governor->is_suspicious = hot_windows;
		window_ns = WINDOW_NS;
		if (hot_windows)
			continue;
		/* A window that the start cuts through says little about the run. */
		if (source->started_ns && before.time_ns >= source->started_ns)
			governor->cleared_ns = now.time_ns;
		window_ns = MIN(MAX((own_cpu_ns() - look_began_ns) * LOOK_SHARE, WINDOW_NS),
				LONGEST_WINDOW_NS);
	}
	return true;
}

static void *govern(void *context)
{
	struct governor *governor = context;

	if (!await_overhead(governor))
		return NULL;
	governor->dropping_ns = clock_now_ns();
	governor->remove_probes(governor);
	governor->dropped_ns = clock_now_ns();
	return NULL;
}

int governor_start(struct governor *governor)
{
	return urgent_start(&governor->thread, URGENT_ABOVE_NORMAL, govern, governor);
}
