// SPDX-License-Identifier: GPL-2.0
#include "tracefile/foreign.h"

#include "probe/record.h"
#include "tracefile/scan.h"

/* ftrace prints no group, so there the fields alone tell splat's events from others. */
#define PROBE_GROUP "splat"

#define PROBE_FIELD(name) FIELD(struct probe_record, #name, name, FIELD_UNSIGNED, .required = true)

static const struct field call_fields[] = {
	PROBE_FIELD(probe), PROBE_FIELD(lock),	 PROBE_FIELD(arg),
	PROBE_FIELD(sp),    PROBE_FIELD(caller), PROBE_FIELD(caller2),
	PROBE_FIELD(word),  PROBE_FIELD(owner),	 PROBE_FIELD(kind),
};

static const struct field return_fields[] = {
	PROBE_FIELD(probe),
	PROBE_FIELD(arg),
	PROBE_FIELD(sp),
};

static const struct layout probe_layouts[] = {
	LAYOUT(PROBE_CALL_EVENT, call_fields),
	LAYOUT(PROBE_RETURN_EVENT, return_fields),
};

void foreign_clear(struct foreign *foreign)
{
	map_clear(&foreign->build_ids, free);
}

/* Whether a task can cause this event twice in a row, with none of its own between. */
static bool can_repeat(const struct event *event)
{
	if (event->flags & EVENT_SHARED_EXIT ||
	    (event->flags & EVENT_SPIN_TRY && event->op == OP_SPIN_LOCK))
		return true;
	if (event->kind == EVENT_RETURN || op_table[event->op].action == ACTION_ACQUIRE)
		return false;
	return event->op != OP_MUTEX_UNLOCK || (event->flags & EVENT_MUTEX_RECURSIVE);
}

static enum parsed parse_probe(struct foreign *foreign, const struct head *head,
			       const struct layout *layout, struct item *item)
{
	char *fields = strstr(head->fields, "probe=");
	struct probe_record record = { 0 };

	if (!fields && !head->is_perf && !foreign->has_probes)
		return PARSED_NOTHING;
	if (!fields || !scan_fields(fields, layout, NULL, &record))
		return PARSED_DAMAGE;
	foreign->has_probes = true;
	if ((record.probe & PROBE_CALIBRATION) || !probe_record_decode(&record, &item->event))
		return PARSED_NOTHING;
	item->caller = record.caller;
	item->caller2 = record.caller2;
	item->is_unique |= head->is_perf && !can_repeat(&item->event);
	return PARSED_EVENT;
}

static bool is_named(const char *name, size_t length, const char *unknown)
{
	return length == strlen(unknown) && memcmp(name, unknown, length) == 0;
}

static void copy_comm(const struct head *head, struct item *item)
{
	char *end = head->task + head->task_length;
	char *name = MIN(scan_blanks(head->task), end);
	char *after_instance = memmem(name, (size_t)(end - name), ": ", 2);
	uint32_t tid;

	/* trace-cmd puts the instance in front, and pads the name that follows. */
	if (!head->is_perf && after_instance && end - name > FORMAT_COMM_BYTES + 1)
		name = MIN(scan_blanks(after_instance + 1), end);
	while (head->is_perf && end > name && is_blank(end[-1]))
		end--;

	size_t length = (size_t)(end - name);

	/* What ftrace and perf print for a name that they do not have. */
	if (is_named(name, length, "<...>") ||
	    (scan_u32(scan_char(name, ':'), &tid) == end && tid == head->tid))
		return;
	memcpy(item->comm, name, MIN(length, FORMAT_COMM_BYTES));
}

/* Takes perf's "group:" off the event's name, and says whether the probes' events can be in it. */
static bool strip_group(struct head *head)
{
	char *colon = memchr(head->name, ':', head->name_length);
	bool is_splat = !colon || scan_literal(head->name, PROBE_GROUP);

	if (colon) {
		head->name_length -= (size_t)(colon + 1 - head->name);
		head->name = colon + 1;
	}
	return is_splat;
}

