// SPDX-License-Identifier: GPL-2.0
#include "tracefile/writer.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "tracefile/memo.h"
#include "tracefile/output.h"
#include "tracefile/print.h"

/* An id is followed by this much of its name, for people and for grep. */
#define LABEL_BYTES 100
#define TASK_COLUMN 16
/* Should exits go missing, the tasks' columns are forgotten at this many. */
#define MAX_TASKS 100000

/* Text that is put together once and copied into many lines. */
struct snippet {
	size_t length;
	char bytes[];
};

/* What a task's lines start with. */
struct task_column {
	uint32_t pid;
	text_id comm;
	size_t length;
	char bytes[4 * FORMAT_COMM_BYTES + 36];
};

struct writer {
	struct output output;
	struct names *names;
	/* From field type and id to a snippet, for each id that the file defines. */
	struct map labels;
	/* From tid to its column. */
	struct map tasks;
	uint64_t latest_ns;
	struct end_note end;
	struct memo memo;
};

static char *print_field(struct writer *writer, char *to, const struct field *field,
			 const void *record)
{
	const char *string = NULL;
	uint64_t value = 0;

	if (field->type == FIELD_STRING)
		memcpy(&string, (const char *)record + field->offset, sizeof(string));
	else
		value = field_get(field, record);
	if (!value && !string && !field->required)
		return to;

	*to++ = ' ';
	memcpy(to, field->key, sizeof(field->key));
	to += field->key_length;
	if (field->type == FIELD_STRING)
		return print_quoted(to, string ? string : "", FORMAT_STRING_BYTES);
	if (field->type < FIELD_TEXT)
		return print_value(to, field, value);

	const struct snippet *label = map_get(&writer->labels, field->type, value);

	return mempcpy(to, label->bytes, label->length);
}

static char *print_record(struct writer *writer, char *to, const struct layout *layout,
			  const void *record)
{
	to = stpcpy(to, layout->name);
	*to++ = ':';
	for (size_t i = 0; i < layout->count; i++)
		to = print_field(writer, to, &layout->fields[i], record);
	return to;
}

static void write_note(struct writer *writer, enum note_kind kind, const union note *note)
{
	char *to = stpcpy(output_begin_line(&writer->output), "# ");

	output_end_line(&writer->output, print_record(writer, to, &note_layouts[kind], note));
}

static void add_label(struct writer *writer, enum field_type type, uint32_t id, const char *name)
{
	char text[4 * LABEL_BYTES + 16];
	char *end = print_decimal(text, id, 1);

	if (name) {
		*end++ = ':';
		end = print_quoted(end, name, LABEL_BYTES);
	}

	size_t length = (size_t)(end - text);
	struct snippet *label = mem_alloc(1, sizeof(*label) + length);

	label->length = length;
	memcpy(label->bytes, text, length);
	map_put(&writer->labels, type, id, label);
}

static bool needs_definition(const struct writer *writer, enum field_type type, uint32_t id)
{
	return id && !map_get(&writer->labels, type, id);
}

static const char *place_name(struct writer *writer, place_id id)
{
	const struct frame *frame = names_frame(writer->names, id);

	return frame ? frame->function : NULL;
}

static void define_text(struct writer *writer, text_id id)
{
	const char *text = names_text(writer->names, id);

	write_note(writer, NOTE_TEXT, &(union note){ .text = { id, text } });
	add_label(writer, FIELD_TEXT, id, text);
}

static void define_place(struct writer *writer, place_id id)
{
	const struct frame *frames;
	size_t all = names_frames(writer->names, id, &frames);
	uint32_t count = (uint32_t)MIN(all, NAMES_MAX_FRAMES);

	for (uint32_t i = 0; i < count; i++)
		write_note(writer, NOTE_FRAME,
			   &(union note){ .frame = { id, i, count, frames[i] } });
	add_label(writer, FIELD_PLACE, id, place_name(writer, id));
}

