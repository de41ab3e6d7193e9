// SPDX-License-Identifier: GPL-2.0
/* Turns the library's records into events. */
#include <string.h>

#include "base/mem.h"
#include "model/stats.h"
#include "source/preload/reader.h"

#define MAPS_BYTES_MAX (32 << 20)
#define SITES_MAX (1 << 20)
#define WRAPPERS_MAX 16
/* Stands for a call's stack pointer: a thread has one call under way at each level. */
#define FIRST_LEVEL_SP 0x20000
#define LEVEL_SP_STEP 0x10000

struct event translate_event(const struct reader *reader, const struct writer *writer,
			     enum event_kind kind)
{
	return (struct event){
		.time_ns = reader->source.now_ns,
		.pid = writer->pid,
		.tid = writer->tid,
		.cpu = writer->next.cpu,
		.kind = kind,
	};
}

static place_id find_site(struct reader *reader, const struct writer *writer, uint64_t site)
{
	struct stack_sample sample = { .bp = UNKNOWN, .bytes = &site, .size = sizeof(site) };

	if (site & SITE_CHAIN)
		return (place_id)(uintptr_t)map_get(&writer->process->sites, site, 0);
	return site ? spaces_caller(reader->spaces, writer->pid, &sample) : 0;
}

struct event translate_lock(struct reader *reader, const struct writer *writer,
			    enum event_kind kind, const struct channel_record *record)
{
	struct event event = translate_event(reader, writer, kind);

	event.op = record->op;
	event.lock.address = record->address;
	event.lock.site = find_site(reader, writer, record->site);
	spaces_lock(reader->spaces, writer->pid, record->address, &event.lock.name,
		    &event.lock.shared);
	/* The library keeps shared mappings up to date only for the locks that can use them. */
	if (!(record->flags & RECORD_SHAREABLE))
		event.lock.shared = 0;
	return event;
}

static size_t payload_size(const struct channel_record *record)
{
	return record->size - sizeof(*record);
}

/* The stack after a record, from its return address on. False if there is none. */
static bool get_sample(const struct reader *reader, const struct channel_record *record,
		       struct stack_sample *sample)
{
	const struct channel_stack *stack = (const void *)reader->payload;

	if (payload_size(record) < sizeof(*stack) + sizeof(sample->ip))
		return false;
	*sample = (struct stack_sample){
		.sp = stack->sp,
		.bp = stack->bp,
		.bytes = stack->bytes,
		.size = payload_size(record) - sizeof(*stack),
	};
	memcpy(&sample->ip, stack->bytes, sizeof(sample->ip));
	return true;
}

static stack_id unwind(struct reader *reader, const struct writer *writer,
		       const struct channel_record *record)
{
	struct stack_sample sample;

	if (!get_sample(reader, record, &sample))
		return 0;
	sample.ip_is_return = true;
	sample.sp += sizeof(sample.ip);
	sample.bytes = (const char *)sample.bytes + sizeof(sample.ip);
	sample.size -= sizeof(sample.ip);
	return spaces_unwind(reader->spaces, writer->pid, &sample, false, NULL);
}

static void deliver_stack(struct reader *reader, const struct writer *writer, stack_id stack,
			  enum stack_reason reason)
{
	struct event event = translate_event(reader, writer, EVENT_STACK);

	event.stack.id = stack;
	event.stack.reason = reason;
	if (stack)
		reader_deliver(reader, &event);
}

static text_id get_name(struct reader *reader, const struct channel_record *record)
{
	return names_add_text(reader->names, (const char *)reader->payload,
			      MIN(payload_size(record), CHANNEL_COMM_BYTES));
}

static void on_process(struct reader *reader, struct writer *writer,
		       const struct channel_record *record)
{
	lives_start_process(reader, writer, record, get_name(reader, record));
}

static void on_thread(struct reader *reader, struct writer *writer,
		      const struct channel_record *record)
{
	lives_start_thread(reader, writer, get_name(reader, record));
}

static void on_name(struct reader *reader, struct writer *writer,
		    const struct channel_record *record)
{
	lives_rename(reader, writer, (uint32_t)record->value, get_name(reader, record));
}

