// SPDX-License-Identifier: GPL-2.0
/*
 * A contention profile in pprof's profile.proto, gzipped. The fields of a message may come in any
 * order, so each string, function and location is written when it is first needed.
 */
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "base/text.h"
#include "view/export.h"
#include "view/export/bytes.h"
#include "view/export/profile.h"

/* The field numbers of profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
	PROFILE_DEFAULT_TYPE = 14,

	TYPE_NAME = 1,
	TYPE_UNIT,

	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL,

	LABEL_KEY = 1,
	LABEL_STRING,

	MAPPING_ID = 1,
	MAPPING_START,
	MAPPING_LIMIT,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES,
	MAPPING_HAS_LINES,
	MAPPING_HAS_INLINES,

	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE,

	LINE_FUNCTION = 1,
	LINE_NUMBER,

	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4,
};

/* To zlib's window size: write a gzip header. */
#define GZIP_HEADER 16

/* An entry of one of the profile's tables. Ids count from 1. */
struct item {
	uint64_t id;
	/* For a mapping: the end of the addresses in use. */
	uint64_t limit;
};

struct pprof {
	struct bytes profile;
	/* Numbers the strings. */
	struct names *strings;
	text_id string_count;
	struct map mappings;
	struct map locations;
	struct map functions;
};

static struct item *item_add(struct map *table, uint64_t a, uint64_t b)
{
	struct item *item = mem_alloc(1, sizeof(*item));

	map_put(table, a, b, item);
	item->id = table->count;
	return item;
}

static uint64_t string_id(struct pprof *pprof, const char *raw)
{
	if (!raw || !*raw)
		return 0;

	AUTO_FREE char *text = text_printable_copy(raw);
	text_id id = names_add_text(pprof->strings, text, strlen(text));

	if (id > pprof->string_count) {
		pprof->string_count = id;
		proto_bytes(&pprof->profile, PROFILE_STRING, text, strlen(text));
	}
	return id;
}

static uint64_t function_id(struct pprof *pprof, const struct frame *frame)
{
	AUTO_FREE char *label = label_function(frame);
	uint64_t name = string_id(pprof, label);
	uint64_t file = string_id(pprof, frame->file);
	const struct item *item = map_get(&pprof->functions, name, file);
	struct bytes function = { 0 };

	if (item)
		return item->id;
	item = item_add(&pprof->functions, name, file);
	proto_number(&function, FUNCTION_ID, item->id);
	proto_number(&function, FUNCTION_NAME, name);
	proto_number(&function, FUNCTION_FILE, file);
	proto_message(&pprof->profile, PROFILE_FUNCTION, &function);
	return item->id;
}

/* One for each file and the address that it was loaded at. */
static uint64_t mapping_id(struct pprof *pprof, const struct frame *frame)
{
	if (!frame->object || frame->offset > frame->address)
		return 0;

	uint64_t file = string_id(pprof, frame->object);
	uint64_t start = frame->address - frame->offset;
	struct item *item = map_get(&pprof->mappings, file, start);

	if (!item)
		item = item_add(&pprof->mappings, file, start);
	item->limit = MAX(item->limit, frame->address + 1);
	return item->id;
}

/* `frames` are those of one address, innermost first. `key` is the same whenever they are. */
static uint64_t location_id(struct pprof *pprof, const void *key, const struct frame *const *frames,
			    size_t count)
{
	const struct item *item = map_get(&pprof->locations, (uintptr_t)key, 0);
	struct bytes location = { 0 };

	if (item)
		return item->id;
	item = item_add(&pprof->locations, (uintptr_t)key, 0);
	proto_number(&location, LOCATION_ID, item->id);
	proto_number(&location, LOCATION_MAPPING, mapping_id(pprof, frames[0]));
	proto_number(&location, LOCATION_ADDRESS, frames[0]->address);
	for (size_t i = 0; i < count; i++) {
		struct bytes line = { 0 };

		proto_number(&line, LINE_FUNCTION, function_id(pprof, frames[i]));
		proto_number(&line, LINE_NUMBER, frames[i]->line);
		proto_message(&location, LOCATION_LINE, &line);
	}
	proto_message(&pprof->profile, PROFILE_LOCATION, &location);
	return item->id;
}

/* A frame that is no code. `name` is a literal. */
static void add_stand_in(struct pprof *pprof, struct bytes *sample, const char *name)
{
	const struct frame *frame = &(struct frame){ .function = name };

	proto_number(sample, SAMPLE_LOCATION, location_id(pprof, name, &frame, 1));
}

