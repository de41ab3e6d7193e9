// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mem.h"
#include "model/state.h"

bool event_is_selected(const struct model *model, const struct event *event)
{
	const struct model_config *config = &model->config;

	return event->time_ns >= config->count_from_ns &&
	       (!config->cpus || CPU_ISSET(event->cpu, config->cpus));
}

bool wait_is_wanted(const struct model *model, place_id site, stack_id stack)
{
	const struct model_config *config = &model->config;

	return !config->wants_wait || config->wants_wait(config->context, site, stack);
}

struct call *call_push(struct model *model, struct thread *thread, struct lock *lock,
		       const struct event *event)
{
	bool is_uncounted = event->kind == EVENT_WAIT && (event->flags & EVENT_UNCOUNTED);
	struct call **innermost = is_uncounted ? &thread->uncounted_wait : &thread->calls;
	struct call *call = model->spare_calls;

	if (call)
		model->spare_calls = call->outer;
	else
		call = mem_alloc(1, sizeof(*call));
	memset(call, 0, offsetof(struct call, queue_link));
	call->thread = thread;
	call->outer = *innermost;
	call->lock = lock;
	call->address = event->lock.address;
	call->sp = event->lock.sp;
	call->start_ns = model->now_ns;
	call->site = event->lock.site;
	call->stack = event->lock.stack;
	call->owner = event->lock.owner;
	call->flags = event->flags;
	call->op = event->op;
	call->state = model->doubtful ? CALL_DOUBTFUL : CALL_TRYING;

	*innermost = call;
	if (lock)
		lock->users++;
	return call;
}

void call_pop(struct model *model, struct call *call)
{
	struct thread *thread = call->thread;

	hold_settle_release(model, call);
	wait_leave(model, call);
	queue_leave(model, call);
	if (call->lock)
		call->lock->users--;
	if (call == thread->uncounted_wait)
		thread->uncounted_wait = NULL;
	else
		thread->calls = call->outer;
	call->outer = model->spare_calls;
	model->spare_calls = call;
}

void call_abandon(struct model *model, struct call *call)
{
	model->quality.unpaired += call->cell != NULL;
	call_pop(model, call);
}

void calls_abandon(struct model *model, struct thread *thread)
{
	if (thread->uncounted_wait)
		call_abandon(model, thread->uncounted_wait);
	while (thread->calls)
		call_abandon(model, thread->calls);
}

void call_doubt(struct model *model, struct call *call)
{
	hold_settle_release(model, call);
	wait_leave(model, call);
	queue_leave(model, call);
	call->state = CALL_DOUBTFUL;
}

struct call *call_waiting(const struct thread *thread)
{
	struct call *uncounted = thread->uncounted_wait;
	struct call *call = thread->calls;

	while (call && !call_is_waiting(call))
		call = call->outer;
	if (uncounted && call_is_waiting(uncounted) &&
	    (!call || uncounted->start_ns >= call->start_ns))
		return uncounted;
	return call;
}
