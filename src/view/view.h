/* SPDX-License-Identifier: GPL-2.0 */
/* What every view is given, and the views that print one document. */
#pragma once

#include "analysis/hang.h"
#include "model/table.h"
#include "symbols/names.h"
#include "view/label.h"

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_FOLDED,
	FORMAT_PPROF,
	FORMAT_PERFETTO,
	FORMAT_PROMETHEUS,
	FORMAT_HTML,
	FORMAT_COUNT,
};

/* The command whose output it is. */
enum layout {
	LAYOUT_TOP,
	LAYOUT_HIST,
	LAYOUT_REPORT,
};

enum graph_form {
	GRAPH_NONE,
	GRAPH_GRAPH,
	GRAPH_FLAT,
	GRAPH_FRACTAL,
};

struct graph_options {
	enum graph_form form;
	double min_percent;
	/* The most chains under a row; 0 for all. */
	unsigned int limit;
	/* Outermost frame first. */
	bool caller_first;
	bool by_address;
};

#define COLUMNS_MAX 40

/* Indexes into the column table; empty for the default. */
struct column_list {
	uint8_t columns[COLUMNS_MAX];
	size_t count;
};

/*
 * Parse the values of --fields and --sort. Return 0, or -EINVAL after reporting it with the names
 * that there are.
 */
int columns_parse_fields(const char *text, struct column_list *fields);
int columns_parse_sort(const char *text, struct column_list *sort);

/* A rise in wait per second is a regression if it exceeds both of these. */
struct regression_limit {
	bool is_set;
	/* Of the wait before. */
	double share;
	uint64_t ns_per_s;
};

#define ROWS_DEFAULT SIZE_MAX

struct view_options {
	enum layout layout;
	enum format format;
	enum table_by by;
	struct column_list sort;
	struct column_list fields;
	/* 0 for all. */
	size_t rows;
	struct graph_options graph;
	struct linear_scale linear;
	bool no_header;
	bool no_summary;
	bool no_index;
	bool with_zeros;
	/* Print nothing but the analysis. */
	bool analysis_only;
	/* Split the wait of locks and classes by cause. */
	bool with_breakdown;
	/* Prometheus's label "run", on every series; or NULL. */
	const char *run_label;
	/* Of the JSON's lists, write only "classes". */
	bool classes_only;
	struct regression_limit regression_limit;
};

enum stop_reason {
	STOP_NONE, /* still running */
	STOP_EXIT,
	STOP_DURATION,
	STOP_SIGNAL,
	STOP_THRESHOLD,
	STOP_DEADLOCK,
	STOP_END_OF_FILE,
};

#define COMMAND_STATUS_UNKNOWN (-1)

/* The run as a whole, so far. The target and the first engine are in the model's stream_info. */
struct run_status {
	uint64_t duration_ns;
	enum stop_reason reason;
	/* As a shell gives it: 128 + the signal for a crash. Unknown too if splat ended the
	 * command. */
	int command_status;
	uint64_t duplicates;
	/* The probes' estimated share of the target's CPU time, 0 to 1; negative if unknown. */
	double overhead;
	/* They cost enough to change what they measure. */
	bool is_distorted;
	/*
	 * How far into the run the governor dropped to the futex engine, or 0. Counts and holds
	 * then cover only the time before, waits all of it. It is 1 for the very start.
	 */
	uint64_t futex_from_ns;
};

struct repeats;
struct excerpt;

struct snapshot {
	const struct model *model;
	struct names *names;
	const struct run_status *status;
	/* NULL if there is none. */
	const struct explanation *explanation;
	/* The hits after which the run went on. May be NULL. */
	const struct repeats *repeats;
	/* For FORMAT_HTML; or NULL. */
	const struct excerpt *excerpt;
	/* NULL or empty until the run has ended. */
	const struct hang *open_waits;
};

/*
 * The final document in the chosen layout and format (but FORMAT_PERFETTO, see view/perfetto.h),
 * with the analysis where the format has room for it. The caller checks `out` for errors.
 */
void view_print_final(FILE *out, const struct snapshot *snapshot,
		      const struct view_options *options);
/* One refresh of top as plain text, within `width` columns and `height` lines; 0 for no limit. */
void view_print_refresh(FILE *out, const struct snapshot *snapshot,
			const struct view_options *options, unsigned int width,
			unsigned int height);
/* Only snapshot->explanation and the lock order, as far as there are any, as text. */
void view_print_analysis(FILE *out, const struct snapshot *snapshot);
/* The same for a hit after which the run goes on; a repeat is one line. */
void view_print_hit(FILE *out, const struct snapshot *snapshot);
/* The output of splat hang, as text or JSON. `target` is as in struct stream_info. */
void view_print_hang(FILE *out, struct names *names, const struct hang *hang, const char *target,
		     enum format format);