static enum parsed parse_event(struct foreign *foreign, struct head *head, struct item *item)
{
	if (scan_literal(head->name, "PERF_RECORD_"))
		return perf_parse_record(foreign, head, item);

	bool is_splat = strip_group(head);

	for (size_t i = 0; is_splat && i < ARRAY_SIZE(probe_layouts); i++) {
		if (head_is(head, probe_layouts[i].name))
			return parse_probe(foreign, head, &probe_layouts[i], item);
	}
	return kernel_parse_event(foreign, head, item);
}

static bool add_event(struct foreign *foreign, struct head *head)
{
	struct item item;

	/* perf gives -1 for the id of a task that is almost gone. */
	if (scan_literal(scan_blanks(head->task), ":-1 ")) {
		head->pid = head->tid = 0;
		head->is_perf = true;
	}
	/* Duplicates are found by comparing bytes, padding included. */
	memset(&item, 0, sizeof(item));
	item.key_ns = item.event.time_ns = head->time_ns;
	item.event.pid = head->pid;
	item.event.tid = head->tid;
	item.event.cpu = head->cpu;
	item.floats = !head->time_ns;
	item.is_unique = head->is_perf && head->decimals == 9;
	copy_comm(head, &item);
	foreign->has_events = true;
	foreign->is_perf = head->is_perf;

	enum parsed parsed = parse_event(foreign, head, &item);

	if (parsed == PARSED_EVENT)
		item_queue_add(foreign->queue, &item);
	else if (head->time_ns)
		item_queue_resume_cpu(foreign->queue, head->cpu, head->time_ns);
	return parsed != PARSED_DAMAGE;
}

static void parse_comment(struct foreign *foreign, char *line)
{
	char *event = scan_literal(line, "# event : name = ");
	char *entries = scan_literal(line, "# entries-in-buffer/entries-written: ");
	uint64_t kept = 0;
	uint64_t written = 0;
	uint32_t cpu;

	foreign->has_futex |= !!scan_literal(event, "syscalls:sys_enter_futex,");
	foreign->has_probes |= !!scan_literal(event, PROBE_GROUP ":" PROBE_CALL_EVENT ",");
	if (scan_decimal(scan_char(scan_decimal(entries, &kept), '/'), &written) && written > kept)
		item_queue_lose(foreign->queue, written - kept);
	/* After an overrun, each CPU's events begin at a time of their own. */
	if (scan_literal(scan_u32(scan_literal(line, "##### CPU "), &cpu), " buffer started"))
		item_queue_lose_on_cpu(foreign->queue, cpu, 0);
}

/* "CPU:1 [LOST 12 EVENTS]" from the kernel, "CPU:1 [12 EVENTS DROPPED]" from trace-cmd. */
static bool parse_loss(struct foreign *foreign, char *line)
{
	uint32_t cpu;
	uint64_t count = 0;
	char *at = scan_literal(scan_u32(scan_past(line, "CPU:"), &cpu), " [");

	at = scan_literal(at, "LOST ") ?: at;
	at = scan_decimal(at, &count) ?: at;
	if (!scan_literal(scan_blanks(at), "EVENTS"))
		return false;
	item_queue_lose_on_cpu(foreign->queue, cpu, count);
	return true;
}

/* A frame under an event: "\t7f1c20 main+0x14 (/bin/bank)" from perf, " => main" from ftrace. */
static bool is_call_chain(char *line, size_t length)
{
	uint64_t address;
	char *text = scan_blanks(line);
	char *after = scan_hex(text, &address);

	if (after && (!*after || is_blank(*after)))
		return line[0] == '\t' || line[length - 1] == ')';
	return scan_literal(text, "=> ");
}

bool foreign_parse(struct foreign *foreign, char *line, size_t length)
{
	struct head head;

	if (head_parse(line, length, &head))
		return add_event(foreign, &head);
	if (*scan_blanks(line) == '#') {
		parse_comment(foreign, scan_blanks(line));
		return true;
	}
	return parse_loss(foreign, line) || is_call_chain(line, length) || !foreign->has_events ||
	       foreign->is_from_tool;
}
