// SPDX-License-Identifier: GPL-2.0
/* The parts of the JSON that explain waits. */
#include "analysis/verdict.h"
#include "view/diagnosis_text.h"
#include "view/document.h"
#include "view/verdict_text.h"

#define CAUSES_LISTED 20

static const struct {
	const char *name;
	const char *key;
} causes[CAUSE_COUNT] = {
	[CAUSE_RUNNING] = { "running", "running_ns" },
	[CAUSE_SLEEPING] = { "sleeping", "sleeping_ns" },
	[CAUSE_IO] = { "io", "io_ns" },
	[CAUSE_LOCK] = { "lock", "lock_ns" },
	[CAUSE_PREEMPTED] = { "preempted", "preempted_ns" },
	[CAUSE_IRQ] = { "irq", "irq_ns" },
	[CAUSE_SOFTIRQ] = { "softirq", "softirq_ns" },
	[CAUSE_NMI] = { "nmi", "nmi_ns" },
	[CAUSE_HANDOFF] = { "handoff", "handoff_ns" },
	[CAUSE_UNKNOWN] = { "unknown", "unknown_ns" },
};

static void put_actor_keys(struct json *json, struct names *names, const struct actor *actor)
{
	struct figure priority = verdict_priority(actor->prio);

	json_nonzero(json, "pid", actor->pid);
	json_nonzero(json, "tid", actor->tid);
	json_string(json, "comm", names_text(names, actor->comm));
	json_string(json, "priority",
		    actor->tid && actor->prio != PRIO_UNKNOWN ? priority.text : NULL);
}

static void put_actor(struct json *json, const char *key, struct names *names,
		      const struct actor *actor)
{
	if (!actor->tid) {
		json_null(json, key);
		return;
	}
	json_open(json, key, '{');
	put_actor_keys(json, names, actor);
	json_close(json, '}');
}

void document_site(struct json *json, const char *key, struct names *names, place_id site)
{
	if (!site) {
		json_null(json, key);
		return;
	}
	json_open(json, key, '{');
	document_frame_keys(json, names_frame(names, site));
	json_close(json, '}');
}

static void put_part(struct json *json, struct names *names, const struct part *part)
{
	const struct activity *activity = &part->activity;
	bool is_others = activity->number == NUMBER_OTHERS;
	struct actor preempter = { 0, is_others ? 0 : activity->number, activity->name,
				   activity->prio };

	json_open(json, NULL, '{');
	json_string(json, "cause", causes[activity->cause].name);
	json_number(json, "ns", part->ns);
	if (activity->stack)
		document_stack(json, names, activity->stack, 0);
	if (activity->cause == CAUSE_PREEMPTED) {
		put_actor(json, "by", names, &preempter);
		json_bool(json, "idle", !activity->number);
	}
	if (activity->cause == CAUSE_IRQ || activity->cause == CAUSE_SOFTIRQ)
		json_number(json, "number", is_others ? UNKNOWN : activity->number);
	if (cause_family(activity->cause) == CAUSE_IRQ)
		json_string(json, "name", names_text(names, activity->name));
	json_close(json, '}');
}

static void put_record_keys(struct json *json, struct names *names, const struct record *record);

static void put_holding(struct json *json, struct names *names, const struct holding *holding)
{
	json_break(json);
	json_open(json, NULL, '{');
	put_actor_keys(json, names, &holding->task);
	json_number(json, "share_ns", holding->ns);
	json_bool(json, "read", holding->is_read);
	json_bool(json, "exited", holding->exited);
	json_bool(json, "forked", holding->forked);
	document_site(json, "site", names, holding->site);
	document_stack(json, names, holding->stack, holding->site);
	json_open(json, "parts", '[');
	for (size_t i = 0; i < holding->part_count; i++)
		put_part(json, names, &holding->parts[i]);
	json_close(json, ']');
	if (holding->nested) {
		json_open(json, "nested", '{');
		put_record_keys(json, names, holding->nested);
		json_close(json, '}');
	} else {
		json_null(json, "nested");
	}
	json_close(json, '}');
}

static void put_waiter(struct json *json, struct names *names, const struct record *record)
{
	json_break(json);
	if (record->is_hold) {
		json_null(json, "waiter");
		return;
	}
	json_open(json, "waiter", '{');
	put_actor_keys(json, names, &record->task);
	json_bool(json, "read", record->is_read);
	document_stack(json, names, record->stack, record->site);
	json_close(json, '}');
}

static void put_waker(struct json *json, struct names *names, const struct waker *waker)
{
	if (!waker->tid) {
		json_null(json, "waker");
		return;
	}
	json_open(json, "waker", '{');
	put_actor_keys(json, names,
		       &(struct actor){ waker->pid, waker->tid, waker->comm, PRIO_UNKNOWN });
	document_site(json, "site", names, waker->site);
	document_stack(json, names, waker->stack, waker->site);
	json_close(json, '}');
}

