// SPDX-License-Identifier: GPL-2.0
/* Puts the records of all slots, and their threads' deaths, into one order. */
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>

#include "base/mem.h"
#include "source/preload/reader.h"

/* For a store to reach other CPUs. */
#define MARGIN_NS (50 * NS_PER_US)
/* A thread that leaves a condition wait may date its records back this far. */
#define SLEEP_LAG_NS (2 * CHANNEL_LONG_SLEEP_NS)
#define HURRIED_SLEEP_LAG_NS (2 * NS_PER_MS)
/* A thread that was stopped while it wrote holds the others back no longer than this. */
#define PENDING_MAX_NS (400 * NS_PER_MS)
#define PROBE_PERIOD_NS (200 * NS_PER_MS)
#define RECORDS_PER_CLOCK_READ 64

static void report_loss(struct reader *reader, uint64_t count)
{
	struct event event = {
		.time_ns = reader->source.now_ns,
		.kind = EVENT_LOST,
		.lost = { LOST_LOCKS, MIN(count, UINT32_MAX), reader->ticker.last.ns },
	};

	reader_deliver(reader, &event);
}

static struct writer *adopt(struct reader *reader, uint32_t number)
{
	struct channel_slot *slot = &reader->memory.header->slots[number];
	struct writer *writer = mem_alloc(1, sizeof(*writer));

	writer->slot = slot;
	writer->body = (void *)((char *)reader->memory.header +
				channel_body_offset(&reader->settings, number));
	writer->number = number;
	/* As arguments of kill() and the like, others would mean whole groups. */
	writer->pid = LOAD(slot->pid) & INT32_MAX ?: INT32_MAX;
	writer->tid = LOAD(slot->tid) & INT32_MAX ?: INT32_MAX;
	writer->level = LOAD(slot->level) & 1;
	return writer;
}

static bool has_died(const struct writer *writer, bool may_probe)
{
	if (LOAD(writer->slot->is_robust))
		return LOAD(writer->slot->alive.__data.__lock) & FUTEX_OWNER_DIED;
	return may_probe && tgkill((pid_t)writer->pid, (pid_t)writer->tid, 0) && errno == ESRCH;
}

static uint64_t count_new(uint64_t *seen, uint64_t now)
{
	uint64_t more = sub_or_zero(now, *seen);

	*seen = now;
	return MIN(more, UINT32_MAX);
}

/* Returns the time from which the thread may still send records. */
static uint64_t scan_writer(struct reader *reader, struct writer *writer, bool may_probe,
			    uint64_t lag)
{
	uint64_t now = reader->ticker.last.ticks;
	uint64_t complete = now;

	writer->is_dead = writer->is_dead || has_died(writer, may_probe);
	if (!writer->is_dead) {
		uint64_t pending = LOAD(writer->slot->pending);

		writer->alive_ticks = now;
		if (LOAD(writer->slot->sleep.mutex))
			complete = sub_or_zero(now, lag);
		if (pending && now - pending < reader_ticks(reader, PENDING_MAX_NS))
			complete = MIN(complete, pending);
	}
	writer->head = LOAD(writer->slot->head);
	return complete;
}

uint64_t merge_scan(struct reader *reader, bool hurry)
{
	struct channel_header *header = reader->memory.header;
	uint64_t lag = reader_ticks(reader, hurry ? HURRIED_SLEEP_LAG_NS : SLEEP_LAG_NS);
	uint64_t until = reader->ticker.last.ticks;
	uint64_t lost = count_new(&reader->lost, LOAD(header->lost));
	uint32_t used = LOAD(header->slots_used);
	bool may_probe = reader->ticker.last.ns >= reader->next_probe_ns;

	if (may_probe)
		reader->next_probe_ns = reader->ticker.last.ns + PROBE_PERIOD_NS;
	reader->slots_used = MAX(reader->slots_used, MIN(used, reader->settings.slot_count));
	for (uint32_t at = 0; at < reader->slots_used; at++) {
		if (!reader->writers[at] && LOAD(header->slots[at].state) == SLOT_LIVE)
			reader->writers[at] = adopt(reader, at);

		struct writer *writer = reader->writers[at];

		if (!writer)
			continue;

		uint64_t complete = scan_writer(reader, writer, may_probe, lag);

		until = MIN(until, complete);
		lost += count_new(&writer->lost, LOAD(writer->slot->lost));
	}
	if (lost)
		report_loss(reader, lost);
	return sub_or_zero(until, reader_ticks(reader, MARGIN_NS));
}

static void advance_tail(struct writer *writer, uint64_t tail)
{
	writer->tail = tail;
	STORE(writer->slot->tail, tail);
}

static size_t ring_offset(const struct reader *reader, const struct writer *writer)
{
	return writer->tail & (reader->settings.ring_bytes - 1);
}

