// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/task_events.h"

#include <errno.h>

#include "base/mem.h"

/* The events of one task. Those that its descendants inherit last only while these are open. */
struct attachment {
	struct perf_task task;
	struct perf_events opened;
	int clock_fd;
};

void task_events_add_spec(struct task_events *events, struct perf_spec spec)
{
	HOLD_MUTEX(&events->mutex);

	/* The side band rides on another event, which saves a descriptor for each thread and CPU.
	 */
	spec.side_band = !events->spec_count && !events->filter;
	events->specs = mem_grow(events->specs, events->spec_count, sizeof(spec));
	events->specs[events->spec_count++] = spec;
	if (spec.is_probe)
		keepers_add_event(events->keepers, spec.id);
}

static void close_attachment(struct task_events *events, struct attachment *attachment)
{
	if (attachment->clock_fd >= 0)
		events->closed_cpu_ns += perf_read_clock(attachment->clock_fd);
	cleanup_fd(&attachment->clock_fd);
	perf_close(events->perf, &attachment->opened);
}

void task_events_clear(struct task_events *events)
{
	/* Each event's last close waits for grace periods, and the targets trap until theirs. */
	task_events_close_probes(events);
	while (events->count)
		close_attachment(events, &events->attachments[--events->count]);
	free(events->attachments);
	free(events->specs);
	events->attachments = NULL;
	events->specs = NULL;
	events->spec_count = 0;
}

static void report(void *context, uint32_t tid, int error)
{
	struct task_events *events = context;

	if (!error || error == -ESRCH || events->has_told_failure)
		return;

	AUTO_FREE char *what = tid ? mem_printf("thread %u, and perhaps later ones,", tid)
				   : mem_strdup("a new library");

	events->stream->is_incomplete = events->has_told_failure = true;
	perf_report(events->perf, error, what);
}

/* The side band comes first, so that a child that inherits only some events is heard of. */
static int open_specs(struct task_events *events, struct attachment *attachment, size_t first)
{
	int error = 0;

	for (size_t i = first; !error && i < events->spec_count; i++) {
		const struct perf_spec *spec = &events->specs[i];

		if ((spec->rings == RINGS_BIRTHS && !attachment->task.follow) ||
		    (spec->is_probe && events->has_closed_probes))
			continue;
		error = perf_open(events->perf, &attachment->opened, spec, &attachment->task);
		if (!error && spec->side_band)
			error = perf_connect(&attachment->opened);
	}
	return error;
}

static void add_attachment(struct task_events *events, const struct attachment *attachment)
{
	events->attachments = mem_grow(events->attachments, events->count, sizeof(*attachment));
	events->attachments[events->count++] = *attachment;
}

int task_events_open_side_band(struct task_events *events)
{
	struct attachment all = { .task.tid = PERF_EVERY_TASK, .clock_fd = -1 };
	HOLD_MUTEX(&events->mutex);
	int error = perf_open(events->perf, &all.opened, &(struct perf_spec){ .side_band = true },
			      &all.task);

	add_attachment(events, &all);
	return error ?: task_events_connect(events);
}

bool task_events_need_threads(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);

	return !events->filter || (events->spec_count && !events->has_closed_probes);
}

static bool needs_threads(void *context)
{
	return task_events_need_threads(context);
}

static void select_choice(void *context, struct choice choice)
{
	const struct task_events *events = context;

	if (events->filter)
		filter_select(events->filter, choice.pid, choice.tid);
}

static int open_events(void *context, const struct stream_task *task, size_t first)
{
	struct task_events *events = context;
	bool has_started = stream_has_started(events->stream);
	struct attachment attachment = { .task.tid = PERF_EVERY_TASK, .clock_fd = -1 };
	HOLD_MUTEX(&events->mutex);
	struct task_entry entry;
	int error = 0;

	/* A thread that is on its way out may have had its exit recorded already. */
	if (task && !task_events_need_threads(events))
		return tasks_peek(task->pid, task->tid, &entry) ? 0 : -ESRCH;
	if (task) {
		attachment.task =
			(struct perf_task){ (int)task->tid, task->is_followed,
					    !has_started && task->tid == events->command_pid };
		task_events_on_exec(events, task);
	}
	if (task && !first) {
		attachment.clock_fd = perf_open_clock(events->perf, &attachment.task);
		error = MIN(attachment.clock_fd, 0);
	}
	if (!error)
		error = open_specs(events, &attachment, first);
	if (!error && has_started)
		error = perf_connect(&attachment.opened);
	if (error) {
		close_attachment(events, &attachment);
		return error;
	}
	add_attachment(events, &attachment);
	return 0;
}

static void *open_marker(void *context, uint32_t tid, uint64_t *id)
{
	static const struct perf_spec spec = { .has_switches = true };
	const struct task_events *events = context;
	struct perf_events *marker = mem_alloc(1, sizeof(*marker));

	if (!perf_open(events->perf, marker, &spec,
		       &(struct perf_task){ (int)tid, .follow = true }))
		perf_connect(marker);
	*id = perf_first_id(marker);
	return marker;
}