static void define_stack(struct writer *writer, stack_id id)
{
	struct stack stack = names_stack(writer->names, id);
	size_t count = MIN(stack.count, FORMAT_STACK_PLACES);
	AUTO_FREE char *places = mem_alloc(count + 1, sizeof("4294967295"));
	char *end = places;

	for (size_t i = 0; i < count; i++) {
		if (needs_definition(writer, FIELD_PLACE, stack.places[i]))
			define_place(writer, stack.places[i]);
		if (i)
			*end++ = ' ';
		end = print_decimal(end, stack.places[i], 1);
	}
	write_note(writer, NOTE_STACK,
		   &(union note){ .stack = { id, places, stack.cut || count < stack.count } });
	add_label(writer, FIELD_STACK, id, count ? place_name(writer, stack.places[0]) : NULL);
}

static void define_ids(struct writer *writer, const struct layout *layout,
		       const struct event_line *line)
{
	for (size_t i = 0; i < layout->count; i++) {
		const struct field *field = &layout->fields[i];

		if (field->type < FIELD_TEXT)
			continue;

		uint32_t id = (uint32_t)field_get(field, line);

		if (!needs_definition(writer, field->type, id))
			continue;
		if (field->type == FIELD_TEXT)
			define_text(writer, id);
		else if (field->type == FIELD_PLACE)
			define_place(writer, id);
		else
			define_stack(writer, id);
	}
}

static void fill_column(struct writer *writer, struct task_column *column,
			const struct event *event, text_id comm)
{
	const char *name = names_text(writer->names, comm);
	char escaped[4 * FORMAT_COMM_BYTES + 1];

	if (!name)
		name = event->tid			       ? "<...>"
		       : event_is_about(event, SUBJECT_STREAM) ? "<splat>"
							       : "<idle>";
	*print_escaped(escaped, name, FORMAT_COMM_BYTES) = '\0';
	column->pid = event->pid;
	column->comm = comm;
	/* The space in front keeps a name that starts with "#" from making a comment. */
	column->length = (size_t)snprintf(column->bytes, sizeof(column->bytes),
					  " %*s-%" PRIu32 " (%" PRIu32 ") [", TASK_COLUMN - 1,
					  escaped, event->tid, event->pid);
}

/* The name that an event gives its own task, or 0. */
static text_id comm_in(const struct writer *writer, const struct event *event)
{
	if (event->kind == EVENT_COMM || event->kind == EVENT_EXEC)
		return event->task.comm;
	if (event->kind == EVENT_SWITCH && event->tid)
		return event->sched.prev_comm;
	if (event->kind != EVENT_FORK)
		return 0;

	const struct task_column *parent = map_get(&writer->tasks, event->task.parent_tid, false);

	return parent ? parent->comm : 0;
}

static const struct task_column *find_column(struct writer *writer, const struct event *event)
{
	bool is_stream = event_is_about(event, SUBJECT_STREAM);
	struct task_column *column = map_get(&writer->tasks, event->tid, is_stream);
	text_id comm = comm_in(writer, event);

	if (!column) {
		if (writer->tasks.count >= MAX_TASKS)
			map_clear(&writer->tasks, free);
		column = mem_alloc(1, sizeof(*column));
		map_put(&writer->tasks, event->tid, is_stream, column);
	}
	if (!comm)
		comm = column->comm;
	if (!column->length || column->pid != event->pid || column->comm != comm)
		fill_column(writer, column, event, comm);
	return column;
}

static char *begin_event_line(struct writer *writer, const struct event *event)
{
	const struct task_column *column = find_column(writer, event);
	char *to = mempcpy(output_begin_line(&writer->output), column->bytes, column->length);

	to = stpcpy(print_decimal(to, event->cpu, 3), "] ");
	return stpcpy(print_time(to, event->time_ns), ": ");
}

static void write_event(struct writer *writer, const struct event *event)
{
	const struct layout *layout = &event_layouts[event->kind];
	const size_t head = offsetof(struct event, kind);
	const char *body = (const char *)event + head;
	struct memo_entry *entry = memo_find(&writer->memo, body, sizeof(*event) - head);
	bool late = event->time_ns < writer->latest_ns;

	if (entry->length && entry->line.late == late &&
	    memcmp((const char *)&entry->line.event + head, body, sizeof(*event) - head) == 0) {
		output_end_line(&writer->output, mempcpy(begin_event_line(writer, event),
							 entry->text, entry->length));
		return;
	}

	struct event_line line = { *event, late };

	define_ids(writer, layout, &line);

	char *text = begin_event_line(writer, event);
	char *end = print_record(writer, text, layout, &line);

	memo_store(entry, &line, text, (size_t)(end - text));
	output_end_line(&writer->output, end);
}