/* Copies the next record or padding. False if the ring is damaged. */
static bool copy_next(const struct reader *reader, struct writer *writer)
{
	struct channel_record *next = &writer->next;
	size_t offset = ring_offset(reader, writer);
	size_t to_end = reader->settings.ring_bytes - offset;
	uint64_t filled = writer->head - writer->tail;

	if (filled > reader->settings.ring_bytes || offset % 8)
		return false;
	if (to_end >= sizeof(*next))
		memcpy(next, writer->body->ring + offset, sizeof(*next));
	else
		*next = (struct channel_record){ (uint32_t)to_end, RECORD_PADDING };
	/* The compiler must not go back to the ring for what is checked here. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (channel_record_span(next->size) > MIN(filled, to_end))
		return false;
	if (next->kind == RECORD_PADDING)
		return next->size == to_end;
	return next->size >= sizeof(*next) && next->size - sizeof(*next) <= CHANNEL_PAYLOAD_MAX;
}

/* A time that is still to come would block the ring for good. */
static bool is_timely(const struct reader *reader, const struct channel_record *record)
{
	return record->ticks <= reader->ticker.last.ticks ||
	       record->ticks <=
		       channel_ordered_ticks(&reader->settings) + reader_ticks(reader, NS_PER_MS);
}

static enum next_kind find_next(struct reader *reader, struct writer *writer)
{
	while (writer->tail != writer->head) {
		bool is_whole = copy_next(reader, writer);

		if (is_whole && writer->next.kind == RECORD_PADDING) {
			advance_tail(writer, writer->tail + writer->next.size);
		} else if (is_whole && is_timely(reader, &writer->next)) {
			return NEXT_RECORD;
		} else {
			advance_tail(writer, writer->head);
			report_loss(reader, 1);
		}
	}
	writer->next.ticks = writer->is_dead ? writer->alive_ticks : writer->queued_ticks;
	if (writer->is_dead)
		return NEXT_DEATH;
	return writer->queued_ticks ? NEXT_QUEUEING : NEXT_NOTHING;
}

static void sift_down(struct reader *reader, size_t at)
{
	struct writer **heap = reader->heap;
	struct writer *writer = heap[at];

	for (size_t child; (child = 2 * at + 1) < reader->heap_count; at = child) {
		if (child + 1 < reader->heap_count &&
		    heap[child + 1]->next.ticks < heap[child]->next.ticks)
			child++;
		if (writer->next.ticks <= heap[child]->next.ticks)
			break;
		heap[at] = heap[child];
	}
	heap[at] = writer;
}

static void build_heap(struct reader *reader, uint64_t until_ticks)
{
	reader->heap_count = 0;
	for (uint32_t at = 0; at < reader->slots_used; at++) {
		struct writer *writer = reader->writers[at];

		if (!writer)
			continue;
		watch_sleep(reader, writer, until_ticks);
		writer->next_kind = find_next(reader, writer);
		if (writer->next_kind != NEXT_NOTHING)
			reader->heap[reader->heap_count++] = writer;
	}
	for (size_t at = reader->heap_count / 2; at--;)
		sift_down(reader, at);
}

static void advance_time(struct reader *reader, uint64_t ticks)
{
	if (ticks <= reader->now_ticks)
		return;

	uint64_t ns = ticker_ns(&reader->ticker, ticks);

	reader->now_ticks = ticks;
	reader->source.now_ns = MAX(reader->source.now_ns, ns);
}

static void deliver_record(struct reader *reader, struct writer *writer)
{
	const struct channel_record *record = &writer->next;
	const unsigned char *start = writer->body->ring + ring_offset(reader, writer);

	if (record->size > sizeof(*record))
		memcpy(reader->payload, start + sizeof(*record), record->size - sizeof(*record));
	advance_tail(writer, writer->tail + channel_record_span(record->size));
	writer->alive_ticks = MAX(writer->alive_ticks, record->ticks);
	if (!writer->process)
		lives_join(reader, writer);
	if (!translate_record(reader, writer, record))
		report_loss(reader, 1);
}

/* Whether the writer has more. */
static bool deliver_next(struct reader *reader, struct writer *writer)
{
	advance_time(reader, writer->next.ticks);
	if (writer->next_kind == NEXT_DEATH) {
		lives_end_thread(reader, writer);
		return false;
	}
	if (writer->next_kind == NEXT_RECORD)
		deliver_record(reader, writer);
	else
		watch_deliver_queueing(reader, writer);
	writer->next_kind = find_next(reader, writer);
	return writer->next_kind != NEXT_NOTHING;
}

bool merge_deliver(struct reader *reader, uint64_t until_ticks, uint64_t deadline_ns)
{
	build_heap(reader, until_ticks);
	for (size_t count = 1; reader->heap_count && reader->heap[0]->next.ticks <= until_ticks;
	     count++) {
		if (count % RECORDS_PER_CLOCK_READ == 0 && clock_now_ns() > deadline_ns)
			return false;
		if (!deliver_next(reader, reader->heap[0]))
			reader->heap[0] = reader->heap[--reader->heap_count];
		if (reader->heap_count)
			sift_down(reader, 0);
	}
	advance_time(reader, until_ticks);
	return true;
}
