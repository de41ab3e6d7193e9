// SPDX-License-Identifier: GPL-2.0
/* The page's timeline: a lane for each thread that did something around the longest wait. */
#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/html/excerpt.h"
#include "view/html/run_page.h"

#define LANES_MAX 40
#define TIMELINE_BYTES ((size_t)600 << 10)

/* The bits of a span's flags, as in page/data.js. */
enum {
	SPAN_HOLD = 1 << 0,
	SPAN_READ = 1 << 1,
	SPAN_FAILED = 1 << 2,
	SPAN_OPEN = 1 << 3,
	SPAN_SAME_LOCK = 1 << 4,
};

struct lanes {
	/* The first span of each lane, or for a thread that only woke another, NULL. */
	const struct kept_span *firsts[LANES_MAX];
	uint32_t tids[LANES_MAX];
	size_t count;
};

/* Gives the thread a lane if there is one left. UNKNOWN if it has none. */
static uint64_t lane_of(struct lanes *lanes, uint32_t tid, const struct kept_span *span)
{
	size_t lane = 0;

	while (lane < lanes->count && lanes->tids[lane] != tid)
		lane++;
	if (lane == LANES_MAX)
		return UNKNOWN;
	lanes->count = MAX(lanes->count, lane + 1);
	lanes->tids[lane] = tid;
	lanes->firsts[lane] = lanes->firsts[lane] ?: span;
	return lane;
}

/* The longest wait's lock comes first, and its holds before its waits; then the longest. */
static int compare_spans(const void *left, const void *right, void *longest)
{
	const struct kept_span *a = left, *b = right;
	uint64_t id = ((const struct kept_span *)longest)->lock.id;
	int a_rank = a->lock.id == id ? 1 + a->is_hold : 0;
	int b_rank = b->lock.id == id ? 1 + b->is_hold : 0;

	if (a_rank != b_rank)
		return b_rank - a_rank;
	return (a->duration_ns < b->duration_ns) - (a->duration_ns > b->duration_ns);
}

static void put_span(struct html *html, struct names *names, const struct excerpt *excerpt,
		     struct lanes *lanes, const struct kept_span *span)
{
	struct json *json = &html->json;
	AUTO_FREE char *lock = label_lock(names, &span->lock);
	AUTO_FREE char *site = label_site(names, span->site);
	bool is_same_lock = span->lock.id == excerpt->longest.lock.id;
	bool shows_waker = is_same_lock && span->waker_tid && span->woken_ns >= excerpt->from_ns &&
			   span->woken_ns <= excerpt->to_ns;

	json_open(json, NULL, '[');
	json_number(json, NULL, lane_of(lanes, span->tid, span));
	json_number(json, NULL, sub_or_zero(span->start_ns, excerpt->from_ns));
	json_number(json, NULL, sub_or_zero(MIN(span->end_ns, excerpt->to_ns), excerpt->from_ns));
	json_number(json, NULL, span->duration_ns);
	json_number(json, NULL,
		    span->is_hold * SPAN_HOLD | span->is_read * SPAN_READ |
			    span->failed * SPAN_FAILED | span->is_open * SPAN_OPEN |
			    is_same_lock * SPAN_SAME_LOCK);
	html_name(html, NULL, lock);
	html_name(html, NULL, site);
	if (shows_waker && lane_of(lanes, span->waker_tid, NULL) != UNKNOWN) {
		json_number(json, NULL, lane_of(lanes, span->waker_tid, NULL));
		json_number(json, NULL, span->woken_ns - excerpt->from_ns);
	}
	json_close(json, ']');
}

static bool is_longest(const struct excerpt *excerpt, const struct kept_span *span)
{
	const struct kept_span *longest = &excerpt->longest;

	return !span->is_hold && span->tid == longest->tid && span->start_ns == longest->start_ns;
}

/* Returns how many there was no room for. */
static size_t put_spans(struct html *html, struct names *names, const struct excerpt *excerpt,
			struct lanes *lanes, const struct kept_span *spans)
{
	size_t left_out = 0;

	json_open(&html->json, "spans", '[');
	put_span(html, names, excerpt, lanes, &excerpt->longest);
	for (const struct kept_span *span = spans; span && span < spans + excerpt->count; span++) {
		if (is_longest(excerpt, span))
			continue;
		if (html_has_room(html) && lane_of(lanes, span->tid, span) != UNKNOWN)
			put_span(html, names, excerpt, lanes, span);
		else
			left_out++;
	}
	json_close(&html->json, ']');
	return left_out;
}

static void put_lanes(struct html *html, const struct snapshot *snapshot, const struct lanes *lanes)
{
	json_open(&html->json, "lanes", '[');
	for (size_t i = 0; i < lanes->count; i++) {
		text_id comm = lanes->firsts[i] ? lanes->firsts[i]->comm
						: model_task_comm(snapshot->model, lanes->tids[i]);
		AUTO_FREE char *task = label_task(snapshot->names, comm, lanes->tids[i]);

		html_name(html, NULL, task);
	}
	json_close(&html->json, ']');
}

/* The model keeps each lock's longest wait, with what its holders were doing. */
static void put_account(struct html *html, const struct snapshot *snapshot,
			const struct kept_span *longest)
{
	struct explanation *explanation =
		longest->is_open ? NULL : explain_worst(snapshot->model, longest->lock.id);
	struct html_buffer buffer;
	struct page page = html_buffer_open(&buffer);

	if (explanation && explanation->record->start_ns == longest->start_ns)
		analysis_print_wait(&page, snapshot, explanation);
	html_printed(html, "text", &buffer);
	explanation_destroy(explanation);
}

void html_put_timeline(struct html *html, const struct snapshot *snapshot)
{
	const struct excerpt *excerpt = snapshot->excerpt;
	const struct stream_info *stream = &model_config(snapshot->model)->stream;
	struct json *json = &html->json;
	struct lanes lanes = { 0 };

	if (!excerpt || !excerpt->longest.lock.id)
		return;

	AUTO_FREE struct kept_span *spans =
		mem_copy(excerpt->spans, excerpt->count, sizeof(*spans));
	struct kept_span longest = excerpt->longest;

	qsort_r(spans, excerpt->count, sizeof(*spans), compare_spans, &longest);
	html_allow(html, TIMELINE_BYTES);
	json_open(json, "timeline", '{');
	json_number(json, "from_ns", sub_or_zero(excerpt->from_ns, stream->start_ns));
	json_number(json, "length_ns", MAX(excerpt->to_ns - excerpt->from_ns, 1));
	json_number(json, "shortest_ns", excerpt->shortest_ns);
	json_bool(json, "sees_holds", !longest.lock.uncounted && !stream->cost.summed_ns);
	json_number(json, "left_out", put_spans(html, snapshot->names, excerpt, &lanes, spans));
	put_lanes(html, snapshot, &lanes);
	put_account(html, snapshot, &longest);
	json_close(json, '}');
}
