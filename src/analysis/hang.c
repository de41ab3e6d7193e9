// SPDX-License-Identifier: GPL-2.0
#include "analysis/hang.h"

#include "base/mem.h"

void hang_clear(struct hang *hang)
{
	for (size_t i = 0; i < hang->count; i++) {
		free(hang->threads[i]->holders);
		free(hang->threads[i]);
	}
	for (size_t i = 0; i < hang->chain_count; i++) {
		explanation_destroy(hang->chains[i]->explanation);
		free(hang->chains[i]->threads);
		free(hang->chains[i]);
	}
	free(hang->threads);
	free(hang->chains);
	explanation_destroy(hang->all_asleep);
	map_clear(&hang->by_tid, NULL);
	*hang = (struct hang){ 0 };
}

struct seen_thread *hang_thread(struct hang *hang, struct actor task)
{
	struct seen_thread *thread = map_get(&hang->by_tid, task.tid, 0);

	if (!thread) {
		thread = mem_copy(&(struct seen_thread){ task }, 1, sizeof(*thread));
		hang->threads = mem_grow(hang->threads, hang->count, sizeof(struct seen_thread *));
		hang->threads[hang->count++] = thread;
		map_put(&hang->by_tid, task.tid, 0, thread);
	}
	return thread;
}

void hang_add_holder(struct seen_thread *thread, struct holder holder)
{
	thread->holders = mem_grow(thread->holders, thread->holder_count, sizeof(holder));
	thread->holders[thread->holder_count++] = holder;
}

static struct seen_thread *thread_of(const struct hang *hang, const struct holder *holder)
{
	return holder->state == HOLDER_ALIVE ? map_get(&hang->by_tid, holder->task.tid, 0) : NULL;
}

/* `moving` has the processes with a thread that is not stuck. */
static bool never_lets_go(const struct hang *hang, const struct map *moving,
			  const struct holder *holder)
{
	const struct seen_thread *thread = thread_of(hang, holder);

	if (holder->evidence != EVIDENCE_PRESENT)
		return false;
	if (holder->state != HOLDER_ALIVE)
		return true;
	return thread && thread->is_stuck &&
	       (holder->role != HOLDER_PROCESS || !map_get(moving, holder->task.pid, 0));
}

static bool stays_stuck(const struct hang *hang, const struct map *moving,
			const struct seen_thread *thread)
{
	for (size_t i = 0; i < thread->holder_count; i++) {
		if (never_lets_go(hang, moving, &thread->holders[i]))
			return true;
	}
	return thread->is_refused ||
	       (thread->needs_own_process && !map_get(moving, thread->task.pid, 0));
}

static bool sleeps_for_good(const struct seen_thread *thread)
{
	return thread->state == THREAD_WAITING && thread->is_confirmed && !thread->is_timed;
}

/* Takes every waiter to be stuck, and then frees each one that a free thread could let go. */
static void find_stuck(struct hang *hang)
{
	struct map moving = { 0 };

	for (size_t i = 0; i < hang->count; i++) {
		struct seen_thread *thread = hang->threads[i];

		thread->is_stuck = sleeps_for_good(thread) && (thread_waits_for_lock(thread) ||
							       thread->lock.type == LOCK_JOIN);
		if (!thread->is_stuck)
			map_put(&moving, thread->task.pid, 0, thread);
	}
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (size_t i = 0; i < hang->count; i++) {
			struct seen_thread *thread = hang->threads[i];

			if (!thread->is_stuck || stays_stuck(hang, &moving, thread))
				continue;
			thread->is_stuck = false;
			map_put(&moving, thread->task.pid, 0, thread);
			has_changed = true;
		}
	}
	for (size_t i = 0; i < hang->count; i++) {
		struct seen_thread *thread = hang->threads[i];

		for (size_t j = 0; j < thread->holder_count; j++) {
			if (!j || never_lets_go(hang, &moving, &thread->holders[j]))
				thread->holder = &thread->holders[j];
		}
		if (thread->holder && thread->holder->role != HOLDER_PROCESS)
			thread->next = thread_of(hang, thread->holder);
	}
	map_clear(&moving, NULL);
}

static void join_chain(struct wait_chain *chain, struct seen_thread *thread, size_t depth)
{
	chain->threads = mem_grow(chain->threads, chain->count, sizeof(struct seen_thread *));
	chain->threads[chain->count++] = thread;
	chain->root_count += !depth;
	thread->chain = chain;
	thread->depth = depth;
	if (thread_waits_for_lock(thread))
		chain->longest_ns = MAX(chain->longest_ns, thread->at_least_ns);
}

static struct wait_chain *add_chain(struct hang *hang, enum chain_root root)
{
	hang->chains = mem_grow(hang->chains, hang->chain_count, sizeof(struct wait_chain *));
	return hang->chains[hang->chain_count++] =
		       mem_copy(&(struct wait_chain){ root }, 1, sizeof(struct wait_chain));
}

static void start_cycle(struct hang *hang, struct seen_thread *first)
{
	struct wait_chain *chain = add_chain(hang, ROOT_DEADLOCK);

	for (struct seen_thread *thread = first; !thread->chain; thread = thread->next) {
		join_chain(chain, thread, 0);
		if (!thread->is_stuck)
			chain->root = ROOT_CYCLE;
	}
}

static enum chain_root root_at(const struct seen_thread *thread)
{
	if (thread->holder && thread->holder->state != HOLDER_ALIVE &&
	    (thread->holder->evidence != EVIDENCE_LIKELY || thread->is_stuck))
		return ROOT_GONE;
	if (thread->is_stuck)
		return ROOT_DEADLOCK;
	return thread_waits_for_lock(thread) ? ROOT_UNKNOWN : ROOT_HOLDER;
}

