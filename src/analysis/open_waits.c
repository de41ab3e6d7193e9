// SPDX-License-Identifier: GPL-2.0
#include "analysis/open_waits.h"

#include "base/mem.h"

/* More readers than these say nothing new, and every waiter would have a copy of each. */
#define HOLDERS_MAX 64

struct span_link {
	const struct open_span *span;
	const struct span_link *next;
};

struct lock_spans {
	/* By a lock's id and 1, its holds; and 0, the waits to write it. */
	struct map lists;
	struct span_link *links;
};

static bool is_open_wait(const struct open_span *span)
{
	return !span->is_hold && span->selected && span->task.tid;
}

size_t open_waits_processes(const struct model *model, uint32_t **pids)
{
	AUTO_FREE struct open_span *spans = NULL;
	size_t span_count = open_spans_list(model, 0, &spans), count = 0;
	struct map listed = { 0 };

	*pids = NULL;
	for (size_t i = 0; i < span_count; i++) {
		struct open_span *wait = &spans[i];

		if (!is_open_wait(wait) || !lock_type_has_holder(wait->lock->type) ||
		    wait->since_ns + OPEN_WAIT_LONG_NS > model_now_ns(model) ||
		    map_get(&listed, wait->task.pid, 0))
			continue;
		map_put(&listed, wait->task.pid, 0, wait);
		*pids = mem_grow(*pids, count, sizeof(**pids));
		(*pids)[count++] = wait->task.pid;
	}
	map_clear(&listed, NULL);
	return count;
}

static void index_spans(struct lock_spans *index, const struct open_span *spans, size_t count)
{
	index->links = mem_alloc(count, sizeof(*index->links));
	for (size_t i = 0; i < count; i++) {
		const struct open_span *span = &spans[i];

		if (!span->task.tid || (!span->is_hold && span->is_read))
			continue;
		index->links[i] = (struct span_link){ span, map_get(&index->lists, span->lock->id,
								    span->is_hold) };
		map_put(&index->lists, span->lock->id, span->is_hold, &index->links[i]);
	}
}

static struct holder holder_of(const struct open_span *hold)
{
	enum holder_state state = hold->exited ? HOLDER_EXITED : HOLDER_ALIVE;

	if (hold->forked)
		state = HOLDER_FORKED;
	return (struct holder){ hold->task, hold->is_read ? HOLDER_READER : HOLDER_OWNER, state,
				hold->site, EVIDENCE_EVENTS };
}

/* The lock itself is the better witness. The events only add where its holders took it. */
static void add_sites(struct seen_thread *thread, const struct span_link *holds)
{
	for (size_t seen = 0; holds && seen < HOLDERS_MAX; holds = holds->next, seen++) {
		for (size_t i = 0; i < thread->holder_count; i++) {
			struct holder *holder = &thread->holders[i];

			if (holder->task.tid != holds->span->task.tid)
				continue;
			holder->site = holds->span->site ?: holder->site;
			holder->task.comm = holder->task.comm ?: holds->span->task.comm;
		}
	}
}

static void add_holders(struct hang *hang, struct seen_thread *thread,
			const struct lock_spans *index, uint64_t lock_id)
{
	const struct span_link *holds = map_get(&index->lists, lock_id, true);
	const struct span_link *writers = map_get(&index->lists, lock_id, false);

	if (thread->holder_count) {
		add_sites(thread, holds);
	} else if (thread->is_read && holds && holds->span->is_read && writers) {
		hang_add_holder(thread, (struct holder){ writers->span->task, HOLDER_QUEUED_WRITER,
							 .evidence = EVIDENCE_EVENTS });
	} else {
		for (; holds && thread->holder_count < HOLDERS_MAX; holds = holds->next) {
			struct holder holder = holder_of(holds->span);

			hang_add_holder(thread, holder);
			if (holder.state == HOLDER_ALIVE)
				hang_thread(hang, holder.task);
		}
	}
}

static bool is_same_wait(const struct seen_thread *thread, const struct open_span *wait)
{
	return thread->state == THREAD_WAITING && thread->lock.type == wait->lock->type &&
	       (thread->lock.address == wait->lock->address || wait->lock->shared);
}

static void add_wait(struct hang *hang, const struct lock_spans *index,
		     const struct open_span *wait, uint64_t now_ns)
{
	struct seen_thread *thread = hang_thread(hang, wait->task);

	/* It has moved on since the stop. */
	if (!is_same_wait(thread, wait)) {
		AUTO_FREE struct holder *stale = thread->holders;

		*thread =
			(struct seen_thread){ wait->task, THREAD_WAITING, .is_read = wait->is_read,
					      .is_timed = wait->is_timed };
	}
	thread->is_wanted = true;
	thread->lock = *wait->lock;
	thread->site = wait->site ?: thread->site;
	thread->stack = wait->stack ?: thread->stack;
	thread->at_least_ns = sub_or_zero(now_ns, wait->since_ns);
	add_holders(hang, thread, index, wait->lock->id);
}

void open_waits_add(struct hang *hang, const struct model *model)
{
	AUTO_FREE struct open_span *spans = NULL;
	size_t count = open_spans_list(model, 0, &spans);
	struct lock_spans index = { 0 };

	index_spans(&index, spans, count);
	for (size_t i = 0; i < count; i++) {
		if (is_open_wait(&spans[i]))
			add_wait(hang, &index, &spans[i], model_now_ns(model));
	}
	map_clear(&index.lists, NULL);
	free(index.links);
}