static void on_maps(struct reader *reader, struct writer *writer,
		    const struct channel_record *record)
{
	size_t size = payload_size(record);

	if (record->flags & RECORD_FIRST)
		writer->maps_size = 0;
	if (size && writer->maps_size + size <= MAPS_BYTES_MAX) {
		writer->maps = mem_resize(writer->maps, writer->maps_size + size, 1);
		memcpy(writer->maps + writer->maps_size, reader->payload, size);
		writer->maps_size += size;
	}
	if (!(record->flags & RECORD_LAST) || !writer->maps_size)
		return;
	spaces_read_maps(reader->spaces, writer->pid, writer->maps, writer->maps_size);
	free(writer->maps);
	writer->maps = NULL;
	writer->maps_size = 0;
}

/* Tells the library where in this chain the user's code begins, so that it looks no further. */
static void mark_plain_site(struct reader *reader, uint32_t pid, const struct stack_sample *sample)
{
	uint64_t frame[2] = { sample->bp, sample->ip };

	for (int depth = 0; spaces_is_wrapper(reader->spaces, pid, frame[1]); depth++) {
		uint64_t at = frame[0] - sample->sp;

		if (depth == WRAPPERS_MAX || at >= sample->size ||
		    sample->size - at < sizeof(frame))
			return;
		memcpy(frame, (const char *)sample->bytes + at, sizeof(frame));
	}
	STORE(reader->memory.header->plain_sites[channel_site_home(frame[1])], frame[1]);
}

static void on_site(struct reader *reader, struct writer *writer,
		    const struct channel_record *record)
{
	struct stack_sample sample;

	if (!get_sample(reader, record, &sample))
		return;

	uintptr_t place = spaces_caller(reader->spaces, writer->pid, &sample);

	if (place && writer->process->sites.count < SITES_MAX)
		map_put(&writer->process->sites, record->site, 0, (void *)place);
	mark_plain_site(reader, writer->pid, &sample);
}

static void on_tally(struct reader *reader, struct writer *writer,
		     const struct channel_record *record)
{
	struct event summary = translate_lock(reader, writer, EVENT_SUMMARY, record);

	sums_define(reader, writer, &summary);
}

static uint64_t call_sp(const struct writer *writer)
{
	return FIRST_LEVEL_SP - (uint64_t)writer->level * LEVEL_SP_STEP;
}

static void on_call(struct reader *reader, struct writer *writer,
		    const struct channel_record *record)
{
	struct event event = translate_lock(reader, writer, EVENT_CALL, record);
	enum op_action action = op_table[record->op].action;

	event.lock.sp = call_sp(writer);
	event.lock.owner = (uint32_t)record->value;
	event.flags = (record->flags & RECORD_RECURSIVE ? EVENT_MUTEX_RECURSIVE : 0) |
		      (record->flags & RECORD_CHECKED ? EVENT_MUTEX_CHECKED : 0) |
		      (record->flags & RECORD_TAKEN ? EVENT_LOCK_TAKEN : 0);
	if (action == ACTION_INIT || action == ACTION_DESTROY)
		event.flags |= EVENT_COSTLESS;
	if (record->other) {
		event.lock.mutex = record->other;
		spaces_lock(reader->spaces, writer->pid, record->other, &event.lock.mutex_name,
			    &event.lock.mutex_shared);
		if (!(record->flags & RECORD_OTHER_SHAREABLE))
			event.lock.mutex_shared = 0;
	}
	if (action == ACTION_INIT || action == ACTION_DESTROY) {
		sums_end_life(reader, &event);
		free(map_remove(&writer->process->orphans, record->address, 0));
	}
	reader_deliver(reader, &event);
	deliver_stack(reader, writer, unwind(reader, writer, record), STACK_AT_WAKE);
}

static void on_return(struct reader *reader, struct writer *writer,
		      const struct channel_record *record)
{
	struct event event = translate_event(reader, writer, EVENT_RETURN);

	event.lock.sp = call_sp(writer);
	event.lock.result = record->value;
	reader_deliver(reader, &event);
}

static void end_wait(struct reader *reader, struct writer *writer, int32_t result)
{
	bool send_all = reader->settings.send_all;
	struct event event =
		translate_event(reader, writer, send_all ? EVENT_UNBLOCK : EVENT_WAIT_END);

	event.lock.result = send_all ? 0 : result;
	writer->waiting_for = 0;
	reader_deliver(reader, &event);
}

void translate_wait(struct reader *reader, struct writer *writer, struct event *wait)
{
	if (writer->waiting_for)
		end_wait(reader, writer, 0);
	writer->waiting_for = wait->lock.address;
	if (!reader->settings.send_all) {
		reader_deliver(reader, wait);
		return;
	}

	struct event block = translate_event(reader, writer, EVENT_BLOCK);

	block.lock.address = wait->lock.address;
	reader_deliver(reader, &block);
	deliver_stack(reader, writer, wait->lock.stack, STACK_AT_WAIT);
}

