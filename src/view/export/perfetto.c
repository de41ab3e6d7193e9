// SPDX-License-Identifier: GPL-2.0
/*
 * Slices on a thread's track must nest, or importers drop them; but a thread may let go of its
 * locks in any order. A span that would cross an earlier slice becomes an async slice instead,
 * which gets a track of its own under the process.
 */
#include "view/perfetto.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/mem.h"
#include "model/table.h"
#include "view/json.h"
#include "view/label.h"

#define TRACK_SLICES 64
#define TRACKS_MAX 8192

struct slice {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct track {
	text_id comm;
	/* Its outermost slices, oldest first. The first may stand for many. */
	struct slice slices[TRACK_SLICES];
	size_t count;
};

struct perfetto {
	FILE *out;
	struct names *names;
	uint64_t start_ns;
	struct map tracks;
	/* The slices of forgotten tracks end by then. */
	uint64_t forgotten_ns;
	uint64_t latest_ns;
	uint64_t last_id;
	bool has_events;
};

struct perfetto *perfetto_create(FILE *out, struct names *names, const struct stream_info *stream)
{
	struct perfetto *perfetto = mem_alloc(1, sizeof(*perfetto));

	*perfetto = (struct perfetto){ .out = out, .names = names, .start_ns = stream->start_ns };
	fprintf(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"engine\":\"%s\",\"target\":",
		engine_names[stream->engine]);
	json_write_string(out, stream->target);
	fputs("},\"traceEvents\":[", out);
	return perfetto;
}

void perfetto_destroy(struct perfetto *perfetto)
{
	if (!perfetto)
		return;
	map_clear(&perfetto->tracks, free);
	free(perfetto);
}

/* Leaves the event open for more fields. */
static void begin_event(struct perfetto *perfetto, char phase, const char *name, uint32_t pid,
			uint32_t tid)
{
	fprintf(perfetto->out, "%s\n{\"ph\":\"%c\",\"pid\":%u,\"tid\":%u,\"name\":",
		perfetto->has_events ? "," : "", phase, pid, tid);
	json_write_string(perfetto->out, name);
	perfetto->has_events = true;
}

/* The format counts microseconds. */
static void write_time(FILE *out, const char *key, uint64_t ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / NS_PER_US, ns % NS_PER_US);
}

static uint64_t run_time(const struct perfetto *perfetto, uint64_t time_ns)
{
	return sub_or_zero(time_ns, perfetto->start_ns);
}

static void write_when(struct perfetto *perfetto, const char *category, uint64_t time_ns)
{
	fprintf(perfetto->out, ",\"cat\":\"%s\"", category);
	write_time(perfetto->out, "ts", run_time(perfetto, time_ns));
}

static void write_name(struct perfetto *perfetto, const char *what, uint32_t pid, uint32_t tid,
		       text_id comm)
{
	if (!comm)
		return;
	begin_event(perfetto, 'M', what, pid, tid);
	fputs(",\"args\":{\"name\":", perfetto->out);
	json_write_string(perfetto->out, names_text(perfetto->names, comm));
	fputs("}}", perfetto->out);
}

static struct track *track_of(struct perfetto *perfetto, const struct task_info *task)
{
	struct track *track = map_get(&perfetto->tracks, task->pid, task->tid);

	if (!track) {
		if (perfetto->tracks.count >= TRACKS_MAX) {
			map_clear(&perfetto->tracks, free);
			perfetto->forgotten_ns = perfetto->latest_ns;
		}
		track = mem_alloc(1, sizeof(*track));
		track->slices[track->count++].end_ns = perfetto->forgotten_ns;
		map_put(&perfetto->tracks, task->pid, task->tid, track);
	}
	if (track->comm != task->comm) {
		track->comm = task->comm;
		write_name(perfetto, "thread_name", task->pid, task->tid, task->comm);
	}
	return track;
}

/* Spans come as they end, so a slice fits unless it starts inside an earlier one. */
static bool track_add(struct track *track, struct slice slice)
{
	struct slice *slices = track->slices;
	size_t kept = track->count;

	if (slice.end_ns < slices[kept - 1].end_ns)
		return false;
	while (kept > 1 && slices[kept - 1].start_ns > slice.start_ns)
		kept--;
	if (slices[kept - 1].end_ns > slice.start_ns)
		return false;
	if (kept == TRACK_SLICES) {
		slices[0].end_ns = slices[1].end_ns;
		memmove(slices + 1, slices + 2, (--kept - 1) * sizeof(*slices));
	}
	slices[kept] = slice;
	track->count = kept + 1;
	return true;
}

