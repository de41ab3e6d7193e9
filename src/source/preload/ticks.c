// SPDX-License-Identifier: GPL-2.0
#include "source/preload/ticks.h"

#include <sched.h>
#include <string.h>

#define RATE_SAMPLE_NS (3 * NS_PER_MS)
/* The fastest of several short batches is one that nothing interrupted. */
#define BATCHES 16
#define BATCH_SIZE 128

/* The kernel keeps the counter as its clock only while it is steady and agrees across CPUs. */
static bool is_counter_trusted(void)
{
	AUTO_FCLOSE FILE *file =
		fopen("/sys/devices/system/clocksource/clocksource0/current_clocksource", "re");
	char name[32] = "";

	return file && fgets(name, sizeof(name), file) && !strcmp(name, ARCH_CLOCKSOURCE "\n");
}

static struct instant read_instant(const struct channel_settings *settings)
{
	struct instant best = { 0 };
	uint64_t narrowest = UINT64_MAX;

	for (int i = 0; i < 3; i++) {
		uint64_t before = channel_ordered_ticks(settings);
		uint64_t ns = clock_now_ns();
		uint64_t width = channel_ordered_ticks(settings) - before;

		if (width < narrowest) {
			narrowest = width;
			best = (struct instant){ settings->use_counter ? before + width / 2 : ns,
						 ns };
		}
	}
	return best;
}

void ticker_update(struct ticker *ticker, const struct channel_settings *settings)
{
	ticker->last = read_instant(settings);
	ticker->ns_per_tick = (double)(ticker->last.ns - ticker->first.ns) /
			      (double)MAX(ticker->last.ticks - ticker->first.ticks, 1);
}

uint64_t ticker_ns(const struct ticker *ticker, uint64_t ticks)
{
	double ago = (double)(int64_t)(ticker->last.ticks - ticks) * ticker->ns_per_tick;

	if (ticks > INT64_MAX || ago >= (double)ticker->last.ns)
		return 0;
	return ticker->last.ns - (uint64_t)(int64_t)MAX(ago, -(double)ticker->last.ns);
}

uint64_t ticker_ticks(const struct ticker *ticker, uint64_t ns)
{
	double ago = (double)sub_or_zero(ticker->last.ns, ns) / ticker->ns_per_tick;

	return sub_or_zero(ticker->last.ticks, (uint64_t)ago);
}

/* The steps below do what the library does, on memory of their own. */
struct rehearsal {
	const struct channel_settings *settings;
	struct channel_tally tally;
	struct channel_record record;
};

static void read_clock(volatile struct rehearsal *stage)
{
	stage->record.ticks = channel_ticks(stage->settings);
}

static void sum_pair(volatile struct rehearsal *stage)
{
	stage->tally.attempts++;
	stage->tally.acquisitions++;
	read_clock(stage);

	uint64_t ns = channel_ticks_to_ns(stage->settings,
					  channel_ticks(stage->settings) - stage->record.ticks);

	stage->tally.releases++;
	stage->tally.total_ns += ns;
	stage->tally.buckets[bucket_of(ns) % TALLY_BUCKETS]++;
}

static void send_record(volatile struct rehearsal *stage)
{
	read_clock(stage);
	stage->record = (struct channel_record){ .ticks = channel_ordered_ticks(stage->settings),
						 .cpu = (uint16_t)sched_getcpu() };
}

static uint64_t time_step(const struct channel_settings *settings,
			  void (*step)(volatile struct rehearsal *stage))
{
	struct rehearsal stage = { settings };
	uint64_t fastest = UINT64_MAX;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start = channel_ordered_ticks(settings);

		for (int i = 0; i < BATCH_SIZE; i++)
			step(&stage);

		uint64_t ticks = channel_ordered_ticks(settings) - start;

		fastest = MIN(fastest, ticks);
	}
	return fastest / BATCH_SIZE;
}

static void measure_cost(struct channel_settings *settings, struct probe_cost *cost)
{
	settings->hold_cost_ticks = time_step(settings, read_clock);

	uint32_t clock_ns = (uint32_t)channel_ticks_to_ns(settings, settings->hold_cost_ticks);

	cost->event_ns = (uint32_t)channel_ticks_to_ns(settings, time_step(settings, send_record));
	cost->call_ns = cost->event_ns;
	if (settings->send_all) {
		/* Between its two records the library reads the clock twice more. */
		cost->hold_ns = cost->event_ns + 2 * clock_ns;
	} else {
		cost->hold_ns = clock_ns;
		cost->summed_ns =
			(uint32_t)channel_ticks_to_ns(settings, time_step(settings, sum_pair));
	}
}

void ticker_start(struct ticker *ticker, struct channel_settings *settings, struct probe_cost *cost)
{
	settings->use_counter = is_counter_trusted();
	ticker->first = read_instant(settings);
	do {
		nanosleep(&(struct timespec){ .tv_nsec = RATE_SAMPLE_NS }, NULL);
		ticker_update(ticker, settings);
	} while (ticker->last.ns - ticker->first.ns < RATE_SAMPLE_NS);
	settings->ns_per_tick = (uint64_t)(ticker->ns_per_tick * 0x1p32);
	measure_cost(settings, cost);
}
