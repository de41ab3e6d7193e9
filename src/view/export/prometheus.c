// SPDX-License-Identifier: GPL-2.0
/* Prometheus's text format, without time stamps, which the textfile collector refuses. */
#include <inttypes.h>

#include "base/mem.h"
#include "view/export.h"
#include "view/export/series.h"
#include "view/ranking.h"

#define SERIES_DEFAULT 100
#define SERIES_MAX 1000

struct metric {
	const char *name;
	const char *help;
	enum series_figure figure;
	/* An engine that sees only waits knows it too. */
	bool always_known;
};

static const struct metric counters[] = {
	{ "splat_lock_attempts_total", "Calls that tried to take the lock.", FIGURE_ATTEMPTS },
	{ "splat_lock_tries_total", "Attempts that were trylocks.", FIGURE_TRIES },
	{ "splat_lock_acquisitions_total", "Attempts that got the lock.", FIGURE_ACQUISITIONS },
	{ "splat_lock_failures_total", "Attempts that did not get the lock.", FIGURE_FAILURES },
	{ "splat_lock_releases_total", "Unlocks.", FIGURE_RELEASES },
	{ "splat_lock_contended_total", "Acquisitions that had to wait.", FIGURE_CONTENDED, true },
};

static const struct metric histograms[] = {
	{ "splat_lock_wait_seconds", "Time in calls that had to wait.", FIGURE_WAIT, true },
	{ "splat_lock_hold_seconds", "Time from acquisition to release.", FIGURE_HOLD },
};

struct prometheus {
	struct series_set set;
	/* The highest that were given out. */
	struct quality quality;
	uint64_t other_count;
	uint64_t other_ns;
};

struct prometheus *prometheus_create(void)
{
	return mem_alloc(1, sizeof(struct prometheus));
}

void prometheus_destroy(struct prometheus *prometheus)
{
	if (!prometheus)
		return;
	series_clear(&prometheus->set);
	free(prometheus);
}

static void print_heading(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Exact, and the same in every locale. */
static void print_seconds(FILE *out, uint64_t ns)
{
	fprintf(out, "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S, ns % NS_PER_S);
}

static void print_counter(FILE *out, const struct metric *metric, const struct series *series)
{
	fprintf(out, "%s{%s} %" PRIu64 "\n", metric->name, series->labels,
		series->figures.of[metric->figure]);
}

static void print_histogram(FILE *out, const struct metric *metric, const struct series *series)
{
	const uint64_t *figures = series->figures.of + metric->figure;
	uint64_t count = 0;

	for (unsigned int i = 0; i < SERIES_BUCKETS; i++) {
		count += figures[1 + i];
		fprintf(out, "%s_bucket{%s,le=\"", metric->name, series->labels);
		if (i + 1 < SERIES_BUCKETS)
			print_seconds(out, series_bucket_end_ns(i) - 1);
		else
			fputs("+Inf", out);
		fprintf(out, "\"} %" PRIu64 "\n", count);
	}
	fprintf(out, "%s_sum{%s} ", metric->name, series->labels);
	print_seconds(out, figures[0]);
	fprintf(out, "\n%s_count{%s} %" PRIu64 "\n", metric->name, series->labels, count);
}

static void print_metric(FILE *out, const struct series_set *set, const struct metric *metric)
{
	bool is_histogram = metric->figure >= FIGURE_WAIT;
	bool has_heading = false;

	for (const struct series *series = set->series; series && series < set->series + set->count;
	     series++) {
		if (!metric->always_known && !series->counted)
			continue;
		if (!has_heading)
			print_heading(out, metric->name, is_histogram ? "histogram" : "counter",
				      metric->help);
		has_heading = true;
		(is_histogram ? print_histogram : print_counter)(out, metric, series);
	}
}

static void print_total(FILE *out, const char *labels, const char *name, const char *help,
			uint64_t *highest, uint64_t value)
{
	*highest = MAX(*highest, value);
	print_heading(out, name, "counter", help);
	fprintf(out, "%s%s %" PRIu64 "\n", name, labels, *highest);
}

static void print_other_waits(struct prometheus *prometheus, FILE *out,
			      const struct snapshot *snapshot, const char *labels)
{
	CLEANUP(ranking_clear) struct ranking others = { 0 };

	ranking_build(&others, snapshot, &(struct query){ .by = BY_OTHER });

	const struct times *wait = &others.total.stats.wait;

	print_total(out, labels, "splat_other_waits_total",
		    "Sleeps that another thread ended, which may be locks or idleness.",
		    &prometheus->other_count, wait->count);
	prometheus->other_ns = MAX(prometheus->other_ns, wait->total_ns);
	print_heading(out, "splat_other_wait_seconds_total", "counter", "Time in those sleeps.");
	fprintf(out, "splat_other_wait_seconds_total%s ", labels);
	print_seconds(out, prometheus->other_ns);
	putc('\n', out);
}

static void print_run(struct prometheus *prometheus, FILE *out, const struct snapshot *snapshot)
{
	struct quality now = model_quality(snapshot->model), *highest = &prometheus->quality;
	enum engine engine = snapshot->status->futex_from_ns
				     ? ENGINE_FUTEX
				     : model_config(snapshot->model)->stream.engine;
	const char *run = prometheus->set.run_label;
	AUTO_FREE char *labels = *run ? mem_printf("{%s}", run) : mem_strdup("");

	print_heading(out, "splat_info", "gauge", "The engine in use.");
	fprintf(out, "splat_info{%s%sengine=\"%s\"} 1\n", run, *run ? "," : "",
		engine_names[engine]);
	print_total(out, labels, "splat_events_total", "Events read.", &highest->events,
		    now.events);
	print_total(out, labels, "splat_events_lost_total", "Events lost before they were read.",
		    &highest->lost, now.lost);
	print_total(out, labels, "splat_operations_unpaired_total",
		    "Operations whose other half was not seen.", &highest->unpaired, now.unpaired);
	if (model_config(snapshot->model)->stream.has_sleeps)
		print_other_waits(prometheus, out, snapshot, labels);
}

void prometheus_print(struct prometheus *prometheus, FILE *out, const struct snapshot *snapshot,
		      const struct view_options *options)
{
	size_t limit = options->rows ? MIN(options->rows, SERIES_MAX) : SERIES_MAX;

	if (!prometheus->set.run_label)
		series_name_run(&prometheus->set, options->run_label);
	series_update(&prometheus->set, snapshot,
		      options->rows == ROWS_DEFAULT ? SERIES_DEFAULT : limit);
	print_run(prometheus, out, snapshot);
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		print_metric(out, &prometheus->set, &counters[i]);
	for (size_t i = 0; i < ARRAY_SIZE(histograms); i++)
		print_metric(out, &prometheus->set, &histograms[i]);
}