static void put_record_keys(struct json *json, struct names *names, const struct record *record)
{
	json_open(json, "lock", '{');
	document_lock_keys(json, names, &record->lock);
	json_close(json, '}');
	json_number(json, "wait_ns", record->duration_ns);
	json_bool(json, "finished", record->finished);
	json_bool(json, "failed", record->failed);
	json_bool(json, "at_least", record->began_unseen || !record->finished);
	json_number(json, "queue_length", record->queue_length);
	json_number(json, "overtaken", record->overtaken);
	put_actor(json, "queued_writer", names, &record->queued_writer);
	put_waiter(json, names, record);
	put_waker(json, names, &record->waker);
	json_open(json, "holders", '[');
	for (size_t i = 0; i < record->holding_count; i++)
		put_holding(json, names, &record->holdings[i]);
	json_close(json, ']');
}

static void put_cycle(struct json *json, struct names *names, const struct explanation *explanation)
{
	json_open(json, "cycle", '[');
	for (size_t i = 0; i < explanation->cycle_length; i++) {
		const struct cycle_link *link = &explanation->cycle[i];
		AUTO_FREE char *wants = label_lock(names, &link->wants);
		AUTO_FREE char *holds = label_lock(names, &link->holds);

		json_break(json);
		json_open(json, NULL, '{');
		put_actor_keys(json, names, &link->task);
		json_string(json, "waits_for", wants);
		json_address(json, "waits_for_address", link->wants.address);
		json_number(json, "held_by",
			    explanation->cycle[(i + 1) % explanation->cycle_length].task.tid);
		json_string(json, "holds", holds);
		document_site(json, "holds_site", names, link->holds_site);
		document_stack(json, names, link->stack, link->site);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_cpus(struct json *json, struct names *names, const struct explanation *explanation)
{
	json_open(json, "cpus", '[');
	for (size_t i = 0; i < explanation->cpu_count; i++) {
		const struct cpu_task *cpu = &explanation->cpus[i];

		json_open(json, NULL, '{');
		json_number(json, "cpu", cpu->cpu);
		json_bool(json, "idle", !cpu->task.tid);
		put_actor_keys(json, names, &cpu->task);
		json_string(json, "work", names_text(names, cpu->work));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_verdict(struct json *json, struct names *names,
			const struct explanation *explanation)
{
	AUTO_FREE char *sentence = verdict_sentence(names, explanation);

	json_string(json, "verdict", verdict_name(explanation->verdict));
	json_string(json, "verdict_text", sentence);
	json_string(json, "fix", verdict_fix_of(explanation));
	put_actor(json, "culprit", names, &explanation->culprit);
}

static void put_run_verdict(struct json *json, struct names *names,
			    const struct diagnosis *diagnosis)
{
	AUTO_FREE char *sentence = diagnosis_sentence(names, diagnosis);

	json_string(json, "verdict", verdict_name(diagnosis->verdict));
	json_string(json, "verdict_text", sentence);
	json_string(json, "fix", diagnosis_fix(diagnosis));
	put_actor(json, "culprit", names, &diagnosis_root(diagnosis)->culprit);
}

static void put_breakdown(struct json *json, const uint64_t *cause_ns)
{
	json_open(json, "breakdown", '{');
	for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
		json_number(json, causes[cause].key, cause_ns[cause]);
	json_close(json, '}');
}

void document_diagnosis(struct json *json, const struct snapshot *snapshot,
			const struct scope *scope)
{
	AUTO_DIAGNOSIS struct diagnosis *diagnosis = diagnosis_create(snapshot->model, scope);
	const struct breakdown *breakdown = &diagnosis->breakdown;

	put_breakdown(json, breakdown->cause_ns);
	json_open(json, "causes", '[');
	for (size_t i = 0; i < MIN(breakdown->part_count, CAUSES_LISTED); i++)
		put_part(json, snapshot->names, &breakdown->parts[i]);
	json_close(json, ']');
	put_run_verdict(json, snapshot->names, diagnosis);
}

void document_analysis(struct json *json, const struct snapshot *snapshot)
{
	const struct explanation *explanation = snapshot->explanation;

	if (!explanation) {
		json_null(json, "analysis");
		return;
	}

	bool is_worst = explanation->trigger == TRIGGER_WORST;

	json_open(json, "analysis", '{');
	json_string(json, "trigger", verdict_trigger_name(explanation->trigger));
	json_nonzero(json, "threshold_ns", explanation->threshold_ns);
	put_record_keys(json, snapshot->names, explanation->record);
	json_break(json);
	put_breakdown(json, explanation->breakdown_ns);
	json_break(json);
	if (explanation->diagnosis && explanation->diagnosis->verdict != VERDICT_NONE)
		put_run_verdict(json, snapshot->names, explanation->diagnosis);
	else
		put_verdict(json, snapshot->names, explanation);
	json_bool(json, "caused_by_splat", explanation->is_caused_by_splat);
	json_string(json, "wait_verdict", verdict_name(explanation->verdict));
	json_number(json, "held_ns", is_worst ? explanation->held_ns : UNKNOWN);
	json_number(json, "deepest_queue", is_worst ? explanation->deepest_queue : UNKNOWN);
	put_cycle(json, snapshot->names, explanation);
	put_cpus(json, snapshot->names, explanation);
	json_close(json, '}');
}
