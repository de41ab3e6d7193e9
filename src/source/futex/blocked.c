// SPDX-License-Identifier: GPL-2.0
/*
 * Waits that began before tracing did. Threads are read some time after the start, so what is found
 * is held back until the events show that nothing moved in between.
 */
#include "base/mem.h"
#include "source/futex/waits.h"

struct search {
	struct futex_waits *waits;
	/* Has the time and the process; the thread changes. */
	struct event head;
	void *stack;
	struct inner_tids tids;
	/* The addresses of the locks whose owner has been sent. */
	struct map owned;
};

static uint64_t send_found(struct stream *stream, const struct event *event)
{
	return holdback_add(&stream->holdback, event, clock_now_ns()) + 1;
}

bool futex_doubt_found(struct futex_waits *waits, uint64_t found, uint64_t time_ns)
{
	struct holdback_entry *entry = holdback_find_open(&waits->stream->holdback, found - 1);

	if (entry && time_ns <= entry->open_until_ns)
		entry->withdrawn = true;
	return entry && entry->withdrawn;
}

static uint64_t send_wait(struct stream *stream, struct event *wait)
{
	struct stream_task *task = task_table_get(&stream->tasks, wait->tid);

	if (task) {
		stream_announce_task(stream, task, wait);
		task->has_locked = true;
		/* No return is traced for a call that began before the probes, so UNBLOCK ends it.
		 */
		task->is_blocked = !(wait->flags & EVENT_UNCOUNTED);
	}
	return send_found(stream, wait);
}

static void search_thread(struct search *search, uint32_t tid)
{
	struct futex_waits *waits = search->waits;
	uint32_t pid = search->head.pid;
	struct futex_call call;
	struct waiter waiter;
	struct event owner;

	if (!peek_call(pid, tid, &call))
		return;
	peek_stack(tid, &call.sample, search->stack);
	search->head.tid = tid;
	if (!waiter_describe(waits, &search->head, &call, &waiter) || waiter.sleep.op == OP_NONE ||
	    !(waits->types & LOCK_TYPE_BIT(op_table[waiter.sleep.op].type)))
		return;

	uint64_t address = waiter.lock.address, found_owner = 0;
	bool has_owner = !map_get(&search->owned, address, 0) &&
			 owners_read(waits, &waiter, &search->tids, &owner);

	if (!peek_is_unmoved(pid, tid, &call))
		return;
	if (has_owner) {
		owner.time_ns = search->head.time_ns;
		map_put(&search->owned, address, 0, search);
		owners_announce(waits->stream, &owner);
		found_owner = send_found(waits->stream, &owner);
	}
	waiter.wait.flags |= EVENT_UNDER_WAY;
	waiter.found_wait = send_wait(waits->stream, &waiter.wait);
	waiter_remember(waits, &waiter, &call);
	if (has_owner)
		word_find(waits, waiter.word)->found_owner = found_owner;
	if (has_owner && !waiter.sleep.is_counted)
		word_find(waits, waiter.lock)->looked_ns = owner.time_ns + 1;
}

void futex_find_blocked(struct futex_waits *waits, uint32_t pid, uint32_t only_tid,
			uint64_t time_ns)
{
	AUTO_FREE void *stack = mem_alloc(PEEK_STACK_BYTES, 1);
	struct search search = { waits, { .time_ns = time_ns, .pid = pid }, stack };
	AUTO_FREE uint32_t *tids = NULL;
	size_t count = only_tid ? 0 : tasks_list_ids(pid, &tids);

	if (only_tid)
		search_thread(&search, only_tid);
	for (size_t i = 0; i < count; i++)
		search_thread(&search, tids[i]);
	inner_tids_clear(&search.tids);
	map_clear(&search.owned, NULL);
}

stack_id futex_blocked_stack(struct futex_waits *waits, uint32_t pid, uint32_t tid)
{
	struct futex_call call;

	if (!peek_call(pid, tid, &call))
		return 0;

	AUTO_FREE void *stack = mem_alloc(PEEK_STACK_BYTES, 1);

	peek_stack(tid, &call.sample, stack);
	if (!peek_is_unmoved(pid, tid, &call))
		return 0;
	return classify_sleep(&waits->classifier, pid, &call).stack;
}
