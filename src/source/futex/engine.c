// SPDX-License-Identifier: GPL-2.0
/* Turns futex calls into waits and hand-overs. */
#include <errno.h>

#include "base/mem.h"
#include "source/futex/state.h"

/* The kernel's own codes for a call that a signal broke off; tracepoints show them. */
#define RESTART_FIRST 512
#define RESTART_LAST 516
/* Unless a handler runs, the kernel resumes such a timed sleep in a call that is no futex call. */
#define RESTART_UNSEEN 516

/* Past this many events held back, a wait's end stands without its full time. */
#define HOLDBACK_MAX 65536

/* How long after waking a task's next sleep still belongs to the same lock call. */
static const uint64_t sequel_ns[] = {
	[SEQUEL_NEVER] = 0,
	[SEQUEL_SOON] = 20 * NS_PER_US,
	/* Long enough for the task to be preempted on its way back. */
	[SEQUEL_UNTIL_WAKE] = 10 * NS_PER_MS,
};

/*
 * Filters cannot mask a field. So this refuses the few other commands one by one: FUTEX_FD (2),
 * FUTEX_TRYLOCK_PI (8) and the two that requeue to a PI futex (11, 12), shared and private.
 */
const char futex_event_filter[] = "op != 2 && op != 8 && op != 11 && op != 12 && "
				  "op != 130 && op != 136 && op != 139 && op != 140";

bool futex_op_waits(uint32_t op)
{
	return futex_command(op) == FUTEX_WAIT || futex_command(op) == FUTEX_WAIT_BITSET ||
	       futex_op_locks_pi(op);
}

static bool futex_op_wakes(uint32_t op)
{
	uint32_t command = futex_command(op);

	return command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET || command == FUTEX_WAKE_OP ||
	       command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE ||
	       command == FUTEX_UNLOCK_PI;
}

struct futex_engine *futex_engine_create(struct spaces *spaces, struct names *names,
					 unsigned int types)
{
	struct futex_engine *engine = mem_alloc(1, sizeof(*engine));

	engine->classifier = (struct classifier){ .spaces = spaces, .names = names };
	engine->types = types;
	return engine;
}

void futex_engine_destroy(struct futex_engine *engine)
{
	if (!engine)
		return;
	classifier_clear(&engine->classifier);
	holdback_clear(&engine->holdback);
	map_clear(&engine->waiters, free);
	map_clear(&engine->words, free);
	map_clear(&engine->interrupted, free);
	free(engine->sightings);
	free(engine);
}

static uint64_t add_wait_end(struct futex_engine *engine, const struct event *head, int32_t result)
{
	struct event end = { head->time_ns, head->pid, head->tid, head->cpu, EVENT_WAIT_END };

	end.lock.result = result;
	return holdback_add(&engine->holdback, &end);
}

static bool is_same_wait(const struct event *a, const struct event *b)
{
	return a->op == b->op && a->lock.address == b->lock.address &&
	       a->lock.stack == b->lock.stack;
}

/* Whether a new sleep belongs to the lock call that the task woke up in. */
static bool sleeps_again(const struct futex_engine *engine, const struct waiter *before,
			 const struct waiter *now)
{
	return before->is_awake && is_same_wait(&before->wait, &now->wait) &&
	       now->slept_ns <= holdback_at(&engine->holdback, before->end)->open_until_ns;
}

/* The task makes a call that is not part of its earlier wait. */
static void move_on(struct futex_engine *engine, const struct event *head)
{
	const struct waiter *waiter = waiter_find(engine, head->tid);

	if (!waiter)
		return;
	/* It was found blocked a moment after the time that was given for that. */
	if (!waiter->is_awake && (waiter->wait.flags & EVENT_UNDER_WAY))
		add_wait_end(engine, head, EINTR);
	waiter_settle(engine, head->tid);
}

static void enter_wait(struct futex_engine *engine, const struct event *head,
		       const struct futex_call *call)
{
	AUTO_FREE struct event *interrupted = map_remove(&engine->interrupted, head->tid, 0);
	const struct waiter *before = waiter_find(engine, head->tid);
	struct waiter waiter;

	if (head->time_ns < engine->blind_until_ns ||
	    !waiter_describe(engine, head, call, &waiter)) {
		move_on(engine, head);
		return;
	}
	if (before && sleeps_again(engine, before, &waiter)) {
		holdback_at(&engine->holdback, before->end)->withdrawn = true;
	} else {
		move_on(engine, head);
		if (interrupted && is_same_wait(interrupted, &waiter.wait))
			waiter.wait.flags = EVENT_UNDER_WAY;
		holdback_add(&engine->holdback, &waiter.wait);
	}
	waiter_remember(engine, &waiter);
}

