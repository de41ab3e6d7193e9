// SPDX-License-Identifier: GPL-2.0
#include "source/futex/waits.h"

#include <errno.h>

#include "base/mem.h"

/* The kernel's own codes for a call that a signal broke off; tracepoints show them. */
#define RESTART_FIRST 512
#define RESTART_LAST 516
/* Unless a handler runs, the kernel resumes such a timed sleep in a call that is no futex call. */
#define RESTART_UNSEEN 516

/* How long after waking a task's next sleep still belongs to the same lock call. */
static const uint64_t sequel_ns[] = {
	[SEQUEL_NEVER] = 0,
	[SEQUEL_SOON] = 20 * NS_PER_US,
	/* Long enough for the task to be preempted on its way back. */
	[SEQUEL_UNTIL_WAKE] = 10 * NS_PER_MS,
	[SEQUEL_IN_ROUNDS] = 20 * NS_PER_US,
};

/* The same after the timeout of one round. */
#define NEXT_ROUND_NS (2 * NS_PER_MS)
/* A call for a lock in the kernel that is over sooner, with no release meanwhile, has not waited.
 */
#define SURELY_BLOCKED_NS (2 * NS_PER_MS)
#define LONG_BEFORE_DROP_NS (20 * NS_PER_MS)

void futex_waits_init(struct futex_waits *waits, struct stream *stream, unsigned int types,
		      bool interposer)
{
	*waits = (struct futex_waits){ stream,
				       { stream->spaces, stream->names, interposer },
				       types };
	owners_join_merge(waits);
}

void futex_waits_clear(struct futex_waits *waits)
{
	classifier_clear(&waits->classifier);
	map_clear(&waits->waiters, waiter_destroy);
	map_clear(&waits->words, free);
	map_clear(&waits->files, free);
	free(waits->sightings.items);
}

/* One of a type that was asked for is in the table of locks instead. */
static bool is_other_wait(const struct futex_waits *waits, const struct sleep *sleep)
{
	return sleep->op != OP_NONE && !lock_type_has_holder(op_table[sleep->op].type) &&
	       !sleep->is_idle && !(waits->types & LOCK_TYPE_BIT(op_table[sleep->op].type));
}

static struct event wait_end(const struct event *head, int32_t result, uint16_t flags)
{
	return (struct event){ head->time_ns,
			       head->pid,
			       head->tid,
			       head->cpu,
			       EVENT_WAIT_END,
			       .flags = EVENT_UNCOUNTED | flags,
			       .lock.result = result };
}

static bool is_same_wait(const struct event *a, const struct event *b)
{
	return a->op == b->op && a->lock.address == b->lock.address &&
	       a->lock.name == b->lock.name && a->lock.stack == b->lock.stack;
}

/* The task makes a call that is not part of its earlier wait. */
static void move_on(struct futex_waits *waits, const struct event *head)
{
	struct waiter *waiter = waiter_find(waits, head->tid);

	if (!waiter)
		return;
	if (futex_doubt_found(waits, waiter->found_wait, head->time_ns)) {
		const struct word *word = word_find(waits, waiter->word);

		futex_doubt_found(waits, word ? word->found_owner : 0, head->time_ns);
	} else if (waiter->state == WAITER_ASLEEP && (waiter->wait.flags & EVENT_UNDER_WAY) &&
		   !waiter->sleep.is_counted) {
		/* Its end was not seen. */
		struct event end = wait_end(head, EINTR, 0);

		stream_emit(waits->stream, &end);
	}
	waiter->was_interrupted = false;
	waiter_settle(waits, waiter);
}

void futex_waits_miss(struct futex_waits *waits, const struct event *head)
{
	struct holdback_entry *end = waiter_open_end(waits, waiter_find(waits, head->tid));

	/* This may have been its last wait going on. */
	if (end)
		end->event.flags |= EVENT_UNDER_WAY;
	move_on(waits, head);
	stream_lose(waits->stream, LOST_SLEEPS, 1, 0);
}

static void begin_wait(struct futex_waits *waits, const struct event *head, struct waiter *waiter)
{
	const struct waiter *before = waiter_find(waits, head->tid);
	struct holdback_entry *end = waiter_open_end(waits, before);
	bool is_same = before && is_same_wait(&before->wait, &waiter->wait);

	/* The sleep belongs to the lock call that the task woke up in. */
	if (is_same && end && head->time_ns <= end->open_until_ns) {
		end->withdrawn = true;
		return;
	}
	if (is_same && before->was_interrupted)
		waiter->wait.flags |= EVENT_UNDER_WAY;
	move_on(waits, head);
	if (waiter->sleep.is_in_kernel)
		waiter->start = holdback_add(&waits->stream->holdback, &waiter->wait,
					     head->time_ns + SURELY_BLOCKED_NS);
	else
		stream_emit(waits->stream, &waiter->wait);
}

