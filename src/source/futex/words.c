// SPDX-License-Identifier: GPL-2.0
/* The tables of waiters and of futex words. */
#include <string.h>

#include "base/mem.h"
#include "locks/libc_layout.h"
#include "source/futex/kernel_locks.h"
#include "source/stream/lock_names.h"

/* Words that nobody sleeps on any more, before they are forgotten. */
#define IDLE_WORDS_MAX 65536

struct word_key word_key(struct futex_waits *waits, uint32_t pid, uint32_t op, uint64_t address)
{
	uint64_t shared = 0;
	place_id name;

	if (!(op & FUTEX_PRIVATE_FLAG))
		spaces_lock(waits->stream->spaces, pid, address, &name, &shared);
	return shared ? (struct word_key){ 0, shared } : (struct word_key){ pid, address };
}

struct word_key word_key_of_call(struct futex_waits *waits, const struct event *head,
				 const struct futex_call *call, struct lock_event *lock)
{
	if (call->kind == CALL_FUTEX)
		return word_key(waits, head->pid, call->op, call->address);
	kernel_lock_name(waits, head, call, lock);
	return (struct word_key){ 0, lock->shared };
}

/* Whether the task is in a probed call on the lock that has this word. */
static bool is_in_probed_call(const struct stream_task *task, uint64_t word)
{
	return task && task->call.op &&
	       (word - task->call.address <
			glibc_layouts[op_table[task->call.op].type].futex_reach ||
		word == task->call.mutex);
}

/* The same where the call itself was not seen, as when it began before the start. */
static bool is_probed_function(const struct futex_waits *waits, const struct stream_task *task,
			       enum op function)
{
	return task && task->process->is_probed && !waits->stream->has_dropped_probes &&
	       function != OP_NONE && function != OP_JOIN && op_is_needed(function, waits->types);
}

/* Takes the sleep to be like the last one on its word. Its site is known only if it sleeps again.
 */
static bool recall_sleep(struct futex_waits *waits, const struct stream_task *task,
			 const struct futex_call *call, struct waiter *waiter)
{
	const struct waiter *before = waiter_find(waits, waiter->wait.tid);
	const struct word *word = word_find(waits, waiter->word);

	if (!word) {
		waiter->sleep = (struct sleep){ .op = OP_NONE };
		return (task && task->defined.definition) ||
		       (is_in_probed_call(task, call->address) &&
			(lock_type_has_holder(op_table[task->call.op].type) ||
			 task->call.mutex == call->address));
	}
	waiter->sleep = word->sleep;
	waiter->sleep.stack = 0;
	if (waiter_open_end(waits, before) && word_find(waits, before->word) == word)
		waiter->sleep = before->sleep;
	return true;
}

/* A slow path may take other locks on its way, whose releases say nothing about its own. */
static bool is_for_another_lock(const struct sleep *sleep, const struct definition *slow_path)
{
	if (sleep->definition)
		return strcmp(sleep->definition->section, slow_path->section) != 0;
	return sleep->function != OP_NONE && lock_type_has_holder(op_table[sleep->op].type);
}

/* Decides whose sleep it is: another producer may send its wait. */
static void find_producer(const struct futex_waits *waits, const struct stream_task *task,
			  const struct futex_call *call, struct sleep *sleep)
{
	const struct definition *defined =
		task && !task->defined.is_left ? task->defined.definition : NULL;

	if (call->kind != CALL_FUTEX)
		return;
	sleep->is_counted |= is_in_probed_call(task, call->address) ||
			     is_probed_function(waits, task, sleep->function);
	/* What is counted there is only the condition or the semaphore that the lock is built on.
	 */
	if (sleep->definition)
		sleep->is_counted = false;
	sleep->is_in_slow_path = false;
	if (!defined || sleep->op == OP_NONE)
		return;
	if (task->defined.event.kind == EVENT_OTHER_WAIT) {
		if (sleep->definition)
			*sleep = (struct sleep){ .op = OP_COND_WAIT, .stack = sleep->stack };
		return;
	}
	if (task->defined.event.kind == EVENT_CALL || is_for_another_lock(sleep, defined)) {
		sleep->is_counted = sleep->is_idle = true;
		return;
	}
	sleep->op = task->defined.event.op;
	sleep->definition = sleep->definition ?: defined;
	sleep->is_counted = false;
	sleep->is_in_slow_path = true;
}

static void name_lock(struct futex_waits *waits, const struct stream_task *task,
		      const struct futex_call *call, struct waiter *waiter)
{
	struct stream *stream = waits->stream;
	const struct sleep *sleep = &waiter->sleep;
	struct lock_event *lock = &waiter->wait.lock;

	lock->stack = sleep->stack;
	lock->site = spaces_stack_site(stream->spaces, sleep->stack);
	waiter->lock = waiter->word;
	if (sleep->is_in_slow_path) {
		*lock = task->defined.event.lock;
	} else if (!sleep_has_own_word(sleep)) {
		lock->address = call->address - sleep->offset;
		spaces_lock(stream->spaces, waiter->wait.pid, lock->address, &lock->name,
			    &lock->shared);
		if (!sleep->definition)
			lock->name = spaces_own_lock(
				stream->spaces, waiter->wait.pid,
				&(struct lock_sighting){ lock->address, lock->name, lock->stack });
		waiter->lock = word_key_of_lock(waiter->word, lock);
		if (sleep->definition && !lock->name)
			stream_name_defined_lock(stream, sleep->definition, sleep->stack, lock);
	} else if (sleep->definition) {
		stream_name_defined_lock(stream, sleep->definition, sleep->stack, lock);
		/* Processes that sleep on words in shared memory share the lock. */
		lock->shared = waiter->word.space ? 0 : lock->name;
	}
}

