// SPDX-License-Identifier: GPL-2.0
#include "source/attach/inherit.h"

#include <errno.h>

#include "base/mem.h"

/* How long a child may take to get a CPU for the first time, and so to write through a marker. */
#define FIRST_RUN_NS NS_PER_S

/* What a task's children inherit. Zeroed, it is that of a task that was born with all events. */
struct inheritance {
	/* Children that are recorded from these times on have the first events, and all of them. */
	uint64_t first_ns;
	uint64_t all_ns;
	/* When events were last opened on the task itself; or 0. */
	uint64_t opened_ns;
	/* The id of the first marker that was opened on the task itself; or 0. */
	uint64_t marker_id;
	/* Its own birth has been dealt with. */
	bool is_born;
};

struct marker {
	uint32_t tid;
	void *events;
};

struct unconfirmed {
	uint32_t pid;
	/* It was born after its parent's attach was over, so its operations ought to be counted. */
	bool is_late;
	/* It may lack any event, not only those of libraries that turned up later. */
	bool may_lack_all;
	/* When it got events of its own; or 0. */
	uint64_t attached_ns;
};

static struct inheritance *inheritance_of(const struct attach *attach, struct stream_task *task)
{
	return task_state(task, attach->slot);
}

static struct stream_task *task_of(const struct attach *attach, uint32_t tid)
{
	return task_table_get(&attach->stream->tasks, tid);
}

struct attach *attach_create(struct stream *stream, const struct attach_ops *ops, void *context,
			     uint32_t command_pid)
{
	struct attach *attach = mem_alloc(1, sizeof(*attach));

	*attach = (struct attach){ stream, ops, context, command_pid,
				   task_table_reserve(&stream->tasks, sizeof(struct inheritance)) };
	return attach;
}

void attach_destroy(struct attach *attach)
{
	if (!attach)
		return;
	for (size_t i = 0; i < attach->marker_count; i++)
		attach->ops->close_marker(attach->context, attach->markers[i].events);
	map_clear(&attach->unconfirmed, free);
	map_clear(&attach->unverified, NULL);
	free(attach->markers);
	free(attach);
}

/* The task was in no fork at this time, so the children recorded later have all that it has. */
static void note_not_forking(struct inheritance *inheritance, uint64_t time_ns)
{
	inheritance->first_ns = MIN(inheritance->first_ns, time_ns);
	inheritance->all_ns = MIN(inheritance->all_ns, time_ns);
}

/* Within a fork a task runs, or sleeps uninterruptibly. */
static bool check_fork(struct attach *attach, struct stream_task *task)
{
	struct task_entry entry;

	if (attach->stream->tasks.proc->peek(task->pid, task->tid, &entry) &&
	    (entry.state == 'R' || entry.state == 'D'))
		return true;
	note_not_forking(inheritance_of(attach, task), clock_now_ns());
	return false;
}

/* If this fails, the task's next child merely gets events that it may not need. */
static void add_marker(struct attach *attach, struct stream_task *task)
{
	struct inheritance *inheritance = inheritance_of(attach, task);
	uint64_t id = 0;
	struct marker marker = { task->tid,
				 attach->ops->open_marker(attach->context, task->tid, &id) };

	inheritance->marker_id = inheritance->marker_id ?: id;
	if (id)
		attach->current_marker_id = MIN(attach->current_marker_id, id);
	attach->markers = mem_grow(attach->markers, attach->marker_count, sizeof(marker));
	attach->markers[attach->marker_count++] = marker;
}

static int open_events(struct attach *attach, struct stream_task *task, size_t first)
{
	struct inheritance *inheritance = inheritance_of(attach, task);
	int error = attach->ops->open_events(attach->context, task, first);

	if (!first)
		task->since_ns = error ? UINT64_MAX : clock_now_ns();
	if (!inherit_is_needed(attach)) {
		note_not_forking(inheritance, 0);
		return error;
	}
	if (!task->is_followed ||
	    (task->tid == attach->command_pid && !stream_has_started(attach->stream)))
		return error;
	if (!first) {
		inheritance->first_ns = UINT64_MAX;
		map_put(&attach->unverified, task->pid, 0, attach);
	}
	inheritance->all_ns = UINT64_MAX;
	inheritance->opened_ns = error ? 0 : clock_now_ns();
	if (!error && check_fork(attach, task))
		add_marker(attach, task);
	return error;
}

int inherit_attach(struct attach *attach, struct stream_task *task)
{
	int error = open_events(attach, task, 0);

	if (error == -ESRCH)
		stream_mark_gone(attach->stream, task);
	else if (error)
		task->needs_polling = attach->stream->tasks.needs_polling = true;
	return error == -ESRCH ? 0 : error;
}

void attach_add_events(struct attach *attach, size_t first)
{
	attach->first_late_event = attach->first_late_event ?: first;
	attach->current_marker_id = UINT64_MAX;
	map_for_each(slot, &attach->stream->tasks.tasks) {
		struct stream_task *task = slot->value;
		const struct unconfirmed *child = map_get(&attach->unconfirmed, task->tid, 0);

		if (!child || child->attached_ns)
			attach->ops->report(attach->context, task->tid,
					    open_events(attach, task, first));
	}
}

static void forget_unconfirmed(struct attach *attach, uint32_t tid)
{
	AUTO_FREE struct unconfirmed *child = map_remove(&attach->unconfirmed, tid, 0);

	attach->unattached_count -= child && !child->attached_ns;
}

static void add_unconfirmed(struct attach *attach, struct stream_task *task, bool is_late)
{
	struct unconfirmed child = { .pid = task->pid, .is_late = is_late, .may_lack_all = true };
	struct inheritance *inheritance = inheritance_of(attach, task);

	forget_unconfirmed(attach, task->tid);
	map_put(&attach->unconfirmed, task->tid, 0, mem_copy(&child, 1, sizeof(child)));
	attach->unattached_count++;
	task->since_ns = inheritance->first_ns = inheritance->all_ns = UINT64_MAX;
}