void writer_add(struct writer *writer, const struct event *event)
{
	if (!event_layouts[event->kind].name || writer->output.error)
		return;
	write_event(writer, event);
	writer->latest_ns = MAX(writer->latest_ns, event->time_ns);
	writer->end.events++;
	if (event->kind == EVENT_EXIT)
		free(map_remove(&writer->tasks, event->tid, false));
}

void writer_add_mapping(struct writer *writer, uint32_t pid, const struct mapping *mapping)
{
	char build_id[2 * BUILD_ID_MAX + 1];
	size_t size = MIN(mapping->build_id_size, BUILD_ID_MAX);

	for (size_t i = 0; i < size; i++)
		snprintf(build_id + 2 * i, 3, "%02x", mapping->build_id[i]);
	write_note(writer, NOTE_MAPPING,
		   &(union note){ .mapping = { pid, *mapping, size ? build_id : NULL } });
}

static void write_options(struct writer *writer, char *const *argv)
{
	AUTO_FREE char *words = mem_alloc(FORMAT_STRING_BYTES, 1);
	size_t used = 0;

	for (size_t i = 0; argv && argv[i] && used < FORMAT_STRING_BYTES; i++) {
		const char *quote = !argv[i][0] || strpbrk(argv[i], " \t\n") ? "'" : "";

		used += (size_t)snprintf(words + used, FORMAT_STRING_BYTES - used, "%s%s%s%s",
					 i ? " " : "", quote, argv[i], quote);
	}
	write_note(writer, NOTE_OPTIONS, &(union note){ .options = words });
}

/* A trace that is made from another file names that file's host, if any, and never this one. */
static void write_host(struct writer *writer, const struct provenance *from)
{
	union note note = { .host = { .splat = SPLAT_VERSION } };

	if (*from->host)
		note.host = (struct host_note){ from->host,  from->kernel, from->machine,
						"monotonic", from->splat,  from->epoch_ns };
	write_note(writer, NOTE_HOST, &note);
}

static void write_header(struct writer *writer, const struct writer_config *config)
{
	char *to = stpcpy(output_begin_line(&writer->output), FORMAT_MAGIC);

	output_end_line(&writer->output, print_decimal(to, FORMAT_VERSION, 1));
	write_host(writer, &config->stream->provenance);
	write_options(writer, config->argv);
	write_note(writer, NOTE_STREAM,
		   &(union note){ .stream = { *config->stream, config->stream->target } });
	if (config->complete_ns)
		write_note(writer, NOTE_HISTORY,
			   &(union note){ .complete_ns = config->complete_ns });
	to = output_begin_line(&writer->output);
	output_end_line(&writer->output,
			stpcpy(to, "#           TASK-TID (PID) [CPU] SECONDS: EVENT: FIELDS"));
}

struct writer *writer_create(const struct writer_config *config, struct names *names)
{
	struct writer *writer = mem_alloc(1, sizeof(*writer));

	writer->names = names;
	output_init(&writer->output, config);
	write_header(writer, config);
	return writer;
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	output_clear(&writer->output);
	map_clear(&writer->labels, free);
	map_clear(&writer->tasks, free);
	free(writer);
}

int writer_flush(struct writer *writer)
{
	return output_flush(&writer->output, false);
}

void writer_add_totals(struct writer *writer, const struct source *source)
{
	writer->end.duplicates = source->duplicates;
	writer->end.target_cpu_ns = source->target_cpu_ns == UNKNOWN ? 0 : source->target_cpu_ns;
}

int writer_finish(struct writer *writer, uint64_t end_ns)
{
	writer->end.time_ns = end_ns;
	write_note(writer, NOTE_END, &(union note){ .end = writer->end });
	return output_flush(&writer->output, true);
}
