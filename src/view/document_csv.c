// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "view/document.h"
#include "view/histogram.h"

static void put_text(FILE *out, const char *text)
{
	AUTO_FREE char *safe = text_printable_copy(text);
	bool is_quoted = strpbrk(safe, ",\";") != NULL;
	const char *first = safe + strspn(safe, " ");

	if (is_quoted)
		putc('"', out);
	/* A spreadsheet would run it as a formula. */
	if (*first && strchr("=+-@", *first))
		putc('\'', out);
	for (const char *at = safe; *at; at++) {
		if (*at == '"')
			putc('"', out);
		putc(*at, out);
	}
	if (is_quoted)
		putc('"', out);
}

static void put_number(FILE *out, uint64_t value)
{
	if (value != UNKNOWN)
		fprintf(out, "%" PRIu64, value);
}

static void put_cell(FILE *out, enum column_id id, const struct ranking *ranking,
		     const struct row *row)
{
	enum column_kind kind = column_table[id].kind;
	uint64_t value = column_value(id, row, &ranking->basis);

	if (kind == KIND_NAME) {
		AUTO_FREE char *label = ranking_label(ranking, row);

		put_text(out, label);
	} else if (value != UNKNOWN && kind == KIND_SHARE) {
		fprintf(out, "%.4f", (double)value * 100 / PPM);
	} else if (value != UNKNOWN && (kind == KIND_TYPE || kind == KIND_ADDRESS)) {
		fputs(column_text(id, row, &ranking->basis).text, out);
	} else {
		put_number(out, value);
	}
}

static void put_cells(FILE *out, const struct column_list *fields, const struct ranking *ranking,
		      const struct row *row)
{
	for (size_t i = 0; i < fields->count; i++) {
		if (i)
			putc(',', out);
		put_cell(out, fields->columns[i], ranking, row);
	}
}

static void put_headings(FILE *out, const struct column_list *fields)
{
	for (size_t i = 0; i < fields->count; i++) {
		const struct column *column = &column_table[fields->columns[i]];
		bool is_time = column->kind == KIND_TOTAL || column->kind == KIND_TIME;

		fprintf(out, "%s%s%s", i ? "," : "", column->name, is_time ? "_ns" : "");
	}
}

/* The columns that say what a row is. */
static struct column_list identity_fields(enum table_by by)
{
	struct column_list fields = { 0 };

	if (by == BY_LOCK || by == BY_PROCESS || by == BY_TASK)
		columns_add(&fields, COLUMN_PID);
	if (by == BY_TASK)
		columns_add(&fields, COLUMN_TID);
	if (by == BY_CLASS || by == BY_OTHER)
		columns_add(&fields, COLUMN_TYPE);
	if (by == BY_CLASS)
		columns_add(&fields, COLUMN_LOCKS);
	if (by == BY_LOCK) {
		columns_add(&fields, COLUMN_TYPE);
		columns_add(&fields, COLUMN_ADDRESS);
	}
	return fields;
}

static struct column_list table_fields(const struct view_options *options)
{
	struct column_list fields = options->fields;

	if (!fields.count && options->by == BY_OTHER) {
		fields = identity_fields(options->by);
		for (enum column_id id = COLUMN_WAIT_COUNT; id <= COLUMN_WAIT_P99; id++)
			columns_add(&fields, id);
		columns_add(&fields, COLUMN_REPEATED);
	} else if (!fields.count) {
		fields = identity_fields(options->by);
		for (enum column_id id = COLUMN_ATTEMPTS; id <= COLUMN_HOLD_P99; id++)
			columns_add(&fields, id);
		if (options->by == BY_TASK)
			columns_add(&fields, COLUMN_MIGRATIONS);
		if (options->by != BY_LOCK && options->by != BY_CLASS && options->by != BY_SYSTEM) {
			columns_add(&fields, COLUMN_CAUSED);
			columns_add(&fields, COLUMN_CAUSED_SHARE);
		}
	}
	columns_add(&fields, COLUMN_NAME);
	return fields;
}

static void put_table(FILE *out, const struct view_options *options, struct ranking *ranking,
		      size_t count)
{
	struct column_list fields = table_fields(options);

	if (!options->no_header) {
		put_headings(out, &fields);
		putc('\n', out);
	}
	for (size_t i = 0; i < count; i++) {
		struct row row = ranking_detail(ranking, ranking_row(ranking, i), MODE_ANY);

		put_cells(out, &fields, ranking, &row);
		putc('\n', out);
	}
}

static void put_row_buckets(FILE *out, const struct view_options *options,
			    const struct column_list *fields, struct ranking *ranking, size_t place)
{
	struct row row = ranking_detail(ranking, ranking_row(ranking, place), MODE_ANY);

	/* The system's row has a lock or a task too, if there was only one. */
	if (ranking->basis.by == BY_SYSTEM)
		row = (struct row){ .stats = row.stats, .counted = row.counted };
	for (int is_hold = 0; is_hold <= row.counted; is_hold++) {
		AUTO_FREE struct bucket *buckets = NULL;
		size_t count = histogram_buckets(is_hold ? &row.stats.hold : &row.stats.wait,
						 &options->linear, options->with_zeros, &buckets);

		for (size_t i = 0; i < count; i++) {
			fprintf(out, "%s,%s,%" PRIu64 ",", ranking_noun(ranking->basis.by),
				is_hold ? "hold" : "wait", buckets[i].from_ns);
			put_number(out, buckets[i].to_ns);
			fprintf(out, ",%" PRIu64 ",", buckets[i].count);
			put_cells(out, fields, ranking, &row);
			putc('\n', out);
		}
	}
}

static void put_buckets(FILE *out, const struct snapshot *snapshot,
			const struct view_options *options, struct ranking *ranking, size_t count)
{
	struct column_list fields = identity_fields(options->by);
	struct ranking system = { 0 };

	columns_add(&fields, COLUMN_NAME);
	if (!options->no_header) {
		fputs("level,kind,from_ns,to_ns,count,", out);
		put_headings(out, &fields);
		putc('\n', out);
	}
	ranking_build(&system, snapshot, &(struct query){ .by = BY_SYSTEM, .wants_hist = true });
	put_row_buckets(out, options, &fields, &system, 0);
	ranking_clear(&system);
	for (size_t i = 0; options->by != BY_SYSTEM && i < count; i++)
		put_row_buckets(out, options, &fields, ranking, i);
}

void document_csv(FILE *out, const struct snapshot *snapshot, const struct view_options *options)
{
	struct ranking ranking = { 0 };

	top_rank(&ranking, snapshot, options, true);

	size_t count = ranking_order(&ranking, 0, top_row_limit(options, SIZE_MAX));

	if (options->layout == LAYOUT_HIST)
		put_buckets(out, snapshot, options, &ranking, count);
	else
		put_table(out, options, &ranking, count);
	ranking_clear(&ranking);
}
