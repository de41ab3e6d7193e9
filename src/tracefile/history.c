// SPDX-License-Identifier: GPL-2.0
#include "base/map.h"
#include "base/mem.h"
#include "model/under_way.h"
#include "tracefile/item.h"
#include "tracefile/writer.h"

#define HISTORY_MAPPINGS 4096
#define EARLY_EVENTS (HISTORY_EVENTS / 2)
#define DROPPED_MODEL_BYTES (4 << 20)
#define WAIT_ENDS_MAX 65536

struct history {
	/* Three rings. The counts are of all that was ever added. */
	struct event *events;
	uint64_t event_count;
	/* The kernel's events that have left that ring. They are fewer, so these reach further. */
	struct event *early;
	uint64_t early_count;
	struct owned_mapping *mappings[HISTORY_MAPPINGS];
	uint64_t mapping_count;

	/* What the dropped events leave behind. This model knows what was under way then. */
	struct model *dropped;
	/* From the tid of a live task to the time at which its last dropped wait ended. */
	struct map wait_ends;
	uint64_t lost_until_ns[LOST_STREAM_COUNT];
	bool is_incomplete;
	bool engine_changed;
	enum engine engine;
};

static bool wants_no_lock(void *context, const struct lock_info *lock)
{
	(void)context;
	(void)lock;
	return false;
}

struct history *history_create(const struct stream_info *stream)
{
	struct history *history = mem_alloc(1, sizeof(*history));
	/* It follows every lock, counts none, and gets none of the kernel's events. */
	struct model_config config = { .stream = *stream,
				       .types = LOCK_TYPES_ALL,
				       .max_bytes = DROPPED_MODEL_BYTES,
				       .wants_lock = wants_no_lock };

	config.stream.has_sched = false;
	history->dropped = model_create(&config);
	history->events = mem_alloc(HISTORY_EVENTS, sizeof(*history->events));
	history->early = mem_alloc(EARLY_EVENTS, sizeof(*history->early));
	return history;
}

void history_destroy(struct history *history)
{
	if (!history)
		return;
	for (size_t i = 0; i < HISTORY_MAPPINGS; i++)
		free(history->mappings[i]);
	model_destroy(history->dropped);
	map_clear(&history->wait_ends, free);
	free(history->events);
	free(history->early);
	free(history);
}

static bool tells_of_a_cpu(const struct event *event)
{
	return event_is_about(event, SUBJECT_KERNEL) ||
	       (event->kind == EVENT_STACK && event->stack.reason == STACK_AT_SWITCH);
}

static void follow(struct history *history, const struct event *event)
{
	bool was_waiting = under_way_is_waiting(history->dropped, event->tid);

	model_feed(history->dropped, event);
	if (event->kind == EVENT_EXIT) {
		free(map_remove(&history->wait_ends, event->tid, 0));
	} else if (was_waiting && !under_way_is_waiting(history->dropped, event->tid)) {
		free(map_remove(&history->wait_ends, event->tid, 0));
		/* It fills only where exits go missing. */
		if (history->wait_ends.count < WAIT_ENDS_MAX)
			map_put(&history->wait_ends, event->tid, 0,
				mem_copy(&event->time_ns, 1, sizeof(event->time_ns)));
	}
}

static void drop(struct history *history, const struct event *event)
{
	if (tells_of_a_cpu(event)) {
		history->early[history->early_count++ % EARLY_EVENTS] = *event;
		return;
	}
	if (event->kind != EVENT_OTHER_WAIT)
		follow(history, event);
	if (event->kind == EVENT_ENGINE) {
		history->engine_changed = true;
		history->engine = event->engine;
	} else if (event->kind == EVENT_LOST) {
		uint64_t *until_ns = &history->lost_until_ns[event->lost.stream];

		*until_ns = MAX(*until_ns, event->lost.until_ns);
		history->is_incomplete |= event_marks_incomplete(event);
	}
}

void history_add(struct history *history, const struct event *event)
{
	struct event *slot = &history->events[history->event_count % HISTORY_EVENTS];

	if (event->kind == EVENT_SUMMARY || event->kind == EVENT_ORDER)
		return;
	if (history->event_count++ >= HISTORY_EVENTS)
		drop(history, slot);
	*slot = *event;
}

void history_add_mapping(struct history *history, uint32_t pid, const struct mapping *mapping)
{
	struct owned_mapping **slot =
		&history->mappings[history->mapping_count++ % HISTORY_MAPPINGS];

	free(*slot);
	*slot = owned_mapping_create(pid, mapping);
}

static void write_mappings(const struct history *history, struct writer *writer)
{
	for (uint64_t i = sub_or_zero(history->mapping_count, HISTORY_MAPPINGS);
	     i < history->mapping_count; i++) {
		const struct owned_mapping *owned = history->mappings[i % HISTORY_MAPPINGS];

		writer_add_mapping(writer, owned->pid, &owned->mapping);
	}
}

static void write_gap(struct writer *writer, enum lost_stream stream, uint64_t from_ns,
		      uint64_t until_ns)
{
	if (until_ns > from_ns)
		writer_add(writer, &(struct event){ .time_ns = from_ns,
						    .kind = EVENT_LOST,
						    .lost = { stream, 0, until_ns } });
}

/* The end of the holder's last dropped wait, if that came after since_ns; else 0. */
static uint64_t inner_wait_ns(const struct history *history, uint32_t holder, uint64_t since_ns)
{
	const uint64_t *ended_ns = map_get(&history->wait_ends, holder, 0);

	return ended_ns && *ended_ns > since_ns ? *ended_ns : 0;
}