static void add_handover(struct futex_engine *engine, const struct event *head,
			 const struct futex_call *call, const struct word *word)
{
	static const enum op releases[LOCK_TYPE_COUNT] = {
		[LOCK_MUTEX] = OP_MUTEX_UNLOCK,
		[LOCK_RWLOCK] = OP_RWLOCK_UNLOCK,
		[LOCK_COND] = OP_COND_SIGNAL,
		[LOCK_SEM] = OP_SEM_POST,
		[LOCK_BARRIER] = OP_BARRIER_WAIT,
		[LOCK_FUTEX] = OP_FUTEX_WAKE,
		[LOCK_JOIN] = OP_JOIN,
	};
	struct spaces *spaces = engine->classifier.spaces;
	struct event event = { head->time_ns, head->pid, head->tid, head->cpu, EVENT_HANDOVER };
	struct lock_event *lock = &event.lock;

	event.op = releases[word->type];
	event.flags = word->held_by_readers ? EVENT_READER : 0;
	lock->address = call->address - word->offset;
	lock->stack = classify_wake_stack(&engine->classifier, head->pid, call, word->type);
	lock->site = spaces_stack_site(spaces, lock->stack);
	spaces_lock(spaces, head->pid, lock->address, &lock->name, &lock->shared);
	holdback_add(&engine->holdback, &event);

	struct word *first =
		word_find(engine, word_key_of_lock(word_key(engine, head->pid, call), lock));

	if (first)
		first->woken_ns = head->time_ns;
}

static void enter_wake(struct futex_engine *engine, const struct event *head,
		       const struct futex_call *call)
{
	const struct waiter *waiter = waiter_find(engine, head->tid);
	const struct word *word = word_find(engine, word_key(engine, head->pid, call));

	/* If it lets go of the lock then it got it, even after a sleep that a signal ended. */
	if (waiter && waiter->is_awake && word &&
	    waiter->wait.lock.address == call->address - word->offset) {
		struct event *end = &holdback_at(&engine->holdback, waiter->end)->event;

		end->lock.result = 0;
		if (!waiter->may_sleep_unseen)
			end->flags = 0;
	}
	free(map_remove(&engine->interrupted, head->tid, 0));
	move_on(engine, head);
	if (word)
		add_handover(engine, head, call, word);
}

void futex_engine_enter(struct futex_engine *engine, const struct event *head,
			const struct futex_call *call)
{
	owners_release(engine, head->time_ns);
	if (futex_op_waits(call->op))
		enter_wait(engine, head, call);
	else if (futex_op_wakes(call->op))
		enter_wake(engine, head, call);
}

/* EAGAIN means that the word changed before the task could sleep, which is as good as a wake. */
static int32_t wait_result(int64_t result)
{
	if (result >= 0 || result == -EAGAIN)
		return 0;
	if (result <= -RESTART_FIRST && result >= -RESTART_LAST)
		return EINTR;
	return (int32_t)-result;
}

void futex_engine_exit(struct futex_engine *engine, const struct event *head, int64_t result)
{
	owners_release(engine, head->time_ns);

	struct waiter *waiter = waiter_find(engine, head->tid);

	if (!waiter || waiter->is_awake)
		return;

	int32_t error = wait_result(result);
	enum sequel sequel = error ? SEQUEL_NEVER : waiter->sleep.sequel;

	if (error == EINTR)
		sequel = SEQUEL_UNTIL_WAKE;
	waiter->end = add_wait_end(engine, head, error);
	waiter->is_awake = true;

	struct holdback_entry *end = holdback_at(&engine->holdback, waiter->end);

	end->open_until_ns = head->time_ns + sequel_ns[sequel];
	/* The lock call outlasts a handler or a stop, and nothing shows how long those take. */
	if (error == EINTR) {
		end->event.flags = EVENT_UNDER_WAY;
		waiter->may_sleep_unseen = result == -RESTART_UNSEEN;
		map_put(&engine->interrupted, head->tid, 0,
			mem_copy(&waiter->wait, 1, sizeof(waiter->wait)));
	}
	if (sequel == SEQUEL_NEVER)
		waiter_settle(engine, head->tid);
}

/* A task that has just woken may have slept again unseen, so even its wait has no known end. */
static void forget_all_waits(struct futex_engine *engine, const struct event *loss)
{
	map_for_each(slot, &engine->waiters) {
		const struct waiter *waiter = slot->value;

		if (!waiter->is_awake)
			continue;

		struct holdback_entry *end = holdback_at(&engine->holdback, waiter->end);

		end->withdrawn = end->open_until_ns >= loss->time_ns;
		end->open_until_ns = 0;
	}
	map_clear(&engine->waiters, free);
	engine->blind_until_ns = MAX(engine->blind_until_ns, loss->lost.until_ns);
}

void futex_engine_pass(struct futex_engine *engine, const struct event *event)
{
	owners_release(engine, event->time_ns);
	if (event->kind == EVENT_LOST && event->lost.stream == LOST_LOCKS && event->lost.until_ns)
		forget_all_waits(engine, event);
	if (event->kind == EVENT_EXIT || event->kind == EVENT_EXEC) {
		waiter_settle(engine, event->tid);
		free(map_remove(&engine->interrupted, event->tid, 0));
	}
	holdback_add(&engine->holdback, event);
}

uint64_t futex_engine_flush(struct futex_engine *engine, uint64_t now_ns, bool last,
			    const struct event_sink *sink)
{
	struct holdback *holdback = &engine->holdback;

	owners_release(engine, now_ns);
	if (!last)
		owners_look(engine, now_ns);
	while (holdback_count(holdback)) {
		struct holdback_entry entry = *holdback_at(holdback, holdback->first);

		if (entry.open_until_ns) {
			if (entry.open_until_ns >= now_ns && !last &&
			    holdback_count(holdback) <= HOLDBACK_MAX)
				return MIN(entry.event.time_ns, now_ns);
			waiter_settle(engine, entry.event.tid);
		}
		holdback->first++;
		if (!entry.withdrawn)
			sink->deliver(sink->context, &entry.event);
	}
	return now_ns;
}
