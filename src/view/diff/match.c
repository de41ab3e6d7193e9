// SPDX-License-Identifier: GPL-2.0
/*
 * Finds which classes of two runs are the same. A key holds a line number and the name of the
 * binary, and both may change with a build, so each pass asks for less than the one before it.
 */
#include <string.h>

#include "base/mem.h"
#include "locks/definitions.h"
#include "view/diff/diff.h"

struct candidate {
	const struct saved_class *class;
	enum side side;
	/* In this pass; NULL if the class has none. */
	char *identity;
	unsigned long line;
	bool is_matched;
};

/* Where the key's ":LINE" begins, or its end. */
static const char *line_part(const char *key)
{
	const char *file = strrchr(key, '@');
	const char *colon = file ? strrchr(file, ':') : NULL;

	return colon ?: key + strlen(key);
}

static char *by_key_without_line(const struct saved_class *class)
{
	return mem_printf("%.*s", (int)(line_part(class->key) - class->key), class->key);
}

static char *by_type_and_name(const struct saved_class *class)
{
	return mem_printf("%s:%s", class->type ?: "", class->name);
}

/* A fix may turn a mutex into a rwlock, or one lock into an array. */
static char *by_name(const struct saved_class *class)
{
	char *name = mem_strdup(class->name);

	for (char *at; (at = strstr(name, "[]"));)
		memmove(at, at + 2, strlen(at + 2) + 1);
	return name;
}

/* An old document knows "server.queue.lock" only as a part of "server". */
static char *by_variable(const struct saved_class *class)
{
	if (!strncmp(class->name, "in ", 3))
		return NULL;
	return mem_printf("%.*s", (int)strcspn(class->name, ".["), class->name);
}

/* An old document names a lock after whichever function took it first, or after a wrapper. */
static char *by_caller(const struct saved_class *class)
{
	return class->caller ? mem_printf("%s:%s", class->type ?: "", class->caller) : NULL;
}

/* One run may have seen a lock being initialised, and the other only being taken. */
static char *by_caller_if_unnamed(const struct saved_class *class)
{
	return strncmp(class->name, "in ", 3) ? NULL : by_caller(class);
}

static const struct pass {
	char *(*identity)(const struct saved_class *class);
	bool needs_old_document;
	/* Too weak to take several classes together. */
	bool pairs_only;
} passes[] = {
	{ by_key_without_line }, { by_type_and_name },	    { by_name },
	{ by_variable, true },	 { by_caller, true, true }, { by_caller_if_unnamed, false, true },
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	int order = strcmp(a->identity ?: "", b->identity ?: "");

	if (order || a->side != b->side)
		return order ?: (a->side == BEFORE ? -1 : 1);
	return a->line != b->line ? (a->line < b->line ? -1 : 1)
				  : strcmp(a->class->key, b->class->key);
}

static struct diff_row *add_row(struct diff *diff)
{
	diff->rows = mem_grow(diff->rows, diff->count, sizeof(*diff->rows));
	diff->rows[diff->count] = (struct diff_row){ 0 };
	return &diff->rows[diff->count++];
}

static void put_in_row(struct diff_row *row, struct candidate *candidate)
{
	saved_class_merge(&row->sides[candidate->side], candidate->class);
	row->merged[candidate->side]++;
	candidate->is_matched = true;
}

static void pair(struct diff *diff, struct candidate *a, struct candidate *b)
{
	struct diff_row *row = add_row(diff);

	put_in_row(row, a);
	put_in_row(row, b);
}

/* Candidates of one side, in the order of their lines. */
struct group {
	struct candidate *first;
	size_t count;
};

static struct candidate *with_key(struct group group, const char *key)
{
	for (size_t i = 0; i < group.count; i++)
		if (!strcmp(group.first[i].class->key, key))
			return &group.first[i];
	return NULL;
}

/* If all of the few are among the many, no line has moved, and some classes were just not used. */
static bool pair_by_key(struct diff *diff, struct group few, struct group many)
{
	for (size_t i = 0; i < few.count; i++)
		if (!with_key(many, few.first[i].class->key))
			return false;
	for (size_t i = 0; i < few.count; i++)
		pair(diff, &few.first[i], with_key(many, few.first[i].class->key));
	for (size_t i = 0; i < many.count; i++)
		if (!many.first[i].is_matched)
			put_in_row(add_row(diff), &many.first[i]);
	return true;
}

static void match_group(struct diff *diff, const struct pass *pass, struct group before,
			struct group after)
{
	bool has_more = after.count > before.count;

	if (!before.count || !after.count || (pass->pairs_only && before.count + after.count > 2))
		return;
	if (pair_by_key(diff, has_more ? before : after, has_more ? after : before))
		return;
	if (before.count == after.count) {
		for (size_t i = 0; i < before.count; i++)
			pair(diff, &before.first[i], &after.first[i]);
		return;
	}

