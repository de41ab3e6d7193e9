// SPDX-License-Identifier: GPL-2.0
#include "symbols/late_names.h"

#include <string.h>

#include "base/mem.h"
#include "symbols/object.h"

/* What the trace says of one path. */
struct build {
	struct mapping mapping;
	/* It had several builds, and a frame does not say which it is in. */
	bool is_ambiguous;
	struct object *object; /* once needed */
};

struct late_names {
	struct spaces_config config;
	struct objects objects;
	struct map builds; /* (the path's text id, 0) */
};

struct late_names *late_names_create(struct names *names, const char *symfs)
{
	struct late_names *late = mem_alloc(1, sizeof(*late));

	late->config.symfs = symfs;
	late->objects = (struct objects){ .config = &late->config, .names = names };
	return late;
}

void late_names_destroy(struct late_names *late)
{
	if (!late)
		return;
	map_clear(&late->builds, free);
	objects_clear(&late->objects);
	free(late);
}

static text_id path_id(struct late_names *late, const char *path)
{
	return path ? names_add_text(late->objects.names, path, files_path_length(path)) : 0;
}

void late_names_add_mapping(struct late_names *late, const struct mapping *mapping)
{
	text_id path = path_id(late, mapping->path);
	struct build *build = map_get(&late->builds, path, 0);

	if (build) {
		build->is_ambiguous |=
			memcmp(build->mapping.build_id, mapping->build_id, BUILD_ID_MAX) != 0;
	} else if (path) {
		build = mem_copy(&(struct build){ *mapping }, 1, sizeof(*build));
		build->mapping.path = names_text(late->objects.names, path);
		map_put(&late->builds, path, 0, build);
	}
}

static struct object *object_of(struct late_names *late, const char *path)
{
	struct build *build = map_get(&late->builds, path_id(late, path), 0);

	if (!build || build->is_ambiguous || !build->mapping.build_id_size)
		return NULL;
	if (!build->object)
		build->object = objects_get(&late->objects, 0, &build->mapping);
	return build->object;
}

static bool is_data(const struct object *object, uint64_t address)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		if (address - object->segments[i].address < object->segments[i].size)
			return !object->segments[i].executable;
	}
	return false;
}

/* Whether `found` says more than `recorded`, and not merely something else. */
static bool is_better(const struct frame *found, const struct frame *recorded, enum place_kind kind)
{
	if (!found->function || !recorded->function)
		return found->function;
	if (kind != PLACE_DATA)
		return found->file;

	size_t length = strcspn(recorded->function, "+");

	return !strncmp(found->function, recorded->function, length) && found->function[length] &&
	       strchr("[.", found->function[length]);
}

place_id late_names_add_place(struct late_names *late, const struct frame *frames, size_t count)
{
	struct names *names = late->objects.names;
	struct object *object =
		count == 1 && !frames->file ? object_of(late, frames->object) : NULL;
	struct frame found[NAMES_MAX_FRAMES] = { 0 };

	if (!object || !object->segment_count)
		return names_add_place(names, frames, count);

	enum place_kind kind = is_data(object, frames->offset) ? PLACE_DATA : PLACE_RETURN;
	size_t found_count =
		object->source.describe(&object->source, names, kind, frames->offset, found);

	if (!is_better(found, frames, kind))
		return names_add_place(names, frames, count);
	for (size_t i = 0; i < found_count; i++) {
		found[i].address = frames->address;
		found[i].offset = frames->offset;
	}
	return names_add_place(names, found, found_count);
}
