// SPDX-License-Identifier: GPL-2.0
#include "symbols/names.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "locks/roles.h"
#include "symbols/hash.h"

struct place {
	uint64_t address;
	uint64_t offset;
	union {
		struct place_source *source; /* while frame_count is 0 */
		struct frame *frames;
	};
	place_id same_code;
	uint8_t frame_count;
	uint8_t shown;
	uint8_t kind;
	bool is_judged : 1;
	bool is_caller : 1;
};

/* Byte strings, each stored once. */
struct pool {
	struct blob {
		size_t size;
		uint32_t id;
		_Alignas(place_id) char bytes[]; /* and a NUL */
	} * *blobs;
	size_t count, max_count;
	size_t bytes, max_bytes;
	struct map index; /* (hash, number among equal hashes) */
};

struct names {
	struct definitions *definitions;
	struct pool texts;
	/* A stack is its places, and one more byte if it is cut. */
	struct pool stacks;
	struct place *places;
	size_t place_count;
	size_t variable_count;
	/* The values of these are ids. */
	struct map by_source;  /* (source + kind, offset): the first such place */
	struct map by_address; /* (that place, address): the others */
	struct map by_name;    /* (object and function, offset), for places that came named */
};

/* Adds `size` bytes that are followed by `padding` zeros. */
static uint32_t pool_add(struct pool *pool, const void *bytes, size_t size, size_t padding)
{
	uint64_t hash = hash_of(bytes, size), twin = 0;
	struct blob *blob;

	for (; (blob = map_get(&pool->index, hash, twin)); twin++) {
		if (blob->size == size + padding && (!size || !memcmp(blob->bytes, bytes, size)))
			return blob->id;
	}
	if (pool->count == pool->max_count || size > pool->max_bytes - pool->bytes)
		return 0;

	blob = mem_alloc(1, sizeof(*blob) + size + padding + 1);
	if (size)
		memcpy(blob->bytes, bytes, size);
	blob->size = size + padding;
	pool->blobs = mem_grow(pool->blobs, pool->count, sizeof(struct blob *));
	pool->blobs[pool->count++] = blob;
	pool->bytes += size;
	blob->id = (uint32_t)pool->count;
	map_put(&pool->index, hash, twin, blob);
	return blob->id;
}

static const struct blob *pool_get(const struct pool *pool, uint32_t id)
{
	return id && id <= pool->count ? pool->blobs[id - 1] : NULL;
}

static void pool_clear(struct pool *pool)
{
	map_clear(&pool->index, free);
	free(pool->blobs);
}

struct names *names_create(void)
{
	struct names *names = mem_alloc(1, sizeof(*names));

	names->texts.max_count = NAMES_MAX_TEXTS;
	names->texts.max_bytes = NAMES_MAX_TEXT_BYTES;
	names->stacks.max_count = NAMES_MAX_STACKS;
	names->stacks.max_bytes = NAMES_MAX_STACK_PLACES * sizeof(place_id);
	return names;
}

void names_destroy(struct names *names)
{
	if (!names)
		return;
	for (size_t i = 0; i < names->place_count; i++) {
		if (names->places[i].frame_count)
			free(names->places[i].frames);
	}
	free(names->places);
	pool_clear(&names->texts);
	pool_clear(&names->stacks);
	map_clear(&names->by_source, NULL);
	map_clear(&names->by_address, NULL);
	map_clear(&names->by_name, NULL);
	free(names);
}

void names_set_definitions(struct names *names, struct definitions *definitions)
{
	names->definitions = definitions;
}

struct definitions *names_definitions(const struct names *names)
{
	return names->definitions;
}

text_id names_add_text(struct names *names, const char *text, size_t length)
{
	return text ? pool_add(&names->texts, text, strnlen(text, length), 0) : 0;
}

const char *names_text(const struct names *names, text_id id)
{
	const struct blob *blob = pool_get(&names->texts, id);

	return blob ? blob->bytes : NULL;
}

static text_id add_string(struct names *names, const char *text)
{
	return text ? pool_add(&names->texts, text, strlen(text), 0) : 0;
}

