// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base/mem.h"
#include "model/state.h"

/*
 * Of the threads that wait for one CPU, only this many are told each time who has it now. The rest
 * are preempted by "others".
 */
#define READY_FOLLOWED 16
#define WORKS_MAX 4096

static struct cpu *cpu_of(struct model *model, uint16_t number)
{
	if (number >= model->cpu_count) {
		size_t count = (size_t)number + 1;

		model->cpus = mem_resize(model->cpus, count, sizeof(struct cpu *));
		while (model->cpu_count < count)
			model->cpus[model->cpu_count++] = NULL;
	}
	if (!model->cpus[number])
		model->cpus[number] = mem_alloc(1, sizeof(struct cpu));
	return model->cpus[number];
}

static bool is_blind(const struct model *model)
{
	return model->now_ns < model->kernel_blind_until_ns;
}

/* Kernel events are of the whole machine; only threads that are known already are followed. */
static struct thread *followed(const struct model *model, uint32_t tid)
{
	return tid && !is_blind(model) ? map_get(&model->threads, tid, 0) : NULL;
}

void cpu_forget_thread(struct thread *thread)
{
	if (!thread->ready_on)
		return;
	LIST_REMOVE(thread, ready_link);
	thread->ready_on->ready_count--;
	thread->ready_on = NULL;
}

static void set_scheduled(struct model *model, struct thread *thread, struct activity activity)
{
	cpu_forget_thread(thread);
	thread->queued_until_ns = MIN(thread->queued_until_ns, model->now_ns);
	thread->scheduled = activity;
	thread->switch_stack = 0;
	memset(thread->interrupts, 0, sizeof(thread->interrupts));
	timeline_update(model, thread);
}

static const struct activity preempted_by_others = { CAUSE_PREEMPTED, .number = NUMBER_OTHERS,
						     .prio = PRIO_UNKNOWN };

static struct activity preempted_by(const struct cpu *cpu)
{
	if (!cpu->known)
		return preempted_by_others;
	if (!cpu->current.tid)
		return (struct activity){ .cause = CAUSE_PREEMPTED, .prio = PRIO_UNKNOWN };
	return (struct activity){ CAUSE_PREEMPTED, 0, cpu->current.tid, cpu->current.comm,
				  cpu->current.prio };
}

/* Whether a thread may hold a lock although no event has said so. */
static bool has_unseen_holders(const struct model *model)
{
	const struct stream_info *stream = &model->config.stream;

	return !model->is_counting || stream->has_sleeps || stream->cost.summed_ns;
}

static void set_ready(struct model *model, struct thread *thread, struct cpu *cpu)
{
	cpu_forget_thread(thread);
	/* Only the holders of locks matter. */
	if (cpu->ready_count == READY_FOLLOWED ||
	    (!has_unseen_holders(model) && LIST_EMPTY(&thread->holds))) {
		set_scheduled(model, thread, preempted_by_others);
	} else {
		set_scheduled(model, thread, preempted_by(cpu));
		thread->ready_on = cpu;
		cpu->ready_count++;
		LIST_INSERT_HEAD(&cpu->ready, thread, ready_link);
	}
	if (cpu->known && cpu->current.tid) {
		thread->queued_from_ns = model->now_ns;
		thread->queued_until_ns = UNKNOWN;
	}
}

void cpu_note_running(struct model *model, struct thread *thread, uint16_t cpu)
{
	if (is_blind(model))
		return;
	set_scheduled(model, thread, (struct activity){ .cause = CAUSE_RUNNING });

	struct cpu *state = cpu_of(model, cpu);

	if (!state->known) {
		state->current = task_actor(thread->task);
		state->known = true;
	}
}

static void switch_out(struct model *model, struct thread *thread, struct cpu *cpu,
		       const struct event *event)
{
	static const enum cause causes[] = {
		[SWITCH_SLEEPING] = CAUSE_SLEEPING,
		[SWITCH_UNINTERRUPTIBLE] = CAUSE_IO,
		[SWITCH_DEAD] = CAUSE_UNKNOWN,
	};
	enum switch_state state = event->sched.prev_state;

	thread->task->prio = event->sched.prev_prio;
	if (state == SWITCH_PREEMPTED)
		set_ready(model, thread, cpu);
	else if (state <= SWITCH_DEAD)
		set_scheduled(model, thread,
			      (struct activity){ causes[state], thread->switch_stack });
}

