// SPDX-License-Identifier: GPL-2.0
#include "source/stream/tracepoints.h"

#include <errno.h>

#include "base/map.h"
#include "base/mem.h"

struct binding {
	struct trace_fields fields;
	struct tep_event *event;
	size_t least_size;
	uint64_t since_ns;
	bool has_begun;
};

struct tracepoints {
	struct tep_handle *tep;
	/* By event id. */
	struct map bindings;
};

struct tracepoints *tracepoints_create(void)
{
	struct tracepoints *tracepoints = mem_alloc(1, sizeof(*tracepoints));

	tracepoints->tep = mem_or_exit(tep_alloc());
	tep_set_long_size(tracepoints->tep, sizeof(long));
	return tracepoints;
}

void tracepoints_destroy(struct tracepoints *tracepoints)
{
	if (!tracepoints)
		return;
	map_clear(&tracepoints->bindings, free);
	tep_free(tracepoints->tep);
	free(tracepoints);
}

struct tep_handle *tracepoints_tep(const struct tracepoints *tracepoints)
{
	return tracepoints->tep;
}

static bool find_field(struct binding *binding, const char *name, struct trace_field *found)
{
	const struct tep_format_field *field = tep_find_any_field(binding->event, name);

	if (!field)
		return false;
	*found = (struct trace_field){ (uint16_t)field->offset, (uint16_t)field->size };
	if (field->flags & TEP_FIELD_IS_ARRAY)
		found->kind = field->flags & TEP_FIELD_IS_DYNAMIC ? TRACE_DYNAMIC : TRACE_ARRAY;
	binding->least_size = MAX(binding->least_size, (size_t)found->offset + found->size);
	return true;
}

int tracepoints_add(struct tracepoints *tracepoints, const struct tracepoint *tracepoint,
		    const char *format, void *owner)
{
	struct binding binding = { .fields = { tracepoint, owner } };

	/* An event whose print format the library cannot parse still has its fields. */
	if (format)
		tep_parse_format(tracepoints->tep, &binding.event, format, strlen(format),
				 tracepoint->system ?: "splat");
	if (!binding.event || !find_field(&binding, "common_pid", &binding.fields.tid))
		return -ENOENT;
	for (size_t i = 0; i < TRACEPOINT_MAX_FIELDS && tracepoint->fields[i]; i++) {
		if (!find_field(&binding, tracepoint->fields[i], &binding.fields.at[i]))
			return -ENOENT;
	}

	int id = binding.event->id;
	struct binding *kept = mem_copy(&binding, 1, sizeof(binding));

	tep_register_event_handler(tracepoints->tep, id, NULL, NULL, tracepoint->handler,
				   &kept->fields);
	map_put(&tracepoints->bindings, (uint64_t)id, 0, kept);
	return id;
}

void tracepoints_begin(struct tracepoints *tracepoints, uint64_t since_ns)
{
	map_for_each(slot, &tracepoints->bindings) {
		struct binding *binding = slot->value;

		if (!binding->has_begun)
			binding->since_ns = since_ns;
		binding->has_begun = true;
	}
}

void tracepoints_dispatch(const struct tracepoints *tracepoints, struct tep_record *record)
{
	uint16_t id;

	if ((size_t)record->size < sizeof(id))
		return;
	memcpy(&id, record->data, sizeof(id));

	const struct binding *binding = map_get(&tracepoints->bindings, id, 0);

	if (binding && record->ts >= binding->since_ns &&
	    (size_t)record->size >= binding->least_size)
		binding->event->handler(NULL, record, binding->event, binding->event->context);
}

text_id trace_text(const struct trace_fields *fields, const struct tep_record *record, size_t field,
		   struct names *names)
{
	size_t offset = fields->at[field].offset;
	size_t size = fields->at[field].size;

	if (fields->at[field].kind == TRACE_DYNAMIC) {
		uint64_t location = trace_number(fields, record, field);

		offset = MIN(location & UINT16_MAX, (size_t)record->size);
		size = MIN(location >> 16, (size_t)record->size - offset);
	}
	return names_add_text(names, (const char *)record->data + offset, size);
}
