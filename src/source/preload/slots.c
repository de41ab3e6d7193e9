// SPDX-License-Identifier: GPL-2.0
/* Makes each slot an input of the stream's merge: its records, and then its thread's death. */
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

static void report_loss(struct preload *preload, uint64_t count)
{
	preload->producer.stream->source.has_library_loss = true;
	stream_lose(preload->producer.stream, LOST_LOCKS, MIN(count, UINT32_MAX),
		    preload->ticker.last.ns);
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
static uint64_t scan_writer(struct preload *preload, struct writer *writer, bool may_probe,
			    uint64_t lag)
{
	uint64_t now = preload->ticker.last.ticks;
	uint64_t complete = now;

	writer->is_dead = writer->is_dead || has_died(writer, may_probe);
	if (!writer->is_dead) {
		uint64_t pending = LOAD(writer->slot->pending);

		writer->alive_ticks = now;
		if (LOAD(writer->slot->sleep.mutex))
			complete = sub_or_zero(now, lag);
		if (pending && now - pending < preload_ticks(preload, PENDING_MAX_NS))
			complete = MIN(complete, pending);
	}
	writer->head = LOAD(writer->slot->head);
	return complete;
}

/* Only once a round, since the thread has to fetch the cache line after each change. */
static void release_room(struct merge_input *input)
{
	struct writer *writer = container_of(input, struct writer, input);

	if (writer->tid && writer->told_tail != writer->tail)
		STORE(writer->slot->tail, writer->told_tail = writer->tail);
}

static size_t ring_offset(const struct preload *preload, const struct writer *writer)
{
	return writer->tail & (preload->settings.ring_bytes - 1);
}

/* Copies the next record or padding. False if the ring is damaged. */
static bool copy_next(const struct preload *preload, struct writer *writer)
{
	struct channel_record *next = &writer->next;
	size_t offset = ring_offset(preload, writer);
	size_t to_end = preload->settings.ring_bytes - offset;
	uint64_t filled = writer->head - writer->tail;

	if (filled > preload->settings.ring_bytes || offset % 8)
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
static bool is_timely(const struct preload *preload, const struct channel_record *record)
{
	return record->ticks <= preload->ticker.last.ticks ||
	       record->ticks <= channel_ordered_ticks(&preload->settings) +
					preload_ticks(preload, NS_PER_MS);
}

/* Finds the writer's next entry, and leaves it in place. False if there is none. */
static bool find_next(struct preload *preload, struct writer *writer)
{
	while (writer->tail != writer->head) {
		bool is_whole = copy_next(preload, writer);

		if (is_whole && writer->next.kind == RECORD_PADDING) {
			writer->tail += writer->next.size;
		} else if (is_whole && is_timely(preload, &writer->next)) {
			writer->next_kind = NEXT_RECORD;
			return true;
		} else {
			writer->tail = writer->head;
			report_loss(preload, 1);
		}
	}
	writer->next_kind = writer->is_dead ? NEXT_DEATH : NEXT_QUEUEING;
	writer->next.ticks = writer->is_dead ? writer->alive_ticks : writer->queued_ticks;
	return writer->is_dead || writer->queued_ticks;
}

static bool step(struct merge_input *input)
{
	struct writer *writer = container_of(input, struct writer, input);
	struct preload *preload = input->context;

	if (!writer->tid || !find_next(preload, writer))
		return false;
	input->time_ns = ticker_ns(&preload->ticker, writer->next.ticks);
	input->is_slow = writer->next.size > sizeof(writer->next);
	return true;
}

static bool is_pressed(struct merge_input *input)
{
	const struct preload *preload = input->context;

	return LOAD(preload->memory.header->hurry);
}

static void forget_thread(struct preload *preload, struct writer *writer)
{
	sums_forget(preload, writer);
	lives_put_process(writer->process);
	free(writer->maps);
	free(writer->owned);
	memset(&writer->pid, 0, sizeof(*writer) - offsetof(struct writer, pid));
}

static void take_record(struct preload *preload, struct writer *writer)
{
	const struct channel_record *record = &writer->next;
	const unsigned char *start = writer->body->ring + ring_offset(preload, writer);

	memcpy(preload->payload, start + sizeof(*record), record->size - sizeof(*record));
	writer->tail += channel_record_span(record->size);
	writer->alive_ticks = MAX(writer->alive_ticks, record->ticks);
	if (!translate_record(preload, writer, record))
		report_loss(preload, 1);
}

static void take_entry(void *context, struct merge_input *input)
{
	struct writer *writer = container_of(input, struct writer, input);
	struct preload *preload = context;

	if (writer->next_kind == NEXT_RECORD) {
		take_record(preload, writer);
	} else if (writer->next_kind == NEXT_QUEUEING) {
		watch_send_queueing(preload, writer);
	} else {
		lives_leave(preload, writer);
		forget_thread(preload, writer);
		STORE(writer->slot->state, SLOT_FREE);
	}
}

static struct writer *add_writer(struct preload *preload, uint32_t number)
{
	static const struct merge_input_ops ops = { .step = step,
						    .release = release_room,
						    .is_pressed = is_pressed };
	struct channel_header *header = preload->memory.header;
	struct writer *writer = mem_alloc(1, sizeof(*writer));

	*writer = (struct writer){
		.input.ops = &ops,
		.slot = &header->slots[number],
		.body = (void *)((char *)header + channel_body_offset(&preload->settings, number)),
		.number = number,
	};
	merge_add(&preload->producer.stream->merge, &writer->input, take_entry, preload);
	return writer;
}

/* The writer of a slot that is in use, made if its thread is new. Or NULL. */
static struct writer *adopt(struct preload *preload, uint32_t number)
{
	const struct channel_slot *slot = &preload->memory.header->slots[number];
	struct writer *writer = preload_writer(preload, number);

	if (writer || LOAD(slot->state) != SLOT_LIVE)
		return writer;
	writer = preload->writers[number] = preload->writers[number] ?: add_writer(preload, number);
	/* As arguments of kill() and the like, others would mean whole groups. */
	writer->pid = LOAD(slot->pid) & INT32_MAX ?: INT32_MAX;
	writer->tid = LOAD(slot->tid) & INT32_MAX ?: INT32_MAX;
	writer->level = LOAD(slot->level) % CHANNEL_LEVELS;
	return writer;
}

uint64_t slots_scan(struct preload *preload, bool is_hurried)
{
	struct channel_header *header = preload->memory.header;
	uint64_t lag = preload_ticks(preload, is_hurried ? HURRIED_SLEEP_LAG_NS : SLEEP_LAG_NS);
	uint64_t until = preload->ticker.last.ticks;
	uint64_t lost = count_new(&preload->lost, LOAD(header->lost));
	uint32_t used = LOAD(header->slots_used);
	bool may_probe = preload->ticker.last.ns >= preload->next_probe_ns;

	preload->untold_cost_ns += count_new(&preload->cost_ns, LOAD(header->cost_ns));
	if (may_probe)
		preload->next_probe_ns = preload->ticker.last.ns + PROBE_PERIOD_NS;
	preload->slots_used = MAX(preload->slots_used, MIN(used, preload->settings.slot_count));
	for (uint32_t at = 0; at < preload->slots_used; at++) {
		struct writer *writer = adopt(preload, at);

		if (!writer)
			continue;

		uint64_t complete = scan_writer(preload, writer, may_probe, lag);

		until = MIN(until, complete);
		preload->untold_cost_ns += count_new(&writer->cost_ns, LOAD(writer->slot->cost_ns));
		lost += count_new(&writer->lost, LOAD(writer->slot->lost));
		/* It is found again, so that all entries of a round get their times at one rate. */
		writer->input.has_entry = false;
	}
	if (lost)
		report_loss(preload, lost);
	until = sub_or_zero(until, preload_ticks(preload, MARGIN_NS));
	for (uint32_t at = 0; at < preload->slots_used; at++)
		if (preload_writer(preload, at))
			watch_sleep(preload, preload->writers[at], until);
	return until;
}

void slots_clear(struct preload *preload)
{
	for (uint32_t at = 0; at < preload->slots_used; at++) {
		if (preload->writers[at])
			forget_thread(preload, preload->writers[at]);
		free(preload->writers[at]);
		preload->writers[at] = NULL;
	}
	preload->slots_used = 0;
}
