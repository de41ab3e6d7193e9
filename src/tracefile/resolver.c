// SPDX-License-Identifier: GPL-2.0
#include "tracefile/resolver.h"

#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "probe/record.h"

/* Where exits are not recorded, tasks are forgotten at this many, and then learnt again. */
#define MAX_TASKS 200000
#define TWIN_CPUS 64

struct known_task {
	uint32_t pid;
	/* As the model was last told. */
	char comm[FORMAT_COMM_BYTES + 1];
	bool takes_locks;
	bool is_blocked;
};

struct resolver {
	struct source *source;
	struct names *names;
	struct spaces *spaces;
	const struct event_sink *sink;
	/* From tid to struct known_task, and from pid to the number of those. */
	struct map tasks;
	struct map thread_counts;
	/* The bytes of each CPU's last event. */
	char last[TWIN_CPUS][sizeof(struct event)];
};

static void pass_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	const struct event_sink *sink = ((struct resolver *)context)->sink;

	if (sink && sink->mapping)
		sink->mapping(sink->context, pid, mapping);
}

struct resolver *resolver_create(struct source *source, struct names *names, const char *symfs)
{
	struct resolver *resolver = mem_alloc(1, sizeof(*resolver));
	struct spaces_config config = {
		.symfs = symfs,
		.on_mapping = pass_mapping,
		.context = resolver,
	};

	resolver->source = source;
	resolver->names = names;
	resolver->spaces = spaces_create(names, &config);
	return resolver;
}

static void forget_tasks(struct resolver *resolver)
{
	map_clear(&resolver->tasks, free);
	map_clear(&resolver->thread_counts, free);
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	forget_tasks(resolver);
	spaces_destroy(resolver->spaces);
	free(resolver);
}

/* A process's mappings go with its last thread, which need not be its first. */
static void set_process(struct resolver *resolver, struct known_task *task, uint32_t pid)
{
	size_t *count = map_get(&resolver->thread_counts, task->pid, 0);

	if (count && !--*count) {
		free(map_remove(&resolver->thread_counts, task->pid, 0));
		spaces_exit(resolver->spaces, task->pid);
	}
	task->pid = pid;
	if (!pid)
		return;
	count = map_get(&resolver->thread_counts, pid, 0);
	if (!count) {
		count = mem_alloc(1, sizeof(*count));
		map_put(&resolver->thread_counts, pid, 0, count);
	}
	++*count;
}

/* Also gives the event its process, if only an earlier line had it. */
static struct known_task *learn_task(struct resolver *resolver, struct event *event)
{
	struct known_task *task = map_get(&resolver->tasks, event->tid, 0);

	if (!task) {
		if (resolver->tasks.count >= MAX_TASKS)
			forget_tasks(resolver);
		task = mem_alloc(1, sizeof(*task));
		map_put(&resolver->tasks, event->tid, 0, task);
	}
	if (event->pid && event->pid != task->pid)
		set_process(resolver, task, event->pid);
	event->pid = task->pid;
	return task;
}

static void deliver(const struct resolver *resolver, const struct event *event)
{
	resolver->sink->deliver(resolver->sink->context, event);
}

static void tell_comm(struct resolver *resolver, struct known_task *task, const struct item *item)
{
	if (!item->comm[0] || strcmp(task->comm, item->comm) == 0)
		return;
	memcpy(task->comm, item->comm, sizeof(task->comm));
	deliver(resolver, &(struct event){
				  .time_ns = item->event.time_ns,
				  .pid = item->event.pid,
				  .tid = item->event.tid,
				  .cpu = item->event.cpu,
				  .kind = EVENT_COMM,
				  .task.comm = names_add_text(resolver->names, item->comm,
							      sizeof(item->comm)),
			  });
}

/* Probes fetch the two return addresses only for the operations that need them. */
static place_id find_site(struct resolver *resolver, const struct item *item)
{
	const uint64_t words[] = { item->caller, 0, item->caller2 };
	struct stack_sample at_entry = {
		.sp = item->event.lock.sp,
		.bp = UNKNOWN,
		.bytes = words,
		.size = item->caller2 ? sizeof(words) : sizeof(words[0]),
	};

	return item->caller ? spaces_caller(resolver->spaces, item->event.pid, &at_entry) : 0;
}