bool waiter_describe(struct futex_waits *waits, const struct event *head,
		     const struct futex_call *call, struct waiter *waiter)
{
	const struct stream_task *task = task_table_get(&waits->stream->tasks, head->tid);
	struct sleep *sleep = &waiter->sleep;

	*waiter = (struct waiter){
		.state = WAITER_ASLEEP,
		.wait = { head->time_ns, head->pid, head->tid, head->cpu, EVENT_WAIT },
		.call_address = call->address,
		.slept_ns = head->time_ns,
		.start = UNKNOWN,
	};
	waiter->word = word_key_of_call(waits, head, call, &waiter->wait.lock);
	if (!call->lacks_stack || call->kind != CALL_FUTEX)
		*sleep = classify_sleep(&waits->classifier, head->pid, call);
	else if (!recall_sleep(waits, task, call, waiter))
		return false;
	find_producer(waits, task, call, sleep);
	sleep->is_counted |= waits->stream->is_distorted;
	name_lock(waits, task, call, waiter);
	waiter->wait.op = sleep->op;
	waiter->wait.flags = sleep->is_counted ? 0 : EVENT_UNCOUNTED;
	return true;
}

static struct word *learn_word(struct futex_waits *waits, struct word_key key,
			       const struct sleep *sleep)
{
	struct word *word = word_find(waits, key);

	if (!word) {
		word = mem_alloc(1, sizeof(*word));
		map_put(&waits->words, key.space, key.address, word);
	}
	word->sleep = *sleep;
	return word;
}

void waiter_learn_lock(struct futex_waits *waits, const struct waiter *waiter)
{
	if (waiter->lock.address != waiter->word.address)
		learn_word(waits, waiter->lock, &waiter->sleep)->sleep.offset = 0;
}

static void learn_words(struct futex_waits *waits, const struct waiter *waiter)
{
	if (sleep_is_sent(waits, &waiter->sleep))
		waiter_learn_lock(waits, waiter);
	for (size_t i = 0; i < waiter->word_count; i++)
		learn_word(waits, waiter->words[i], &waiter->sleep);

	struct word *word = learn_word(waits, waiter->word, &waiter->sleep);

	word->lock = waiter->wait.lock;
	word->sleepers += waiter->state == WAITER_ASLEEP;
}

static void forget_idle_words(struct futex_waits *waits, uint64_t now_ns)
{
	map_clear(&waits->words, free);
	map_for_each(slot, &waits->waiters) {
		const struct waiter *waiter = slot->value;

		if (waiter->state == WAITER_DONE)
			continue;
		learn_words(waits, waiter);
		/* A wake that would have made an owner's sighting stale may be forgotten now. */
		if (sleep_is_sent(waits, &waiter->sleep))
			word_find(waits, waiter->lock)->woken_ns = now_ns;
	}
}

void waiter_remember(struct futex_waits *waits, const struct waiter *waiter,
		     const struct futex_call *call)
{
	struct waiter *kept = waiter_find(waits, waiter->wait.tid);

	if (!kept) {
		kept = mem_alloc(1, sizeof(*kept));
		map_put(&waits->waiters, waiter->wait.tid, 0, kept);
	}
	waiter_settle(waits, kept);
	free(kept->words);
	*kept = *waiter;
	kept->word_count = call->word_count;
	kept->words = call->word_count ? mem_alloc(call->word_count, sizeof(*kept->words)) : NULL;
	for (size_t i = 0; i < call->word_count; i++)
		kept->words[i] = word_key(waits, waiter->wait.pid, call->op, call->words[i]);
	if (waits->words.count > IDLE_WORDS_MAX + 2 * waits->waiters.count)
		forget_idle_words(waits, waiter->slept_ns);
	else
		learn_words(waits, kept);
}

struct holdback_entry *waiter_open_end(const struct futex_waits *waits, const struct waiter *waiter)
{
	if (!waiter || waiter->state != WAITER_AWAKE)
		return NULL;
	return holdback_find_open(&waits->stream->holdback, waiter->end);
}

void waiter_wake_up(struct futex_waits *waits, struct waiter *waiter)
{
	struct word *word = waiter->state == WAITER_ASLEEP ? word_find(waits, waiter->word) : NULL;

	if (word)
		word->sleepers--;
	waiter->state = WAITER_DONE;
}

void waiter_settle(struct futex_waits *waits, struct waiter *waiter)
{
	struct holdback_entry *end = waiter_open_end(waits, waiter);

	if (end)
		end->open_until_ns = 0;
	if (waiter)
		waiter_wake_up(waits, waiter);
}

void waiter_destroy(void *waiter)
{
	if (waiter)
		free(((struct waiter *)waiter)->words);
	free(waiter);
}
