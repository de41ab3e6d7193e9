// SPDX-License-Identifier: GPL-2.0
/* The lines in which perf script shows tasks, mappings and losses. */
#include <sys/sysmacros.h>

#include "base/mem.h"
#include "tracefile/foreign.h"
#include "tracefile/scan.h"

void foreign_add_build_id(struct foreign *foreign, char *line)
{
	struct mapping mapping = { 0 };
	const char *path = scan_blanks(scan_char(scan_build_id(line, &mapping), ' '));
	text_id id = path ? names_add_text(foreign->names, path, strlen(path)) : 0;

	if (id && !map_get(&foreign->build_ids, id, 0))
		map_put(&foreign->build_ids, id, 0, mem_copy(&mapping, 1, sizeof(mapping)));
}

static void find_build_id(const struct foreign *foreign, struct mapping *mapping)
{
	if (mapping->build_id_size || !foreign->build_ids.count)
		return;

	text_id id = names_add_text(foreign->names, mapping->path, strlen(mapping->path));
	const struct mapping *known = map_get(&foreign->build_ids, id, 0);

	if (known) {
		memcpy(mapping->build_id, known->build_id, sizeof(mapping->build_id));
		mapping->build_id_size = known->build_id_size;
	}
}

/* " <BUILD-ID>" or " MAJOR:MINOR INODE GENERATION"; the older kind of record has neither. */
static void parse_identity(char *at, struct mapping *mapping)
{
	uint64_t major = 0;
	uint64_t minor = 0;

	if (scan_build_id(scan_literal(at, " <"), mapping))
		return;
	at = scan_hex(scan_char(scan_hex(scan_char(at, ' '), &major), ':'), &minor);
	if (scan_decimal(scan_char(at, ' '), &mapping->inode))
		mapping->device = makedev((uint32_t)major, (uint32_t)minor);
}

/* " PID/TID: [0xSTART(0xSIZE) @ OFFSET IDENTITY]: r-xp PATH" */
static enum parsed parse_mmap(struct foreign *foreign, const struct head *head)
{
	struct mapping mapping = { 0 };
	uint64_t size = 0;
	int32_t pid = 0;
	char *at = scan_past(scan_s32(scan_blanks(head->fields), &pid), ": [");

	at = scan_hex(scan_char(scan_hex(at, &mapping.start), '('), &size);
	at = scan_hex(scan_literal(at, ") @ "), &mapping.file_offset);
	parse_identity(at, &mapping);

	const char *rights = scan_past(at, "]: ");

	if (!rights || __builtin_add_overflow(mapping.start, size, &mapping.end))
		return PARSED_DAMAGE;

	size_t length = strcspn(rights, " ");

	mapping.executable = memchr(rights, 'x', length);
	mapping.shared = memchr(rights, 's', length);
	mapping.path = rights + length + !!rights[length];
	/* The kernel's own code is given as process -1. */
	if (pid > 0 && size) {
		find_build_id(foreign, &mapping);
		item_queue_add_mapping(foreign->queue, head->time_ns,
				       owned_mapping_create((uint32_t)pid, &mapping));
	}
	return PARSED_NOTHING;
}

static char *scan_ids(char *at, char between, uint32_t *pid, uint32_t *tid)
{
	return scan_u32(scan_char(scan_u32(at, pid), between), tid);
}

/* " NAME:PID/TID", after " exec:" if a new program starts. */
static enum parsed parse_comm(struct foreign *foreign, const struct head *head, struct item *item)
{
	struct event *event = &item->event;
	char *after_exec = scan_literal(head->name + head->name_length, " exec:");
	char *name = scan_char(after_exec ?: head->fields, ' ');
	char *ids = scan_past_last(name, ":");

	/* A name with a newline in it costs only the name. */
	if (!scan_ids(ids, '/', &event->pid, &event->tid))
		return PARSED_NOTHING;
	event->kind = after_exec ? EVENT_EXEC : EVENT_COMM;
	event->task.comm = names_add_text(foreign->names, name, (size_t)(ids - 1 - name));
	return PARSED_EVENT;
}

/* "(PID:TID):(PID:TID)", the second being the parent's. */
static enum parsed parse_life(const struct head *head, enum event_kind kind, struct event *event)
{
	char *at = scan_ids(scan_char(head->fields, '('), ':', &event->pid, &event->tid);

	event->kind = (uint8_t)kind;
	if (kind == EVENT_FORK)
		at = scan_ids(scan_literal(at, "):("), ':', &event->task.parent_pid,
			      &event->task.parent_tid);
	return at ? PARSED_EVENT : PARSED_DAMAGE;
}

enum parsed perf_parse_record(struct foreign *foreign, const struct head *head, struct item *item)
{
	uint64_t count = 0;

	if (head_is(head, "PERF_RECORD_MMAP2") || head_is(head, "PERF_RECORD_MMAP"))
		return parse_mmap(foreign, head);
	if (head_is(head, "PERF_RECORD_COMM"))
		return parse_comm(foreign, head, item);
	if (head_is(head, "PERF_RECORD_FORK"))
		return parse_life(head, EVENT_FORK, &item->event);
	if (head_is(head, "PERF_RECORD_EXIT"))
		return parse_life(head, EVENT_EXIT, &item->event);
	if (head_is(head, "PERF_RECORD_LOST")) {
		scan_decimal(scan_past(head->fields, "lost "), &count);
		item_queue_lose_on_cpu(foreign->queue, head->cpu, count);
	}
	return PARSED_NOTHING;
}
