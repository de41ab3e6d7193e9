// SPDX-License-Identifier: GPL-2.0
#include "tracefile/native.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/mem.h"
#include "tracefile/head.h"
#include "tracefile/scan.h"
#include "tracefile/version1.h"

/* No splat can write more, so further ids stay unknown. */
#define MAX_IDS (NAMES_MAX_PLACES + NAMES_MAX_TEXTS + NAMES_MAX_STACKS)

void native_clear(struct native *native)
{
	map_clear(&native->ids, free);
	late_names_destroy(native->late_names);
	native->late_names = NULL;
}

static void define_id(struct native *native, enum field_type type, uint32_t id, uint32_t local)
{
	native->generation++;
	free(map_remove(&native->ids, type, id));
	if (id && local && native->ids.count < MAX_IDS)
		map_put(&native->ids, type, id, mem_copy(&local, 1, sizeof(local)));
}

static bool add_frame(struct native *native, const struct frame_note *note)
{
	if (note->depth >= note->count || note->count > NAMES_MAX_FRAMES)
		return false;
	if (!note->depth) {
		native->place = note->place;
		native->frame_count = 0;
	}
	/* A place that lacks one of its frames stays unknown. */
	if (note->place != native->place || note->depth != native->frame_count)
		return true;

	struct frame *frame = &native->frames[native->frame_count++];

	*frame = note->frame;
	frame->function = names_intern(native->names, frame->function);
	frame->file = names_intern(native->names, frame->file);
	frame->object = names_intern(native->names, frame->object);
	if (native->frame_count == note->count)
		define_id(native, FIELD_PLACE, note->place,
			  late_names_add_place(native->late_names, native->frames, note->count));
	return true;
}

static bool add_stack(struct native *native, const struct stack_note *note)
{
	place_id places[FORMAT_STACK_PLACES];
	struct stack stack = { places, 0, note->cut };
	bool has_hole = false;
	size_t count = 0;

	for (char *at = (char *)note->places; *at; at = scan_blanks(at)) {
		uint32_t id;

		at = scan_u32(at, &id);
		if (!at || ++count > ARRAY_SIZE(places))
			return false;
		places[stack.count] = local_id(&native->ids, FIELD_PLACE, id);
		has_hole |= id && !places[stack.count];
		stack.count += !has_hole;
	}
	stack.cut |= has_hole;
	define_id(native, FIELD_STACK, note->id, names_add_stack(native->names, &stack));
	return true;
}

static bool add_mapping(struct native *native, struct mapping_note *note)
{
	if (note->build_id && !scan_build_id((char *)note->build_id, &note->mapping))
		return false;
	late_names_add_mapping(native->late_names, &note->mapping);
	item_queue_add_mapping(native->queue, native->latest_ns,
			       owned_mapping_create(note->pid, &note->mapping));
	return true;
}

static void set_info(struct native *native, const struct stream_note *note)
{
	struct provenance provenance = native->info.provenance;

	native->info = note->info;
	native->info.provenance = provenance;
	native->info.types &= LOCK_TYPES_ALL;
	snprintf(native->info.target, sizeof(native->info.target), "%s", note->target ?: "");
	native->engine = native->info.engine;
	if (native->version == 1)
		version1_complete_stream(&native->info);
	native->has_info = true;
}

static void tell_of_history(const struct native *native, uint64_t complete_ns)
{
	log_notice(
		"%s is the end of a longer run: for its first %.3f s it has only the waits and holds that lasted beyond them",
		native->input->name,
		(double)sub_or_zero(complete_ns, native->info.start_ns) / NS_PER_S);
}

static bool apply_note(struct native *native, enum note_kind kind, union note *note)
{
	switch (kind) {
	case NOTE_FRAME:
		return add_frame(native, &note->frame);
	case NOTE_STACK:
		return add_stack(native, &note->stack);
	case NOTE_MAPPING:
		return add_mapping(native, &note->mapping);
	case NOTE_TEXT:
		define_id(
			native, FIELD_TEXT, note->text.id,
			names_add_text(native->names, note->text.value, strlen(note->text.value)));
		break;
	case NOTE_HOST:
		if (note->host.name)
			native->info.provenance = provenance_of(
				note->host.name, note->host.kernel, note->host.machine,
				note->host.splat, note->host.epoch_ns);
		break;
	case NOTE_STREAM:
		set_info(native, &note->stream);
		break;
	case NOTE_HISTORY:
		tell_of_history(native, note->complete_ns);
		break;
	case NOTE_END:
		native->end = note->end;
		native->has_end = true;
		break;
	default:
		break;
	}
	return true;
}