static void close_marker(void *context, void *marker)
{
	struct task_events *events = context;
	HOLD_MUTEX(&events->mutex);

	perf_close(events->perf, marker);
	free(marker);
}

const struct attach_ops task_events_ops = { open_events, open_marker,	close_marker,
					    report,	 select_choice, needs_threads };

int task_events_connect(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);
	int error = 0;

	for (size_t i = 0; !error && i < events->count; i++)
		error = perf_connect(&events->attachments[i].opened);
	return error;
}

void task_events_disable(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);

	for (size_t i = 0; i < events->count; i++)
		perf_disable(&events->attachments[i].opened);
}

/* Returns how many there were. */
static size_t take_probe_fds(struct task_events *events, int **fds)
{
	size_t count = 0;

	for (size_t i = 0; i < events->count; i++) {
		const struct perf_events *opened = &events->attachments[i].opened;

		for (size_t at = 0; at < opened->count; at++) {
			if (!opened->fds[at].is_probe || opened->fds[at].fd < 0)
				continue;
			*fds = mem_grow(*fds, count, sizeof(**fds));
			(*fds)[count++] = perf_give_up(events->perf, &opened->fds[at]);
		}
	}
	return count;
}

/* Even an event that records nothing is switched in and out with its thread. */
static void close_idle_events(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);

	for (size_t i = 0; i < events->count; i++) {
		if (events->attachments[i].task.tid != PERF_EVERY_TASK)
			close_attachment(events, &events->attachments[i]);
	}
}

/* An event's last close waits for grace periods, so the mutex is not held meanwhile. */
void task_events_close_probes(struct task_events *events)
{
	AUTO_FREE int *fds = NULL;

	pthread_mutex_lock(&events->mutex);

	struct keepers *keepers = events->keepers;
	size_t count = take_probe_fds(events, &fds);

	events->keepers = NULL;
	events->has_closed_probes = true;
	pthread_mutex_unlock(&events->mutex);
	keepers_destroy(keepers);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	if (events->filter)
		close_idle_events(events);
}

uint64_t task_events_probe_hits(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);
	uint64_t hits = 0;

	for (size_t i = 0; i < events->count; i++)
		hits += perf_probe_hits(&events->attachments[i].opened);
	return hits;
}

void task_events_prune(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);

	for (size_t i = events->count; i-- > 0;) {
		struct attachment *attachment = &events->attachments[i];

		if (attachment->task.tid == PERF_EVERY_TASK ||
		    task_table_get(&events->stream->tasks, (uint32_t)attachment->task.tid) ||
		    !perf_is_orphaned(&attachment->opened))
			continue;
		close_attachment(events, attachment);
		*attachment = events->attachments[--events->count];
	}
}

void task_events_on_exec(struct task_events *events, const struct stream_task *task)
{
	HOLD_MUTEX(&events->mutex);

	report(events, task->tid, keepers_open(events->keepers, task->pid, task->tid));
}

/* A keeper also stops its task from swapping events with the children that it gets afterwards. */
void task_events_on_fork(struct task_events *events, const struct stream_task *parent,
			 const struct stream_task *child, uint64_t fork_ns)
{
	HOLD_MUTEX(&events->mutex);

	if (child->tid == child->pid)
		task_events_on_exec(events, child);

	uint64_t parent_ns = keepers_since_ns(events->keepers, parent->pid);

	if (parent_ns > fork_ns)
		events->unkept_until_ns = MAX(events->unkept_until_ns, parent_ns);
}

void task_events_on_exit(struct task_events *events, const struct stream_task *task)
{
	HOLD_MUTEX(&events->mutex);
	const struct stream_task *other = task->prev ? task->process->tasks : task->next;
	uint32_t heir = other ? other->tid : 0;

	if (stream_now_ns(events->stream) < events->unkept_until_ns && !events->has_told_unkept) {
		events->has_told_unkept = true;
		stream_notice_missed(
			events->stream,
			"tasks came and went before splat could secure their parent's probes, so a few operations may be missed; Linux 6.12 or --engine preload avoids that");
	}
	report(events, heir, keepers_pass_on(events->keepers, task->pid, task->tid, heir));
}

uint64_t task_events_cpu_ns(struct task_events *events)
{
	HOLD_MUTEX(&events->mutex);
	uint64_t total_ns = events->closed_cpu_ns;

	for (size_t i = 0; i < events->count; i++) {
		if (events->attachments[i].clock_fd >= 0)
			total_ns += perf_read_clock(events->attachments[i].clock_fd);
	}
	return total_ns;
}

void task_events_losses(struct task_events *events, uint64_t lost[RINGS_COUNT])
{
	HOLD_MUTEX(&events->mutex);

	for (size_t i = 0; i < RINGS_COUNT; i++)
		lost[i] = events->perf->sets[i].lost;
	for (size_t i = 0; i < events->count; i++)
		perf_add_losses(events->perf, &events->attachments[i].opened, lost);
}
