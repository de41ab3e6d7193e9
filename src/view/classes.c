// SPDX-License-Identifier: GPL-2.0
#include "view/classes.h"

#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "symbols/hash.h"
#include "view/label.h"

#define CLASSES_MAX 65536

struct named_grouping {
	struct grouping grouping;
	struct names *names;
	/* From a function and a line to the first site that had them. */
	struct map lines;
	/* From a place and a lock type to its class. */
	struct map places;
	/* From a key's hash, and a number among equal hashes, to its class. */
	struct map keys;
};

static struct named_grouping *named(struct grouping *grouping)
{
	return (struct named_grouping *)grouping;
}

static place_id same_code(struct grouping *grouping, place_id site)
{
	return names_same_code(named(grouping)->names, site);
}

static place_id same_line(struct grouping *grouping, place_id site)
{
	struct named_grouping *self = named(grouping);
	place_id code = names_same_code(self->names, site);
	const struct frame *frame = names_frame(self->names, code);

	if (!frame || !frame->function)
		return code;

	/* The names' table keeps each string once, so that its address stands for it. */
	const uint64_t where[] = { (uintptr_t)frame->object, (uintptr_t)frame->file, frame->line };
	uint64_t hash = hash_of(where, sizeof(where));
	place_id first =
		(place_id)(uintptr_t)map_get(&self->lines, (uintptr_t)frame->function, hash);

	if (!first)
		map_put(&self->lines, (uintptr_t)frame->function, hash, (void *)(uintptr_t)code);
	return first ?: code;
}

static void class_destroy(void *pointer)
{
	struct lock_class *class = pointer;

	free((char *)class->key);
	free((char *)class->name);
	free(class);
}

static const struct lock_class *class_use(struct named_grouping *self, struct lock_class like)
{
	uint64_t hash = hash_of(like.key, strlen(like.key));
	uint64_t number = 0;

	for (const struct lock_class *class; (class = map_get(&self->keys, hash, number));
	     number++) {
		if (!strcmp(class->key, like.key))
			return class;
	}
	if (self->keys.count >= CLASSES_MAX)
		return &lock_class_other;
	like.key = mem_strdup(like.key);
	like.name = mem_strdup(like.name);

	struct lock_class *class = mem_copy(&like, 1, sizeof(like));

	map_put(&self->keys, hash, number, class);
	return class;
}

/* "mutex:bank:cache_new@cache.c:12". The caller frees it. */
static char *make_key(enum lock_type type, const struct frame *frame, const char *name)
{
	const char *object = frame && frame->object ? label_base_name(frame->object) : "";

	if (!frame || !frame->file || !frame->line)
		return mem_printf("%s:%s:%s", lock_type_names[type], object, name);
	return mem_printf("%s:%s:%s@%s:%u", lock_type_names[type], object, name,
			  label_base_name(frame->file), frame->line);
}

/* "shards[3].lock" gives "shards[].lock", and "pool+0x40" gives "pool". The caller frees it. */
static char *without_indexes(const char *variable)
{
	char *name = mem_strdup(variable);
	char *to = name;

	for (const char *at = variable; *at && strncmp(at, "+0x", 3) != 0;) {
		*to++ = *at;
		if (*at++ == '[')
			at += strspn(at, "0123456789");
	}
	*to = '\0';
	return name;
}

static const struct lock_class *class_of_variable(struct grouping *grouping, place_id variable,
						  enum lock_type type)
{
	struct named_grouping *self = named(grouping);
	const struct lock_class *class = map_get(&self->places, variable, type);
	const struct frame *frame = class ? NULL : names_frame(self->names, variable);

	if (!frame || !frame->function)
		return class;

	AUTO_FREE char *name = without_indexes(frame->function);
	AUTO_FREE char *key = make_key(type, frame, name);

	class = class_use(self, (struct lock_class){ key, name, 0, type });
	map_put(&self->places, variable, type, (void *)class);
	return class;
}

static const struct lock_class *class_of_site(struct grouping *grouping, place_id site,
					      enum lock_type type)
{
	struct named_grouping *self = named(grouping);
	place_id code = names_same_code(self->names, site);
	const struct lock_class *class = map_get(&self->places, code, type);

	if (class)
		return class;

	const struct frame *frame = names_frame(self->names, code);

	/* Code that lies in no file has only an address, which differs from run to run. */
	if (frame && !frame->function && !frame->object)
		frame = NULL;

	AUTO_FREE char *function = label_function(frame);
	AUTO_FREE char *name = frame ? mem_printf("in %s", function) : mem_strdup("unnamed");
	AUTO_FREE char *key = make_key(type, frame, name);

	class = class_use(self, (struct lock_class){ key, name, frame ? code : 0, type });
	map_put(&self->places, code, type, (void *)class);
	return class;
}

static bool is_stack(struct grouping *grouping, place_id name)
{
	return names_is_stack(named(grouping)->names, name);
}

static bool variables_differ(struct grouping *grouping, place_id a, place_id b)
{
	const struct frame *one = names_frame(named(grouping)->names, a);
	const struct frame *other = names_frame(named(grouping)->names, b);

	return one && other && one->address && other->address &&
	       (one->object != other->object || one->offset != other->offset);
}

static void destroy(struct grouping *grouping)
{
	map_clear(&named(grouping)->lines, NULL);
	map_clear(&named(grouping)->places, NULL);
	map_clear(&named(grouping)->keys, class_destroy);
	free(grouping);
}

struct grouping *grouping_create(struct names *names)
{
	struct named_grouping *self = mem_alloc(1, sizeof(*self));

	self->grouping = (struct grouping){ same_code,	   same_line, class_of_variable,
					    class_of_site, is_stack,  variables_differ,
					    destroy };
	self->names = names;
	return &self->grouping;
}