static void write_arguments(struct perfetto *perfetto, const struct span *span)
{
	struct json json = { .out = perfetto->out, .needs_comma = true };
	AUTO_FREE char *site = label_site(perfetto->names, span->site);

	json_open(&json, "args", '{');
	json_string(&json, "type", lock_type_names[span->lock->type]);
	json_address(&json, "address", span->lock->address);
	json_string(&json, "site", site);
	json_number(&json, "tid", span->task->tid);
	json_number(&json, "duration_ns", span->duration_ns);
	if (span->lock->type == LOCK_RWLOCK)
		json_string(&json, "mode", span->is_read ? "read" : "write");
	if (span->failed)
		json_bool(&json, "failed", true);
	json_close(&json, '}');
}

static void write_span(struct perfetto *perfetto, const struct span *span, const char *lock)
{
	const struct task_info *task = span->task;
	const char *kind = span->is_hold ? "hold" : "wait";
	AUTO_FREE char *name = mem_printf("%s %s", kind, lock);
	bool nests =
		track_add(track_of(perfetto, task), (struct slice){ span->start_ns, span->end_ns });

	begin_event(perfetto, nests ? 'X' : 'b', name, task->pid, task->tid);
	write_when(perfetto, kind, span->start_ns);
	write_arguments(perfetto, span);
	if (nests) {
		write_time(perfetto->out, "dur",
			   sub_or_zero(run_time(perfetto, span->end_ns),
				       run_time(perfetto, span->start_ns)));
		fputc('}', perfetto->out);
		return;
	}
	fprintf(perfetto->out, ",\"id\":%" PRIu64 "}", ++perfetto->last_id);
	begin_event(perfetto, 'e', name, task->pid, task->tid);
	write_when(perfetto, kind, span->end_ns);
	fprintf(perfetto->out, ",\"id\":%" PRIu64 "}", perfetto->last_id);
}

struct arrow_end {
	char phase;
	const char *verb;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
};

/*
 * An arrow can only join slices, and there may be none: the futex engine sees no holds. So each end
 * gets an empty one, which nests anywhere.
 */
static void write_arrow_end(struct perfetto *perfetto, const struct arrow_end *end,
			    const char *lock)
{
	AUTO_FREE char *name = mem_printf("%s %s", end->verb, lock);

	begin_event(perfetto, 'X', name, end->pid, end->tid);
	write_when(perfetto, "handoff", end->time_ns);
	fputs(",\"dur\":0}", perfetto->out);
	begin_event(perfetto, end->phase, "wakes", end->pid, end->tid);
	write_when(perfetto, "handoff", end->time_ns);
	fprintf(perfetto->out, ",\"id\":%" PRIu64 "%s}", perfetto->last_id,
		end->phase == 'f' ? ",\"bp\":\"e\"" : "");
}

void perfetto_add(struct perfetto *perfetto, const struct span *span)
{
	AUTO_FREE char *lock = label_lock(perfetto->names, span->lock);

	write_span(perfetto, span, lock);
	perfetto->latest_ns = MAX(perfetto->latest_ns, span->end_ns);
	if (span->is_hold || span->failed || !span->waker_tid)
		return;

	struct arrow_end from = { 's', "release", span->waker_pid, span->waker_tid,
				  span->woken_ns };
	struct arrow_end to = { 'f', "acquire", span->task->pid, span->task->tid, span->end_ns };

	perfetto->last_id++;
	write_arrow_end(perfetto, &from, lock);
	write_arrow_end(perfetto, &to, lock);
}

void perfetto_name_tasks(struct perfetto *perfetto, const struct model *model)
{
	CLEANUP(table_clear) struct table table = { 0 };

	table_build(&table, model, BY_PROCESS, &(struct scope){ 0 }, false);
	for (size_t i = 0; i < table.count; i++) {
		const struct process_info *process = table.rows[i].process;

		if (process && process->pid)
			write_name(perfetto, "process_name", process->pid, process->pid,
				   process->comm);
	}
	table_build(&table, model, BY_TASK, &(struct scope){ 0 }, false);
	for (size_t i = 0; i < table.count; i++) {
		const struct task_info *task = table.rows[i].task;

		if (task && task->tid)
			track_of(perfetto, task);
	}
}

void perfetto_finish(struct perfetto *perfetto)
{
	fputs("\n]}\n", perfetto->out);
}
