// SPDX-License-Identifier: GPL-2.0
#include "view/columns.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/log.h"

_Static_assert(COLUMN_COUNT <= COLUMNS_MAX, "a list must have room for every column");

static const void *member_of(const struct column *column, const struct row *row)
{
	return (const char *)&row->stats + column->offset;
}

#define FIGURE(function)                                                              \
	static uint64_t function(__attribute__((unused)) const struct column *column, \
				 const struct row *row,                               \
				 __attribute__((unused)) const struct basis *basis)

FIGURE(counter)
{
	return *(const uint64_t *)member_of(column, row);
}

FIGURE(minimum)
{
	return times_min_ns(member_of(column, row));
}

FIGURE(average)
{
	return times_avg_ns(member_of(column, row));
}

FIGURE(maximum)
{
	return times_max_ns(member_of(column, row));
}

FIGURE(percentile)
{
	return times_percentile_ns(member_of(column, row), column->percentile);
}

FIGURE(contended_share)
{
	if (basis->mixed_periods || row->has_uncounted)
		return UNKNOWN;
	return units_share_ppm(row->stats.contended, row->stats.acquisitions);
}

FIGURE(wait_per_acquisition)
{
	if (basis->mixed_periods || row->has_uncounted || !row->stats.acquisitions)
		return UNKNOWN;
	return row->stats.wait.total_ns / row->stats.acquisitions;
}

FIGURE(migrations)
{
	return basis->by == BY_TASK && row->task ? row->task->migrations : UNKNOWN;
}

FIGURE(caused)
{
	bool is_whole = basis->by == BY_LOCK || basis->by == BY_CLASS || basis->by == BY_SYSTEM;

	if (basis->by == BY_OTHER)
		return UNKNOWN;
	return is_whole ? row->stats.wait.total_ns : row->caused_wait_ns;
}

FIGURE(caused_share)
{
	return units_share_ppm(caused(column, row, basis), basis->total_wait_ns);
}

FIGURE(locks)
{
	return basis->by == BY_CLASS ? row->lock_count : UNKNOWN;
}

FIGURE(repeated)
{
	return basis->by == BY_OTHER ? row->repeated_ns : UNKNOWN;
}

FIGURE(pid)
{
	uint32_t number = row->process ? row->process->pid : 0;

	if (basis->by == BY_LOCK && row->lock)
		number = row->lock->pid;
	return number ? number : UNKNOWN;
}

FIGURE(tid)
{
	return row->task && row->task->tid ? row->task->tid : UNKNOWN;
}

FIGURE(type)
{
	if (basis->by == BY_OTHER && row->other)
		return row->other->folded ? UNKNOWN : row->other->type;
	if (basis->by == BY_CLASS && row->class)
		return row->class == &lock_class_other ? UNKNOWN : row->class->type;
	return row->lock && !row->lock->folded ? row->lock->type : UNKNOWN;
}

FIGURE(address)
{
	return row->lock && !row->lock->folded && row->lock->address ? row->lock->address : UNKNOWN;
}

#define AT(member) offsetof(struct stats, member)
#define COUNTER(member, heading, aliases, width, needs_counts)                              \
	{                                                                                   \
#member, NULL, heading, aliases, KIND_COUNT, width, counter, AT(member), 0, \
			needs_counts                                                        \
	}