/* The same for the holders that show only later, in the ring, as they hand these locks over. */
static uint64_t unseen_holders_wait_ns(const struct history *history, struct map *waits)
{
	uint64_t last_ns = 0;

	for (uint64_t i = 0; waits->count && i < HISTORY_EVENTS; i++) {
		const struct event *event =
			&history->events[(history->event_count + i) % HISTORY_EVENTS];
		uint64_t key = event->lock.shared ?: event->lock.address;
		uint32_t pid = event->lock.shared ? 0 : event->pid;
		bool names_holder = event->kind == EVENT_HANDOVER || event->kind == EVENT_OWNER;
		const struct event *wait = names_holder ? map_get(waits, key, pid) : NULL;

		if (!wait)
			continue;
		last_ns = MAX(last_ns, inner_wait_ns(history, event->tid, wait->time_ns));
		if (event->kind == EVENT_HANDOVER && !(event->flags & EVENT_READER))
			map_remove(waits, key, pid);
	}
	return last_ns;
}

/*
 * From when on the early events say rightly what the holders were doing. The lock events of a
 * holder's own waits are gone, and without them such a wait would pass for a sleep.
 */
static uint64_t explained_from_ns(const struct history *history, struct event *events, size_t count)
{
	uint64_t from_ns =
		MAX(history->lost_until_ns[LOST_KERNEL], history->lost_until_ns[LOST_LOCKS]);
	/* By its lock, the first wait whose holder is not known yet. */
	struct map waits = { 0 };

	if (history->early_count > EARLY_EVENTS)
		from_ns = MAX(from_ns, history->early[history->early_count % EARLY_EVENTS].time_ns);
	for (struct event *event = events; event && event < events + count; event++) {
		uint64_t key = event->lock.shared ?: event->lock.address;
		uint32_t pid = event->lock.shared ? 0 : event->pid;
		bool is_hold =
			(event->flags & (EVENT_SPIN_TRY | EVENT_LOCK_TAKEN)) == EVENT_SPIN_TRY;

		if (event->kind != EVENT_CALL && event->kind != EVENT_WAIT)
			continue;
		from_ns = MAX(from_ns,
			      inner_wait_ns(history, is_hold ? event->tid : event->lock.owner,
					    event->time_ns));
		if (event->kind == EVENT_WAIT && !map_get(&waits, key, pid))
			map_put(&waits, key, pid, event);
	}

	uint64_t unseen_ns = unseen_holders_wait_ns(history, &waits);

	map_clear(&waits, NULL);
	return MAX(from_ns, unseen_ns);
}

/* Merges the events of what is under way with the early ones from from_ns on. */
static void write_early(const struct history *history, struct writer *writer,
			const struct event *events, size_t count, uint64_t from_ns)
{
	size_t next = 0;

	for (uint64_t i = sub_or_zero(history->early_count, EARLY_EVENTS); i < history->early_count;
	     i++) {
		const struct event *early = &history->early[i % EARLY_EVENTS];

		while (next < count && events[next].time_ns <= early->time_ns)
			writer_add(writer, &events[next++]);
		if (early->time_ns >= from_ns)
			writer_add(writer, early);
	}
	while (next < count)
		writer_add(writer, &events[next++]);
}

/* Starts a trace whose first events are gone. */
static struct writer *start_in_mid_run(const struct history *history, struct writer_config config,
				       struct names *names, uint64_t oldest_ns)
{
	struct stream_info stream = *config.stream;
	AUTO_FREE struct event *events = NULL;
	size_t count = under_way_events(history->dropped, stream.types, oldest_ns, &events);

	stream.start_ns = count ? events[0].time_ns : oldest_ns;
	if (history->engine_changed) {
		stream.engine = history->engine;
		stream.has_counts = false;
	}
	config.stream = &stream;
	config.complete_ns = stream.start_ns < oldest_ns ? oldest_ns : 0;

	struct writer *writer = writer_create(&config, names);
	uint64_t explained_ns = explained_from_ns(history, events, count);
	uint64_t from_ns = MAX(MIN(explained_ns, oldest_ns), stream.start_ns);

	/* A gap in the lock events would void what is under way; one in the kernel's does not. */
	if (stream.has_sched)
		write_gap(writer, LOST_KERNEL, stream.start_ns, from_ns);
	write_early(history, writer, events, count, from_ns);
	for (enum lost_stream lost = 0; lost < LOST_STREAM_COUNT; lost++)
		write_gap(writer, lost, oldest_ns, history->lost_until_ns[lost]);
	if (history->is_incomplete)
		writer_add(writer, &(struct event){ .time_ns = oldest_ns, .kind = EVENT_LOST });

	struct quality quality = model_quality(history->dropped);

	for (size_t i = 0; i < UNSEEN_NOTES_MAX && quality.unseen[i]; i++)
		writer_add(writer, &(struct event){ oldest_ns, .kind = EVENT_UNSEEN,
						    .note = quality.unseen[i] });
	return writer;
}

int history_save(const struct history *history, const struct writer_config *config,
		 struct names *names, uint64_t end_ns)
{
	uint64_t first = sub_or_zero(history->event_count, HISTORY_EVENTS);
	uint64_t oldest_ns = history->events[first % HISTORY_EVENTS].time_ns;
	struct writer *writer = first ? start_in_mid_run(history, *config, names, oldest_ns)
				      : writer_create(config, names);

	write_mappings(history, writer);
	for (uint64_t i = first; i < history->event_count; i++)
		writer_add(writer, &history->events[i % HISTORY_EVENTS]);

	int error = writer_finish(writer, end_ns);

	writer_destroy(writer);
	return error;
}
