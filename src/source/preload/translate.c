// SPDX-License-Identifier: GPL-2.0
/* Turns the library's records into events. */
#include <string.h>

#include "base/mem.h"
#include "model/stats.h"
#include "source/preload/reader.h"

#define MAPS_BYTES_MAX (32 << 20)
/* Stands for a call's stack pointer: a thread has one call under way at each level. */
#define LEVEL_SP_STEP UINT64_C(0x10000)

struct event translate_event(const struct preload *preload, const struct writer *writer,
			     enum event_kind kind)
{
	return (struct event){
		.time_ns = stream_now_ns(preload->producer.stream),
		.pid = writer->pid,
		.tid = writer->tid,
		.cpu = writer->next.cpu,
		.kind = kind,
	};
}

struct event translate_lock(struct preload *preload, const struct writer *writer,
			    enum event_kind kind, const struct channel_record *record)
{
	struct event event = translate_event(preload, writer, kind);

	event.op = record->op;
	event.lock.address = record->address;
	event.lock.site = sites_find(preload, writer, record->site);
	spaces_lock(preload_spaces(preload), writer->pid, record->address, &event.lock.name,
		    &event.lock.shared);
	/* The library keeps shared mappings up to date only for the locks that can use them. */
	if (!(record->flags & RECORD_SHAREABLE) && !preload->settings.knows_mappings)
		event.lock.shared = 0;
	if (record->flags & RECORD_ON_STACK && !event.lock.name)
		event.lock.name = spaces_stack_name(preload_spaces(preload));
	return event;
}

static size_t payload_size(const struct channel_record *record)
{
	return record->size - sizeof(*record);
}

/* The stack after a record. False if there is none. */
static bool get_sample(const struct preload *preload, const struct channel_record *record,
		       struct stack_sample *sample)
{
	const struct channel_stack *stack = (const void *)preload->payload;

	if (payload_size(record) < sizeof(*stack))
		return false;
	*sample = (struct stack_sample){
		.ip = stack->ip & preload->settings.address_mask,
		.sp = stack->sp,
		.bp = stack->bp,
		.bytes = stack->bytes,
		.size = payload_size(record) - sizeof(*stack),
		.ip_is_return = true,
	};
	return true;
}

static stack_id unwind(struct preload *preload, const struct writer *writer,
		       const struct channel_record *record)
{
	const struct channel_stack *stack = (const void *)preload->payload;
	AUTO_FREE struct request_copy *longer = NULL;
	struct stack_sample sample;

	if (!get_sample(preload, record, &sample))
		return 0;
	if (stack->request)
		longer = requests_take(preload->requests, writer->number, (uint32_t)stack->request);
	if (longer && longer->size > sample.size) {
		sample.bytes = longer->bytes;
		sample.size = longer->size;
	}
	return spaces_unwind(preload_spaces(preload), writer->pid, &sample, false, NULL);
}

static void send_stack(struct preload *preload, const struct writer *writer, stack_id stack,
		       enum stack_reason reason)
{
	struct event event = translate_event(preload, writer, EVENT_STACK);

	event.stack.id = stack;
	event.stack.reason = reason;
	if (stack)
		stream_emit(preload->producer.stream, &event);
}

static text_id get_name(struct preload *preload, const struct channel_record *record)
{
	return names_add_text(preload->producer.stream->names, (const char *)preload->payload,
			      MIN(payload_size(record), CHANNEL_COMM_BYTES));
}

/* The ends of the process's waits and holds will not be told, which is a gap like any other. */
static void on_give_up(struct preload *preload, struct writer *writer,
		       const struct channel_record *record)
{
	struct stream *stream = preload->producer.stream;

	(void)record;
	writer->process->has_given_up = true;
	stream_lose(stream, LOST_LOCKS, 0, stream_now_ns(stream));
}

static void on_name(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	lives_rename(preload, writer, (uint32_t)record->value, get_name(preload, record));
}

static void on_maps(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	size_t size = payload_size(record);

	if (record->flags & RECORD_FIRST)
		writer->maps_size = 0;
	if (size && writer->maps_size + size <= MAPS_BYTES_MAX) {
		writer->maps = mem_resize(writer->maps, writer->maps_size + size, 1);
		memcpy(writer->maps + writer->maps_size, preload->payload, size);
		writer->maps_size += size;
	}
	if (!(record->flags & RECORD_LAST) || !writer->maps_size)
		return;
	spaces_read_maps(preload_spaces(preload), writer->pid, writer->maps, writer->maps_size);
	free(writer->maps);
	writer->maps = NULL;
	writer->maps_size = 0;
}

