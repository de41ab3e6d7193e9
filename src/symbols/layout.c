// SPDX-License-Identifier: GPL-2.0
#include "symbols/layout.h"

#include <string.h>

#include "base/mem.h"
#include "symbols/hash.h"

/* The main thread's stack grows unseen, usually up to this. */
#define MAIN_STACK_BYTES (8U << 20)

/* One change to one process. */
struct edit {
	struct layout_context *context;
	struct layout **layout;
};

struct layout *layout_create(struct layout_context *context)
{
	struct layout *layout = mem_alloc(1, sizeof(*layout));

	layout->users = 1;
	layout->version = ++context->versions;
	return layout;
}

void layout_put(struct layout *layout)
{
	if (!layout || --layout->users)
		return;
	for (size_t i = 0; i < layout->count; i++)
		object_put(layout->regions[i].object);
	free(layout->regions);
	free(layout);
}

static void insert(struct layout *layout, size_t at, struct region region)
{
	layout->regions = mem_grow(layout->regions, layout->count, sizeof(region));
	memmove(&layout->regions[at + 1], &layout->regions[at],
		(layout->count++ - at) * sizeof(region));
	layout->regions[at] = region;
	if (region.object)
		region.object->users++;
}

/* Readies the layout for a change to a region of this kind. */
static struct layout *begin_change(const struct edit *edit, enum region_kind kind)
{
	struct layout *layout = *edit->layout;

	if (layout->users > 1) {
		struct layout *copy = layout_create(edit->context);

		for (size_t i = 0; i < layout->count; i++)
			insert(copy, i, layout->regions[i]);
		layout->users--;
		*edit->layout = layout = copy;
	}
	if (kind == REGION_CODE || kind == REGION_DATA)
		layout->version = ++edit->context->versions;
	return layout;
}

/* Takes a range out of the region at `at`. Returns the index of the first region not yet seen. */
static size_t carve(const struct edit *edit, size_t at, uint64_t start, uint64_t end)
{
	struct region old = (*edit->layout)->regions[at], tail = old;
	struct layout *layout = begin_change(edit, old.kind);

	tail.start = end;
	if (old.end > end && layout->count <= LAYOUT_MAX_REGIONS)
		insert(layout, at + 1, tail);
	if (old.start < start) {
		layout->regions[at].end = start;
		return at + 1;
	}
	memmove(&layout->regions[at], &layout->regions[at + 1],
		(--layout->count - at) * sizeof(old));
	object_put(old.object);
	return at;
}

static bool is_file(const struct mapping *mapping)
{
	return mapping->path[0] == '/' && strcmp(mapping->path, "//anon") != 0;
}

static uint64_t page_max(const struct object *object)
{
	return object->arch ? object->arch->page_max : ARCH_PAGE_MIN;
}

/* The traced machine's pages may be larger than the smallest, by which bss_start is rounded. */
static bool starts_bss(const struct region *region, uint64_t address)
{
	for (uint64_t page = ARCH_PAGE_MIN; page <= page_max(region->object); page *= 2) {
		if (address == ((region->bss_start + page - 1) & -page))
			return true;
	}
	return false;
}

/*
 * Variables are entered with their file's code, so the mappings that then bring them must not
 * erase them: the file's own, and the anonymous one for .bss, which may have merged with the next.
 */
static bool brings_data(const struct mapping *mapping, const struct region *region,
			bool is_snapshot)
{
	if (region->kind != REGION_DATA || mapping->shared)
		return false;
	if (!is_file(mapping))
		return is_snapshot || starts_bss(region, mapping->start);

	const struct mapping *own = &region->object->mapping;
	size_t length = files_path_length(mapping->path);

	return (own->inode && own->inode == mapping->inode && own->device == mapping->device) ||
	       (!strncmp(own->path, mapping->path, length) && !own->path[length]);
}

static void erase(const struct edit *edit, const struct mapping *range, bool spare_data,
		  bool is_snapshot)
{
	size_t at = layout_seek(*edit->layout, range->start);

	while (at < (*edit->layout)->count && (*edit->layout)->regions[at].start < range->end) {
		if (spare_data && brings_data(range, &(*edit->layout)->regions[at], is_snapshot))
			at++;
		else
			at = carve(edit, at, range->start, range->end);
	}
}

static void enter(const struct edit *edit, struct region region)
{
	if (region.start >= region.end)
		return;
	erase(edit, &(struct mapping){ .start = region.start, .end = region.end }, false, false);
	if ((*edit->layout)->count < LAYOUT_MAX_REGIONS) {
		struct layout *layout = begin_change(edit, region.kind);

		insert(layout, layout_seek(layout, region.start), region);
	}
}

/* Neighbouring segments can share a page of the file; only one of them is executable. */
static const struct segment *code_segment(const struct object *object, uint64_t file_offset)
{
	for (size_t i = 0; object && i < object->segment_count; i++) {
		const struct segment *segment = &object->segments[i];

		if (segment->executable &&
		    file_offset >= (segment->file_offset & -page_max(object)) &&
		    file_offset < segment->file_offset + segment->file_size)
			return segment;
	}
	return NULL;
}

