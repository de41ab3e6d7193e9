// SPDX-License-Identifier: GPL-2.0
/* The live source once it is armed: reading, stopping and taking it down. */
#include "base/log.h"
#include "base/mem.h"
#include "source/live/activity.h"
#include "source/live/census.h"
#include "source/live/libraries.h"
#include "source/live/lineage.h"
#include "source/live/load.h"
#include "source/live/locks.h"
#include "source/live/taps.h"
#include "source/live/targets.h"

/* How long a record may take from its time stamp to its ring: generous, and when room is short. */
#define MARGIN_NS (10 * NS_PER_MS)
#define PRESSED_MARGIN_NS (500 * NS_PER_US)
#define ROUND_NS (10 * NS_PER_MS)
#define CHORES_NS NS_PER_S

static struct live *live_of(struct source *source)
{
	return container_of(source, struct live, source);
}

void live_take_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct live *live = context;
	struct outbox *outbox = &live->outbox;

	if (live->sink) {
		if (live->sink->mapping)
			live->sink->mapping(live->sink->context, pid, mapping);
		return;
	}
	outbox->mappings =
		mem_grow(outbox->mappings, outbox->mapping_count, sizeof(*outbox->mappings));
	outbox->mappings[outbox->mapping_count] = (struct held_mapping){ pid, *mapping };
	outbox->mappings[outbox->mapping_count++].mapping.path = mem_strdup(mapping->path);
}

static void clear_outbox(struct outbox *outbox)
{
	for (size_t i = 0; i < outbox->mapping_count; i++)
		free((void *)outbox->mappings[i].mapping.path);
	free(outbox->mappings);
	free(outbox->events);
	*outbox = (struct outbox){ 0 };
}

static void empty_outbox(struct live *live)
{
	struct outbox *outbox = &live->outbox;

	for (size_t i = 0; i < outbox->mapping_count; i++)
		live_take_mapping(live, outbox->mappings[i].pid, &outbox->mappings[i].mapping);
	for (size_t i = 0; i < outbox->event_count; i++)
		live->sink->deliver(live->sink->context, &outbox->events[i]);
	clear_outbox(outbox);
}

static void emit_loss(struct live *live, enum lost_stream stream, uint64_t count, uint64_t until_ns)
{
	struct event event = {
		.time_ns = live_stream_ns(live),
		.kind = EVENT_LOST,
		.lost = { .stream = stream, .count = count, .until_ns = until_ns },
	};

	if (until_ns)
		event.lost.until_ns = MAX(until_ns, event.time_ns);
	live_emit(live, &event);
}

void live_count_lost(struct live *live, enum lost_stream stream, uint64_t count)
{
	if (count)
		emit_loss(live, stream, count, 0);
}

static void take_loss(struct live *live, const struct ring_entry *entry)
{
	enum lost_stream stream = entry->stream;

	if (entry->has_task)
		live->told_lost[stream] += entry->lost_count;
	if (entry->has_task && stream == LOST_LOCKS && entry->lost_until_ns) {
		spaces_doubt(live->spaces);
		live->roster.is_in_doubt = true;
	}
	live->gaps[stream] += entry->lost_until_ns >= live->source.info.start_ns;
	if (!live->gaps[stream]) /* it was over before the start */
		return;
	if (stream == LOST_LOCKS && entry->has_task != live_probes_in_instance(live))
		live->governor.window_events += entry->lost_count;
	emit_loss(live, stream, entry->lost_count, entry->lost_until_ns);
}

static void switch_engine(struct live *live)
{
	struct event event = { .time_ns = live->governor.switch_ns,
			       .kind = EVENT_ENGINE,
			       .engine = ENGINE_FUTEX };

	live_emit(live, &event);
	live->engine = ENGINE_FUTEX;
	live->governor.switch_ns = 0;
}

static void take_entry(void *context, const struct ring_entry *entry)
{
	struct live *live = context;

	if (live->governor.switch_ns && entry->time_ns >= live->governor.switch_ns)
		switch_engine(live);
	if (entry->kind == ENTRY_TRACE)
		formats_dispatch(live->formats, entry);
	else if (entry->kind == ENTRY_SIDE_BAND)
		roster_take_side_band(live, entry);
	else
		take_loss(live, entry);
}

bool live_catch_up(struct live *live)
{
	uint64_t now_ns = clock_now_ns();

	return merge_round(&live->merge, now_ns, now_ns + ROUND_NS, take_entry, live);
}

static void live_stop(struct source *source)
{
	struct live *live = live_of(source);

	if (live->stop_ns)
		return;
	live->stop_ns = clock_now_ns();
	if (!live->taps)
		return;
	if (live->instance)
		instance_record(live->instance, false);
	taps_stop(live);
	load_update(live);
}

static void count_duplicates(struct live *live)
{
	const struct perf_rings *locks = &live->perf.sets[RINGS_LOCKS];

	live->source.duplicates = 0;
	for (size_t i = 0; i < locks->count; i++)
		live->source.duplicates += locks->rings[i].duplicates;
}

static void check_cpus(struct live *live)
{
	if (live->has_new_cpus || sysconf(_SC_NPROCESSORS_ONLN) <= (long)live->perf.cpus.count)
		return;
	live->has_new_cpus = true;
	live_notice_missed(
		live, "a CPU has come online, and what runs on it is missed; start splat again");
	emit_loss(live, LOST_LOCKS, 0, UINT64_MAX);
}

