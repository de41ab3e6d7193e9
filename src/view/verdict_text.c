// SPDX-License-Identifier: GPL-2.0
#include "view/verdict_text.h"

#include <inttypes.h>

#include "base/mem.h"

#define PRIO_FIRST_NORMAL 100
#define PRIO_NICE_0 120

static const struct {
	const char *name;
	/* What "the holder" does, where that is the whole verdict. */
	const char *holder_does;
} verdicts[VERDICT_COUNT] = {
	[VERDICT_IO] = { "io", "does I/O while it holds the lock" },
	[VERDICT_SLEEP] = { "sleep", "sleeps while it holds the lock" },
	[VERDICT_LONG_SECTION] = { "long-section",
				   "computes while it holds the lock: a long critical section" },
	[VERDICT_PREEMPTED] = { "preempted",
				"waited for an idle CPU to wake while it held the lock" },
	[VERDICT_INVERSION] = { "inversion" },
	[VERDICT_INTERRUPTED] = { "interrupted",
				  "lost its CPU to interrupts while it held the lock" },
	[VERDICT_CONVOY] = { "convoy" },
	[VERDICT_STARVED_WRITER] = { "starved-writer" },
	[VERDICT_QUEUED_WRITER] = { "queued-writer" },
	[VERDICT_HOLDER_EXITED] = { "holder-exited", "exited without releasing the lock" },
	[VERDICT_SLOW_HANDOFF] = { "slow-handoff" },
	[VERDICT_NESTED] = { "nested", "waits for another lock while it holds this one" },
	[VERDICT_DEADLOCK] = { "deadlock" },
};

const char *verdict_name(enum verdict verdict)
{
	return verdicts[verdict].name;
}

const char *verdict_trigger_name(enum trigger trigger)
{
	static const char *const triggers[] = { [TRIGGER_WAIT] = "wait",
						[TRIGGER_HOLD] = "hold",
						[TRIGGER_DEADLOCK] = "deadlock",
						[TRIGGER_WORST] = "worst" };

	return triggers[trigger];
}

/* The kernel's events do not tell FIFO from round-robin; both show as FIFO. */
struct figure verdict_priority(int32_t prio)
{
	struct figure figure = { "priority unknown" };

	if (prio == PRIO_UNKNOWN)
		return figure;
	if (prio < 0)
		return (struct figure){ "deadline" };
	if (prio < PRIO_FIRST_NORMAL)
		snprintf(figure.text, sizeof(figure.text), "FIFO %d", PRIO_FIRST_NORMAL - 1 - prio);
	else
		snprintf(figure.text, sizeof(figure.text), "nice %d", prio - PRIO_NICE_0);
	return figure;
}

static char *ranked_task(struct names *names, const struct actor *actor)
{
	AUTO_FREE char *task = label_task(names, actor->comm, actor->tid);

	return mem_printf("%s at %s", task, verdict_priority(actor->prio).text);
}

static char *inversion(struct names *names, const struct explanation *explanation)
{
	static const struct actor nobody = { .prio = PRIO_UNKNOWN };
	const struct holding *holding = explanation->verdict_holder;
	AUTO_FREE char *waiter = ranked_task(names, &explanation->record->task);
	AUTO_FREE char *holder = ranked_task(names, holding ? &holding->task : &nobody);
	AUTO_FREE char *culprit = ranked_task(names, &explanation->culprit);

	return mem_printf("Priority inversion: %s waits for %s, which %s keeps off the CPU.",
			  waiter, holder, culprit);
}

static char *holder_does(struct names *names, const struct explanation *explanation,
			 const struct record *record)
{
	AUTO_FREE char *lock = label_lock(names, &record->lock);
	AUTO_FREE char *culprit =
		label_task(names, explanation->culprit.comm, explanation->culprit.tid);
	AUTO_FREE char *subject =
		record == explanation->record
			? mem_strdup("The holder")
			: mem_printf("The holder waits for another lock, %s, whose holder", lock);

	if (explanation->verdict == VERDICT_PREEMPTED && explanation->is_oversubscribed)
		return mem_printf(
			"%s was preempted by several tasks while it held the lock: the CPUs are oversubscribed.",
			subject);
	if (explanation->verdict == VERDICT_PREEMPTED && explanation->culprit.tid)
		return mem_printf("%s was preempted by %s while it held the lock.", subject,
				  culprit);
	return mem_printf("%s %s.", subject, verdicts[explanation->verdict].holder_does);
}

static char *queued_writer(struct names *names, const struct actor *writer)
{
	AUTO_FREE char *task = label_task(names, writer->comm, writer->tid);

	return mem_printf(
		"Only readers hold the lock, but a queued writer, %s, holds new readers back.",
		task);
}

char *verdict_sentence(struct names *names, const struct explanation *explanation)
{
	const struct record *record =
		explanation->verdict_record ? explanation->verdict_record : explanation->record;

	switch (explanation->verdict) {
	case VERDICT_NONE:
		return NULL;
	case VERDICT_INVERSION:
		return inversion(names, explanation);
	case VERDICT_CONVOY:
		return mem_printf("A convoy: no one hold is long, but others took the lock %" PRIu64
				  " time%s first.",
				  record->overtaken, units_plural(record->overtaken));
	case VERDICT_STARVED_WRITER:
		return mem_strdup(
			"The writer is starved: new readers keep taking the lock ahead of it.");
	case VERDICT_QUEUED_WRITER:
		return queued_writer(names, &explanation->culprit);
	case VERDICT_SLOW_HANDOFF:
		return mem_strdup("The lock was free, but the waiter was slow to get a CPU.");
	case VERDICT_DEADLOCK:
		return mem_strdup(
			explanation->cycle_length == 1
				? "Deadlock: the task waits for a lock that it holds itself."
				: "Deadlock: each task holds a lock that another one waits for.");
	default:
		return holder_does(names, explanation, record);
	}
}
