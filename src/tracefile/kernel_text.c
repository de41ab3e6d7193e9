// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's own events, as its formats and as libtraceevent's plugins print them. The
 * scheduler's and the interrupts' are made into records again, for the handlers of a live run.
 */
#include "source/futex/syscalls.h"
#include "source/sched/sched_events.h"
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

/* No name in these events is longer. */
#define TEXT_BYTES_MAX 128

/* A record of an event, filled in the order of its tracepoint's fields. */
struct made_record {
	struct trace_fields fields;
	size_t count;
	size_t size;
	char bytes[TRACEPOINT_MAX_FIELDS * TEXT_BYTES_MAX];
};

static void put_field(struct made_record *record, const void *value, size_t size, bool is_text)
{
	size = MIN(size, TEXT_BYTES_MAX);
	record->fields.at[record->count++] =
		(struct trace_field){ (uint16_t)record->size, (uint16_t)size,
				      is_text ? TRACE_ARRAY : TRACE_NUMBER };
	memcpy(record->bytes + record->size, value, size);
	record->size += size;
}

/* These two pass a NULL on, as the scan_ functions do. */
static char *put_number(struct made_record *record, char *at)
{
	int32_t number = 0;

	at = scan_s32(at, &number);
	put_field(record, &number, sizeof(number), false);
	return at;
}

static char *put_text(struct made_record *record, const char *start, char *end)
{
	if (!start || !end || end < start)
		return NULL;
	put_field(record, start, (size_t)(end - start), true);
	return end;
}

/*
 * "PREFIXcomm=NAME PREFIXpid=TID PREFIXprio=PRIO", or a plugin's "NAME:TID [PRIO]". A name may hold
 * anything, so the search is from the right.
 */
static char *put_task(struct made_record *record, char *at, const char *prefix)
{
	char key[16];
	char *name = scan_literal(scan_literal(at, prefix), "comm=");
	int key_length = snprintf(key, sizeof(key), " %spid=", prefix);
	char *tid = scan_past_last(name, key);

	if (tid) {
		put_text(record, name, tid - key_length);
		at = scan_literal(scan_char(put_number(record, tid), ' '), prefix);
		return put_number(record, scan_literal(at, "prio="));
	}

	char *bracket = strrchr(at, '[');
	char *colon = bracket ? memrchr(at, ':', (size_t)(bracket - at)) : NULL;

	if (!put_number(record, scan_char(put_text(record, at, colon), ':')))
		return NULL;
	return scan_char(put_number(record, bracket + 1), ']');
}

static bool put_state(struct made_record *record, char *at)
{
	uint32_t state = 1;

	at = scan_blanks(at);
	at = scan_literal(at, "prev_state=") ?: at;
	if (!at || *at < 'A')
		return false;
	if (*at == 'R')
		state = 0;
	else if (*at == 'D')
		state = TASK_STATE_UNINTERRUPTIBLE;
	else if (strchr("XZx", *at))
		state = TASK_STATE_DEAD;
	put_field(record, &state, sizeof(state), false);
	return true;
}

static bool put_switch(struct made_record *record, char *text)
{
	char *arrow = strstr(text, " ==> ");

	if (!arrow)
		return false;
	*arrow = '\0';
	return put_state(record, put_task(record, text, "prev_")) &&
	       put_task(record, arrow + strlen(" ==> "), "next_");
}

static bool put_wakeup(struct made_record *record, char *text)
{
	char *at = put_task(record, text, "");

	return put_number(record, scan_past(at, "target_cpu=") ?: scan_past(at, "CPU:"));
}

/* "irq=24 name=virtio0" */
static bool put_irq(struct made_record *record, char *text)
{
	char *name = scan_literal(put_number(record, scan_literal(text, "irq=")), " name=");

	return put_text(record, name, text + strlen(text));
}

/* "vec=1 [action=TIMER]" or "vector=236" */
static bool put_vector(struct made_record *record, char *text)
{
	return put_number(record, scan_past(text, "="));
}

