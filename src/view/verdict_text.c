// SPDX-License-Identifier: GPL-2.0
#include "view/verdict_text.h"

#include <inttypes.h>

#include "analysis/verdict.h"
#include "base/mem.h"

#define PRIO_FIRST_NORMAL 100
#define PRIO_NICE_0 120
#define FIX "Usual fix: "

static const struct {
	const char *name;
	const char *fix;
	/* What "the holder" does, where that is the whole verdict. */
	const char *holder_does;
} verdicts[VERDICT_COUNT] = {
	[VERDICT_IO] = { "io",
			 FIX
			 "do the I/O after unlocking, or batch it so that one write serves many.",
			 "does I/O while it holds the lock" },
	[VERDICT_SLEEP] = { "sleep",
			    FIX "unlock before a call that can block, and lock again after it.",
			    "sleeps while it holds the lock" },
	[VERDICT_LONG_SECTION] = { "long-section",
				   FIX "do the work before or after locking, or split the lock.",
				   "computes while it holds the lock: a long critical section" },
	[VERDICT_PREEMPTED] = { "preempted",
				FIX
				"keep the two tasks on different CPUs, or raise the holder's priority.",
				"waited for an idle CPU to wake while it held the lock" },
	[VERDICT_INVERSION] = { "inversion",
				FIX "give the mutex priority inheritance (PTHREAD_PRIO_INHERIT)." },
	[VERDICT_INTERRUPTED] = { "interrupted",
				  FIX
				  "move the interrupts to other CPUs (/proc/irq/N/smp_affinity).",
				  "lost its CPU to interrupts while it held the lock" },
	[VERDICT_CONVOY] = { "convoy", FIX
			     "take the lock less often, split it, or let fewer threads use it." },
	[VERDICT_STARVED_WRITER] = { "starved-writer", FIX
				     "make the lock prefer writers (pthread_rwlockattr_setkind_np)." },
	[VERDICT_QUEUED_WRITER] = { "queued-writer",
				    FIX "shorten the longest read hold, or write less often." },
	[VERDICT_HOLDER_EXITED] = { "holder-exited",
				    FIX
				    "unlock on every way out of the thread, or make the mutex robust.",
				    "exited without releasing the lock" },
	[VERDICT_HOLDER_FORKED] = { "holder-forked",
				    FIX
				    "take the lock around the fork (pthread_atfork), or exec at once.",
				    "was left behind at a fork: it had the lock then, and does not exist in this process" },
	[VERDICT_SLOW_HANDOFF] = { "slow-handoff", FIX
				   "take the lock less often, or spin briefly first (an adaptive mutex)." },
	[VERDICT_NESTED] = { "nested",
			     FIX "release this lock before taking the other, or relieve the other.",
			     "waits for another lock while it holds this one" },
	[VERDICT_DEADLOCK] = { "deadlock", FIX
			       "take locks in one order everywhere, and none twice; see --lock-order." },
	[VERDICT_MIXED] = { "mixed", FIX
			    "hold the lock for less, starting with the largest cause, or split it." },
	[VERDICT_HOLDER_STOPPED] = { "holder-stopped",
				     FIX "let it go on, with SIGCONT or in its debugger.",
				     "is stopped" },
	[VERDICT_ALL_ASLEEP] = { "all-asleep", FIX
				 "test each condition under its mutex before waiting, and signal every change." },
};

/* Those that are more than a cycle of locks. */
static const struct {
	const char *sentence;
	const char *fix;
} deadlocks[] = {
	[DEADLOCK_JOIN] = { "Deadlock: a thread waits for another to end, which waits for it in turn.",
			    FIX "release every lock before joining a thread." },
	[DEADLOCK_QUEUED_WRITER] = { "Deadlock: a reader is behind a queued writer, which waits for a read lock that cannot be released before then.",
				     FIX
				     "if a lock prefers writers, its readers must keep to the lock order too, and never read it twice." },
	[DEADLOCK_HANDLER] = { "Deadlock: a signal handler wants a lock of the C library that the interrupted code holds.",
			       FIX
			       "call only async-signal-safe functions in a handler; see signal-safety(7)." },
	[DEADLOCK_NOBODY_LEFT] = { "Deadlock: every thread of the process waits for a lock or a join, so none is left to unlock.",
				   FIX
				   "take locks in one order everywhere, none twice, and unlock on every path." },
	[DEADLOCK_REFUSED] = { "Deadlock: the kernel found a cycle of priority-inheriting mutexes, or a holder that has exited.",
			       FIX
			       "take locks in one order everywhere, and unlock on every way out of a thread." },
};

