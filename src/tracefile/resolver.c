// SPDX-License-Identifier: GPL-2.0
#include "tracefile/resolver.h"

#include <string.h>

#include "base/mem.h"
#include "source/uprobe/libc_calls.h"

/* Where exits are not recorded, tasks are forgotten at this many, and then learnt again. */
#define MAX_TASKS 200000
#define DUPLICATE_CPUS 64

struct resolver {
	struct source *source;
	/* Only for its tasks and mappings: the items are in order already. */
	struct stream *stream;
	/* The bytes of each CPU's last event. */
	char last[DUPLICATE_CPUS][sizeof(struct event)];
};

struct resolver *resolver_create(struct source *source, struct names *names, const char *symfs)
{
	struct resolver *resolver = mem_alloc(1, sizeof(*resolver));

	resolver->source = source;
	resolver->stream = stream_create(names, NULL, symfs);
	stream_start(resolver->stream, 0);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (resolver)
		resolver->stream->source.ops->destroy(&resolver->stream->source);
	free(resolver);
}

static void add_operation(struct stream *stream, struct item *item)
{
	struct stream_task *task = stream_get_task(stream, &item->event);
	struct probe_record record = { .sp = item->event.lock.sp,
				       .caller = item->caller,
				       .caller2 = item->caller2 };

	if (item->comm[0] && strcmp(names_text(stream->names, task->comm) ?: "", item->comm) != 0)
		stream_rename_task(stream, task, &item->event,
				   names_add_text(stream->names, item->comm, sizeof(item->comm)));
	stream_announce_task(stream, task, &item->event);
	libc_calls_send(stream, task, &record, NULL, &item->event);
}

/* Every futex call has an exit, but only that of a wait is an EVENT_UNBLOCK. */
static void add_futex(struct stream *stream, struct stream_task *task, struct event *event)
{
	bool blocks = event->kind == EVENT_BLOCK;

	if (!task || !task->reports_blocks)
		return;
	if (blocks || task->is_blocked)
		stream_emit(stream, event);
	task->is_blocked = blocks;
}

static void add_fork(struct stream *stream, const struct item *item)
{
	const struct event *event = &item->event;
	struct event parent = { event->time_ns, event->task.parent_pid, event->task.parent_tid };

	/* perf makes up a fork for each task that ran before it; it is not new. */
	if (item->floats || parent.tid == event->tid)
		stream_get_task(stream, event);
	else
		stream_fork_task(stream, stream_get_task(stream, &parent), event);
}

static bool is_duplicate(struct resolver *resolver, const struct item *item)
{
	char *last = resolver->last[item->event.cpu % DUPLICATE_CPUS];
	const char *bytes = (const char *)&item->event;

	if (item->is_unique && !item->floats && memcmp(last, bytes, sizeof(item->event)) == 0)
		return true;
	memcpy(last, bytes, sizeof(item->event));
	return false;
}

static void add_event(struct stream *stream, const struct stream_info *info, struct item *item)
{
	struct event *event = &item->event;

	if (stream->tasks.tasks.count >= MAX_TASKS)
		task_table_clear(&stream->tasks);

	struct stream_task *task = task_table_get(&stream->tasks, event->tid);

	/* Some recorders give the process only in an earlier line. */
	if (task && !event->pid)
		event->pid = task->pid;
	switch (event->kind) {
	case EVENT_CALL:
	case EVENT_RETURN:
		add_operation(stream, item);
		break;
	case EVENT_BLOCK:
	case EVENT_UNBLOCK:
		add_futex(stream, info->has_blocks ? task : NULL, event);
		break;
	case EVENT_FORK:
		add_fork(stream, item);
		break;
	case EVENT_EXEC:
		stream_exec_task(stream, stream_get_task(stream, event), event, event->task.comm);
		break;
	case EVENT_COMM:
		stream_rename_task(stream, stream_get_task(stream, event), event, event->task.comm);
		break;
	case EVENT_EXIT:
		if (task)
			stream_end_task(stream, task, event);
		break;
	default:
		if (event->kind == EVENT_LOST || info->has_sched)
			stream_emit(stream, event);
	}
}

void resolver_deliver(struct resolver *resolver, struct item *item, const struct event_sink *sink)
{
	struct stream *stream = resolver->stream;
	const struct event *event = &item->event;

	stream->sink = sink;
	if (item->mapping)
		spaces_map(stream->spaces, item->mapping->pid, &item->mapping->mapping);
	else if (is_duplicate(resolver, item))
		resolver->source->duplicates++;
	else if (event->tid || event_is_about(event, SUBJECT_KERNEL) ||
		 event_is_about(event, SUBJECT_STREAM))
		add_event(stream, &resolver->source->info, item);
	stream->sink = NULL;
}
