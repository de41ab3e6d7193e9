// SPDX-License-Identifier: GPL-2.0
#include "source/live/taps.h"

#include <errno.h>

#include "base/log.h"
#include "base/mem.h"

/* The events of one task. Those that its descendants inherit last only while these are open. */
struct attachment {
	struct perf_task task;
	struct perf_events events;
	int clock_fd;
};

struct taps {
	struct attachment *attachments;
	size_t count;
	uint64_t closed_cpu_ns;
	bool has_complained;
	/* Until then, tasks that can trade events are not all anchored. */
	uint64_t adrift_until_ns;
	bool has_drifted;
};

struct taps *taps_create(void)
{
	return mem_alloc(1, sizeof(struct taps));
}

static void close_attachment(struct live *live, struct attachment *attachment)
{
	if (attachment->clock_fd >= 0)
		live->taps->closed_cpu_ns += perf_read_clock(attachment->clock_fd);
	cleanup_fd(&attachment->clock_fd);
	perf_close(&live->perf, &attachment->events);
}

void taps_destroy(struct live *live)
{
	struct taps *taps = live->taps;

	if (!taps)
		return;
	/* Each event's last close waits for grace periods, and the targets trap until theirs. */
	taps_drop_probes(live);
	for (size_t i = 0; i < taps->count; i++)
		close_attachment(live, &taps->attachments[i]);
	free(taps->attachments);
	free(taps);
	live->taps = NULL;
}

/* The side band comes first, so that a child that inherits only some events is heard of. */
static int open_specs(struct live *live, struct attachment *attachment, size_t first)
{
	int error = 0;

	for (size_t i = first; !error && i < live->spec_count; i++) {
		const struct perf_spec *spec = &live->specs[i];

		if (spec->rings == RINGS_BIRTHS && !attachment->task.follow)
			continue;
		error = perf_open(&live->perf, &attachment->events, spec, &attachment->task);
		if (!error && spec->side_band)
			error = perf_connect(&attachment->events);
	}
	return error;
}

static void keep(struct taps *taps, const struct attachment *attachment)
{
	taps->attachments = mem_grow(taps->attachments, taps->count, sizeof(*attachment));
	taps->attachments[taps->count++] = *attachment;
}

static struct attachment attachment_for(const struct live *live, const struct live_task *task)
{
	struct attachment attachment = { .task.tid = PERF_EVERY_TASK, .clock_fd = -1 };

	if (task) {
		attachment.task.tid = (int)task->tid;
		attachment.task.follow = task->is_followed;
		attachment.task.from_exec =
			!live_has_started(live) && task->tid == live->config.target.command_pid;
	}
	return attachment;
}

int taps_open(struct live *live, const struct live_task *task, size_t first)
{
	struct attachment attachment = attachment_for(live, task);
	int error = 0;

	if (task)
		taps_anchor(live, task);
	if (task && !first) {
		attachment.clock_fd = perf_open_clock(&live->perf, &attachment.task);
		error = MIN(attachment.clock_fd, 0);
	}
	if (!error)
		error = open_specs(live, &attachment, first);
	if (!error && live_has_started(live))
		error = perf_connect(&attachment.events);
	if (error)
		close_attachment(live, &attachment);
	else
		keep(live->taps, &attachment);
	return error;
}

int taps_connect(struct live *live)
{
	int error = 0;

	for (size_t i = 0; !error && i < live->taps->count; i++)
		error = perf_connect(&live->taps->attachments[i].events);
	return error;
}

void taps_complain(struct live *live, uint32_t tid, int error)
{
	if (!error || error == -ESRCH || live->taps->has_complained)
		return;

	AUTO_FREE char *what = tid ? mem_printf("thread %u, and perhaps later ones,", tid)
				   : mem_strdup("a new library");

	live->is_incomplete = live->taps->has_complained = true;
	perf_report(&live->perf, error, what);
}

static void retire_id(struct live *live, int id)
{
	for (size_t i = 0; i < live->taps->count; i++) {
		const struct perf_events *events = &live->taps->attachments[i].events;

		for (size_t at = 0; at < events->count; at++) {
			if (events->fds[at].id == id)
				perf_retire(&live->perf, &events->fds[at]);
		}
	}
}

int taps_replace(struct live *live, const struct perf_spec *spec)
{
	struct attachment all = attachment_for(live, NULL);
	int error =
		perf_open(&live->perf, &all.events, spec, &all.task) ?: perf_connect(&all.events);

	if (error) {
		close_attachment(live, &all);
		return error;
	}
	retire_id(live, spec->id);
	keep(live->taps, &all);
	return 0;
}

void taps_drop_probes(struct live *live)
{
	for (size_t i = 0; i < live->spec_count; i++) {
		if (live->specs[i].is_probe)
			retire_id(live, live->specs[i].id);
	}
}

/* An anchor also keeps its task from trading events with the children that it gets afterwards. */
void taps_anchor_child(struct live *live, const struct live_task *parent,
		       const struct live_task *child, uint64_t fork_ns)
{
	if (child->tid == child->pid)
		taps_anchor(live, child);

	uint64_t parent_ns = anchors_since_ns(live->anchors, parent->pid);

	if (parent_ns > fork_ns)
		live->taps->adrift_until_ns = MAX(live->taps->adrift_until_ns, parent_ns);
}

void taps_anchor(struct live *live, const struct live_task *task)
{
	taps_complain(live, task->tid, anchors_hold(live->anchors, task->pid, task->tid));
}

void taps_exit(struct live *live, const struct live_task *task)
{
	uint32_t heir = task->process->tasks ? task->process->tasks->tid : 0;

	if (live_stream_ns(live) < live->taps->adrift_until_ns && !live->taps->has_drifted) {
		live->taps->has_drifted = true;
		live_notice_missed(
			live,
			"tasks came and went before splat could secure their parent's probes, so a few operations may be missed; Linux 6.12 or --engine preload avoids that");
	}
	taps_complain(live, heir, anchors_pass_on(live->anchors, task->pid, task->tid, heir));
}

void taps_stop(struct live *live)
{
	for (size_t i = 0; i < live->taps->count; i++)
		perf_disable(&live->taps->attachments[i].events);
}

void taps_prune(struct live *live)
{
	struct taps *taps = live->taps;

	for (size_t i = taps->count; !live->system_wide && i-- > 0;) {
		struct attachment *attachment = &taps->attachments[i];

		if (roster_get(&live->roster, (uint32_t)attachment->task.tid) ||
		    !perf_is_orphaned(&attachment->events))
			continue;
		close_attachment(live, attachment);
		*attachment = taps->attachments[--taps->count];
	}
}

uint64_t taps_cpu_ns(const struct live *live)
{
	uint64_t total_ns = live->taps->closed_cpu_ns;

	for (size_t i = 0; i < live->taps->count; i++) {
		if (live->taps->attachments[i].clock_fd >= 0)
			total_ns += perf_read_clock(live->taps->attachments[i].clock_fd);
	}
	return total_ns;
}

void taps_losses(const struct live *live, uint64_t lost[RINGS_COUNT])
{
	for (size_t i = 0; i < RINGS_COUNT; i++)
		lost[i] = live->perf.sets[i].lost;
	for (size_t i = 0; i < live->taps->count; i++)
		perf_add_losses(&live->perf, &live->taps->attachments[i].events, lost);
}