static void enter_data(const struct edit *edit, struct object *object, uint64_t bias)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const struct segment *segment = &object->segments[i];
		uint64_t start = bias + segment->address, file_end = start + segment->file_size;

		if (!segment->writable || segment->executable)
			continue;
		enter(edit, (struct region){
				    .start = start,
				    .end = start + segment->size,
				    .bias = bias,
				    .bss_start = (segment->file_size ? file_end + ARCH_PAGE_MIN - 1
								     : start) &
						 -(uint64_t)ARCH_PAGE_MIN,
				    .object = object,
				    .kind = REGION_DATA,
			    });
	}
}

static void map_object(const struct edit *edit, struct object *object,
		       const struct mapping *mapping)
{
	const struct segment *segment = code_segment(object, mapping->file_offset);
	struct region code = { mapping->start, mapping->end, .object = object,
			       .kind = REGION_CODE };

	code.bias = mapping->start - mapping->file_offset;
	if (!segment && object && object->segment_count) {
		/* Data that was made executable, or an old loader's first mapping of a whole file.
		 */
		erase(edit, mapping, true, false);
		return;
	}
	if (segment)
		code.bias -= segment->address - segment->file_offset;
	enter(edit, code);
	if (segment)
		enter_data(edit, object, code.bias);
}

static uint64_t memory_id(const struct mapping *mapping)
{
	/* System V segments have their ids as inodes, on the device of anonymous shared memory. */
	uint64_t identity[] = { mapping->device, mapping->inode,
				!strncmp(mapping->path, "/SYSV", 5) };

	if (!mapping->device && !mapping->inode)
		return hash_of(mapping->path, files_path_length(mapping->path));
	return hash_of(identity, sizeof(identity));
}

/*
 * A file that cannot be read does not say where its variables are. They are in its mappings after
 * the code, and in the anonymous one that adjoins those. Returns the region they continue, or NULL.
 */
static const struct region *unread_before(const struct layout *layout,
					  const struct mapping *mapping)
{
	const struct region *before = layout_find(layout, mapping->start - 1);
	const struct object *object = before ? before->object : NULL;

	if (!object || object->segment_count || object->is_vdso || mapping->executable)
		return NULL;
	if (is_file(mapping))
		return strcmp(object->mapping.path, mapping->path) ? NULL : before;
	if (mapping->path[0] == '[' || before->kind != REGION_DATA || before->bss_start)
		return NULL;
	return before;
}

static void enter_unread_data(const struct edit *edit, const struct region *before,
			      const struct mapping *mapping)
{
	enter(edit, (struct region){ .start = mapping->start,
				     .end = mapping->end,
				     .bias = before->bias,
				     .bss_start = is_file(mapping) ? 0 : mapping->start,
				     .object = before->object,
				     .kind = REGION_DATA });
}

void layout_note_stack(struct layout_context *context, struct layout **layout, uint64_t start,
		       uint64_t end)
{
	const struct layout *old = *layout;
	struct region region = { start, end, .kind = REGION_STACK };

	for (size_t at = layout_seek(old, start); at < old->count && old->regions[at].start < end;
	     at++) {
		const struct region *known = &old->regions[at];

		if (known->kind != REGION_STACK || (known->start <= start && known->end >= end))
			return;
		region.start = MIN(region.start, known->start);
		region.end = MAX(region.end, known->end);
	}
	if (old->count < LAYOUT_MAX_REGIONS / 2)
		enter(&(struct edit){ context, layout }, region);
}

void layout_map(struct layout_context *context, struct layout **layout, uint32_t pid,
		const struct mapping *mapping, bool is_snapshot)
{
	struct edit edit = { context, layout };
	struct region region = { mapping->start, mapping->end };

	if (mapping->start >= mapping->end)
		return;
	if (mapping->shared && (!mapping->executable || !strncmp(mapping->path, "/dev/zero", 9) ||
				!strncmp(mapping->path, "/SYSV", 5))) {
		region.kind = REGION_SHARED;
		region.bias = mapping->start - mapping->file_offset;
		region.memory_id = memory_id(mapping);
		enter(&edit, region);
	} else if (mapping->executable && (is_file(mapping) || !strcmp(mapping->path, "[vdso]"))) {
		struct object *object = objects_get(&context->objects, pid, mapping);

		map_object(&edit, object, mapping);
		object_put(object);
	} else if (mapping->executable &&
		   (mapping->path[0] != '[' || !strncmp(mapping->path, "[anon", 5))) {
		/* Generated code. The kernel's [uprobes] page is left a gap, so stacks end there.
		 */
		region.kind = REGION_CODE;
		enter(&edit, region);
	} else if (!strcmp(mapping->path, "[stack]")) {
		layout_note_stack(context, layout,
				  MIN(mapping->start, sub_or_zero(mapping->end, MAIN_STACK_BYTES)),
				  mapping->end);
	} else if (unread_before(*layout, mapping)) {
		enter_unread_data(&edit, unread_before(*layout, mapping), mapping);
	} else {
		erase(&edit, mapping, true, is_snapshot);
	}
}