/* "perf_event_nmi_handler() delta_ns: 1510 handled: 1" */
static bool put_nmi(struct made_record *record, char *text)
{
	return put_number(record,
			  scan_past(put_text(record, text, strchr(text, '(')), "delta_ns: "));
}

/* "work struct 00000000c1f3: function vmstat_update", and the module if there is one. */
static bool put_work(struct made_record *record, char *text)
{
	char *function = scan_past(text, "function ");

	return function && put_text(record, function, function + strcspn(function, " "));
}

/* Events whose first field is the same are printed alike. */
static bool put_fields(struct made_record *record, char *text)
{
	static const struct {
		const char *first_field;
		bool (*put)(struct made_record *record, char *text);
	} forms[] = {
		{ "prev_comm", put_switch }, { "comm", put_wakeup },   { "irq", put_irq },
		{ "vec", put_vector },	     { "vector", put_vector }, { "handler", put_nmi },
		{ "function", put_work },
	};
	const char *first_field = record->fields.tracepoint->fields[0];

	for (size_t i = 0; first_field && i < ARRAY_SIZE(forms); i++) {
		if (!strcmp(first_field, forms[i].first_field))
			return forms[i].put(record, text);
	}
	return !first_field;
}

static const struct tracepoint *find_tracepoint(const struct head *head)
{
	if (head_is(head, sched_switch_event.name))
		return &sched_switch_event;
	if (head_is(head, "sched_waking"))
		return &sched_wakeup_event;
	for (size_t i = 0; i < sched_span_count; i++) {
		if (head_is(head, sched_spans[i].begin.name))
			return &sched_spans[i].begin;
		if (sched_spans[i].end.name && head_is(head, sched_spans[i].end.name))
			return &sched_spans[i].end;
	}
	return head_is(head, sched_wakeup_event.name) ? &sched_wakeup_event : NULL;
}

static void keep_event(const struct trace_fields *fields, const struct tep_record *record,
		       struct event *event)
{
	struct event *kept = record->priv;

	(void)fields;
	kept->kind = event->kind;
	if (event->kind == EVENT_SWITCH)
		kept->tid = event->tid;
	if (event->kind == EVENT_SWITCH || event->kind == EVENT_WAKEUP)
		kept->sched = event->sched;
	else
		kept->irq = event->irq;
}

/* One that cannot be read is left out: it changes no lock's figures. */
static enum parsed parse_sched_event(struct foreign *foreign, const struct head *head,
				     struct event *event)
{
	struct sched_decoder decoder = { foreign->names, .take = keep_event };
	struct made_record made = { .fields = { find_tracepoint(head), &decoder } };

	if (!made.fields.tracepoint || !put_fields(&made, scan_blanks(head->fields)))
		return PARSED_NOTHING;

	struct tep_record record = { .ts = head->time_ns,
				     .size = (int)made.size,
				     .data = made.bytes,
				     .cpu = head->cpu,
				     .priv = event };

	made.fields.tracepoint->handler(NULL, &record, NULL, &made.fields);
	/* perf on a command sees its tasks leave a CPU but not come back; nor does it see idle. */
	foreign->has_sched |= event->kind == EVENT_SWITCH && (!foreign->is_perf || !event->tid);
	return PARSED_EVENT;
}

enum parsed kernel_parse_event(struct foreign *foreign, const struct head *head, struct item *item)
{
	char *fields = scan_blanks(head->fields);
	bool is_plain_futex = head_is(head, "sys_futex");

	/* tracefs prints "sys_futex(uaddr: ...)" and "sys_futex -> 0x0". */
	if (head_is(head, "sys_enter_futex") || (is_plain_futex && *fields == '('))
		return parse_futex_enter(foreign, fields, &item->event);
	if (head_is(head, "sys_exit_futex") || is_plain_futex)
		item->event.kind = EVENT_UNBLOCK;
	else if (head_is(head, "sched_process_exit"))
		item->event.kind = EVENT_EXIT;
	else
		return parse_sched_event(foreign, head, &item->event);
	return PARSED_EVENT;
}
