// SPDX-License-Identifier: GPL-2.0
#include "view/diff/diff.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/mem.h"

/* The probes' shares of the two targets' time may differ by this much without a warning. */
#define UNLIKE_PROBE_SHARE 0.2

char *diff_row_label(const struct diff_row *row)
{
	enum side side = diff_row_has(row, AFTER) ? AFTER : BEFORE;
	const struct saved_class *class = &row->sides[side];
	const char *line = strncmp(class->name, "in ", 3) ? NULL : strrchr(class->key, '@');
	bool is_plain = !class->type || !strcmp(class->type, lock_type_names[LOCK_MUTEX]);
	AUTO_FREE char *type = is_plain ? mem_strdup("") : mem_printf(" [%s]", class->type);

	if (row->merged[side] > 1)
		return mem_printf("%s and %zu like it%s", class->name, row->merged[side] - 1, type);
	return line ? mem_printf("%s (%s)%s", class->name, line + 1, type)
		    : mem_printf("%s%s", class->name, type);
}

uint64_t diff_contention_ppm(const struct saved_class *class)
{
	if (!class->key || class->figures[COLUMN_WAIT_AVG_ALL] == UNKNOWN)
		return UNKNOWN;
	return units_share_ppm(class->figures[COLUMN_CONTENDED],
			       class->figures[COLUMN_ACQUISITIONS]);
}

const struct saved_blame *diff_leading_blame(const struct saved_class *class)
{
	const struct saved_blame *leading = NULL;

	for (size_t i = 0; i < class->blame_count; i++)
		if (class->blame[i].ns > (leading ? leading->ns : 0))
			leading = &class->blame[i];
	return leading;
}

static void weigh(struct diff *diff, struct diff_row *row)
{
	uint64_t *rates = row->wait_ns_per_s;

	for (enum side side = 0; side < SIDES; side++) {
		double rate = (double)row->sides[side].figures[COLUMN_WAIT_TOTAL] * NS_PER_S /
			      (double)diff->runs[side]->duration_ns;

		rates[side] = (uint64_t)llround(MIN(rate, 1e18));
	}

	uint64_t growth = sub_or_zero(rates[AFTER], rates[BEFORE]);

	row->is_regression = diff->limit.is_set && growth > diff->limit.ns_per_s &&
			     (double)growth > diff->limit.share * (double)rates[BEFORE];
	diff->regressions += row->is_regression;
}

uint64_t diff_change_ns(const struct diff_row *row)
{
	const uint64_t *rates = row->wait_ns_per_s;

	return MAX(rates[BEFORE], rates[AFTER]) - MIN(rates[BEFORE], rates[AFTER]);
}

static bool is_on_both_sides(const struct diff_row *row)
{
	return diff_row_has(row, BEFORE) && diff_row_has(row, AFTER);
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = left, *b = right;

	if (diff_change_ns(a) != diff_change_ns(b))
		return diff_change_ns(a) > diff_change_ns(b) ? -1 : 1;
	if (a->wait_ns_per_s[AFTER] != b->wait_ns_per_s[AFTER])
		return a->wait_ns_per_s[AFTER] > b->wait_ns_per_s[AFTER] ? -1 : 1;
	if (is_on_both_sides(a) != is_on_both_sides(b))
		return is_on_both_sides(a) ? 1 : -1;
	return strcmp(a->sides[AFTER].key ?: a->sides[BEFORE].key ?: "",
		      b->sides[AFTER].key ?: b->sides[BEFORE].key ?: "");
}

static void sum_up(struct diff *diff, enum side side)
{
	const struct saved_run *run = diff->runs[side];

	for (size_t i = 0; i < run->class_count; i++) {
		struct saved_class class = run->classes[i];

		class.blame_count = 0;
		saved_class_merge(&diff->total.sides[side], &class);
	}
}

static void warn(struct diff *diff, char *warning)
{
	diff->warnings = mem_grow(diff->warnings, diff->warning_count, sizeof(*diff->warnings));
	diff->warnings[diff->warning_count++] = warning;
}

static void warn_of_run(struct diff *diff, const struct saved_run *run,
			const struct saved_run *other)
{
	if (run->lost)
		warn(diff,
		     mem_printf(
			     "%s lost %" PRIu64
			     " events, so its figures are too low; record it with a larger --buffer-size",
			     run->name, run->lost));
	else if (run->is_incomplete)
		warn(diff,
		     mem_printf("%s is incomplete, so its figures may be too low; record it again",
				run->name));
	if (run->sees_all_locks && !other->sees_all_locks)
		warn(diff,
		     mem_printf(
			     "only %s watched other locks than pthread's, so those only seem to come or go; record both in the same way",
			     run->name));
	if (!run->has_classes && other->has_classes)
		warn(diff,
		     mem_printf(
			     "%s is from a splat that had no classes, so its locks are matched by their names and callers",
			     run->name));
}

/* Whether a class that has only an offset for a name found no match. */
static bool has_lone_offset(const struct diff *diff, enum side side)
{
	for (const struct diff_row *row = diff->rows; row && row < diff->rows + diff->count; row++)
		if (diff_row_has(row, side) && !is_on_both_sides(row) && row->wait_ns_per_s[side] &&
		    strstr(row->sides[side].name, "+0x"))
			return true;
	return false;
}

static void find_warnings(struct diff *diff)
{
	const struct saved_run *before = diff->runs[BEFORE], *after = diff->runs[AFTER];

	if (strcmp(before->engine, after->engine) != 0)
		warn(diff,
		     mem_printf(
			     "the engines differ (%s in %s, %s in %s), and each sees and slows a program in its own way; record both with the same --engine",
			     before->engine, before->name, after->engine, after->name));
	else if (MIN(before->probe_share, after->probe_share) >= 0 &&
		 fabs(before->probe_share - after->probe_share) > UNLIKE_PROBE_SHARE)
		warn(diff,
		     mem_printf(
			     "the probes took %.0f%% of the target's CPU time in %s and %.0f%% in %s, which is a part of the change; --engine preload or futex costs less",
			     100 * before->probe_share, before->name, 100 * after->probe_share,
			     after->name));
	warn_of_run(diff, before, after);
	warn_of_run(diff, after, before);
	if (has_lone_offset(diff, BEFORE) && has_lone_offset(diff, AFTER))
		warn(diff,
		     mem_strdup(
			     "classes in code without symbols cannot be matched across builds; use builds that are not stripped"));
}

void diff_build(struct diff *diff, const struct saved_run *before, const struct saved_run *after,
		const struct regression_limit *limit)
{
	*diff = (struct diff){ .runs = { [BEFORE] = before, [AFTER] = after }, .limit = *limit };
	diff_match(diff);
	for (size_t i = 0; i < diff->count; i++)
		weigh(diff, &diff->rows[i]);
	if (diff->count)
		qsort(diff->rows, diff->count, sizeof(*diff->rows), compare_rows);
	sum_up(diff, BEFORE);
	sum_up(diff, AFTER);
	weigh(diff, &diff->total);
	find_warnings(diff);
}

static void row_clear(struct diff_row *row)
{
	saved_class_clear(&row->sides[BEFORE]);
	saved_class_clear(&row->sides[AFTER]);
}

void diff_clear(struct diff *diff)
{
	for (size_t i = 0; i < diff->count; i++)
		row_clear(&diff->rows[i]);
	for (size_t i = 0; i < diff->warning_count; i++)
		free(diff->warnings[i]);
	row_clear(&diff->total);
	free(diff->rows);
	free(diff->warnings);
	*diff = (struct diff){ 0 };
}
