// SPDX-License-Identifier: GPL-2.0
#include "source/futex/state.h"

#include "base/mem.h"

/* Words that nobody sleeps on any more, before they are forgotten. */
#define IDLE_WORDS_MAX 65536

struct word_key word_key(struct futex_engine *engine, uint32_t pid, const struct futex_call *call)
{
	uint64_t shared = 0;
	place_id name;

	if (!(call->op & FUTEX_PRIVATE_FLAG))
		spaces_lock(engine->classifier.spaces, pid, call->address, &name, &shared);
	return shared ? (struct word_key){ 0, shared } : (struct word_key){ pid, call->address };
}

bool waiter_describe(struct futex_engine *engine, const struct event *head,
		     const struct futex_call *call, struct waiter *waiter)
{
	struct spaces *spaces = engine->classifier.spaces;
	struct sleep sleep = classify_sleep(&engine->classifier, head->pid, call);

	if (sleep.op == OP_NONE || !(engine->types & LOCK_TYPE_BIT(op_table[sleep.op].type)))
		return false;
	*waiter = (struct waiter){
		.wait = { head->time_ns, head->pid, head->tid, head->cpu, EVENT_WAIT, sleep.op },
		.sleep = sleep,
		.word = word_key(engine, head->pid, call),
		.slept_ns = head->time_ns,
	};

	struct lock_event *lock = &waiter->wait.lock;

	lock->address = call->address - sleep.offset;
	lock->stack = sleep.stack;
	lock->site = spaces_stack_site(spaces, sleep.stack);
	spaces_lock(spaces, head->pid, lock->address, &lock->name, &lock->shared);
	waiter->lock = word_key_of_lock(waiter->word, lock);
	return true;
}

static struct word *word_learn(struct futex_engine *engine, struct word_key key,
			       enum lock_type type, uint32_t offset)
{
	struct word *word = word_find(engine, key);

	if (!word) {
		word = mem_alloc(1, sizeof(*word));
		map_put(&engine->words, key.space, key.address, word);
	}
	word->type = type;
	word->offset = offset;
	return word;
}

static void learn_words(struct futex_engine *engine, const struct waiter *waiter)
{
	const struct sleep *sleep = &waiter->sleep;
	enum lock_type type = op_table[sleep->op].type;

	word_learn(engine, waiter->lock, type, 0);
	word_learn(engine, waiter->word, type, sleep->offset)->held_by_readers =
		sleep->held_by_readers;
}

static void forget_idle_words(struct futex_engine *engine)
{
	map_clear(&engine->words, free);
	/* The wakes that would have overtaken these are forgotten too. */
	engine->sighting_count = 0;
	map_for_each(slot, &engine->waiters)
		learn_words(engine, slot->value);
}

void waiter_remember(struct futex_engine *engine, const struct waiter *waiter)
{
	waiter_settle(engine, waiter->wait.tid);
	map_put(&engine->waiters, waiter->wait.tid, 0, mem_copy(waiter, 1, sizeof(*waiter)));
	if (engine->words.count > IDLE_WORDS_MAX + 2 * engine->waiters.count)
		forget_idle_words(engine);
	learn_words(engine, waiter);
}

void waiter_settle(struct futex_engine *engine, uint32_t tid)
{
	AUTO_FREE struct waiter *waiter = map_remove(&engine->waiters, tid, 0);

	if (waiter && waiter->is_awake)
		holdback_at(&engine->holdback, waiter->end)->open_until_ns = 0;
}