static void add_backtrace(struct pprof *pprof, struct bytes *sample,
			  const struct backtrace *backtrace)
{
	const struct frame *const *frames = backtrace->frames;
	size_t first = 0;

	for (size_t i = 0; i < backtrace->count; i++) {
		if (frames[i]->inlined && i + 1 < backtrace->count)
			continue;
		proto_number(sample, SAMPLE_LOCATION,
			     location_id(pprof, frames[first], frames + first, i + 1 - first));
		first = i + 1;
	}
	if (backtrace->cut)
		add_stand_in(pprof, sample, PROFILE_CUT);
}

static void add_label(struct pprof *pprof, struct bytes *sample, const char *key, const char *text)
{
	struct bytes label = { 0 };

	proto_number(&label, LABEL_KEY, string_id(pprof, key));
	proto_number(&label, LABEL_STRING, string_id(pprof, text));
	proto_message(sample, SAMPLE_LABEL, &label);
}

static void add_sample(void *context, const struct profile_sample *from)
{
	struct pprof *pprof = context;
	const struct lock_info *lock = from->chain->lock;
	struct bytes sample = { 0 };

	if (from->stand_in)
		add_stand_in(pprof, &sample, from->stand_in);
	add_backtrace(pprof, &sample, &from->backtrace);
	proto_number(&sample, SAMPLE_VALUE, from->chain->count);
	proto_number(&sample, SAMPLE_VALUE, from->chain->wait_ns);
	add_label(pprof, &sample, "lock", from->lock);
	add_label(pprof, &sample, "type", lock->folded ? "other" : lock_type_names[lock->type]);
	add_label(pprof, &sample, "process", from->process);
	proto_message(&pprof->profile, PROFILE_SAMPLE, &sample);
}

static void add_type(struct pprof *pprof, unsigned int field, const char *name, const char *unit)
{
	struct bytes type = { 0 };

	proto_number(&type, TYPE_NAME, string_id(pprof, name));
	proto_number(&type, TYPE_UNIT, string_id(pprof, unit));
	proto_message(&pprof->profile, field, &type);
}

/* The flags say that all is named already, so that no viewer goes looking for the files. */
static void add_mappings(struct pprof *pprof)
{
	map_for_each(slot, &pprof->mappings) {
		const struct item *item = slot->value;
		struct bytes mapping = { 0 };

		proto_number(&mapping, MAPPING_ID, item->id);
		proto_number(&mapping, MAPPING_START, slot->b);
		proto_number(&mapping, MAPPING_LIMIT, item->limit);
		proto_number(&mapping, MAPPING_FILE, slot->a);
		for (unsigned int flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINES; flag++)
			proto_number(&mapping, flag, true);
		proto_message(&pprof->profile, PROFILE_MAPPING, &mapping);
	}
}

static void write_gzipped(FILE *out, const struct bytes *bytes)
{
	z_stream stream = { .next_in = (Bytef *)bytes->data, .avail_in = (uInt)bytes->size };
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
				  MAX_WBITS + GZIP_HEADER, MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);

	if (status != Z_OK) {
		log_notice("the profile is not compressed, which pprof also reads: zlib: %s",
			   zError(status));
		fwrite(bytes->data, 1, bytes->size, out);
		return;
	}
	while (status == Z_OK) {
		Bytef chunk[16384];

		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
	}
	deflateEnd(&stream);
}

void export_pprof(FILE *out, const struct snapshot *snapshot, const struct view_options *options)
{
	struct pprof pprof = { .strings = names_create() };

	proto_bytes(&pprof.profile, PROFILE_STRING, "", 0);
	add_type(&pprof, PROFILE_SAMPLE_TYPE, "contentions", "count");
	add_type(&pprof, PROFILE_SAMPLE_TYPE, "delay", "nanoseconds");
	add_type(&pprof, PROFILE_PERIOD_TYPE, "contentions", "count");
	proto_number(&pprof.profile, PROFILE_PERIOD, 1);
	proto_number(&pprof.profile, PROFILE_DEFAULT_TYPE, string_id(&pprof, "delay"));
	proto_number(&pprof.profile, PROFILE_DURATION, snapshot->status->duration_ns);
	profile_for_each(snapshot, options, add_sample, &pprof);
	add_mappings(&pprof);
	write_gzipped(out, &pprof.profile);

	bytes_clear(&pprof.profile);
	names_destroy(pprof.strings);
	map_clear(&pprof.mappings, free);
	map_clear(&pprof.locations, free);
	map_clear(&pprof.functions, free);
}