static void on_wait(struct reader *reader, struct writer *writer,
		    const struct channel_record *record)
{
	bool is_retake = record->flags & RECORD_RETAKE;

	/* The thread may have been found queueing before it could say so. */
	if (is_retake && writer->waiting_for == record->address)
		return;

	struct event event = translate_lock(reader, writer, EVENT_WAIT, record);

	/* The end of an earlier wait was lost, and must not be made up. */
	if (!is_retake)
		writer->waiting_for = 0;
	event.lock.owner = (uint32_t)record->value;
	event.lock.stack = unwind(reader, writer, record);
	translate_wait(reader, writer, &event);
}

static void on_wait_end(struct reader *reader, struct writer *writer,
			const struct channel_record *record)
{
	if (writer->waiting_for && writer->waiting_for == record->address)
		end_wait(reader, writer, record->value);
}

/* The thread that took the lock; if that has ended, the one that let go of it. */
static uint32_t holder_of(const struct reader *reader, const struct writer *writer,
			  const struct channel_record *record)
{
	uint32_t tid = (uint32_t)record->value;

	return tid != writer->tid && map_get(&reader->threads, tid, 0) ? tid : writer->tid;
}

static void on_foreign_hold(struct reader *reader, struct writer *writer,
			    const struct channel_record *record)
{
	struct event event = translate_lock(reader, writer, EVENT_SUMMARY, record);
	struct stats sums = { 0 };

	times_add(&sums.hold, record->other, &(struct linear_scale){ 0 });
	event.tid = holder_of(reader, writer, record);
	event.lock.sums = &sums;
	reader_deliver(reader, &event);
	stats_clear(&sums);
}

/* Counts a dead thread's hold if this is its release, of which the library knew no start. */
static void end_orphan(struct reader *reader, struct writer *writer,
		       const struct channel_record *record)
{
	AUTO_FREE struct channel_hold *orphan =
		map_remove(&writer->process->orphans, record->address, 0);
	struct channel_record hold = *record;

	if (!orphan || record->other)
		return;
	hold.op = orphan->op;
	hold.site = orphan->site;
	hold.other =
		channel_ticks_to_ns(&reader->settings, sub_or_zero(record->ticks, orphan->since));
	on_foreign_hold(reader, writer, &hold);
}

static void on_hold(struct reader *reader, struct writer *writer,
		    const struct channel_record *record)
{
	bool has_ended = record->kind == RECORD_HANDOVER;
	struct event event =
		translate_lock(reader, writer, has_ended ? EVENT_HANDOVER : EVENT_OWNER, record);

	end_orphan(reader, writer, record);
	if (record->other)
		event.lock.since_ns = MIN(ticker_ns(&reader->ticker, record->other), event.time_ns);
	if (has_ended) {
		event.tid = holder_of(reader, writer, record);
		event.flags = op_table[record->op].is_read ? EVENT_READER : 0;
		event.lock.stack = unwind(reader, writer, record);
	}
	reader_deliver(reader, &event);
}

static const struct translation {
	void (*translate)(struct reader *reader, struct writer *writer,
			  const struct channel_record *record);
	bool has_op;
} translations[RECORD_KIND_COUNT] = {
	[RECORD_PROCESS] = { on_process },
	[RECORD_THREAD] = { on_thread },
	[RECORD_NAME] = { on_name },
	[RECORD_MAPS] = { on_maps },
	[RECORD_SITE] = { on_site },
	[RECORD_TALLY] = { on_tally, true },
	[RECORD_CALL] = { on_call, true },
	[RECORD_RETURN] = { on_return },
	[RECORD_WAIT] = { on_wait, true },
	[RECORD_WAIT_END] = { on_wait_end },
	[RECORD_HANDOVER] = { on_hold, true },
	[RECORD_OWNER] = { on_hold, true },
	[RECORD_FOREIGN_HOLD] = { on_foreign_hold, true },
};

bool translate_record(struct reader *reader, struct writer *writer,
		      const struct channel_record *record)
{
	if (record->kind >= RECORD_KIND_COUNT || record->kind == RECORD_PADDING)
		return false;

	const struct translation *translation = &translations[record->kind];

	if (translation->has_op && !channel_op_is_valid(record->op))
		return false;
	translation->translate(reader, writer, record);
	return true;
}