const char *names_intern(struct names *names, const char *text)
{
	return names_text(names, add_string(names, text));
}

stack_id names_add_stack(struct names *names, const struct stack *stack)
{
	return pool_add(&names->stacks, stack->places, stack->count * sizeof(place_id), stack->cut);
}

stack_id names_add_outer_stack(struct names *names, struct stack stack, size_t dropped)
{
	return names_add_stack(
		names, &(struct stack){ stack.places + dropped, stack.count - dropped, stack.cut });
}

struct stack names_stack(const struct names *names, stack_id id)
{
	const struct blob *blob = pool_get(&names->stacks, id);

	if (!blob)
		return (struct stack){ 0 };
	return (struct stack){
		.places = (const void *)blob->bytes,
		.count = blob->size / sizeof(place_id),
		.cut = blob->size % sizeof(place_id),
	};
}

static struct place *place_of(struct names *names, place_id id)
{
	return id && id <= names->place_count ? &names->places[id - 1] : NULL;
}

static place_id index_get(const struct map *index, uint64_t a, uint64_t b)
{
	return (place_id)(uintptr_t)map_get(index, a, b);
}

static void index_put(struct map *index, uint64_t a, uint64_t b, place_id id)
{
	if (id)
		map_put(index, a, b, (void *)(uintptr_t)id); // NOLINT(performance-no-int-to-ptr)
}

static place_id append_place(struct names *names, struct place place)
{
	if (names->place_count == NAMES_MAX_PLACES)
		return 0;
	if (place.kind == PLACE_DATA && names->variable_count++ >= NAMES_MAX_VARIABLES)
		return 0;
	names->places = mem_grow(names->places, names->place_count, sizeof(place));
	names->places[names->place_count++] = place;
	return (place_id)names->place_count;
}

static void set_frames(const struct names *names, struct place *place, const struct frame *frames,
		       size_t count)
{
	place->frames = mem_copy(frames, count, sizeof(*frames));
	place->frame_count = (uint8_t)count;
	while (place->shown + 1U < count && frames[place->shown].inlined &&
	       names_is_wrapper(names, &frames[place->shown]))
		place->shown++;
}

place_id names_add_place(struct names *names, const struct frame *frames, size_t count)
{
	place_id id = count ? append_place(names, (struct place){ 0 }) : 0;
	struct place *place = place_of(names, id);

	if (!place)
		return 0;
	set_frames(names, place, frames, MIN(count, NAMES_MAX_FRAMES));
	for (struct frame *frame = place->frames;
	     frame && frame < place->frames + place->frame_count; frame++) {
		frame->function = names_intern(names, frame->function);
		frame->plain_name = names_intern(names, frame->plain_name);
		frame->file = names_intern(names, frame->file);
		frame->object = names_intern(names, frame->object);
	}

	/* The function tells apart most files that have one path in several containers. */
	uint64_t object = add_string(names, frames->object);
	uint64_t key = object << 32 | add_string(names, frames->function);

	place->same_code = index_get(&names->by_name, key, frames->offset);
	if (object && !place->same_code)
		index_put(&names->by_name, key, frames->offset, id);
	return id;
}

place_id names_add_lazy_place(struct names *names, struct place_source *source,
			      enum place_kind kind, uint64_t offset, uint64_t address)
{
	uint64_t key = (uintptr_t)source + kind;
	place_id first = index_get(&names->by_source, key, offset);
	struct place place = { address, offset, { source }, .same_code = first, .kind = kind };

	if (!first) {
		first = append_place(names, place);
		index_put(&names->by_source, key, offset, first);
		return first;
	}
	if (place_of(names, first)->address == address)
		return first;

	place_id id = index_get(&names->by_address, first, address);

	/* Each exec moves the same code to new addresses; that must not crowd out new code. */
	if (!id && names->place_count >= NAMES_MAX_PLACES / 4 * 3) {
		place.address = 0;
		id = index_get(&names->by_address, first, 0);
	}
	if (!id) {
		id = append_place(names, place);
		index_put(&names->by_address, first, place.address, id);
	}
	return id;
}