static void on_mappings(struct preload *preload, struct writer *writer,
			const struct channel_record *record)
{
	AUTO_FREE struct request_copy *maps =
		requests_take(preload->requests, writer->number, (uint32_t)record->value);

	if (maps)
		spaces_read_maps(preload_spaces(preload), writer->pid, maps->bytes, maps->size);
	else
		spaces_read_proc(preload_spaces(preload), writer->pid);
}

static void on_site(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	struct stack_sample sample;

	if (get_sample(preload, record, &sample))
		sites_learn(preload, writer, record, sample);
}

static void on_tally(struct preload *preload, struct writer *writer,
		     const struct channel_record *record)
{
	struct event summary = translate_lock(preload, writer, EVENT_SUMMARY, record);

	sums_define(preload, writer, &summary);
}

static uint64_t call_sp(const struct writer *writer)
{
	return (CHANNEL_LEVELS - writer->level) * LEVEL_SP_STEP;
}

static void on_call(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	struct event event = translate_lock(preload, writer, EVENT_CALL, record);
	enum op_action action = op_table[record->op].action;

	event.lock.sp = call_sp(writer);
	event.lock.owner = (uint32_t)record->value;
	event.flags = (record->flags & RECORD_RECURSIVE ? EVENT_MUTEX_RECURSIVE : 0) |
		      (record->flags & RECORD_CHECKED ? EVENT_MUTEX_CHECKED : 0) |
		      (record->flags & RECORD_BEHIND_WRITERS ? EVENT_BEHIND_WRITERS : 0) |
		      (record->flags & RECORD_TAKEN ? EVENT_LOCK_TAKEN : 0);
	if (action == ACTION_INIT || action == ACTION_DESTROY)
		event.flags |= EVENT_COSTLESS;
	if (record->other) {
		event.lock.mutex = record->other;
		spaces_lock(preload_spaces(preload), writer->pid, record->other,
			    &event.lock.mutex_name, &event.lock.mutex_shared);
		if (!(record->flags & RECORD_OTHER_SHAREABLE) && !preload->settings.knows_mappings)
			event.lock.mutex_shared = 0;
	}
	if (action == ACTION_INIT || action == ACTION_DESTROY) {
		sums_end_life(preload, &event);
		free(map_remove(&writer->process->orphans, record->address, 0));
	}
	stream_emit(preload->producer.stream, &event);
	send_stack(preload, writer, unwind(preload, writer, record), STACK_AT_WAKE);
}

static void on_return(struct preload *preload, struct writer *writer,
		      const struct channel_record *record)
{
	struct event event = translate_event(preload, writer, EVENT_RETURN);

	event.lock.sp = call_sp(writer);
	event.lock.result = record->value;
	stream_emit(preload->producer.stream, &event);
}

static void end_wait(struct preload *preload, struct writer *writer, int32_t result)
{
	bool send_all = preload->settings.send_all;
	struct event event =
		translate_event(preload, writer, send_all ? EVENT_UNBLOCK : EVENT_WAIT_END);

	event.lock.result = send_all ? 0 : result;
	writer->waiting_for = 0;
	stream_emit(preload->producer.stream, &event);
}

void translate_wait(struct preload *preload, struct writer *writer, struct event *wait)
{
	if (writer->waiting_for)
		end_wait(preload, writer, 0);
	writer->waiting_for = wait->lock.address;
	if (!preload->settings.send_all) {
		stream_emit(preload->producer.stream, wait);
		return;
	}

	struct event block = translate_event(preload, writer, EVENT_BLOCK);

	block.lock.address = wait->lock.address;
	stream_emit(preload->producer.stream, &block);
	send_stack(preload, writer, wait->lock.stack, STACK_AT_WAIT);
}

static void on_wait(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	bool is_retake = record->flags & RECORD_RETAKE;

	/* The thread may have been found queueing before it could say so. */
	if (is_retake && writer->waiting_for == record->address)
		return;

	struct event event = translate_lock(preload, writer, EVENT_WAIT, record);

	/* The end of an earlier wait was lost, and must not be made up. */
	if (!is_retake)
		writer->waiting_for = 0;
	event.lock.owner = (uint32_t)record->value;
	event.lock.stack = unwind(preload, writer, record);
	translate_wait(preload, writer, &event);
}

static void on_wait_end(struct preload *preload, struct writer *writer,
			const struct channel_record *record)
{
	if (writer->waiting_for && writer->waiting_for == record->address)
		end_wait(preload, writer, record->value);
}

/* The thread that took the lock; if that has ended, the one that let go of it. */
static uint32_t holder_of(const struct preload *preload, const struct writer *writer,
			  const struct channel_record *record)
{
	uint32_t tid = (uint32_t)record->value;
	const struct stream_task *holder = task_table_get(&preload->producer.stream->tasks, tid);

	return holder && holder->pid == writer->pid ? tid : writer->tid;
}

