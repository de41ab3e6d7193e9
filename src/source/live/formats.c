// SPDX-License-Identifier: GPL-2.0
#include "source/live/formats.h"

#include <errno.h>
#include <event-parse.h>
#include <string.h>
#include <tracefs.h>

#include "base/map.h"
#include "base/mem.h"

/* Where a field lies. An array's value is its place, coded as the kernel codes a string's. */
struct slot {
	uint16_t offset;
	uint16_t size;
	bool is_array;
};

struct binding {
	struct live *live;
	const struct trace_format *format;
	struct tep_event *event;
	struct slot tid;
	struct slot slots[FORMAT_MAX_FIELDS];
	size_t slot_count;
	size_t least_size;
	uint64_t since_ns;
	bool has_begun;
};

struct formats {
	struct live *live;
	struct tep_handle *tep;
	/* By event id. */
	struct map bindings;
	/* Reused for each entry, which is its `priv`. */
	struct tep_record record;
};

struct formats *formats_create(struct live *live)
{
	struct formats *formats = mem_alloc(1, sizeof(*formats));

	formats->live = live;
	formats->tep = tep_alloc();
	if (formats->tep)
		tep_set_long_size(formats->tep, sizeof(long));
	return formats;
}

void formats_destroy(struct formats *formats)
{
	if (!formats)
		return;
	map_clear(&formats->bindings, free);
	tep_free(formats->tep);
	free(formats);
}

static inline uint64_t read_slot(const struct slot *slot, const uint8_t *data)
{
	uint64_t u64;
	uint32_t u32;
	uint16_t u16;

	if (slot->is_array)
		return (uint32_t)slot->size << 16 | slot->offset;
	switch (slot->size) {
	case sizeof(u64):
		memcpy(&u64, data + slot->offset, sizeof(u64));
		return u64;
	case sizeof(u32):
		memcpy(&u32, data + slot->offset, sizeof(u32));
		return u32;
	case sizeof(u16):
		memcpy(&u16, data + slot->offset, sizeof(u16));
		return u16;
	default:
		return data[slot->offset];
	}
}

static int handle_record(struct trace_seq *text, struct tep_record *record, struct tep_event *event,
			 void *context)
{
	const struct binding *binding = context;
	const struct ring_entry *entry = record->priv;
	struct decoded decoded;

	(void)text;
	(void)event;
	if (entry->size < binding->least_size)
		return -1;
	decoded.format = binding->format;
	decoded.entry = entry;
	decoded.tid =
		entry->has_task ? entry->tid : (uint32_t)read_slot(&binding->tid, entry->data);
	for (size_t i = 0; i < binding->slot_count; i++)
		decoded.values[i] = read_slot(&binding->slots[i], entry->data);
	binding->format->handle(binding->live, &decoded);
	return 0;
}

static bool resolve(struct binding *binding, struct slot *slot, const char *name)
{
	const struct tep_format_field *field = tep_find_any_field(binding->event, name);

	if (!field)
		return false;
	*slot = (struct slot){
		.offset = (uint16_t)field->offset,
		.size = (uint16_t)field->size,
		.is_array = (field->flags & TEP_FIELD_IS_ARRAY) &&
			    !(field->flags & TEP_FIELD_IS_DYNAMIC),
	};
	binding->least_size = MAX(binding->least_size, (size_t)slot->offset + slot->size);
	return true;
}

/* An event whose print format the library cannot parse still has its fields. */
static struct tep_event *parse_format(struct tep_handle *tep, const char *system, const char *name)
{
	struct tep_event *event = NULL;
	int size = 0;
	AUTO_FREE char *text = tracefs_event_file_read(NULL, system, name, "format", &size);

	if (tep && text)
		tep_parse_format(tep, &event, text, (unsigned long)size, system);
	return event;
}

int formats_add(struct formats *formats, const char *system, const struct trace_format *format)
{
	struct binding binding = {
		.live = formats->live,
		.format = format,
		.event = parse_format(formats->tep, system, format->name),
	};

	if (!binding.event || !resolve(&binding, &binding.tid, "common_pid"))
		return -ENOENT;
	for (size_t i = 0; i < FORMAT_MAX_FIELDS && format->fields[i]; i++) {
		if (!resolve(&binding, &binding.slots[binding.slot_count++], format->fields[i]))
			return -ENOENT;
	}

	int id = binding.event->id;
	struct binding *kept = mem_copy(&binding, 1, sizeof(binding));

	tep_register_event_handler(formats->tep, id, NULL, NULL, handle_record, kept);
	map_put(&formats->bindings, (uint64_t)id, 0, kept);
	return id;
}

void formats_begin(struct formats *formats, uint64_t since_ns)
{
	map_for_each(slot, &formats->bindings) {
		struct binding *binding = slot->value;

		if (!binding->has_begun)
			binding->since_ns = since_ns;
		binding->has_begun = true;
	}
}

void formats_dispatch(struct formats *formats, const struct ring_entry *entry)
{
	uint16_t id;

	if (entry->size < sizeof(id))
		return;
	memcpy(&id, entry->data, sizeof(id));

	const struct binding *binding = map_get(&formats->bindings, id, 0);

	if (!binding || entry->time_ns < binding->since_ns)
		return;
	formats->record.priv = (void *)entry;
	binding->event->handler(NULL, &formats->record, binding->event, binding->event->context);
}

const char *decoded_text(const struct decoded *decoded, size_t field, size_t *size)
{
	size_t offset = MIN(decoded->values[field] & UINT16_MAX, decoded->entry->size);

	*size = MIN(decoded->values[field] >> 16, decoded->entry->size - offset);
	return (const char *)decoded->entry->data + offset;
}