/* clang-format off */
const struct column column_table[COLUMN_COUNT] = {
	[COLUMN_PID] = { "pid", NULL, "pid", "", KIND_ID, 7, pid },
	[COLUMN_TID] = { "tid", NULL, "tid", "", KIND_ID, 7, tid },
	[COLUMN_TYPE] = { "type", NULL, "type", "", KIND_TYPE, 8, type },
	[COLUMN_ADDRESS] = { "address", NULL, "address", "addr", KIND_ADDRESS, 16, address },
	[COLUMN_ATTEMPTS] = COUNTER(attempts, "attempts", "", 9, true),
	[COLUMN_TRIES] = COUNTER(tries, "tries", "try trylocks", 7, true),
	[COLUMN_ACQUISITIONS] = COUNTER(acquisitions, "acquired", "acq acquires", 9, true),
	[COLUMN_FAILURES] = COUNTER(failures, "fail", "failed fails", 6, true),
	[COLUMN_RELEASES] = COUNTER(releases, "released", "unlocks", 9, true),
	[COLUMN_CONTENDED] = COUNTER(contended, "contended", "contentions", 11, false),
	[COLUMN_CONTENDED_SHARE] = { "contended_percent", NULL, "contend",
		"contention contend% contended% contended_pct", KIND_SHARE, 9, contended_share, 0, 0, true },

	[COLUMN_WAIT_COUNT] = { "wait_count", "wait", "count", "waits", KIND_COUNT, 8, counter, AT(wait.count) },
	[COLUMN_WAIT_TOTAL] = { "wait_total", "wait", "total", "wait", KIND_TOTAL, 8, counter, AT(wait.total_ns) },
	[COLUMN_WAIT_MIN] = { "wait_min", "wait", "min", "", KIND_TIME, 7, minimum, AT(wait) },
	[COLUMN_WAIT_AVG] = { "wait_avg", "wait", "avg", "", KIND_TIME, 7, average, AT(wait) },
	[COLUMN_WAIT_MAX] = { "wait_max", "wait", "max", "", KIND_TIME, 7, maximum, AT(wait) },
	[COLUMN_WAIT_P50] = { "wait_p50", "wait", "p50", "", KIND_TIME, 7, percentile, AT(wait), 50 },
	[COLUMN_WAIT_P90] = { "wait_p90", "wait", "p90", "", KIND_TIME, 7, percentile, AT(wait), 90 },
	[COLUMN_WAIT_P99] = { "wait_p99", "wait", "p99", "", KIND_TIME, 7, percentile, AT(wait), 99 },
	[COLUMN_WAIT_AVG_ALL] = { "wait_avg_all", "wait", "per-acq", "avg_all", KIND_TIME, 9,
		wait_per_acquisition, 0, 0, true },

	[COLUMN_HOLD_COUNT] = { "hold_count", "hold", "count", "holds", KIND_COUNT, 8, counter, AT(hold.count), 0, true },
	[COLUMN_HOLD_TOTAL] = { "hold_total", "hold", "total", "hold", KIND_TOTAL, 8, counter, AT(hold.total_ns), 0, true },
	[COLUMN_HOLD_MIN] = { "hold_min", "hold", "min", "", KIND_TIME, 8, minimum, AT(hold), 0, true },
	[COLUMN_HOLD_AVG] = { "hold_avg", "hold", "avg", "", KIND_TIME, 8, average, AT(hold), 0, true },
	[COLUMN_HOLD_MAX] = { "hold_max", "hold", "max", "", KIND_TIME, 8, maximum, AT(hold), 0, true },
	[COLUMN_HOLD_P50] = { "hold_p50", "hold", "p50", "", KIND_TIME, 8, percentile, AT(hold), 50, true },
	[COLUMN_HOLD_P90] = { "hold_p90", "hold", "p90", "", KIND_TIME, 8, percentile, AT(hold), 90, true },
	[COLUMN_HOLD_P99] = { "hold_p99", "hold", "p99", "", KIND_TIME, 8, percentile, AT(hold), 99, true },

	[COLUMN_MIGRATIONS] = { "migrations", NULL, "migr", "", KIND_COUNT, 6, migrations },
	[COLUMN_CAUSED] = { "caused_wait", NULL, "caused", "blame", KIND_TOTAL, 9, caused },
	[COLUMN_CAUSED_SHARE] = { "caused_percent", NULL, "share", "", KIND_SHARE, 8, caused_share },
	[COLUMN_LOCKS] = { "locks", NULL, "locks", "", KIND_COUNT, 7, locks },
	[COLUMN_REPEATED] = { "wait_repeated", "wait", "repeated", "", KIND_TOTAL, 10, repeated },
	[COLUMN_NAME] = { "name", NULL, "name", "lock process task caller site comm function", KIND_NAME },
};
/* clang-format on */

uint64_t column_value(enum column_id id, const struct row *row, const struct basis *basis)
{
	const struct column *column = &column_table[id];
	bool is_handoff = basis->by == BY_BLAME && row->blame == BLAME_HANDOFF;

	if (!column->value || (column->needs_counts && !row->counted))
		return UNKNOWN;
	if (basis->by == BY_OTHER && id == COLUMN_CONTENDED)
		return UNKNOWN;
	/* Nobody does the hand-off, so it has no operations. */
	if (is_handoff && id != COLUMN_CAUSED && id != COLUMN_CAUSED_SHARE)
		return UNKNOWN;
	return column->value(column, row, basis);
}