stack_id futex_waits_sleep(struct futex_waits *waits, const struct event *head,
			   const struct futex_call *call)
{
	struct waiter waiter;

	if (!waiter_describe(waits, head, call, &waiter)) {
		futex_waits_miss(waits, head);
		return 0;
	}

	bool is_seen_whole = head->time_ns >= waits->blind_until_ns;

	if (is_seen_whole && sleep_is_sent(waits, &waiter.sleep) && !waiter.sleep.is_in_slow_path)
		begin_wait(waits, head, &waiter);
	else
		move_on(waits, head);
	if (is_seen_whole)
		waiter_remember(waits, &waiter, call);
	/* The probe at the slow path's entry copied only the top of the stack. */
	if (waiter.sleep.is_in_slow_path && waiter.sleep.stack)
		stream_emit(waits->stream,
			    &(struct event){ head->time_ns, head->pid, head->tid, head->cpu,
					     EVENT_STACK, .flags = EVENT_UNCOUNTED,
					     .stack = { .id = waiter.sleep.stack,
							.reason = STACK_AT_WAIT } });
	return waiter.sleep.is_counted ? waiter.sleep.stack : 0;
}

/* Returns the lock's first word if that is another, or NULL. */
static struct word *send_handover(struct futex_waits *waits, const struct event *head,
				  struct word_key key, uint64_t address, const struct word *word)
{
	struct spaces *spaces = waits->stream->spaces;
	struct event event = { head->time_ns, head->pid, head->tid, head->cpu, EVENT_HANDOVER };
	struct lock_event *lock = &event.lock;

	event.op = op_of_release(op_table[word->sleep.op].type);
	event.flags = EVENT_UNCOUNTED | (word->sleep.held_by_readers ? EVENT_READER : 0);
	lock->stack = word->waker_stack;
	lock->site = spaces_stack_site(spaces, lock->stack);
	if (sleep_has_own_word(&word->sleep)) {
		lock->address = word->lock.address;
		lock->name = word->lock.name;
		lock->shared = word->lock.shared;
	} else {
		lock->address = address - word->sleep.offset;
		spaces_lock(spaces, head->pid, lock->address, &lock->name, &lock->shared);
	}
	stream_emit(waits->stream, &event);
	return sleep_has_own_word(&word->sleep) ? NULL
						: word_find(waits, word_key_of_lock(key, lock));
}

void futex_waits_wake(struct futex_waits *waits, const struct event *head,
		      const struct futex_call *call)
{
	const struct waiter *waiter = waiter_find(waits, head->tid);
	struct holdback_entry *end = waiter_open_end(waits, waiter);
	struct word_key key = word_key_of_call(waits, head, call, &(struct lock_event){ 0 });
	struct word *word = word_find(waits, key);

	/* If it lets go of the lock then it got it, even after a sleep that a signal ended. */
	if (end && word && waiter->wait.lock.address == call->address - word->sleep.offset) {
		end->event.lock.result = 0;
		if (!waiter->may_sleep_unseen)
			end->event.flags &= (uint16_t)~EVENT_UNDER_WAY;
	}
	move_on(waits, head);
	futex_doubt_found(waits, word ? word->found_owner : 0, head->time_ns);
	if (!word || (!sleep_is_sent(waits, &word->sleep) && !is_other_wait(waits, &word->sleep)))
		return;
	/* The word may serve anything by now. */
	if (sleep_has_own_word(&word->sleep) && !word->sleepers)
		return;
	word->woken_ns = head->time_ns;
	word->waker_pid = head->pid;
	word->waker_tid = head->tid;
	word->waker_stack = call->lacks_stack ? 0
					      : classify_wake_stack(&waits->classifier, head->pid,
								    call, &word->sleep);
	if (!sleep_is_sent(waits, &word->sleep))
		return;
	word = send_handover(waits, head, key, call->address, word);
	if (word)
		word->woken_ns = head->time_ns;
}