/* The task was born with the first events, and perhaps with all. */
static void confirm(struct attach *attach, struct stream_task *task, bool has_all)
{
	struct unconfirmed *child = map_get(&attach->unconfirmed, task->tid, 0);
	struct inheritance *inheritance = inheritance_of(attach, task);

	task->since_ns = inheritance->first_ns = 0;
	if (has_all)
		inheritance->all_ns = 0;
	if (child)
		child->may_lack_all = false;
	if (child && (has_all || child->attached_ns))
		forget_unconfirmed(attach, task->tid);
}

void attach_on_birth(struct attach *attach, struct stream_task *parent, struct stream_task *child,
		     uint64_t time_ns)
{
	struct inheritance *own = inheritance_of(attach, child);
	struct inheritance *given = parent ? inheritance_of(attach, parent) : NULL;
	bool has_started = stream_has_started(attach->stream);

	/* Only a task that was born amid its parent's attach can have had the side band alone. */
	if (!parent && has_started && !map_get(&attach->unverified, child->pid, 0))
		return;
	/* A parent with events of its own and inherited ones records its forks twice. */
	if (own->is_born || !inherit_is_needed(attach))
		return;
	own->is_born = true;

	bool has_all = given && time_ns >= given->all_ns;

	if (!has_all && !own->opened_ns)
		add_unconfirmed(attach, child,
				parent && has_started && parent->pid != attach->newcomer_pid);
	if (given && time_ns >= given->first_ns)
		confirm(attach, child, has_all);
	/* A thread is in one fork at a time. */
	if (given && given->opened_ns && time_ns >= given->opened_ns)
		note_not_forking(given, time_ns);
}

void attach_on_marker(struct attach *attach, struct stream_task *task, uint64_t id)
{
	uint64_t own_id = inheritance_of(attach, task)->marker_id;

	if (!own_id || id < own_id)
		confirm(attach, task, id >= attach->current_marker_id);
}

static void attach_child(struct attach *attach, uint32_t tid, struct unconfirmed *child)
{
	struct stream_task *task = task_of(attach, tid);

	attach->unattached_count--;
	child->attached_ns = clock_now_ns();
	/* Even one that is gone may have made threads that no record tells of. */
	if (child->may_lack_all)
		map_put(&attach->unverified, child->pid, 0, attach);
	if (task)
		attach->ops->report(attach->context, tid,
				    child->may_lack_all
					    ? inherit_attach(attach, task)
					    : open_events(attach, task, attach->first_late_event));
}

/* Their tids, with a 0 after them, so that the caller can remove them from the map as it goes. */
static uint32_t *list_unconfirmed(const struct attach *attach)
{
	uint32_t *tids = mem_alloc(attach->unconfirmed.count + 1, sizeof(*tids));
	size_t count = 0;

	map_for_each(slot, &attach->unconfirmed)
		tids[count++] = (uint32_t)slot->a;
	return tids;
}

bool inherit_attach_unconfirmed(struct attach *attach)
{
	if (!attach->unattached_count)
		return false;

	AUTO_FREE uint32_t *tids = list_unconfirmed(attach);

	for (const uint32_t *tid = tids; *tid; tid++) {
		struct unconfirmed *child = map_get(&attach->unconfirmed, *tid, 0);

		if (child->attached_ns)
			continue;
		attach_child(attach, *tid, child);
		if (!child->is_late || !child->may_lack_all)
			forget_unconfirmed(attach, *tid);
	}
	return true;
}

bool inherit_check_forks(struct attach *attach)
{
	bool may_fork = false;

	for (size_t i = 0; i < attach->marker_count; i++) {
		struct stream_task *task = task_of(attach, attach->markers[i].tid);
		const struct inheritance *inheritance = task ? inheritance_of(attach, task) : NULL;

		if (inheritance && inheritance->opened_ns && inheritance->all_ns == UINT64_MAX)
			may_fork |= check_fork(attach, task);
	}
	return may_fork;
}

static void give_up_on_confirmations(struct attach *attach)
{
	struct stream *stream = attach->stream;
	AUTO_FREE uint32_t *tids = list_unconfirmed(attach);

	for (const uint32_t *tid = tids; *tid; tid++) {
		const struct unconfirmed *child = map_get(&attach->unconfirmed, *tid, 0);

		if (!stream->is_drained &&
		    (!child->attached_ns ||
		     stream_now_ns(stream) < child->attached_ns + FIRST_RUN_NS))
			continue;
		if (child->may_lack_all && !attach->has_told_late_thread) {
			attach->has_told_late_thread = true;
			stream_notice_missed(
				stream,
				"thread %u was being made while splat attached, so its first operations may be missed; attach again, or run the program as splat's command",
				*tid);
		}
		forget_unconfirmed(attach, *tid);
	}
}

/* Closing a marker takes it from the children too, so none of them may still need it. */
static void close_markers(struct attach *attach)
{
	for (size_t i = attach->marker_count; !attach->unconfirmed.count && i-- > 0;) {
		struct marker *marker = &attach->markers[i];
		struct stream_task *task = task_of(attach, marker->tid);

		if (task && inheritance_of(attach, task)->all_ns > attach->stream->merge.now_ns)
			continue;
		attach->ops->close_marker(attach->context, marker->events);
		*marker = attach->markers[--attach->marker_count];
	}
}

void attach_review(struct attach *attach)
{
	inherit_check_forks(attach);
	give_up_on_confirmations(attach);
	close_markers(attach);
}
