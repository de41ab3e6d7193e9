/* SPDX-License-Identifier: GPL-2.0 */
/* The scheduler and interrupts. */
#pragma once

#include <sys/queue.h>

#include "model/record.h"

struct thread;

struct cpu {
	struct actor current;
	bool known;
	/* Some of the threads that wait for it. */
	LIST_HEAD(, thread) ready;
	unsigned int ready_count;
};

void cpu_on_switch(struct model *model, const struct event *event);
void cpu_on_wakeup(struct model *model, const struct event *event);
void cpu_on_irq(struct model *model, const struct event *event);
void cpu_on_nmi(struct model *model, const struct event *event);
void cpu_on_work(struct model *model, const struct event *event);
void cpu_on_switch_stack(struct thread *thread, stack_id stack);
/* The thread runs its own code on this CPU. */
void cpu_note_running(struct model *model, struct thread *thread, uint16_t cpu);
void cpu_forget_thread(struct thread *thread);
/* Kernel events were lost: nothing is known of any CPU or thread. */
void cpus_doubt(struct model *model);
void cpus_destroy(struct model *model);