const char *verdict_fix(enum verdict verdict, const struct actor *culprit, bool is_oversubscribed)
{
	if (is_oversubscribed)
		return FIX "run fewer threads, or give them more CPUs.";
	if (verdict == VERDICT_PREEMPTED && !culprit->tid)
		return FIX "do not sleep under the lock, or limit the CPUs' idle states.";
	return verdicts[verdict].fix;
}

const char *verdict_fix_of(const struct explanation *explanation)
{
	if (explanation->is_caused_by_splat)
		return FIX "keep splat off the target's CPUs with -H, or raise the threshold.";
	return deadlocks[explanation->deadlock_kind].fix
		       ?: verdict_fix(explanation->verdict, &explanation->culprit,
				      explanation->is_oversubscribed);
}

const char *verdict_cause_words(enum cause cause)
{
	static const char *const words[CAUSE_COUNT] = {
		[CAUSE_RUNNING] = "running",	 [CAUSE_SLEEPING] = "sleeping",
		[CAUSE_IO] = "blocked on I/O",	 [CAUSE_LOCK] = "waiting for a lock",
		[CAUSE_PREEMPTED] = "preempted", [CAUSE_IRQ] = "interrupted",
		[CAUSE_HANDOFF] = "hand-off",	 [CAUSE_UNKNOWN] = "unknown",
	};

	return words[cause_family(cause)];
}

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

char *verdict_deed(struct names *names, enum verdict verdict, const struct actor *culprit,
		   bool is_oversubscribed)
{
	AUTO_FREE char *task = label_task(names, culprit->comm, culprit->tid);

	if (verdict == VERDICT_PREEMPTED && is_oversubscribed)
		return mem_strdup(
			"was preempted by several tasks while it held the lock: the CPUs are oversubscribed");
	if (verdict == VERDICT_PREEMPTED && culprit->tid)
		return mem_printf("was preempted by %s while it held the lock", task);
	return mem_strdup(verdicts[verdict].holder_does);
}

static char *holder_does(struct names *names, const struct explanation *explanation,
			 const struct record *record)
{
	AUTO_FREE char *lock = label_lock(names, &record->lock);
	AUTO_FREE char *deed = verdict_deed(names, explanation->verdict, &explanation->culprit,
					    explanation->is_oversubscribed);

	if (record == explanation->record)
		return mem_printf("The holder %s.", deed);
	return mem_printf("The holder waits for another lock, %s, whose holder %s.", lock, deed);
}

char *verdict_mixture(const uint64_t *cause_ns, uint64_t whole_ns)
{
	struct cause_sum sums[CAUSE_COUNT];

	causes_rank(cause_ns, sums);
	return mem_printf("No one cause leads: the largest are %s (%s) and %s (%s).",
			  verdict_cause_words(sums[0].cause),
			  units_percent(units_share_ppm(sums[0].ns, whole_ns)).text,
			  verdict_cause_words(sums[1].cause),
			  units_percent(units_share_ppm(sums[1].ns, whole_ns)).text);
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
	case VERDICT_MIXED:
		return verdict_mixture(explanation->breakdown_ns, record->duration_ns);
	case VERDICT_ALL_ASLEEP:
		return mem_strdup(
			"Every thread sleeps until another wakes it, and none has a timeout: unless a signal is to come, a wake-up was lost.");
	case VERDICT_DEADLOCK:
		if (explanation->deadlock_kind)
			return mem_strdup(deadlocks[explanation->deadlock_kind].sentence);
		return mem_strdup(
			explanation->cycle_length == 1
				? "Deadlock: the task waits for a lock that it holds itself."
				: "Deadlock: each task holds a lock that another one waits for.");
	default:
		return holder_does(names, explanation, record);
	}
}
