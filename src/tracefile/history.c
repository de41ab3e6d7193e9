// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "tracefile/backlog.h"
#include "tracefile/item.h"
#include "tracefile/writer.h"

#define HISTORY_MAPPINGS 4096
#define EARLY_EVENTS (HISTORY_EVENTS / 2)

struct history {
	/* Three rings. The counts are of all that was ever added. */
	struct event *events;
	uint64_t event_count;
	/* The kernel's events that have left that ring. They are fewer, so these reach further. */
	struct event *early;
	uint64_t early_count;
	struct owned_mapping *mappings[HISTORY_MAPPINGS];
	uint64_t mapping_count;

	/* What the dropped events leave behind. */
	struct backlog backlog;
	uint64_t lost_until_ns[LOST_STREAM_COUNT];
	bool is_incomplete;
	bool engine_changed;
	enum engine engine;
};

struct history *history_create(void)
{
	struct history *history = mem_alloc(1, sizeof(*history));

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
	backlog_clear(&history->backlog);
	free(history->events);
	free(history->early);
	free(history);
}

static bool tells_of_a_cpu(const struct event *event)
{
	return event_is_about(event, SUBJECT_KERNEL) ||
	       (event->kind == EVENT_STACK && event->stack.reason == STACK_AT_SWITCH);
}

static void drop(struct history *history, const struct event *event)
{
	backlog_add(&history->backlog, event);
	if (tells_of_a_cpu(event)) {
		history->early[history->early_count++ % EARLY_EVENTS] = *event;
	} else if (event->kind == EVENT_ENGINE) {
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

	if (event->kind == EVENT_SUMMARY)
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

/* From when on the early events say rightly what the backlog's holders were doing. */
static uint64_t explained_from_ns(const struct history *history, enum engine engine,
				  uint64_t oldest_ns)
{
	uint64_t from_ns =
		MAX(history->lost_until_ns[LOST_KERNEL], history->lost_until_ns[LOST_LOCKS]);

	/* The others name a holder only as it lets go, so it is not known whose waits matter. */
	if (engine != ENGINE_UPROBE)
		return oldest_ns;
	if (history->early_count > EARLY_EVENTS)
		from_ns = MAX(from_ns, history->early[history->early_count % EARLY_EVENTS].time_ns);
	/* Without its lock events, a wait for another lock would pass for a sleep. */
	return MIN(MAX(from_ns, backlog_inner_wait_ns(&history->backlog)), oldest_ns);
}

/* Merges the backlog's events with the early ones from from_ns on. */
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
static struct writer *start_after_backlog(const struct history *history,
					  struct writer_config config, struct names *names,
					  uint64_t oldest_ns)
{
	struct stream_info stream = *config.stream;
	AUTO_FREE struct event *events = NULL;
	size_t count = backlog_events(&history->backlog, stream.types, oldest_ns, &events);

	stream.start_ns = count ? events[0].time_ns : oldest_ns;
	if (history->engine_changed) {
		stream.engine = history->engine;
		stream.has_counts = false;
	}
	config.stream = &stream;
	config.complete_ns = stream.start_ns < oldest_ns ? oldest_ns : 0;

	struct writer *writer = writer_create(&config, names);
	uint64_t from_ns =
		MAX(explained_from_ns(history, stream.engine, oldest_ns), stream.start_ns);

	/* A gap in the lock events would void what the backlog kept; one in the kernel's does not.
	 */
	if (stream.has_sched)
		write_gap(writer, LOST_KERNEL, stream.start_ns, from_ns);
	write_early(history, writer, events, count, from_ns);
	for (enum lost_stream lost = 0; lost < LOST_STREAM_COUNT; lost++)
		write_gap(writer, lost, oldest_ns, history->lost_until_ns[lost]);
	if (history->is_incomplete)
		writer_add(writer, &(struct event){ .time_ns = oldest_ns, .kind = EVENT_LOST });
	return writer;
}

int history_save(const struct history *history, const struct writer_config *config,
		 struct names *names, uint64_t end_ns)
{
	uint64_t first = sub_or_zero(history->event_count, HISTORY_EVENTS);
	uint64_t oldest_ns = history->events[first % HISTORY_EVENTS].time_ns;
	struct writer *writer = first ? start_after_backlog(history, *config, names, oldest_ns)
				      : writer_create(config, names);

	write_mappings(history, writer);
	for (uint64_t i = first; i < history->event_count; i++)
		writer_add(writer, &history->events[i % HISTORY_EVENTS]);

	int error = writer_finish(writer, end_ns);

	writer_destroy(writer);
	return error;
}
