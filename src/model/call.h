/* SPDX-License-Identifier: GPL-2.0 */
/* Attempts to take a lock. */
#pragma once

#include <sys/queue.h>

#include "model/hold.h"
#include "model/queue.h"
#include "model/task.h"

enum call_state {
	CALL_TRYING,   /* it has not had to wait so far */
	CALL_ASLEEP,   /* it waits, in the kernel or by spinning */
	CALL_AWAKE,    /* it has had to wait, and runs at present */
	CALL_DOUBTFUL, /* events may be missing, so it gives no duration */
};

/* How much of a call was seen. */
enum call_sight {
	SEEN_WHOLE,
	SEEN_WAITING,	/* it came as an EVENT_WAIT */
	SEEN_UNDER_WAY, /* likewise, but it began before tracing did */
};

/* A condition wait is two calls: the wait, and inside it the retaking of the mutex. */
enum retake_state {
	RETAKE_NONE,	  /* this is another kind of call */
	RETAKE_RELEASING, /* the function may yet refuse, so the release is not counted */
	RETAKE_DORMANT,	  /* the task sleeps on the condition */
	RETAKE_BEGUN,
};

/* An attempt to take a lock that has not returned yet. */
struct call {
	struct thread *thread;
	struct call *outer;
	/* NULL if the lock is not followed. */
	struct lock *lock;
	/* NULL if it is not counted. */
	struct cell *cell;
	uint64_t address;
	uint64_t sp;
	uint64_t start_ns;
	/* When it last went to sleep or came out of a futex call; 0 if that is not known. */
	uint64_t changed_ns;
	place_id site;
	stack_id stack;
	uint32_t owner;
	uint32_t taken_before;
	uint32_t written_before;
	uint32_t queue_length;
	uint16_t flags;
	uint8_t op;
	bool queued;
	/* It is queued, and `mark` is set. */
	bool is_marked;
	enum call_state state;
	enum call_sight sight;
	enum retake_state retake;
	/* Once it has returned. */
	int32_t result;
	/* For a condition wait: when the retaking of its mutex began. */
	uint64_t end_ns;
	/* For a lock without holders: who woke it. */
	struct waker waker;

	/* call_push() zeroes only what comes before this. */
	TAILQ_ENTRY(call) queue_link;
	/* While it waits to write. */
	TAILQ_ENTRY(call) writer_link;
	/* The lock's ledger at its start. */
	struct ledger_mark mark;
	struct actor queued_writer; /* once it waits */
	struct release release;	    /* during RETAKE_RELEASING */
};

static inline bool call_is_waiting(const struct call *call)
{
	return call->state == CALL_ASLEEP || call->state == CALL_AWAKE;
}

static inline bool call_is_dormant(const struct call *call)
{
	return call->retake == RETAKE_RELEASING || call->retake == RETAKE_DORMANT;
}

/* Whether it is counted, and yet gives no duration. */
static inline bool call_is_unpaired(const struct call *call)
{
	return call->cell && (call->state == CALL_DOUBTFUL || call->sight == SEEN_UNDER_WAY);
}

/* Moves a call that is waiting to CALL_ASLEEP or CALL_AWAKE. */
static inline void call_set_waiting(struct call *call, enum call_state state, uint64_t time_ns)
{
	if (!call_is_waiting(call) || call->state == state)
		return;
	call->state = state;
	call->changed_ns = time_ns;
}

/* call.c: the events of a producer that sees every operation. */

void call_on_call(struct model *model, const struct event *event);
void call_on_return(struct model *model, const struct event *event);
void call_on_block(struct model *model, const struct event *event);
void call_on_unblock(struct model *model, const struct event *event);
void call_on_stack(struct model *model, const struct event *event);

/* call_stack.c: each thread's calls. */

/* `lock` may be NULL. */
struct call *call_push(struct model *model, struct thread *thread, struct lock *lock,
		       const struct event *event);
/*
 * These take away a thread's innermost call or its uncounted wait; the second as one whose end was
 * not seen.
 */
void call_pop(struct model *model, struct call *call);
void call_abandon(struct model *model, struct call *call);
void calls_abandon(struct model *model, struct thread *thread);

static inline struct call *call_next(const struct call *call)
{
	return call == call->thread->uncounted_wait ? call->thread->calls : call->outer;
}

/* Visits the thread's uncounted wait, and then its calls. */
#define thread_for_each_call(each, thread)                                               \
	for (struct call * (each) = (thread)->uncounted_wait ?: (thread)->calls; (each); \
	     (each) = call_next(each))

/* The call will give no duration. */
void call_doubt(struct model *model, struct call *call);
/* The thread's latest call or uncounted wait that is waiting, or NULL. */
struct call *call_waiting(const struct thread *thread);
/* Whether the filters let a wait from here pass. */
bool wait_is_wanted(const struct model *model, place_id site, stack_id stack);
/* Whether an operation that begins with this event is counted. */
bool event_is_selected(const struct model *model, const struct event *event);