uint64_t column_shown_value(enum column_id id, const struct row *row, const struct basis *basis)
{
	uint64_t value = column_value(id, row, basis);
	bool is_by_site = basis->by == BY_CALLER || basis->by == BY_BLAME;

	/* An unknown site stands for acquisitions that were not seen, and there were some. */
	return is_by_site && !row->site && column_table[id].needs_counts && !value ? UNKNOWN
										   : value;
}

struct figure column_text(enum column_id id, const struct row *row, const struct basis *basis)
{
	uint64_t value = column_shown_value(id, row, basis);
	struct figure figure;

	switch (value == UNKNOWN ? KIND_COUNT : column_table[id].kind) {
	case KIND_TOTAL:
		return units_time(value);
	case KIND_TIME:
		return units_brief_time(value);
	case KIND_SHARE:
		return units_percent(value);
	case KIND_TYPE:
		snprintf(figure.text, sizeof(figure.text), "%s", lock_type_names[value]);
		return figure;
	case KIND_ADDRESS:
		snprintf(figure.text, sizeof(figure.text), "0x%" PRIx64, value);
		return figure;
	default:
		return units_count(value);
	}
}

bool columns_have(const struct column_list *list, enum column_id id)
{
	return memchr(list->columns, (int)id, list->count) != NULL;
}

void columns_add(struct column_list *list, enum column_id id)
{
	if (!columns_have(list, id))
		list->columns[list->count++] = (uint8_t)id;
}

bool columns_need_hist(const struct column_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		if (column_table[list->columns[i]].percentile)
			return true;
	return false;
}

struct spelling {
	char text[32];
};

/* Drops case, punctuation and a last "_ns", so that "wait.total_ns" is "Wait-Total". */
static struct spelling spelling_of(const char *word, size_t length)
{
	struct spelling spelling = { "" };
	size_t used = 0;

	if (length > 3 && !strncasecmp(word + length - 3, "_ns", 3))
		length -= 3;
	for (size_t i = 0; i < length && used + 1 < sizeof(spelling.text); i++)
		if (!strchr("_-. ", word[i]))
			spelling.text[used++] = (char)tolower((unsigned char)word[i]);
	return spelling;
}

static bool is_spelled(const struct column *column, const struct spelling *wanted)
{
	char words[128];

	snprintf(words, sizeof(words), "%s %s %s%s %s", column->name, column->heading,
		 column->heading, column->group ? column->group : "", column->aliases);
	for (const char *word = words; *word; word += strspn(word, " ")) {
		size_t length = strcspn(word, " ");
		struct spelling spelling = spelling_of(word, length);

		if (!strcmp(spelling.text, wanted->text))
			return true;
		word += length;
	}
	return false;
}

static int report_unknown(const char *option, const char *word, size_t length)
{
	char names[512] = "";

	for (size_t id = 0, used = 0; id < COLUMN_COUNT && used < sizeof(names); id++)
		used += (size_t)snprintf(names + used, sizeof(names) - used, "%s%s", id ? ", " : "",
					 column_table[id].name);
	return log_error(-EINVAL,
			 "%s: there is no column '%.*s'; give a comma-separated list of %s", option,
			 (int)MIN(length, 64), word, names);
}

static int parse_list(const char *option, const char *text, struct column_list *list)
{
	*list = (struct column_list){ 0 };
	for (;; text++) {
		size_t length = strcspn(text, ",");
		struct spelling wanted = spelling_of(text, length);
		enum column_id id = 0;

		/* A heading that two groups have means the first: the wait. */
		while (id < COLUMN_COUNT && !is_spelled(&column_table[id], &wanted))
			id++;
		if (id == COLUMN_COUNT)
			return report_unknown(option, text, length);
		columns_add(list, id);
		text += length;
		if (!*text)
			return 0;
	}
}

int columns_parse_fields(const char *text, struct column_list *fields)
{
	return parse_list("--fields", text, fields);
}

int columns_parse_sort(const char *text, struct column_list *sort)
{
	return parse_list("--sort", text, sort);
}