/* Those who wait for one lock share a root, and so do the threads of a process that is stuck. */
static void start_at_end(struct hang *hang, struct map *roots, struct seen_thread *last)
{
	enum chain_root root = root_at(last);
	uint64_t key = root == ROOT_HOLDER ? last->task.tid : last->lock.id;

	if (root == ROOT_DEADLOCK)
		key = last->task.pid;

	struct wait_chain *chain = map_get(roots, root, key);

	if (!chain) {
		chain = add_chain(hang, root);
		map_put(roots, root, key, chain);
	}
	join_chain(chain, last, 0);
}

/* Puts a thread, and all that are in its way, into their chain. `path` has room for every thread.
 */
static void follow(struct hang *hang, struct map *roots, struct seen_thread **path,
		   struct seen_thread *thread)
{
	size_t length = 0;

	for (; thread && !thread->is_shown; thread = thread->next) {
		thread->is_shown = true;
		path[length++] = thread;
	}
	if (!thread)
		start_at_end(hang, roots, path[length - 1]);
	else if (!thread->chain)
		start_cycle(hang, thread);
	while (length--) {
		thread = path[length];
		if (!thread->chain)
			join_chain(thread->next->chain, thread, thread->next->depth + 1);
	}
}

static const struct seen_thread *first_lock_waiter(const struct wait_chain *chain)
{
	const struct seen_thread *first = NULL;

	for (size_t i = 0; i < chain->count; i++) {
		const struct seen_thread *thread = chain->threads[i];

		if (first && (first->at_least_ns || first->is_confirmed))
			break;
		if (thread_waits_for_lock(thread) && (!first || thread->at_least_ns))
			first = thread;
	}
	return first ?: chain_is_dead(chain) ? chain->threads[0] : NULL;
}

/* A root keeps its order, which for a cycle is that of the waits. */
static void sort_by_depth(struct wait_chain *chain)
{
	AUTO_FREE size_t *starts = mem_alloc(chain->count + 1, sizeof(*starts));
	struct seen_thread **sorted = mem_alloc(chain->count, sizeof(struct seen_thread *));

	for (size_t i = 0; i < chain->count; i++)
		starts[chain->threads[i]->depth + 1]++;
	for (size_t depth = 1; depth < chain->count; depth++)
		starts[depth] += starts[depth - 1];
	for (size_t i = 0; i < chain->count; i++)
		sorted[starts[chain->threads[i]->depth]++] = chain->threads[i];
	free(chain->threads);
	chain->threads = sorted;
}

static int compare_chains(const void *a, const void *b)
{
	const struct wait_chain *left = *(struct wait_chain *const *)a;
	const struct wait_chain *right = *(struct wait_chain *const *)b;

	if (left->root != right->root && (chain_is_dead(left) || chain_is_dead(right)))
		return left->root < right->root ? -1 : 1;
	if (!left->longest_ns != !right->longest_ns)
		return left->longest_ns ? -1 : 1;
	if (left->count != right->count)
		return left->count > right->count ? -1 : 1;
	return left->threads[0]->task.tid < right->threads[0]->task.tid ? -1 : 1;
}

/* Explains the chains, and drops those in which nobody waits for a lock. */
static void finish_chains(struct hang *hang)
{
	size_t kept = 0;

	for (size_t i = 0; i < hang->chain_count; i++) {
		struct wait_chain *chain = hang->chains[i];

		sort_by_depth(chain);

		const struct seen_thread *waiter = first_lock_waiter(chain);

		if (waiter) {
			if (chain_is_dead(chain) || (hang->watched_ns && chain->longest_ns))
				chain->explanation = chain_explain(chain, waiter);
			hang->chains[kept++] = chain;
			continue;
		}
		for (size_t j = 0; j < chain->count; j++)
			chain->threads[j]->chain = NULL;
		free(chain->threads);
		free(chain);
	}
	hang->chain_count = kept;
	if (kept)
		qsort(hang->chains, kept, sizeof(struct wait_chain *), compare_chains);
}

static void find_all_asleep(struct hang *hang)
{
	struct map awake = { 0 };

	for (size_t i = 0; i < hang->count; i++) {
		struct seen_thread *thread = hang->threads[i];

		if (!sleeps_for_good(thread) || thread->lock.shared)
			map_put(&awake, thread->task.pid, 0, thread);
	}
	for (size_t i = 0; i < hang->count && !hang->all_asleep; i++) {
		const struct seen_thread *thread = hang->threads[i];

		if (thread->is_wanted && !map_get(&awake, thread->task.pid, 0) &&
		    !thread->is_stuck && !thread->next)
			hang->all_asleep = hang_explain_sleep(thread);
	}
	map_clear(&awake, NULL);
}

void hang_analyze(struct hang *hang)
{
	AUTO_FREE struct seen_thread **path = mem_alloc(hang->count, sizeof(struct seen_thread *));
	struct map roots = { 0 };

	find_stuck(hang);
	for (size_t i = 0; i < hang->count; i++) {
		if (hang->threads[i]->is_wanted)
			follow(hang, &roots, path, hang->threads[i]);
	}
	map_clear(&roots, NULL);
	finish_chains(hang);
	find_all_asleep(hang);
}

const struct explanation *hang_explanation(const struct hang *hang)
{
	const struct wait_chain *worst = hang->chain_count ? hang->chains[0] : NULL;

	if (worst && (chain_is_dead(worst) || !hang->all_asleep))
		return worst->explanation;
	return hang->all_asleep;
}
