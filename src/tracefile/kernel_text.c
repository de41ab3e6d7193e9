// SPDX-License-Identifier: GPL-2.0
/* The kernel's own events, as its formats and as libtraceevent's plugins print them. */
#include "source/futex.h"
#include "tracefile/foreign.h"
#include "tracefile/scan.h"

static char *scan_key(char *fields, const char *key)
{
	char *at = scan_past(fields, key);

	return scan_char(at, '=') ?: scan_literal(at, ": ");
}

static enum parsed parse_futex_enter(struct foreign *foreign, char *fields, struct event *event)
{
	char *op_text = scan_key(fields, "op");
	uint64_t op = 0;
	bool waits;

	foreign->has_futex = true;
	if (scan_literal(op_text, "FUTEX_"))
		waits = scan_literal(op_text, "FUTEX_WAIT") ||
			scan_literal(op_text, "FUTEX_LOCK_PI");
	else if (scan_hex(op_text, &op))
		waits = futex_op_waits((uint32_t)op);
	else
		return PARSED_DAMAGE;
	if (!waits)
		return PARSED_NOTHING;
	event->kind = EVENT_BLOCK;
	return scan_hex(scan_key(fields, "uaddr"), &event->lock.address) ? PARSED_EVENT
									 : PARSED_DAMAGE;
}

/* tracefs prints "sys_futex(uaddr: ...)" and "sys_futex -> 0x0". */
static enum parsed parse_futex(struct foreign *foreign, char *fields, struct event *event)
{
	return *fields == '(' ? parse_futex_enter(foreign, fields, event) : PARSED_EVENT;
}

struct sched_task {
	text_id comm;
	uint32_t tid;
	int32_t prio;
};

struct task_keys {
	const char *comm;
	const char *tid;
	const char *prio;
};

/* "COMM:TID [PRIO]". A name may hold anything, so the search is from the right. */
static char *scan_short_task(struct names *names, char *at, struct sched_task *task)
{
	char *bracket = strrchr(at, '[');
	char *colon = bracket ? memrchr(at, ':', (size_t)(bracket - at)) : NULL;

	if (!colon || !scan_u32(colon + 1, &task->tid))
		return NULL;
	task->comm = names_add_text(names, at, (size_t)(colon - at));
	return scan_char(scan_s32(bracket + 1, &task->prio), ']');
}

static char *scan_task(struct names *names, char *at, const struct task_keys *keys,
		       struct sched_task *task)
{
	char *comm = scan_literal(at, keys->comm);
	char *tid = scan_past_last(comm, keys->tid);

	if (!tid)
		return scan_short_task(names, at, task);
	task->comm = names_add_text(names, comm, (size_t)(tid - comm) - strlen(keys->tid));
	return scan_s32(scan_literal(scan_u32(tid, &task->tid), keys->prio), &task->prio);
}

static bool parse_state(char *at, enum switch_state *state)
{
	at = scan_blanks(at);
	at = scan_literal(at, "prev_state=") ?: at;
	if (!at || *at < 'A')
		return false;
	if (*at == 'R')
		*state = SWITCH_PREEMPTED;
	else if (*at == 'D')
		*state = SWITCH_UNINTERRUPTIBLE;
	else
		*state = strchr("XZx", *at) ? SWITCH_DEAD : SWITCH_SLEEPING;
	return true;
}

/* A scheduler's event that cannot be read is left out: it changes no lock's figures. */
static enum parsed parse_switch(struct foreign *foreign, char *fields, struct event *event)
{
	static const struct task_keys prev_keys = { "prev_comm=", " prev_pid=", " prev_prio=" };
	static const struct task_keys next_keys = { "next_comm=", " next_pid=", " next_prio=" };
	char *arrow = strstr(fields, " ==> ");
	struct sched_task prev = { 0 };
	struct sched_task next = { 0 };

	if (!arrow)
		return PARSED_NOTHING;
	*arrow = '\0';
	if (!parse_state(scan_task(foreign->names, fields, &prev_keys, &prev),
			 &event->sched.prev_state) ||
	    !scan_task(foreign->names, arrow + strlen(" ==> "), &next_keys, &next))
		return PARSED_NOTHING;
	/* perf on a command sees its tasks leave a CPU but not come back; nor does it see idle. */
	foreign->has_sched |= !foreign->is_perf || !prev.tid;
	event->tid = prev.tid;
	event->sched.prev_comm = prev.comm;
	event->sched.prev_prio = prev.prio;
	event->sched.comm = next.comm;
	event->sched.tid = next.tid;
	event->sched.prio = next.prio;
	return PARSED_EVENT;
}

static enum parsed parse_wakeup(struct foreign *foreign, char *fields, struct event *event)
{
	static const struct task_keys keys = { "comm=", " pid=", " prio=" };
	struct sched_task task = { 0 };
	char *at = scan_task(foreign->names, fields, &keys, &task);
	uint32_t cpu;

	if (!scan_u32(scan_past(at, "target_cpu=") ?: scan_past(at, "CPU:"), &cpu) ||
	    cpu > UINT16_MAX)
		return PARSED_NOTHING;
	event->sched.comm = task.comm;
	event->sched.tid = task.tid;
	event->sched.prio = task.prio;
	event->sched.cpu = (uint16_t)cpu;
	return PARSED_EVENT;
}

/* "irq=24 name=virtio0", or "vec=1 [action=TIMER]"; the exits start the same way. */
static enum parsed parse_irq(struct foreign *foreign, char *fields, struct event *event)
{
	char *soft = scan_literal(fields, "vec=");
	char *at = scan_u32(soft ?: scan_literal(fields, "irq="), &event->irq.number);
	const char *name = scan_literal(at, soft ? " [action=" : " name=");

	event->irq.kind = soft ? IRQ_SOFT : IRQ_HARD;
	if (name)
		event->irq.name =
			names_add_text(foreign->names, name, strcspn(name, soft ? "]" : ""));
	return at ? PARSED_EVENT : PARSED_NOTHING;
}

static const struct kernel_event {
	const char *name;
	enum event_kind kind;
	/* NULL if the kind says it all. */
	enum parsed (*parse)(struct foreign *foreign, char *fields, struct event *event);
} kernel_events[] = {
	{ "sys_enter_futex", EVENT_BLOCK, parse_futex_enter },
	{ "sys_exit_futex", EVENT_UNBLOCK, NULL },
	{ "sys_futex", EVENT_UNBLOCK, parse_futex },
	{ "sched_switch", EVENT_SWITCH, parse_switch },
	{ "sched_waking", EVENT_WAKEUP, parse_wakeup },
	{ "sched_wakeup", EVENT_WAKEUP, parse_wakeup },
	{ "sched_process_exit", EVENT_EXIT, NULL },
	{ "irq_handler_entry", EVENT_IRQ_ENTER, parse_irq },
	{ "irq_handler_exit", EVENT_IRQ_EXIT, parse_irq },
	{ "softirq_entry", EVENT_IRQ_ENTER, parse_irq },
	{ "softirq_exit", EVENT_IRQ_EXIT, parse_irq },
};

enum parsed kernel_parse_event(struct foreign *foreign, const struct head *head, struct item *item)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernel_events); i++) {
		const struct kernel_event *known = &kernel_events[i];

		if (!head_is(head, known->name))
			continue;
		item->event.kind = (uint8_t)known->kind;
		if (!known->parse)
			return PARSED_EVENT;
		return known->parse(foreign, scan_blanks(head->fields), &item->event);
	}
	return PARSED_NOTHING;
}
