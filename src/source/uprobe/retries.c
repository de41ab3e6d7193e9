// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/retries.h"

#include <errno.h>

#include "base/mem.h"

/* Fewer failures in a row are a caller that has something else to do. */
#define FAILURES_BEFORE_WAIT 2

static bool is_retrying_caller(struct retries *retries, uint32_t pid, uint64_t return_address)
{
	struct stream *stream = retries->stream;
	place_id place = spaces_caller_by_words(stream->spaces, pid, return_address, 0);
	bool *known = map_get(&retries->callers, place, 0);

	if (!known) {
		known = mem_alloc(1, sizeof(*known));
		*known = place &&
			 definitions_find(names_definitions(stream->names), DEFINED(DEFINE_RETRY),
					  spaces_symbol(stream->names, place),
					  spaces_object(stream->names, place));
		map_put(&retries->callers, place, 0, known);
	}
	return *known;
}

static void end_wait(struct stream *stream, struct stream_task *task, struct event event,
		     int32_t result)
{
	event.kind = EVENT_RETURN;
	event.op = OP_MUTEX_LOCK;
	event.flags = 0;
	event.lock = (struct lock_event){ .sp = task->retried.sp, .result = result };
	task->retried = (struct retried_call){ 0 };
	task->call.op = OP_NONE;
	stream_emit(stream, &event);
}

static bool hide_in_wait(struct stream *stream, struct stream_task *task, const struct event *event)
{
	struct retried_call *call = &task->retried;
	const struct lock_event *lock = &event->lock;

	if (event->kind == EVENT_RETURN) {
		bool is_inner = lock->sp == call->inner_sp;

		if (is_inner && lock->result != EBUSY)
			end_wait(stream, task, *event, lock->result);
		return is_inner;
	}
	if (lock->address == call->address && op_table[event->op].action == ACTION_ACQUIRE) {
		call->inner_sp = lock->sp;
		if ((event->flags & EVENT_SPIN_TRY) && !(event->flags & EVENT_LOCK_TAKEN))
			end_wait(stream, task, *event, 0);
		return true;
	}
	/* It has given up, and nothing tells when. */
	end_wait(stream, task, *event, EINVAL);
	return false;
}

bool retries_hide(struct retries *retries, struct stream_task *task,
		  const struct probe_record *record, struct event *event)
{
	struct retried_call *call = &task->retried;
	const struct lock_event *lock = &event->lock;

	if (call->inner_sp && task->call.gaps == retries->stream->gaps[LOST_LOCKS])
		return hide_in_wait(retries->stream, task, event);
	if (event->kind == EVENT_RETURN) {
		call->failures =
			lock->sp == call->sp && lock->result == EBUSY ? call->failures + 1 : 0;
	} else if (event->op != OP_MUTEX_TRYLOCK || lock->address != call->address ||
		   lock->sp != call->sp || call->inner_sp) {
		*call = (struct retried_call){ lock->address, lock->sp };
	} else if (call->failures == FAILURES_BEFORE_WAIT &&
		   is_retrying_caller(retries, task->pid, record->caller)) {
		call->inner_sp = lock->sp;
		event->op = OP_MUTEX_LOCK;
		event->flags |= EVENT_MAY_SPIN | EVENT_LOCK_TAKEN;
	}
	return false;
}

void retries_clear(struct retries *retries)
{
	map_clear(&retries->callers, free);
}