void cpu_on_switch(struct model *model, const struct event *event)
{
	struct cpu *cpu = cpu_of(model, event->cpu);
	struct thread *prev = followed(model, event->tid);
	struct thread *next = followed(model, event->sched.tid);

	if (is_blind(model))
		return;
	cpu->known = true;
	cpu->current = (struct actor){ next ? next->task->info.pid : 0, event->sched.tid,
				       event->sched.comm, event->sched.prio };
	if (next) {
		next->task->prio = event->sched.prio;
		set_scheduled(model, next, (struct activity){ .cause = CAUSE_RUNNING });
	}

	for (struct thread *ready = LIST_FIRST(&cpu->ready); ready;
	     ready = LIST_NEXT(ready, ready_link)) {
		ready->scheduled = preempted_by(cpu);
		timeline_update(model, ready);
	}
	if (prev)
		switch_out(model, prev, cpu, event);
}

void cpu_on_switch_stack(struct thread *thread, stack_id stack)
{
	enum cause cause = thread->scheduled.cause;

	if (cause != CAUSE_SLEEPING && cause != CAUSE_IO) {
		thread->switch_stack = stack;
		return;
	}
	thread->scheduled.stack = stack;
	timeline_set_stack(thread, cause, stack);
}

void cpu_on_wakeup(struct model *model, const struct event *event)
{
	struct thread *thread = followed(model, event->sched.tid);

	if (!thread)
		return;
	thread->task->prio = event->sched.prio;
	/* A task that is woken before it has left its CPU just runs on. */
	if (thread->scheduled.cause != CAUSE_RUNNING)
		set_ready(model, thread, cpu_of(model, event->sched.cpu));
}

void cpu_on_irq(struct model *model, const struct event *event)
{
	struct thread *thread = followed(model, event->tid);
	bool hard = event->irq.kind == IRQ_HARD;

	if (!thread)
		return;
	if (thread->scheduled.cause != CAUSE_RUNNING)
		cpu_note_running(model, thread, event->cpu);

	struct activity *slot = &thread->interrupts[hard ? IRQ_HARD : IRQ_SOFT];

	*slot = (struct activity){ .cause = CAUSE_RUNNING };
	if (event->kind == EVENT_IRQ_ENTER)
		*slot = (struct activity){ hard ? CAUSE_IRQ : CAUSE_SOFTIRQ, 0, event->irq.number,
					   event->irq.name };
	timeline_update(model, thread);
}

void cpu_on_nmi(struct model *model, const struct event *event)
{
	struct thread *thread = followed(model, event->tid);
	const struct call *call = thread ? call_waiting(thread) : NULL;

	if (!thread || (call && call->queued))
		return;
	timeline_add(model, thread, sub_or_zero(model->now_ns, event->irq.duration_ns),
		     &(struct activity){ .cause = CAUSE_NMI, .name = event->irq.name });
	timeline_update(model, thread);
}

void cpu_on_work(struct model *model, const struct event *event)
{
	free(map_remove(&model->works, event->tid, 0));
	if (event->irq.name && model->works.count < WORKS_MAX)
		map_put(&model->works, event->tid, 0,
			mem_copy(&event->irq.name, 1, sizeof(text_id)));
}

void cpus_doubt(struct model *model)
{
	if (!model->config.stream.has_sched)
		return;
	for (size_t i = 0; i < model->cpu_count; i++) {
		if (model->cpus[i])
			model->cpus[i]->known = false;
	}
	map_for_each(slot, &model->threads)
		set_scheduled(model, slot->value, (struct activity){ .cause = CAUSE_UNKNOWN });
	map_clear(&model->works, free);
}

void cpus_destroy(struct model *model)
{
	for (size_t i = 0; i < model->cpu_count; i++)
		free(model->cpus[i]);
	free(model->cpus);
	map_clear(&model->works, free);
}

size_t record_cpu_tasks(const struct model *model, struct cpu_task **tasks)
{
	size_t count = 0;

	*tasks = mem_alloc(model->cpu_count, sizeof(**tasks));
	for (size_t i = 0; i < model->cpu_count; i++) {
		const struct cpu *cpu = model->cpus[i];

		if (!cpu || !cpu->known)
			continue;

		const text_id *work = map_get(&model->works, cpu->current.tid, 0);

		(*tasks)[count++] =
			(struct cpu_task){ (uint32_t)i, cpu->current, work ? *work : 0 };
	}
	return count;
}
