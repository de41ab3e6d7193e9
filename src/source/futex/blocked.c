// SPDX-License-Identifier: GPL-2.0
/* Waits that began before tracing did. */
#include "base/mem.h"
#include "source/futex/peek.h"
#include "source/futex/state.h"
#include "symbols/tasks.h"

struct search {
	struct futex_engine *engine;
	const struct event_sink *sink;
	/* Has the time and the process; the thread changes. */
	struct event head;
	void *stack;
	struct inner_tids tids;
	/* The addresses of the locks whose owner has been delivered. */
	struct map owned;
};

static void search_thread(struct search *search, uint32_t tid)
{
	const struct event_sink *sink = search->sink;
	uint32_t pid = search->head.pid;
	struct futex_call call;
	struct waiter waiter;
	struct event owner;

	if (!peek_call(pid, tid, &call))
		return;
	peek_stack(tid, &call.sample, search->stack);
	search->head.tid = tid;
	if (!waiter_describe(search->engine, &search->head, &call, &waiter))
		return;

	uint64_t address = waiter.wait.lock.address;
	bool has_owner = waiter.sleep.names_owner && !map_get(&search->owned, address, 0) &&
			 peek_owner(&waiter.wait, &search->tids, &owner);

	if (!peek_is_unmoved(pid, tid, &call))
		return;
	waiter.wait.flags = EVENT_UNDER_WAY;
	waiter_remember(search->engine, &waiter);
	if (has_owner) {
		owner.time_ns = search->head.time_ns;
		map_put(&search->owned, address, 0, search);
		word_find(search->engine, waiter.lock)->looked_ns = owner.time_ns + 1;
		sink->deliver(sink->context, &owner);
	}
	sink->deliver(sink->context, &waiter.wait);
}

void futex_find_blocked(struct futex_engine *engine, uint32_t pid, uint32_t only_tid,
			uint64_t time_ns, const struct event_sink *sink)
{
	AUTO_FREE void *stack = mem_alloc(PEEK_STACK_BYTES, 1);
	struct search search = { engine, sink, { .time_ns = time_ns, .pid = pid }, stack };
	AUTO_FREE struct task_entry *tasks = NULL;
	ssize_t count = only_tid ? 0 : tasks_list(pid, &tasks);

	if (only_tid)
		search_thread(&search, only_tid);
	for (ssize_t i = 0; i < count; i++)
		search_thread(&search, tasks[i].tid);
	inner_tids_clear(&search.tids);
	map_clear(&search.owned, NULL);
}

stack_id futex_blocked_stack(struct futex_engine *engine, uint32_t pid, uint32_t tid)
{
	struct futex_call call;

	if (!peek_call(pid, tid, &call))
		return 0;

	AUTO_FREE void *stack = mem_alloc(PEEK_STACK_BYTES, 1);

	peek_stack(tid, &call.sample, stack);
	if (!peek_is_unmoved(pid, tid, &call))
		return 0;
	return classify_sleep(&engine->classifier, pid, &call).stack;
}