/* A sleep on several words returns the number of the one that was woken. */
static void send_other_wait(struct futex_waits *waits, const struct event *head,
			    const struct waiter *waiter, uint64_t result)
{
	const struct lock_event *lock = &waiter->wait.lock;
	const struct word *word = word_find(
		waits, result < waiter->word_count ? waiter->words[result] : waiter->word);

	if (!word || !word->waker_tid || word->woken_ns < waiter->slept_ns)
		return;

	struct event event = {
		head->time_ns,
		head->pid,
		head->tid,
		head->cpu,
		EVENT_OTHER_WAIT,
		waiter->sleep.is_unknown ? OP_FUTEX_WAIT : waiter->sleep.op,
		.other = { .since_ns = waiter->slept_ns,
			   .address = lock->address,
			   .name = lock->name,
			   .site = lock->site,
			   .stack = lock->stack,
			   .waker_pid = word->waker_pid,
			   .waker_tid = word->waker_tid,
			   .waker_site =
				   spaces_stack_site(waits->stream->spaces, word->waker_stack),
			   .waker_stack = word->waker_stack },
	};

	stream_emit(waits->stream, &event);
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

static void end_wait(struct futex_waits *waits, const struct event *head, struct waiter *waiter,
		     int64_t result)
{
	int32_t error = wait_result(result);
	enum sequel sequel = error ? SEQUEL_NEVER : waiter->sleep.sequel;
	struct event end = wait_end(head, error, 0);
	struct holdback_entry *start = holdback_find_open(&waits->stream->holdback, waiter->start);

	if (start) {
		start->withdrawn = head->time_ns <= start->open_until_ns &&
				   word_find(waits, waiter->word)->woken_ns < waiter->slept_ns;
		start->open_until_ns = 0;
		if (start->withdrawn)
			return;
	}
	/* The lock call outlasts a handler or a stop, and nothing shows how long those take. */
	if (error == EINTR) {
		sequel = SEQUEL_UNTIL_WAKE;
		end.flags |= EVENT_UNDER_WAY;
		waiter->may_sleep_unseen = result == -RESTART_UNSEEN;
		waiter->was_interrupted = true;
	}

	bool has_next_round = error == ETIMEDOUT && waiter->sleep.sequel == SEQUEL_IN_ROUNDS;

	if (sequel == SEQUEL_NEVER && !has_next_round) {
		stream_emit(waits->stream, &end);
		return;
	}
	waiter->state = WAITER_AWAKE;
	waiter->end =
		holdback_add(&waits->stream->holdback, &end,
			     head->time_ns + (has_next_round ? NEXT_ROUND_NS : sequel_ns[sequel]));
}

void futex_waits_exit(struct futex_waits *waits, const struct event *head, int64_t result)
{
	struct waiter *waiter = waiter_find(waits, head->tid);

	if (!waiter || waiter->state != WAITER_ASLEEP)
		return;
	waiter_wake_up(waits, waiter);
	if (sleep_is_sent(waits, &waiter->sleep) && !waiter->sleep.is_in_slow_path)
		end_wait(waits, head, waiter, result);
	if (is_other_wait(waits, &waiter->sleep) && result >= 0 &&
	    !(waiter->wait.flags & EVENT_UNDER_WAY))
		send_other_wait(waits, head, waiter, (uint64_t)result);
}

void futex_waits_forget(struct futex_waits *waits, uint32_t tid)
{
	waiter_settle(waits, waiter_find(waits, tid));
	waiter_destroy(map_remove(&waits->waiters, tid, 0));
}

static int compare_starts(const void *a, const void *b)
{
	const struct event *left = a, *right = b;

	return (left->lock.since_ns > right->lock.since_ns) -
	       (left->lock.since_ns < right->lock.since_ns);
}

/*
 * The model has let go of every wait. It hears again, oldest first, of those that last until the
 * probes are out, and of those that were long before the probes turned hot.
 */
void futex_waits_take_over(struct futex_waits *waits)
{
	struct stream *stream = waits->stream;
	uint64_t now_ns = stream_now_ns(stream);
	AUTO_FREE struct event *lasting = mem_alloc(waits->waiters.count + 1, sizeof(*lasting));
	size_t count = 0;

	map_for_each(slot, &waits->words) {
		struct word *word = slot->value;

		word->sleep.is_counted = stream->is_distorted;
		word->looked_ns = 0;
	}
	map_for_each(slot, &waits->waiters) {
		struct waiter *waiter = slot->value;

		waiter->sleep.is_counted =
			stream->is_distorted && (waiter->state != WAITER_ASLEEP ||
						 waiter->slept_ns + LONG_BEFORE_DROP_NS > now_ns);
		waiter->sleep.is_in_slow_path = false;
		if (waiter->state != WAITER_ASLEEP || !sleep_is_sent(waits, &waiter->sleep))
			continue;
		waiter->wait.time_ns = now_ns;
		waiter->wait.flags = EVENT_UNCOUNTED | EVENT_UNDER_WAY;
		waiter_learn_lock(waits, waiter);
		lasting[count] = waiter->wait;
		lasting[count++].lock.since_ns = MIN(waiter->slept_ns, now_ns);
	}
	qsort(lasting, count, sizeof(*lasting), compare_starts);
	for (size_t i = 0; i < count; i++)
		stream_emit(stream, &lasting[i]);
}

/* A task that has just woken may have slept again unseen, so even its wait has no known end. */
void futex_waits_gap(struct futex_waits *waits, const struct event *loss)
{
	if (loss->lost.stream != LOST_LOCKS)
		return;
	map_for_each(slot, &waits->waiters) {
		struct holdback_entry *end = waiter_open_end(waits, slot->value);

		if (end)
			end->withdrawn = end->open_until_ns >= loss->time_ns;
		waiter_settle(waits, slot->value);
	}
	waits->blind_until_ns = MAX(waits->blind_until_ns, loss->lost.until_ns);
}