static void do_chores(struct live *live)
{
	roster_sweep(live);

	bool is_done = targets_rescan(live);

	lineage_check_doubts(live);
	lineage_conclude(live);
	taps_prune(live);
	load_update(live);
	check_cpus(live);
	live->chores_ns = clock_now_ns() + (is_done ? CHORES_NS : 0);
}

/* A ring tells its count only with its next record, which may never have come. */
static void count_untold_losses(struct live *live)
{
	uint64_t lost[RINGS_COUNT] = { 0 };

	if (live->gaps[LOST_LOCKS] || live->gaps[LOST_STACKS])
		taps_losses(live, lost);
	live_count_lost(live, LOST_LOCKS,
			sub_or_zero(lost[RINGS_LOCKS], live->told_lost[LOST_LOCKS]));
	live_count_lost(live, LOST_STACKS,
			sub_or_zero(lost[RINGS_STACKS], live->told_lost[LOST_STACKS]));
	if (live->instance)
		live_count_lost(live, live_instance_stream(live),
				instance_untold_loss(live->instance));
}

static void deliver_uncounted(void *context, const struct event *event)
{
	const struct event_sink *sink = context;
	struct event marked = *event;

	if (event->kind >= EVENT_WAIT && event->kind <= EVENT_OWNER)
		marked.flags |= EVENT_UNCOUNTED;
	sink->deliver(sink->context, &marked);
}

static void end_round(struct live *live)
{
	uint64_t now_ns = live_stream_ns(live);

	if (live->governor.switch_ns && now_ns >= live->governor.switch_ns)
		switch_engine(live);
	if (live->has_ended) {
		count_untold_losses(live);
		lineage_conclude(live);
	}
	if (live->is_incomplete && !live->has_told_incomplete) {
		live->has_told_incomplete = true;
		emit_loss(live, LOST_LOCKS, 0, 0);
	}
	if (live->engine == ENGINE_FUTEX) {
		uint64_t settled_ns =
			futex_engine_flush(live->futex, now_ns, live->has_ended,
					   &(struct event_sink){ .deliver = deliver_uncounted,
								 .context = (void *)live->sink });

		now_ns = live->has_ended ? now_ns : settled_ns;
	}
	live->source.now_ns = MAX(live->source.now_ns, now_ns);
	count_duplicates(live);
}

static enum source_state read_round(struct live *live)
{
	bool is_hurried = merge_is_pressed(&live->merge) || live->stop_ns;
	uint64_t now_ns = clock_now_ns();
	uint64_t watermark_ns = now_ns - (is_hurried ? PRESSED_MARGIN_NS : MARGIN_NS);

	if (live->stop_ns)
		watermark_ns = MIN(watermark_ns, live->stop_ns);

	bool is_done = merge_round(&live->merge, watermark_ns, now_ns + ROUND_NS, take_entry, live);

	live->has_ended = is_done && watermark_ns == live->stop_ns;
	live->source.idle_ns = is_hurried ? PRESSED_MARGIN_NS : live->idle_ns;
	if (!live->stop_ns)
		census_keep_up(live);
	roster_expire(live);
	if (targets_are_gone(live))
		live_stop(&live->source);
	if (!live->stop_ns && now_ns >= live->chores_ns)
		do_chores(live);
	if (!live->stop_ns)
		load_govern(live);
	end_round(live);
	if (live->has_ended)
		return SOURCE_END;
	return is_done ? SOURCE_IDLE : SOURCE_BUSY;
}

static int live_read(struct source *source, const struct event_sink *sink)
{
	struct live *live = live_of(source);

	if (live->has_ended)
		return SOURCE_END;
	live->sink = sink;
	empty_outbox(live);

	enum source_state state = read_round(live);

	live->sink = NULL;
	return (int)state;
}

static stack_id live_blocked_stack(struct source *source, uint32_t pid, uint32_t tid)
{
	return futex_blocked_stack(live_of(source)->futex, pid, tid);
}

/* The instance cannot be removed while one of its files is open, nor a probe while it is in use. */
static void live_detach(struct source *source)
{
	struct live *live = live_of(source);

	live->has_ended = true;
	source->fd = -1;
	anchors_destroy(live->anchors);
	live->anchors = NULL;
	lineage_destroy(live);
	taps_destroy(live);
	merge_clear(&live->merge);
	perf_clear(&live->perf);
	instance_destroy(live->instance);
	live->instance = NULL;
	if (live->session)
		session_destroy(live->session);
	live->session = NULL;
}

static void live_destroy(struct source *source)
{
	struct live *live = live_of(source);

	live_detach(source);
	formats_destroy(live->formats);
	activity_destroy(live->activity);
	libraries_destroy(live->libraries);
	targets_destroy(live->targets);
	roster_clear(&live->roster);
	map_clear(&live->uncounted, NULL);
	futex_engine_destroy(live->futex);
	spaces_destroy(live->spaces);
	clear_outbox(&live->outbox);
	free(live->specs);
	free(live->groups);
	free(live);
}

const struct source_ops live_ops = {
	.read = live_read,
	.stop = live_stop,
	.blocked_stack = live_blocked_stack,
	.detach = live_detach,
	.destroy = live_destroy,
};
