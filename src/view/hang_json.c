// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "view/document.h"
#include "view/hang_view.h"

static void put_task_keys(struct json *json, struct names *names, const struct actor *task)
{
	json_nonzero(json, "pid", task->pid);
	json_nonzero(json, "tid", task->tid);
	json_string(json, "comm", names_text(names, task->comm));
}

static void put_holder(struct json *json, struct names *names, const struct hang *hang,
		       const struct holder *holder)
{
	static const char *const states[] = {
		[HOLDER_ALIVE] = "alive", [HOLDER_EXITED] = "exited", [HOLDER_FORKED] = "forked"
	};
	static const char *const roles[] = {
		[HOLDER_OWNER] = "owner",
		[HOLDER_READER] = "reader",
		[HOLDER_QUEUED_WRITER] = "queued-writer",
		[HOLDER_JOINED] = "joined",
		[HOLDER_PROCESS] = "process",
		[HOLDER_INTERRUPTED] = "interrupted",
	};
	static const struct seen_thread unseen;

	if (!holder) {
		json_null(json, "holder");
		return;
	}

	const struct seen_thread *thread =
		holder->state == HOLDER_ALIVE ? map_get(&hang->by_tid, holder->task.tid, 0) : NULL;

	thread = thread ?: &unseen;
	json_open(json, "holder", '{');
	put_task_keys(json, names, &holder->task);
	json_string(json, "state", states[holder->state]);
	json_string(json, "role", roles[holder->role]);
	json_bool(json, "guessed", holder->evidence == EVIDENCE_LIKELY);
	json_string(json, "doing", thread_state_name(thread->state));
	document_site(json, "site", names, holder->site);
	document_stack(json, names, thread->stack, thread->site);
	json_close(json, '}');
}

static void put_wait(struct json *json, struct names *names, const struct hang *hang,
		     const struct seen_thread *thread)
{
	const struct holder *joined = thread->lock.type == LOCK_JOIN ? thread->holder : NULL;
	AUTO_FREE char *name = joined ? label_task(names, joined->task.comm, joined->task.tid)
				      : label_lock(names, &thread->lock);

	if (thread->state != THREAD_WAITING || !thread->is_shown)
		return;
	json_break(json);
	json_open(json, NULL, '{');
	put_task_keys(json, names, &thread->task);
	json_string(json, "type", lock_type_names[thread->lock.type]);
	json_string(json, "name", name);
	json_address(json, "address", thread->lock.address);
	json_number(json, "at_least_ns", thread->at_least_ns);
	json_bool(json, "read", thread->is_read);
	json_bool(json, "stuck", thread->is_stuck);
	document_stack(json, names, thread->stack, thread->site);
	put_holder(json, names, hang, thread->holder);
	json_close(json, '}');
}

void document_open_waits(struct json *json, struct names *names, const struct hang *hang)
{
	json_open(json, "open_waits", '[');
	for (size_t i = 0; hang && i < hang->chain_count; i++) {
		const struct wait_chain *chain = hang->chains[i];

		for (size_t j = 0; j < chain->count; j++) {
			if (chain->threads[j]->is_wanted || chain->threads[j]->is_stuck)
				put_wait(json, names, hang, chain->threads[j]);
		}
	}
	for (size_t i = 0; hang && i < hang->count; i++) {
		if (hang->threads[i]->is_wanted && !hang->threads[i]->chain)
			put_wait(json, names, hang, hang->threads[i]);
	}
	json_close(json, ']');
}

static void put_other_threads(struct json *json, struct names *names, const struct hang *hang)
{
	json_open(json, "other_threads", '[');
	for (size_t i = 0; i < hang->count; i++) {
		const struct seen_thread *thread = hang->threads[i];

		if (!thread->is_wanted || thread->state == THREAD_WAITING)
			continue;
		json_break(json);
		json_open(json, NULL, '{');
		put_task_keys(json, names, &thread->task);
		json_string(json, "doing", thread_state_name(thread->state));
		document_stack(json, names, thread->stack, 0);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void hang_print_json(FILE *out, struct names *names, const struct hang *hang, const char *target)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_number(&json, "schema", DOCUMENT_SCHEMA);
	json_string(&json, "target", target);
	json_number(&json, "duration_ns", hang->watched_ns);
	json_break(&json);
	document_open_waits(&json, names, hang);
	json_break(&json);
	put_other_threads(&json, names, hang);
	json_break(&json);
	document_analysis(
		&json, &(struct snapshot){ .names = names, .explanation = hang_explanation(hang) });
	json_close(&json, '}');
	putc('\n', out);
}
