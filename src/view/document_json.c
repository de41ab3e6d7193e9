// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "view/call_graph.h"
#include "view/document.h"
#include "view/hang_view.h"
#include "view/order_view.h"
#include "view/ranking.h"
#include "view/repeats_view.h"
#include "view/summary.h"

struct document {
	struct json json;
	const struct snapshot *snapshot;
	const struct view_options *options;
	/* For the lists inside a lock, kept from one lock to the next. */
	struct ranking inner;
	/* Those that the lists in hand cover. */
	enum lock_set locks;
};

void document_frame_keys(struct json *json, const struct frame *frame)
{
	static const struct frame unknown;

	frame = frame ? frame : &unknown;
	json_string(json, "function", frame->function);
	json_string(json, "file", frame->file);
	json_nonzero(json, "line", frame->line);
	json_string(json, "object", frame->object);
	json_address(json, "address", frame->address);
	json_address(json, "offset", frame->object ? frame->offset : 0);
}

void document_stack(struct json *json, struct names *names, stack_id stack, place_id site)
{
	struct backtrace backtrace = backtrace_of(names, stack, site);

	json_open(json, "stack", '[');
	for (size_t i = 0; i < backtrace.count; i++) {
		json_open(json, NULL, '{');
		document_frame_keys(json, backtrace.frames[i]);
		json_bool(json, "inlined", backtrace.frames[i]->inlined);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_bool(json, "stack_cut", backtrace.cut || !stack);
	backtrace_clear(&backtrace);
}

void document_lock_keys(struct json *json, struct names *names, const struct lock_info *lock)
{
	AUTO_FREE char *name = label_lock(names, lock);

	json_nonzero(json, "pid", lock->pid);
	json_address(json, "address", lock->folded ? 0 : lock->address);
	json_string(json, "name", name);
	json_string(json, "call", label_lock_call(names, lock));
	json_string(json, "type", lock->folded ? NULL : lock_type_names[lock->type]);
}

static void put_buckets(struct document *document, const struct times *times, bool known)
{
	struct json *json = &document->json;
	AUTO_FREE struct bucket *buckets = NULL;
	size_t count = times_buckets(times, &document->options->linear, &buckets);

	if (!known) {
		json_null(json, "buckets");
		return;
	}
	json_open(json, "buckets", '[');
	for (size_t i = 0; i < count; i++) {
		json_open(json, NULL, '{');
		json_number(json, "from_ns", buckets[i].from_ns);
		json_number(json, "to_ns", buckets[i].to_ns);
		json_number(json, "count", buckets[i].count);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_times(struct document *document, const char *group, const uint64_t *figures,
		      const struct times *times, bool known)
{
	json_open(&document->json, group, '{');
	document_figure_keys(&document->json, group, figures);
	if (document->options->layout == LAYOUT_HIST)
		put_buckets(document, times, known);
	json_close(&document->json, '}');
}

static void put_stats(struct document *document, struct ranking *ranking, const struct row *row,
		      enum table_mode mode)
{
	struct row detail = ranking_detail(ranking, row, mode);
	uint64_t figures[COLUMN_COUNT];

	document_row_figures(figures, &detail, &ranking->basis);
	document_figure_keys(&document->json, "", figures);
	put_times(document, "wait", figures, &detail.stats.wait, true);
	put_times(document, "hold", figures, &detail.stats.hold, detail.counted);
}

/* `scope` is NULL for the lists at the top. */
static void rank_all(struct document *document, struct ranking *ranking, enum table_by by,
		     const struct scope *scope)
{
	struct query query = { .by = by,
			       .scope.locks = document->locks,
			       .wants_hist = by != BY_BLAME };

	if (scope)
		query.scope = *scope;
	else if (by != BY_OTHER)
		query.sort = document->options->sort;
	ranking_build(ranking, document->snapshot, &query);
	ranking_order(ranking, 0, SIZE_MAX);
}

typedef void put_row_fn(struct document *document, struct ranking *ranking, const struct row *row);

static void put_rows(struct document *document, const char *key, struct ranking *ranking,
		     put_row_fn *put_row)
{
	json_open(&document->json, key, '[');
	for (size_t i = 0; i < ranking->count; i++) {
		if (ranking != &document->inner)
			json_break(&document->json);
		json_open(&document->json, NULL, '{');
		put_row(document, ranking, ranking_row(ranking, i));
		json_close(&document->json, '}');
	}
	json_close(&document->json, ']');
}

static void put_process(struct document *document, struct ranking *ranking, const struct row *row)
{
	struct json *json = &document->json;

	json_nonzero(json, "pid", row->process->pid);
	json_string(json, "comm",
		    row->process->folded ? "other"
					 : names_text(ranking->names, row->process->comm));
	json_bool(json, "folded", row->process->folded);
	put_stats(document, ranking, row, MODE_ANY);
}

static void put_task(struct document *document, struct ranking *ranking, const struct row *row)
{
	struct json *json = &document->json;

	json_nonzero(json, "pid", row->task->pid);
	json_nonzero(json, "tid", row->task->tid);
	json_string(json, "comm",
		    row->task->folded ? "other" : names_text(ranking->names, row->task->comm));
	if (!ranking->scope.lock_id) {
		json_bool(json, "folded", row->task->folded);
		json_number(json, "migrations", row->task->migrations);
	}
	put_stats(document, ranking, row, MODE_ANY);
	json_number(json, "caused_wait_ns", row->caused_wait_ns);
}

static void put_caller(struct document *document, struct ranking *ranking, const struct row *row)
{
	document_frame_keys(&document->json, names_frame(ranking->names, row->site));
	put_stats(document, ranking, row, MODE_ANY);
}

static void put_blame(struct document *document, const struct ranking *ranking)
{
	struct json *json = &document->json;
	uint64_t handoff_ns = 0;

	json_open(json, "blame", '[');
	for (size_t i = 0; i < ranking->count; i++) {
		const struct row *row = ranking_row(ranking, i);

		if (row->blame == BLAME_HANDOFF) {
			handoff_ns += row->caused_wait_ns;
			continue;
		}
		json_open(json, NULL, '{');
		document_frame_keys(json, names_frame(ranking->names, row->site));
		json_number(json, "caused_wait_ns", row->caused_wait_ns);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_number(json, "handoff_ns", handoff_ns);
}

static void put_chains(struct document *document, const struct scope *scope, bool by_blame)
{
	struct json *json = &document->json;
	AUTO_FREE struct chain *chains = NULL;
	size_t count = graph_chains(document->snapshot->model, scope, by_blame, &chains);

	json_open(json, by_blame ? "holder_chains" : "chains", '[');
	for (size_t i = 0; i < count; i++) {
		json_open(json, NULL, '{');
		json_number(json, "count", chains[i].count);
		json_number(json, "wait_ns", chains[i].wait_ns);
		document_stack(json, document->snapshot->names, chains[i].stack, chains[i].site);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_side(struct document *document, const char *key, struct ranking *ranking,
		     const struct row *row, enum table_mode mode)
{
	json_open(&document->json, key, '{');
	put_stats(document, ranking, row, mode);
	json_close(&document->json, '}');
}

/* The keys that say where a lock or a class is taken and held, and why it is waited for. */
static void put_sites(struct document *document, const struct scope *scope)
{
	struct ranking *inner = &document->inner;

	rank_all(document, inner, BY_CALLER, scope);
	put_rows(document, "callers", inner, put_caller);
	rank_all(document, inner, BY_BLAME, scope);
	put_blame(document, inner);
	if (document->options->with_breakdown)
		document_diagnosis(&document->json, document->snapshot, scope);
	if (document->options->graph.form != GRAPH_NONE) {
		put_chains(document, &inner->scope, false);
		put_chains(document, &inner->scope, true);
	}
}

static void put_lock(struct document *document, struct ranking *ranking, const struct row *row)
{
	const struct lock_info *lock = row->lock;
	struct scope scope = { .lock_id = lock->id };
	struct ranking *inner = &document->inner;

	document_lock_keys(&document->json, ranking->names, lock);
	json_string(&document->json, "class",
		    lock->folded ? NULL : model_lock_class(ranking->model, lock->id)->key);
	json_bool(&document->json, "shared", lock->shared);
	json_bool(&document->json, "folded", lock->folded);
	put_stats(document, ranking, row, MODE_ANY);
	if (lock->type == LOCK_RWLOCK && !lock->folded) {
		put_side(document, "read", ranking, row, MODE_READ);
		put_side(document, "write", ranking, row, MODE_WRITE);
	}
	rank_all(document, inner, BY_TASK, &scope);
	put_rows(document, "tasks", inner, put_task);
	put_sites(document, &scope);
}

static void put_class(struct document *document, struct ranking *ranking, const struct row *row)
{
	const struct lock_class *class = row->class;
	struct scope scope = ranking_row_scope(ranking, row);
	struct json *json = &document->json;

	json_string(json, "key", class->key);
	json_string(json, "name", class->name);
	json_string(json, "type", class == &lock_class_other ? NULL : lock_type_names[class->type]);
	json_number(json, "locks", row->lock_count);
	put_stats(document, ranking, row, MODE_ANY);
	put_sites(document, &scope);
}

static void put_other_wait(struct document *document, struct ranking *ranking,
			   const struct row *row)
{
	const struct other_info *other = row->other;
	AUTO_FREE char *name = summary_other_name(ranking->names, other);
	struct json *json = &document->json;

	json_string(json, "type", other->folded ? NULL : lock_type_names[other->type]);
	json_string(json, "name", name);
	json_number(json, "count", row->stats.wait.count);
	json_number(json, "total_ns", row->stats.wait.total_ns);
	json_number(json, "max_ns", row->stats.wait.max_ns);
	json_number(json, "repeated_ns", row->repeated_ns);
	json_open(json, "waiter", '{');
	document_frame_keys(json, names_frame(ranking->names, other->site));
	document_stack(json, ranking->names, other->stack, other->site);
	json_close(json, '}');
	if (!other->waker_site) {
		json_null(json, "waker");
		return;
	}
	json_open(json, "waker", '{');
	document_frame_keys(json, names_frame(ranking->names, other->waker_site));
	document_stack(json, ranking->names, other->waker_stack, other->waker_site);
	json_close(json, '}');
}

static void put_list(struct document *document, const char *key, enum table_by by,
		     put_row_fn *put_row)
{
	CLEANUP(ranking_clear) struct ranking ranking = { 0 };

	json_break(&document->json);
	rank_all(document, &ranking, by, NULL);
	put_rows(document, key, &ranking, put_row);
}

static void put_stop(struct json *json, const struct run_status *status)
{
	static const char *const reasons[] = {
		[STOP_EXIT] = "exit",	      [STOP_DURATION] = "duration",
		[STOP_SIGNAL] = "signal",     [STOP_THRESHOLD] = "threshold",
		[STOP_DEADLOCK] = "deadlock", [STOP_END_OF_FILE] = "end-of-file",
	};
	int code = status->command_status;

	json_open(json, "stop", '{');
	json_string(json, "reason", reasons[status->reason]);
	json_number(json, "command_status",
		    code == COMMAND_STATUS_UNKNOWN ? UNKNOWN : (uint64_t)code);
	json_close(json, '}');
}

static void put_quality(struct json *json, const struct snapshot *snapshot)
{
	struct quality quality = model_quality(snapshot->model);
	const struct stream_info *stream = &model_config(snapshot->model)->stream;

	json_open(json, "quality", '{');
	json_number(json, "events", quality.events);
	json_number(json, "kernel_events", quality.kernel_events);
	json_number(json, "lost", quality.lost);
	json_bool(json, "incomplete", quality.is_incomplete);
	json_number(json, "lost_stacks", quality.lost_stacks);
	json_number(json, "lost_kernel_events", quality.lost_kernel_events);
	json_number(json, "lost_sleeps", quality.lost_sleeps);
	json_number(json, "unordered", quality.unordered);
	json_number(json, "unpaired", quality.unpaired);
	json_number(json, "evicted", quality.evicted);
	json_number(json, "duplicates", snapshot->status->duplicates);
	json_nonzero(json, "probe_cost_ns", stream->cost.summed_ns ?: stream->cost.event_ns);
	json_number(json, "probes_total_ns", quality.probes_ns);
	json_share(json, "probe_share", snapshot->status->overhead);
	json_bool(json, "distorted", snapshot->status->is_distorted);
	json_open(json, "unseen", '[');
	for (size_t i = 0; i < UNSEEN_NOTES_MAX && quality.unseen[i]; i++)
		json_string(json, NULL, names_text(snapshot->names, quality.unseen[i]));
	json_close(json, ']');
	json_close(json, '}');
}

static void put_period(struct json *json, const char *engine, bool has_counts, uint64_t from_ns,
		       uint64_t to_ns)
{
	json_open(json, NULL, '{');
	json_string(json, "engine", engine);
	json_number(json, "from_ns", from_ns);
	json_number(json, "to_ns", to_ns);
	json_string(json, "covers", has_counts ? "all" : "waits");
	json_close(json, '}');
}

static void put_run(struct json *json, const struct snapshot *snapshot)
{
	const struct stream_info *stream = &model_config(snapshot->model)->stream;
	const struct run_status *status = snapshot->status;
	uint64_t switch_ns = status->futex_from_ns;

	json_number(json, "schema", DOCUMENT_SCHEMA);
	json_string(json, "engine", engine_names[stream->engine]);
	json_string(json, "target", *stream->target ? stream->target : NULL);
	json_number(json, "duration_ns", status->duration_ns);
	json_break(json);
	json_open(json, "periods", '[');
	put_period(json, engine_names[stream->engine], stream->has_counts, 0,
		   switch_ns ? switch_ns : status->duration_ns);
	if (switch_ns)
		put_period(json, engine_names[ENGINE_FUTEX], false, switch_ns, status->duration_ns);
	json_close(json, ']');
	json_break(json);
	put_stop(json, status);
	json_break(json);
	put_quality(json, snapshot);
}

/* The keys "system", "processes", "tasks" and "locks". */
static void put_levels(struct document *document, enum lock_set locks)
{
	struct ranking ranking = { 0 };

	if (document->options->classes_only)
		return;
	document->locks = locks;
	json_break(&document->json);
	rank_all(document, &ranking, BY_SYSTEM, NULL);
	put_side(document, "system", &ranking, ranking_row(&ranking, 0), MODE_ANY);
	ranking_clear(&ranking);
	put_list(document, "processes", BY_PROCESS, put_process);
	put_list(document, "tasks", BY_TASK, put_task);
	put_list(document, "locks", BY_LOCK, put_lock);
	document->locks = LOCKS_ALL;
}

/* While both kinds of lock are followed they are listed apart, so that the counts add up. */
static void put_locks(struct document *document)
{
	const struct stream_info *stream = &model_config(document->snapshot->model)->stream;
	bool has_both = stream->has_counts && stream->has_sleeps &&
			!document->snapshot->status->futex_from_ns;
	struct json *json = &document->json;

	put_levels(document, has_both ? LOCKS_COUNTED : LOCKS_ALL);
	json_break(json);
	if (!has_both) {
		json_null(json, "uncounted");
		return;
	}
	json_open(json, "uncounted", '{');
	put_levels(document, LOCKS_UNCOUNTED);
	json_close(json, '}');
}

void document_json(FILE *out, const struct snapshot *snapshot, const struct view_options *options)
{
	struct document document = { .json.out = out, .snapshot = snapshot, .options = options };
	struct json *json = &document.json;

	json_open(json, NULL, '{');
	put_run(json, snapshot);
	put_locks(&document);
	put_list(&document, "classes", BY_CLASS, put_class);
	put_list(&document, "other_waits", BY_OTHER, put_other_wait);
	json_break(json);
	document_open_waits(json, snapshot->names, snapshot->open_waits);
	json_break(json);
	document_analysis(json, snapshot);
	repeats_document(json, snapshot);
	order_document(json, snapshot);
	json_close(json, '}');
	putc('\n', out);
	ranking_clear(&document.inner);
}