static void name_call(struct resolver *resolver, struct item *item)
{
	struct lock_event *lock = &item->event.lock;
	uint32_t pid = item->event.pid;
	const struct known_task *owner = map_get(&resolver->tasks, lock->owner, 0);

	/* The lock has a tid of its own PID namespace, which may not be the recorder's. */
	if (!owner || owner->pid != pid)
		lock->owner = 0;
	spaces_lock(resolver->spaces, pid, lock->address, &lock->name, &lock->shared);
	if (lock->mutex)
		spaces_lock(resolver->spaces, pid, lock->mutex, &lock->mutex_name,
			    &lock->mutex_shared);
	lock->site = find_site(resolver, item);
}

static void add_operation(struct resolver *resolver, struct item *item)
{
	struct known_task *task = learn_task(resolver, &item->event);

	task->takes_locks = true;
	tell_comm(resolver, task, item);
	probe_record_mark_cost(&resolver->source->info.cost, &item->event);
	if (item->event.kind == EVENT_CALL)
		name_call(resolver, item);
	deliver(resolver, &item->event);
}

/* Every futex call has an exit, but only that of a wait is an EVENT_UNBLOCK. */
static void add_futex(struct resolver *resolver, struct known_task *task, struct event *event)
{
	bool blocks = event->kind == EVENT_BLOCK;

	if (!resolver->source->info.has_blocks || !task || !task->takes_locks)
		return;
	if (blocks || task->is_blocked)
		deliver(resolver, event);
	task->is_blocked = blocks;
}

static void add_birth_or_name(struct resolver *resolver, struct event *event)
{
	struct known_task *task = learn_task(resolver, event);
	bool is_new_process = event->kind == EVENT_FORK && event->pid == event->tid;

	if (is_new_process && event->task.parent_pid != event->pid)
		spaces_fork(resolver->spaces, event->task.parent_pid, event->pid);
	if (event->kind == EVENT_EXEC)
		spaces_exec(resolver->spaces, event->pid);
	snprintf(task->comm, sizeof(task->comm), "%s",
		 names_text(resolver->names, event->task.comm) ?: "");
	deliver(resolver, event);
}

static void add_exit(struct resolver *resolver, struct known_task *task, const struct event *event)
{
	if (!task)
		return;
	deliver(resolver, event);
	set_process(resolver, task, 0);
	free(map_remove(&resolver->tasks, event->tid, 0));
}

static bool is_twin(struct resolver *resolver, const struct item *item)
{
	char *last = resolver->last[item->event.cpu % TWIN_CPUS];
	const char *bytes = (const char *)&item->event;

	if (item->is_unique && !item->floats && memcmp(last, bytes, sizeof(item->event)) == 0)
		return true;
	memcpy(last, bytes, sizeof(item->event));
	return false;
}

static void add_event(struct resolver *resolver, struct item *item)
{
	struct event *event = &item->event;
	struct known_task *task = map_get(&resolver->tasks, event->tid, 0);

	if (task && !event->pid)
		event->pid = task->pid;
	switch (event->kind) {
	case EVENT_CALL:
	case EVENT_RETURN:
		add_operation(resolver, item);
		break;
	case EVENT_BLOCK:
	case EVENT_UNBLOCK:
		add_futex(resolver, task, event);
		break;
	case EVENT_FORK:
		/* perf makes up a fork for each task that ran before it; it is not new. */
		if (item->floats)
			learn_task(resolver, event);
		else
			add_birth_or_name(resolver, event);
		break;
	case EVENT_EXEC:
	case EVENT_COMM:
		add_birth_or_name(resolver, event);
		break;
	case EVENT_EXIT:
		add_exit(resolver, task, event);
		break;
	default:
		if (event->kind == EVENT_LOST || resolver->source->info.has_sched)
			deliver(resolver, event);
	}
}

void resolver_deliver(struct resolver *resolver, struct item *item, const struct event_sink *sink)
{
	resolver->sink = sink;
	if (item->mapping)
		spaces_map(resolver->spaces, item->mapping->pid, &item->mapping->mapping);
	else if (is_twin(resolver, item))
		resolver->source->duplicates++;
	else if (item->event.tid || item->event.kind >= EVENT_SWITCH)
		add_event(resolver, item);
	resolver->sink = NULL;
}