static void on_foreign_hold(struct preload *preload, struct writer *writer,
			    const struct channel_record *record)
{
	struct event event = translate_lock(preload, writer, EVENT_SUMMARY, record);
	struct stats sums = { 0 };

	times_add(&sums.hold, record->other, &(struct linear_scale){ 0 });
	event.tid = holder_of(preload, writer, record);
	event.lock.sums = &sums;
	stream_emit(preload->producer.stream, &event);
	stats_clear(&sums);
}

/* Counts a dead thread's hold if this is its release, of which the library knew no start. */
static void end_orphan(struct preload *preload, struct writer *writer,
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
		channel_ticks_to_ns(&preload->settings, sub_or_zero(record->ticks, orphan->since));
	on_foreign_hold(preload, writer, &hold);
}

static void on_hold(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	bool has_ended = record->kind == RECORD_HANDOVER;
	struct event event =
		translate_lock(preload, writer, has_ended ? EVENT_HANDOVER : EVENT_OWNER, record);

	if (has_ended || record->other)
		end_orphan(preload, writer, record);
	event.tid = holder_of(preload, writer, record);
	/* A waiter has named a holder that splat does not know. */
	if (!has_ended && record->value && event.tid != (uint32_t)record->value)
		return;
	if (record->other)
		event.lock.since_ns =
			MIN(ticker_ns(&preload->ticker, record->other), event.time_ns);
	if (has_ended) {
		event.flags = op_table[record->op].is_read ? EVENT_READER : 0;
		event.lock.stack = unwind(preload, writer, record);
	}
	stream_emit(preload->producer.stream, &event);
}

static void on_order(struct preload *preload, struct writer *writer,
		     const struct channel_record *record)
{
	const struct channel_step *steps = (const void *)preload->payload;
	size_t count = payload_size(record) / sizeof(*steps);

	for (size_t i = 0; i < count; i++) {
		if (!channel_op_is_valid(steps[i].op) ||
		    !lock_type_has_holder(op_table[steps[i].op].type))
			return;
	}
	for (size_t i = 0; i < count; i++) {
		struct channel_record lock = { .op = (uint8_t)steps[i].op,
					       .flags = (uint16_t)steps[i].flags,
					       .address = steps[i].address,
					       .site = steps[i].site };
		struct event event = translate_lock(preload, writer, EVENT_ORDER, &lock);

		event.flags = (i + 1 < count ? EVENT_LOCK_TAKEN : 0) |
			      (lock.flags & RECORD_BEHIND_WRITERS ? EVENT_BEHIND_WRITERS : 0);
		stream_emit(preload->producer.stream, &event);
	}
}

static void on_free(struct preload *preload, struct writer *writer,
		    const struct channel_record *record)
{
	struct event event = translate_event(preload, writer, EVENT_CALL);

	event.op = OP_FREE;
	event.flags = EVENT_COSTLESS;
	event.lock.address = record->address;
	event.lock.size = (uint32_t)record->other;
	stream_emit(preload->producer.stream, &event);
}

static const struct translation {
	void (*translate)(struct preload *preload, struct writer *writer,
			  const struct channel_record *record);
	bool has_op;
} translations[RECORD_KIND_COUNT] = {
	[RECORD_PROCESS] = { NULL },
	[RECORD_THREAD] = { NULL },
	[RECORD_GIVE_UP] = { on_give_up },
	[RECORD_NAME] = { on_name },
	[RECORD_MAPS] = { on_maps },
	[RECORD_MAPPINGS] = { on_mappings },
	[RECORD_SITE] = { on_site },
	[RECORD_TALLY] = { on_tally, true },
	[RECORD_CALL] = { on_call, true },
	[RECORD_RETURN] = { on_return },
	[RECORD_WAIT] = { on_wait, true },
	[RECORD_WAIT_END] = { on_wait_end },
	[RECORD_HANDOVER] = { on_hold, true },
	[RECORD_OWNER] = { on_hold, true },
	[RECORD_FOREIGN_HOLD] = { on_foreign_hold, true },
	[RECORD_ORDER] = { on_order },
	[RECORD_FREE] = { on_free },
};

bool translate_record(struct preload *preload, struct writer *writer,
		      const struct channel_record *record)
{
	if (record->kind >= RECORD_KIND_COUNT || record->kind == RECORD_PADDING)
		return false;

	const struct translation *translation = &translations[record->kind];

	if (translation->has_op && !channel_op_is_valid(record->op))
		return false;
	if (!writer->process && record->kind == RECORD_PROCESS)
		lives_start_process(preload, writer, record, get_name(preload, record));
	if (!writer->process)
		lives_join(preload, writer);
	if (translation->translate)
		translation->translate(preload, writer, record);
	return true;
}