/* Any other line that starts with "#" is a comment. */
static bool parse_note(struct native *native, char *at)
{
	at = scan_blanks(at + 1);
	for (enum note_kind kind = 0; kind < NOTE_KIND_COUNT; kind++) {
		char *fields = scan_char(scan_literal(at, note_layouts[kind].name), ':');
		union note note;

		if (!fields)
			continue;
		memset(&note, 0, sizeof(note));
		/* Only the end line can show that it is whole without its newline. */
		if (native->input->line_is_cut && kind != NOTE_END)
			return false;
		return scan_fields(fields, &note_layouts[kind], &native->ids, &note) &&
		       apply_note(native, kind, &note);
	}
	return true;
}

/* A later splat would not give a new event a name so like an old one. */
static bool is_one_letter_off(const struct head *head)
{
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
		const char *name = event_layouts[kind].name;
		size_t differing = 0;

		if (!name || strlen(name) != head->name_length)
			continue;
		for (size_t i = 0; name[i]; i++)
			differing += name[i] != head->name[i];
		if (differing == 1)
			return true;
	}
	return false;
}

static bool skip_unknown_event(struct native *native, const struct head *head)
{
	if (strspn(head->name, "abcdefghijklmnopqrstuvwxyz0123456789_") != head->name_length ||
	    head->name[head->name_length] != ':' || is_one_letter_off(head))
		return false;
	if (!native->told_unknown)
		log_notice("%s: line %" PRIu64
			   ": skipping \"%.*s\" and any other event that this splat does not know",
			   native->input->name, native->input->line_number,
			   (int)MIN(head->name_length, 32), head->name);
	native->told_unknown = true;
	return true;
}

static void add_event(struct native *native, const struct head *head, const struct event_line *line)
{
	struct item *item = &native->item;

	native->latest_ns = MAX(native->latest_ns, head->time_ns);
	item->key_ns = line->late ? native->latest_ns : head->time_ns;
	item->event = line->event;
	item->event.time_ns = head->time_ns;
	item->event.pid = head->pid;
	item->event.tid = head->tid;
	item->event.cpu = head->cpu;
	if (native->version == 1)
		version1_complete_event(&native->info, &native->engine, &item->event);
	item_queue_add(native->queue, item);
}

static enum event_kind find_kind(const struct head *head)
{
	enum event_kind kind = 0;

	while (kind < EVENT_KIND_COUNT &&
	       !(event_layouts[kind].name && head_is(head, event_layouts[kind].name)))
		kind++;
	return kind;
}

/* `length` is from the event's name to the end of the line. */
static bool parse_event(struct native *native, const struct head *head, size_t length)
{
	struct memo_entry *entry = memo_find(&native->memo, head->name, length);

	if (entry->length == length && entry->generation == native->generation &&
	    memcmp(entry->text, head->name, length) == 0) {
		add_event(native, head, &entry->line);
		return true;
	}

	struct event_line line = { .event.kind = (uint8_t)find_kind(head) };

	if (line.event.kind == EVENT_KIND_COUNT)
		return skip_unknown_event(native, head);
	if (strlen(head->name) != length ||
	    !scan_fields(head->fields, &event_layouts[line.event.kind], &native->ids, &line))
		return false;
	if (length <= MEMO_TEXT_BYTES)
		entry->generation = native->generation;
	memo_store(entry, &line, head->name, length);
	add_event(native, head, &line);
	return true;
}

bool native_parse(struct native *native, char *line, size_t length)
{
	struct head head;
	bool is_event = line[0] != '#' && head_parse(line, length, &head);

	if (!is_event && *scan_blanks(line) == '#')
		return parse_note(native, scan_blanks(line));
	/* What follows the end is a prompt or the like. */
	if (!is_event && native->has_end)
		return true;
	if (native->input->line_is_cut)
		return false;
	if (is_event && head.decimals == 9 && !head.is_perf &&
	    parse_event(native, &head, length - (size_t)(head.name - line))) {
		native->events++;
		return true;
	}
	item_queue_lose(native->queue, 1);
	return false;
}