	/* Which is which would be a guess, but their sums are right. */
	struct diff_row *row = add_row(diff);

	for (size_t i = 0; i < before.count + after.count; i++)
		put_in_row(row, &before.first[i]);
}

/* Takes the candidates from *at on that have this side and identity. */
static struct group take_group(struct candidate **at, const struct candidate *end, enum side side,
			       const char *identity)
{
	struct group group = { *at };

	for (; *at < end && (*at)->side == side && !strcmp((*at)->identity ?: "", identity); ++*at)
		group.count++;
	return group;
}

/* Returns how many candidates are left, and moves them to the front. */
static size_t run_pass(struct diff *diff, const struct pass *pass, struct candidate *candidates,
		       size_t count)
{
	const struct candidate *end = candidates + count;
	size_t left = 0;

	for (size_t i = 0; i < count; i++)
		candidates[i].identity = pass->identity(candidates[i].class);
	qsort(candidates, count, sizeof(*candidates), compare_candidates);
	for (struct candidate *at = candidates; at < end;) {
		const char *identity = at->identity ?: "";
		struct group before = take_group(&at, end, BEFORE, identity);
		struct group after = take_group(&at, end, AFTER, identity);

		if (*identity)
			match_group(diff, pass, before, after);
	}
	for (size_t i = 0; i < count; i++) {
		free(candidates[i].identity);
		if (!candidates[i].is_matched)
			candidates[left++] = candidates[i];
	}
	return left;
}

static bool is_unnamed(const struct candidate *candidate, enum side side, const char *type)
{
	const struct saved_class *class = candidate->class;

	return !candidate->is_matched && candidate->side == side && class->type &&
	       !strcmp(class->type, type) && !strncmp(class->name, "in ", 3);
}

static bool is_named_after_wrapper(const struct candidate *candidate, enum side side,
				   const char *type)
{
	return is_unnamed(candidate, side, type) &&
	       definitions_find(NULL, DEFINED_WRAPPERS, candidate->class->name + 3, NULL);
}

static int most_wait_first(const void *left, const void *right)
{
	uint64_t a = ((const struct candidate *)left)->class->figures[COLUMN_WAIT_TOTAL];
	uint64_t b = ((const struct candidate *)right)->class->figures[COLUMN_WAIT_TOTAL];

	return (a < b) - (a > b);
}

/*
 * An earlier splat named all locks behind a wrapper after that. They are among the other run's
 * unmatched classes, so only the sums can be compared.
 */
static void match_wrapped(struct diff *diff, struct candidate *candidates, size_t count,
			  enum side side, const char *type)
{
	enum side other = side == BEFORE ? AFTER : BEFORE;
	bool has_wrapped = false, has_others = false;

	for (size_t i = 0; i < count; i++) {
		has_wrapped |= is_named_after_wrapper(&candidates[i], side, type);
		has_others |= is_unnamed(&candidates[i], other, type);
	}
	if (!has_wrapped || !has_others)
		return;

	struct diff_row *row = add_row(diff);

	for (size_t i = 0; i < count; i++)
		if (is_named_after_wrapper(&candidates[i], side, type) ||
		    is_unnamed(&candidates[i], other, type))
			put_in_row(row, &candidates[i]);
}

void diff_match(struct diff *diff)
{
	const struct saved_run *const *runs = diff->runs;
	AUTO_FREE struct candidate *candidates = mem_alloc(
		runs[BEFORE]->class_count + runs[AFTER]->class_count + 1, sizeof(*candidates));
	bool has_old_document = !runs[BEFORE]->has_classes || !runs[AFTER]->has_classes;
	size_t count = 0;

	for (enum side side = 0; side < SIDES; side++) {
		for (size_t i = 0; i < runs[side]->class_count; i++) {
			const struct saved_class *class = &runs[side]->classes[i];
			const char *line = line_part(class->key);

			candidates[count++] = (struct candidate){
				class, side, .line = *line ? strtoul(line + 1, NULL, 10) : 0
			};
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(passes); i++)
		if (has_old_document || !passes[i].needs_old_document)
			count = run_pass(diff, &passes[i], candidates, count);
	qsort(candidates, count, sizeof(*candidates), most_wait_first);
	for (enum side side = 0; side < SIDES; side++)
		for (enum lock_type type = 0; type < LOCK_TYPE_COUNT; type++)
			match_wrapped(diff, candidates, count, side, lock_type_names[type]);
	for (size_t i = 0; i < count; i++)
		if (!candidates[i].is_matched)
			put_in_row(add_row(diff), &candidates[i]);
}