static void set_located_frames(const struct names *names, struct place *place,
			       const struct frame *frames, size_t count)
{
	set_frames(names, place, frames, count);
	for (size_t i = 0; i < count; i++) {
		place->frames[i].address = place->address;
		place->frames[i].offset = place->offset;
	}
}

static void judge_by_source(struct names *names, struct place *place)
{
	struct place_source *source = place->frame_count ? NULL : place->source;

	if (place->is_judged || place->kind == PLACE_DATA || !source || !source->is_caller)
		return;
	place->is_caller = source->is_caller(source, names, place->kind, place->offset);
	place->is_judged = true;
}

static void describe(struct names *names, struct place *place)
{
	struct frame frames[NAMES_MAX_FRAMES] = { 0 };
	struct place_source *source = place->source;
	size_t count = 1;

	judge_by_source(names, place);
	if (source)
		count = source->describe(source, names, place->kind, place->offset, frames);
	set_located_frames(names, place, frames, count);
}

static const struct place *named_place(struct names *names, place_id id)
{
	struct place *place = place_of(names, id);

	if (!place || place->frame_count)
		return place;

	struct place *first = place_of(names, names_same_code(names, id));

	if (!first->frame_count)
		describe(names, first);
	if (place != first)
		set_located_frames(names, place, first->frames, first->frame_count);
	return place;
}

size_t names_frames(struct names *names, place_id id, const struct frame **frames)
{
	const struct place *place = named_place(names, id);

	*frames = place ? place->frames : NULL;
	return place ? place->frame_count : 0;
}

const struct frame *names_frame(struct names *names, place_id id)
{
	const struct place *place = named_place(names, id);

	return place ? &place->frames[place->shown] : NULL;
}

const struct definition *names_wrapper_definition(const struct names *names,
						  const struct frame *frame)
{
	/* Code with no name goes by what is shown for it. */
	AUTO_FREE char *shown =
		frame->function || !frame->object
			? NULL
			: mem_printf("%s+0x%" PRIx64, basename(frame->object), frame->offset);

	return definitions_find(names->definitions, DEFINED_WRAPPERS, shown ?: frame->function,
				frame->object);
}

bool names_is_wrapper(const struct names *names, const struct frame *frame)
{
	return names_wrapper_definition(names, frame) || frame->is_wrapper;
}

static bool is_caller_frame(const struct names *names, const struct frame *frame)
{
	return !names_is_wrapper(names, frame) &&
	       !(frame->object && roles_is_system_file(frame->object));
}

bool names_is_caller(struct names *names, place_id id)
{
	struct place *place = place_of(names, names_same_code(names, id));

	if (!place)
		return false;
	judge_by_source(names, place);
	if (place->is_judged)
		return place->is_caller;
	/* A map of generated code may not be written until the program ends. */
	if (!place->frame_count)
		return true;
	place->is_caller = is_caller_frame(names, &place->frames[place->frame_count - 1]);
	place->is_judged = true;
	return place->is_caller;
}

place_id names_stack_site(struct names *names, stack_id id)
{
	struct stack stack = names_stack(names, id);

	for (size_t i = 0; i < stack.count; i++) {
		if (i + 1 == stack.count || names_is_caller(names, stack.places[i]))
			return stack.places[i];
	}
	return 0;
}

place_id names_same_code(struct names *names, place_id id)
{
	const struct place *place = place_of(names, id);

	return place && place->same_code ? place->same_code : id;
}

bool names_is_stack(struct names *names, place_id id)
{
	const struct place *place = place_of(names, id);

	return place && place->frame_count && place->frames->object &&
	       !strcmp(place->frames->object, NAMES_STACK_OBJECT);
}

uint64_t names_address(struct names *names, place_id id)
{
	const struct place *place = place_of(names, id);

	if (!place)
		return 0;
	return place->frame_count ? place->frames->address : place->address;
}

struct place_source *names_place_source(struct names *names, place_id id, uint64_t *pc)
{
	const struct place *place = place_of(names, id);

	if (!place || place->frame_count || (place->source && place->source->is_generated))
		return NULL;
	*pc = place->offset - (place->kind == PLACE_RETURN);
	return place->source;
}
