// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/libc_calls.h"

#include <string.h>

/* glibc keeps more than this above a thread's outermost frame. */
#define SURELY_STACK_BYTES 2048

place_id caller_at_probe(struct spaces *spaces, uint32_t pid, struct stack_sample sample,
			 uint64_t caller, size_t bytes)
{
	/* No caller's frame pointer is below its stack: the function has saved it there. */
	if (sample.bp - sample.sp < bytes)
		memcpy(&sample.bp, (const char *)sample.bytes + (sample.bp - sample.sp),
		       sizeof(sample.bp));
	sample.ip = caller;
	sample.sp += bytes;
	sample.size -= bytes;
	sample.bytes = (const char *)sample.bytes + bytes;
	return spaces_caller(spaces, pid, &sample);
}

/* Probes fetch the two return addresses only for the operations that need them. */
static place_id find_site(struct spaces *spaces, uint32_t pid, const struct probe_record *record,
			  const struct stack_sample *sample)
{
	size_t bytes = probe_frame_bytes(record->probe) + arch_host->call_bytes;

	if (!record->caller)
		return 0;
	if (!sample || sample->size < bytes + arch_host->small_frame_return + sizeof(uint64_t))
		return spaces_caller_by_words(spaces, pid, record->caller, record->caller2);
	return caller_at_probe(spaces, pid, *sample, record->caller, bytes);
}

static void note_call(const struct stream *stream, struct stream_task *task,
		      const struct probe_record *record, const struct event *event)
{
	bool is_try = event->flags & EVENT_SPIN_TRY;
	bool goes_on = op_table[event->op].action == ACTION_ACQUIRE &&
		       (!is_try || (event->flags & EVENT_LOCK_TAKEN));

	task->has_locked = task->reports_blocks = task->process->is_probed = true;
	task->call = (struct probed_call){ .op = goes_on ? event->op : OP_NONE,
					   .address = event->lock.address,
					   .mutex = event->lock.mutex,
					   .sp = event->lock.sp,
					   .return_address = is_try ? 0 : record->caller,
					   .gaps = stream->gaps[LOST_LOCKS] };
}

void libc_calls_send(struct stream *stream, struct stream_task *task,
		     const struct probe_record *record, const struct stack_sample *sample,
		     struct event *event)
{
	struct lock_event *lock = &event->lock;

	probe_record_mark_cost(&stream->source.info.cost, event);
	if (event->kind == EVENT_CALL) {
		if (lock->address - lock->sp < SURELY_STACK_BYTES)
			spaces_note_stack(stream->spaces, task->pid, lock->sp, lock->address + 1);
		spaces_lock(stream->spaces, task->pid, lock->address, &lock->name, &lock->shared);
		if (lock->mutex)
			spaces_lock(stream->spaces, task->pid, lock->mutex, &lock->mutex_name,
				    &lock->mutex_shared);
		lock->site = find_site(stream->spaces, task->pid, record, sample);
		lock->name = spaces_own_lock(
			stream->spaces, task->pid,
			&(struct lock_sighting){ lock->address, lock->name, .site = lock->site });
		if (lock->owner)
			lock->owner = task_outer_tid(&stream->tasks, task, lock->owner);
		note_call(stream, task, record, event);
	} else if (lock->sp == task->call.sp) {
		task->call.op = OP_NONE;
	}
	stream_emit(stream, event);
}
