// SPDX-License-Identifier: GPL-2.0
#include "fake_tasks.h"

#include <errno.h>
#include <string.h>

#include "base/mem.h"
#include "unit.h"

struct fake_kernel fake;

struct record {
	enum {
		RECORD_FORK,
		RECORD_EXIT,
		RECORD_SWITCH
	} kind;
	uint32_t tid;
	/* The child's tid, or the marker's id. */
	uint32_t value;
	uint64_t time_ns;
};

static struct {
	struct merge_input input;
	struct record *records;
	size_t count, taken;
} ring;

static bool is_marker_open[FAKE_THREADS];
static uint32_t last_marker_id;

/* No two things happen at one time, however coarse the clock. */
static uint64_t tick(void)
{
	uint64_t began_ns = clock_now_ns(), now_ns;

	while ((now_ns = clock_now_ns()) == began_ns)
		;
	while (clock_now_ns() == now_ns)
		;
	return now_ns;
}

static void write_record(struct record record)
{
	record.time_ns = tick();
	ring.records = mem_grow(ring.records, ring.count, sizeof(record));
	ring.records[ring.count++] = record;
}

static bool step_ring(struct merge_input *input)
{
	if (ring.taken == ring.count)
		return false;
	input->time_ns = ring.records[ring.taken++].time_ns;
	return true;
}

/* Stands in for the recorder's side band. */
static void take_record(void *unused, struct merge_input *input)
{
	const struct record *record = &ring.records[ring.taken - 1];
	struct event head = { input->time_ns, FAKE_PID, record->tid };
	struct stream_task *task = task_table_get(&fake.stream->tasks, record->tid);

	(void)unused;
	if (record->kind == RECORD_FORK) {
		if (!task) {
			task = stream_get_task(fake.stream, &head);
			stream_read_comm(fake.stream, task);
			attach_on_birth(fake.attach, NULL, task, head.time_ns);
		}
		head.tid = record->value;
		attach_on_birth(fake.attach, task, stream_fork_task(fake.stream, task, &head),
				head.time_ns);
	} else if (task && record->kind == RECORD_EXIT) {
		stream_end_task(fake.stream, task, &head);
	} else if (task) {
		attach_on_marker(fake.attach, task, record->value);
	}
}

static struct fake_thread *add_thread(void)
{
	struct fake_thread *thread = &fake.threads[fake.thread_count];

	ck_assert_uint_lt(fake.thread_count, FAKE_THREADS);
	thread->tid = FAKE_PID + fake.thread_count++;
	return thread;
}

struct fake_thread *fake_begin_fork(struct fake_thread *parent)
{
	struct fake_thread *child = add_thread();

	memcpy(child->copies, parent->copies, sizeof(child->copies));
	memcpy(child->has_marker, parent->has_marker, sizeof(child->has_marker));
	parent->state = 'R';
	return parent->unborn = child;
}

void fake_end_fork(struct fake_thread *parent)
{
	parent->unborn->state = 'R';
	for (unsigned int copy = 0; copy < parent->copies[0]; copy++)
		write_record((struct record){ RECORD_FORK, parent->tid, parent->unborn->tid });
	parent->unborn = NULL;
}

struct fake_thread *fake_fork(struct fake_thread *parent)
{
	struct fake_thread *child = fake_begin_fork(parent);

	fake_end_fork(parent);
	fake_run(parent);
	fake_run(child);
	return child;
}

void fake_run(struct fake_thread *thread)
{
	for (uint32_t id = 1; id <= last_marker_id; id++) {
		if (thread->has_marker[id] && is_marker_open[id])
			write_record((struct record){ RECORD_SWITCH, thread->tid, id });
	}
	thread->state = 'S';
}

void fake_exit(struct fake_thread *thread)
{
	if (thread->copies[0])
		write_record((struct record){ RECORD_EXIT, thread->tid });
	thread->state = thread == fake.threads ? 'Z' : 0;
}

/* Lets the process go on for a step, and returns the thread with this id. */
static struct fake_thread *look_at(uint32_t tid)
{
	tick();
	if (fake.meanwhile)
		fake.meanwhile();
	return &fake.threads[tid - FAKE_PID];
}

static int open_events(void *unused, const struct stream_task *task, size_t first)
{
	(void)unused;
	for (size_t i = first; i < fake.event_count; i++) {
		struct fake_thread *thread = look_at(task->tid);

		if (!thread->state || thread->state == 'Z')
			return -ESRCH;
		if (thread->error)
			return thread->error;
		thread->copies[i]++;
	}
	return 0;
}

static void *open_marker(void *unused, uint32_t tid, uint64_t *id)
{
	(void)unused;
	*id = ++last_marker_id;
	ck_assert_uint_lt(*id, FAKE_THREADS);
	look_at(tid)->has_marker[*id] = is_marker_open[*id] = true;
	fake.open_markers++;
	return &is_marker_open[*id];
}

static void close_marker(void *unused, void *marker)
{
	bool *is_open = marker;

	(void)unused;
	ck_assert(*is_open);
	*is_open = false;
	fake.open_markers--;
}

static void report(void *unused, uint32_t tid, int error)
{
	(void)unused, (void)tid;
	fake.reported = error ?: fake.reported;
}

static bool peek(uint32_t pid, uint32_t tid, struct task_entry *task)
{
	*task = (struct task_entry){ pid, tid, "worker", look_at(tid)->state };
	return task->state;
}

static ssize_t list(uint32_t pid, struct task_entry **tasks)
{
	ssize_t count = 0;

	*tasks = mem_alloc(FAKE_THREADS, sizeof(**tasks));
	for (size_t i = 0, end = fake.thread_count; i < end; i++) {
		if (fake.threads[i].unlisted)
			fake.threads[i].unlisted--;
		else if (fake.threads[i].state)
			count += peek(pid, fake.threads[i].tid, &(*tasks)[count]);
	}
	return count;
}

static size_t list_ids(uint32_t pid, uint32_t **tids)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	size_t count = (size_t)list(pid, &tasks);

	*tids = mem_alloc(FAKE_THREADS, sizeof(**tids));
	for (size_t i = 0; i < count; i++)
		(*tids)[i] = tasks[i].tid;
	return count;
}

static size_t count_threads(uint32_t pid)
{
	size_t count = 0;

	look_at(pid);
	for (size_t i = 0; i < fake.thread_count; i++)
		count += fake.threads[i].state != 0;
	look_at(pid);
	return count;
}

static bool exists(uint32_t pid, uint32_t tid)
{
	(void)pid;
	return look_at(tid)->state;
}

struct fake_thread *fake_setup(void)
{
	static const struct proc_ops proc = { peek, list, list_ids, count_threads, exists };
	static const struct attach_ops ops = { open_events, open_marker, close_marker, report };
	static const struct merge_input_ops ring_ops = { .step = step_ring };

	fake = (struct fake_kernel){ stream_create(names_create(), &proc, NULL),
				     .event_count = FAKE_EVENTS - 1 };
	fake.attach = attach_create(fake.stream, &ops, NULL, 0);
	ring = (__typeof__(ring)){ .input.ops = &ring_ops };
	merge_add(&fake.stream->merge, &ring.input, take_record, NULL);
	last_marker_id = 0;
	add_thread()->state = 'S';
	return fake.threads;
}

void fake_teardown(void)
{
	struct names *names = fake.stream->names;

	attach_destroy(fake.attach);
	ck_assert_uint_eq(fake.open_markers, 0);
	fake.stream->source.ops->destroy(&fake.stream->source);
	names_destroy(names);
	free(ring.records);
}
