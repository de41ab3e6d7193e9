// SPDX-License-Identifier: GPL-2.0
#include "view/diff/saved_run.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "symbols/hash.h"
#include "view/diff/json_stream.h"
#include "view/document_stats.h"

#define MAKE_ONE "write one with 'splat top --format json -o FILE'"
#define HEAP_PREFIX "heap, "

/* One document, while it is read. */
struct reading {
	struct saved_run *run;
	/* The members that are small enough to keep. */
	struct json_object *members;
	/* Where the two lists begin, or NULL. */
	const char *classes;
	const char *locks;
	bool has_uncounted;
	/* From the hash of a key, and a number among equal hashes, to a class's place plus 1. */
	struct map places;
};

static struct json_object *member(const struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static const char *text_of(const struct json_object *object, const char *key)
{
	struct json_object *value = member(object, key);

	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : NULL;
}

/* jq writes large integers with an exponent. */
static uint64_t number_of(const struct json_object *object, const char *key)
{
	struct json_object *value = member(object, key);
	double size = json_object_get_double(value);

	if (!json_object_is_type(value, json_type_int) &&
	    !json_object_is_type(value, json_type_double))
		return UNKNOWN;
	return size >= 0 && size < (double)INT64_MAX ? json_object_get_uint64(value) : UNKNOWN;
}

static uint64_t or_zero(uint64_t number)
{
	return number == UNKNOWN ? 0 : number;
}

/* NULL past the end, and for what is no list. */
static struct json_object *item(const struct json_object *list, size_t index)
{
	return json_object_is_type(list, json_type_array) ? json_object_array_get_idx(list, index)
							  : NULL;
}

static char *copy_or_null(const char *text)
{
	return text ? mem_strdup(text) : NULL;
}

static char *site_of(const struct json_object *keys)
{
	struct frame frame = { .function = text_of(keys, "function"),
			       .file = text_of(keys, "file"),
			       .line = (uint32_t)or_zero(number_of(keys, "line")),
			       .object = text_of(keys, "object"),
			       .offset = strtoull(text_of(keys, "offset") ?: "", NULL, 16) };

	return frame.function || frame.object ? label_frame(&frame) : mem_strdup("an unknown site");
}

static void add_blame(struct saved_class *class, struct saved_blame blame)
{
	class->blame = mem_grow(class->blame, class->blame_count, sizeof(*class->blame));
	class->blame[class->blame_count++] = blame;
}

static uint64_t takings_of(const struct json_object *caller)
{
	return MAX(or_zero(number_of(caller, "attempts")),
		   or_zero(number_of(member(caller, "wait"), "count")));
}

/* Which of several busy callers comes first is chance, so this is the first of them by name. */
static const char *usual_caller(const struct json_object *callers)
{
	const struct json_object *caller;
	const char *first = NULL;
	uint64_t most = 0;

	for (size_t i = 0; (caller = item(callers, i)); i++)
		most = MAX(most, takings_of(caller));
	for (size_t i = 0; (caller = item(callers, i)); i++) {
		const char *function = text_of(caller, "function");

		if (function && takings_of(caller) >= most / 3 &&
		    (!first || strcmp(function, first) < 0))
			first = function;
	}
	return first;
}

/* What a lock's and a class's object have in common. */
static void read_figures(struct saved_class *class, const struct json_object *object)
{
	const struct json_object *site;

	for (size_t i = 0; i < document_figure_count; i++) {
		const struct document_figure *figure = &document_figures[i];
		const char *group = column_table[figure->column].group;

		class->figures[figure->column] =
			number_of(group ? member(object, group) : object, figure->key);
	}
	for (size_t i = 0; (site = item(member(object, "blame"), i)); i++)
		add_blame(class,
			  (struct saved_blame){ site_of(site),
						or_zero(number_of(site, "caused_wait_ns")) });
	add_blame(class, (struct saved_blame){ NULL, or_zero(number_of(object, "handoff_ns")) });
	class->type = copy_or_null(text_of(object, "type"));
	class->caller = copy_or_null(usual_caller(member(object, "callers")));
}

/* "pool+0x40" gives "pool", and "heap, in cache_new" gives "in cache_new". */
static char *class_name_of_lock(const char *name)
{
	if (!strncmp(name, HEAP_PREFIX, strlen(HEAP_PREFIX)))
		return mem_strdup(name + strlen(HEAP_PREFIX));
	if (!strncmp(name, "0x", 2))
		return mem_strdup("unnamed");

	const char *offset = strstr(name, "+0x");

	return mem_printf("%.*s", (int)(offset ? (size_t)(offset - name) : strlen(name)), name);
}

static struct saved_class *class_with_key(struct reading *reading, const char *key)
{
	struct saved_run *run = reading->run;
	uint64_t hash = hash_of(key, strlen(key));
	uint64_t number = 0;

	for (uintptr_t place; (place = (uintptr_t)map_get(&reading->places, hash, number));
	     number++) {
		if (!strcmp(run->classes[place - 1].key, key))
			return &run->classes[place - 1];
	}
	run->classes = mem_grow(run->classes, run->class_count, sizeof(*run->classes));
	run->classes[run->class_count++] = (struct saved_class){ 0 };
	map_put(&reading->places, hash, number, (void *)(uintptr_t)run->class_count);
	return &run->classes[run->class_count - 1];
}

/* Returns false if the object is not a lock's or a class's. */
static bool add_row(struct reading *reading, const struct json_object *object)
{
	CLEANUP(saved_class_clear) struct saved_class class = { .lock_count = 1 };
	const char *name = text_of(object, "name");
	const char *key = text_of(object, "key");

	read_figures(&class, object);
	if (!name || class.figures[COLUMN_WAIT_TOTAL] == UNKNOWN || (reading->classes && !key))
		return false;
	if (reading->classes) {
		class.name = mem_strdup(name);
		class.key = mem_strdup(key);
		class.lock_count = or_zero(number_of(object, "locks"));
	} else {
		class.name = class_name_of_lock(name);
		class.key = class.type ? mem_printf("%s::%s", class.type, class.name)
				       : mem_strdup(class.name);
	}
	saved_class_merge(class_with_key(reading, class.key), &class);
	return true;
}

static void read_rows(struct reading *reading, struct json_stream *stream)
{
	stream->at = reading->classes ?: reading->locks;
	json_stream_accept(stream, '[');
	while (json_stream_more(stream, ']')) {
		AUTO_PUT struct json_object *object = json_stream_value(stream);

		if (!stream->fault && !add_row(reading, object))
			stream->fault = "a row lacks its name or its wait";
	}
}

/* The lists are only found here: `jq -S` puts them in another order. */
static void read_members(struct reading *reading, struct json_stream *stream)
{
	while (json_stream_more(stream, '}')) {
		AUTO_PUT struct json_object *name = json_stream_key(stream);
		const char *key = name ? json_object_get_string(name) : "";
		char first = json_stream_peek(stream);

		if (first == '[' && !strcmp(key, "classes"))
			reading->classes = stream->at;
		if (first == '[' && !strcmp(key, "locks"))
			reading->locks = stream->at;
		reading->has_uncounted |= first == '{' && !strcmp(key, "uncounted");
		if ((first != '[' && first != '{') || !strcmp(key, "quality") ||
		    !strcmp(key, "periods") || !strcmp(key, "stop"))
			json_object_object_add(reading->members, key, json_stream_value(stream));
		else
			json_stream_skip(stream);
	}
}

static void describe_run(const struct reading *reading)
{
	const struct json_object *members = reading->members;
	const struct json_object *quality = member(members, "quality");
	const struct json_object *share = member(quality, "probe_share");
	const struct json_object *periods = member(members, "periods");
	const char *engine = text_of(members, "engine") ?: "unknown";
	const char *later = text_of(item(periods, 1), "engine");
	const char *covers = text_of(item(periods, 0), "covers");
	struct saved_run *run = reading->run;

	run->target = mem_strdup(text_of(members, "target") ?: "");
	run->engine = later ? mem_printf("%s, then %s", engine, later) : mem_strdup(engine);
	run->stop_reason = mem_strdup(text_of(member(members, "stop"), "reason") ?: "");
	run->duration_ns = or_zero(number_of(members, "duration_ns"));
	run->lost =
		or_zero(number_of(quality, "lost")) + or_zero(number_of(quality, "lost_sleeps"));
	run->is_incomplete = json_object_get_boolean(member(quality, "incomplete"));
	run->probe_share = share ? json_object_get_double(share) : -1;
	run->sees_all_locks = reading->has_uncounted || (covers && !strcmp(covers, "waits"));
	run->has_classes = reading->classes;
}

static int report_fault(const struct saved_run *run, const struct json_stream *stream,
			const char *text)
{
	size_t line = 1;

	for (const char *at = text; at < stream->at; at++)
		line += *at == '\n';
	if (stream->is_cut)
		return log_error(
			-EINVAL,
			"%s is cut at line %zu, in the middle of its JSON; copy it again, or " MAKE_ONE,
			run->name, line);
	return log_error(-EINVAL, "%s: line %zu is damaged (%s); copy it again, or " MAKE_ONE,
			 run->name, line, stream->fault);
}

static int check_document(const struct reading *reading)
{
	uint64_t schema = number_of(reading->members, "schema");
	const char *name = reading->run->name;

	if (schema != UNKNOWN && schema > DOCUMENT_SCHEMA)
		return log_error(-EINVAL, "%s is in a later schema than %d; use a newer splat",
				 name, DOCUMENT_SCHEMA);
	if (schema == UNKNOWN || !member(reading->members, "duration_ns") ||
	    (!reading->classes && !reading->locks))
		return log_error(-EINVAL, "%s is JSON, but not the document of a run; " MAKE_ONE,
				 name);
	if (!reading->run->duration_ns)
		return log_error(-EINVAL,
				 "%s covers no time, so it has no rates; record for longer", name);
	return 0;
}

static int read_document(struct saved_run *run, struct json_stream *stream, const char *text)
{
	AUTO_PUT struct json_object *members = mem_or_exit(json_object_new_object());
	struct reading reading = { run, members };

	if (json_stream_accept(stream, '{'))
		read_members(&reading, stream);
	describe_run(&reading);

	int error = stream->fault ? 0 : check_document(&reading);

	if (!error && !stream->fault)
		read_rows(&reading, stream);
	map_clear(&reading.places, NULL);
	return stream->fault ? report_fault(run, stream, text) : error;
}

/* An object starts with a name or is empty, which tells it from a line of text with a brace. */
static bool is_at_object(struct json_stream stream)
{
	return json_stream_accept(&stream, '{') && strchr("\"}", json_stream_peek(&stream));
}

/*
 * Moves to the next document. Before it there may be the brackets and commas of a list, as from
 * `jq -s`, and lines of text, such as notices, a prompt or the traced command's output.
 */
static bool find_document(struct json_stream *stream)
{
	while (json_stream_peek(stream) && !is_at_object(*stream)) {
		if (!json_stream_accept(stream, '[') && !json_stream_accept(stream, ','))
			stream->at = memchr(stream->at, '\n', (size_t)(stream->end - stream->at))
					     ?: stream->end;
	}
	return json_stream_peek(stream);
}

bool saved_run_is_json(const char *text, size_t size)
{
	struct json_stream stream = { text, text + size };

	/* A program may print JSON of its own above a trace. */
	if (memmem(text, size, "# splat trace", strlen("# splat trace")) || memchr(text, 0, size))
		return false;
	return find_document(&stream);
}

int saved_run_parse(struct saved_run *run, const char *name, const char *text, size_t size)
{
	struct json_stream stream = { text, text + size };
	struct json_stream last = stream;
	size_t count = 0;

	run->name = name;
	while (find_document(&stream)) {
		struct json_stream next = stream;

		json_stream_skip(&stream);

		/* Any other JSON, such as the traced command's log, is passed over. */
		bool is_ours = memmem(next.at, (size_t)(stream.at - next.at), "\"schema\"", 8);

		count += is_ours;
		if (is_ours || !count)
			last = next;
	}

	int error = read_document(run, &last, text);

	if (!error && count > 1)
		log_notice("%s holds %zu documents; the last is compared", name, count);
	return error;
}

void saved_run_clear(struct saved_run *run)
{
	for (size_t i = 0; i < run->class_count; i++)
		saved_class_clear(&run->classes[i]);
	free(run->classes);
	free(run->target);
	free(run->engine);
	free(run->stop_reason);
	*run = (struct saved_run){ 0 };
}
