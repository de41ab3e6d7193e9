// SPDX-License-Identifier: GPL-2.0
#include "view/analysis_text.h"

#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "view/diagnosis_text.h"
#include "view/hang_view.h"
#include "view/ranking.h"
#include "view/verdict_text.h"

/* Columns, counted from the start of a record's lines. */
#define VALUE_COLUMN 12
#define TIME_COLUMN 20
/* Where a stack goes on to the next line, on a page without a width. */
#define STACK_WIDTH 100

/* What is beyond these is summed in one line, as are the holders under 1% after the first. */
#define HOLDERS_SHOWN 8
#define PARTS_SHOWN 6
#define MAIN_ROWS 3
/* Below this share of the time, tasks that preempted a holder are summed in one line. */
#define MINOR_PERCENT 10

/* One wait or hold as it is being told. */
struct account {
	struct page *page;
	struct names *names;
	const struct record *record;
	unsigned int indent;
	/* A nested wait has no percentages, so that those on the page add up to 100. */
	bool is_nested;
	uint64_t told_ns;
};

/* The frames through which every thread starts say nothing. */
static bool is_startup(const struct frame *frame)
{
	const char *object = frame->object ? label_base_name(frame->object) : "";
	const char *function = frame->function ? frame->function : "";

	return !strncmp(object, "libc.so", 7) || !strncmp(object, "libc-2", 6) ||
	       !strncmp(object, "libpthread", 10) || !strncmp(object, "libstdc++", 9) ||
	       !strcmp(function, "_start") || !strncmp(function, "std::thread::_", 14) ||
	       !strncmp(function, "std::__invoke", 13);
}

static void put_caller(struct page *page, unsigned int indent, const char *text)
{
	unsigned int end = page->column + 4 + page_text_width(text);

	if (page_is_narrower(page, end) || (!page->width && end > STACK_WIDTH)) {
		page_end_line(page);
		page_pad_to(page, indent);
	}
	page_put(page, " <- ");
	page_put_cut(page, text, page_room(page));
}

/* Ends the line with a stack, up to the function `last` if that is in it. */
static void print_stack(struct page *page, struct names *names, stack_id stack, place_id site,
			const char *last, size_t limit)
{
	struct backtrace backtrace = backtrace_of(names, stack, site);
	unsigned int indent = MIN(page->column, STACK_WIDTH / 2) - 1;
	size_t count = backtrace.count;
	bool reached = false;

	while (!backtrace.cut && count && is_startup(backtrace.frames[count - 1]))
		count--;
	count = count ? count : backtrace.count;
	if (!count)
		page_put(page, "an unknown place");
	for (size_t i = 0; i < count && !reached; i++) {
		const struct frame *frame = backtrace.frames[i];
		AUTO_FREE char *label = label_frame(frame);

		if (i)
			put_caller(page, indent, label);
		else
			page_put_cut(page, label, page_room(page));
		reached = last && frame->function && !strcmp(frame->function, last);
		if (!reached && i + 1 == limit && limit < count) {
			put_caller(page, indent, "...");
			reached = true;
		}
	}
	if (backtrace.cut && !reached)
		put_caller(page, indent, "[stack cut short]");
	page_end_line(page);
	backtrace_clear(&backtrace);
}

static void put_topic(struct page *page, unsigned int indent, const char *topic)
{
	page_pad_to(page, indent);
	page_put(page, "%-*s", VALUE_COLUMN, topic);
}

void analysis_print_stack(struct page *page, struct names *names, const char *topic, stack_id stack,
			  place_id site)
{
	put_topic(page, 2, topic);
	print_stack(page, names, stack, site, NULL, SIZE_MAX);
}

static uint64_t tenths_of_percent(uint64_t ns, uint64_t whole_ns)
{
	return (uint64_t)((double)ns * 1000 / (double)whole_ns + 0.5);
}

/* It is the running sum that is rounded, so the percentages add up to exactly 100. */
static void put_share(struct account *account, unsigned int indent, const char *what, uint64_t ns)
{
	uint64_t whole_ns = account->record->duration_ns;
	struct page *page = account->page;

	page_pad_to(page, account->indent + indent);
	page_put(page, "%s", what);
	page_pad_to(page, account->indent + TIME_COLUMN);
	page_put(page, "%10s", units_time_like(ns, whole_ns).text);
	if (account->is_nested || !whole_ns)
		return;

	uint64_t before = tenths_of_percent(account->told_ns, whole_ns);

	account->told_ns += ns;
	page_put(page, " %5.1f%%",
		 (double)(tenths_of_percent(account->told_ns, whole_ns) - before) / 10);
}

static void put_intruder(struct page *page, struct names *names, const struct activity *activity)
{
	const char *name = names_text(names, activity->name);

	if (activity->number == NUMBER_OTHERS) {
		page_put(page, "  by others");
	} else if (activity->cause == CAUSE_PREEMPTED && activity->number) {
		AUTO_FREE char *task = label_task(names, activity->name, activity->number);

		page_put(page, "  by %s", task);
	} else if (activity->cause == CAUSE_PREEMPTED) {
		page_put(page, "  waiting for an idle CPU to wake");
	} else if (activity->cause == CAUSE_IRQ) {
		page_put(page, "  by IRQ %u%s%s", activity->number, name ? ", " : "",
			 name ? name : "");
	} else if (activity->cause == CAUSE_SOFTIRQ) {
		page_put(page, "  by softirq %s", name ? name : units_count(activity->number).text);
	} else if (activity->cause == CAUSE_NMI) {
		page_put(page, "  by NMI%s%s", name ? " " : "", name ? name : "");
	}
}

void analysis_print_activity(struct page *page, struct names *names,
			     const struct activity *activity, const char *last, size_t limit)
{
	if (activity->stack) {
		page_put(page, "  ");
		print_stack(page, names, activity->stack, 0, last, limit);
		return;
	}
	put_intruder(page, names, activity);
	page_end_line(page);
}

static void print_part(struct account *account, const struct holding *holding,
		       const struct part *part)
{
	const struct frame *taken_in = names_frame(account->names, holding->site);

	put_share(account, 2, verdict_cause_words(part->activity.cause), part->ns);
	analysis_print_activity(account->page, account->names, &part->activity,
				taken_in ? taken_in->function : NULL, SIZE_MAX);
}

char *analysis_describe(struct names *names, const struct record *record)
{
	AUTO_FREE char *lock = label_lock(names, &record->lock);
	struct figure time = units_time_like(record->duration_ns, record->duration_ns);
	const char *least = record->began_unseen || !record->finished ? "at least " : "";
	const char *has = record->finished ? "" : "has ";
	const char *aim = record->is_read ? "to read" : "to write";

	if (record->is_hold)
		return mem_printf("%sheld %s for %s%s", has, lock, least, time.text);
	return mem_printf("%swaited %s%s %s %s%s", has, least, time.text,
			  record->lock.type == LOCK_RWLOCK ? aim : "for", lock,
			  record->failed ? " and gave up" : "");
}

static void print_holders(struct account *account);

static void print_nested(const struct account *outer, const struct record *record)
{
	struct account account = { outer->page, outer->names, record, outer->indent + 6, true };
	AUTO_FREE char *wait = analysis_describe(outer->names, record);

	page_pad_to(outer->page, outer->indent + 4);
	page_wrap(outer->page, account.indent, "it %s", wait);
	print_holders(&account);
}

static void print_holder(const struct account *account, const struct holding *holding)
{
	const struct record *record = account->record;
	AUTO_FREE char *task = label_task(account->names, holding->task.comm, holding->task.tid);
	AUTO_FREE char *site = label_site(account->names, holding->site);
	const char *verb = record->sites_are_releases ? "released in " : "taken in ";
	bool is_one_of_many = record->holding_count > 1;

	put_topic(account->page, account->indent, holding->is_read ? "read by" : "held by");
	page_wrap(account->page, account->indent + VALUE_COLUMN, "%s%s%s, %s%s%s", task,
		  is_one_of_many ? " for " : "",
		  is_one_of_many ? units_time_like(holding->ns, record->duration_ns).text : "",
		  holding->site ? verb : "not seen taking it", holding->site ? site : "",
		  holding->forked   ? "; it was left behind at a fork"
		  : holding->exited ? "; it exited with the lock held"
				    : "");
}

/* The preemptions that are not worth a line each. The longest always is. */
struct crowd {
	uint64_t ns;
	size_t count;
	/* Every preemption from this part on is in it. */
	size_t first;
	/* One of its parts stands for any number of tasks. */
	bool has_nameless;
};

static struct crowd crowd_of(const struct record *record, const struct holding *holding)
{
	struct crowd crowd = { 0 };
	size_t named = 0;

	for (size_t i = 0; i < holding->part_count; i++) {
		const struct part *part = &holding->parts[i];

		if (part->activity.cause != CAUSE_PREEMPTED)
			continue;
		if (!named || (named == 1 && !crowd.count &&
			       part->ns >= record->duration_ns / 100 * MINOR_PERCENT)) {
			named++;
			continue;
		}
		crowd.first = crowd.count++ ? crowd.first : i;
		crowd.ns += part->ns;
		crowd.has_nameless |= part->activity.number == NUMBER_OTHERS;
	}
	return crowd.count > 1 ? crowd : (struct crowd){ .first = SIZE_MAX };
}

static void print_holding(struct account *account, const struct holding *holding)
{
	const struct record *nested = holding->nested;
	struct crowd crowd = crowd_of(account->record, holding);
	/* Among several holders, the slight parts of each would bury the rest. */
	uint64_t least_ns = account->record->holding_count > 1 ? holding->ns / 20 : 0;
	uint64_t rest_ns = holding->ns;

	print_holder(account, holding);
	for (size_t i = 0, shown = 0; i < holding->part_count && shown < PARTS_SHOWN; i++) {
		if (i > crowd.first && holding->parts[i].activity.cause == CAUSE_PREEMPTED)
			continue;
		if (i && (i == crowd.first ? crowd.ns : holding->parts[i].ns) < least_ns)
			continue;
		shown++;
		if (i == crowd.first) {
			put_share(account, 2, "preempted", crowd.ns);
			page_line(account->page, "  by %s%zu others",
				  crowd.has_nameless ? "at least " : "", crowd.count);
			rest_ns = sub_or_zero(rest_ns, crowd.ns);
			continue;
		}
		print_part(account, holding, &holding->parts[i]);
		rest_ns = sub_or_zero(rest_ns, holding->parts[i].ns);
		if (nested && holding->parts[i].activity.cause == CAUSE_LOCK) {
			print_nested(account, nested);
			nested = NULL;
		}
	}
	if (rest_ns) {
		put_share(account, 2, holding->part_count ? "other causes" : "unknown", rest_ns);
		page_end_line(account->page);
	}
	if (nested)
		print_nested(account, nested);
}

static void print_holders(struct account *account)
{
	const struct record *record = account->record;
	size_t shown = MIN(record->holding_count, HOLDERS_SHOWN);
	uint64_t rest_ns = 0;

	while (shown > 1 && record->holdings[shown - 1].ns < record->duration_ns / 100 &&
	       !record->holdings[shown - 1].exited)
		shown--;
	for (size_t i = 0; i < shown; i++)
		print_holding(account, &record->holdings[i]);
	for (size_t i = shown; i < record->holding_count; i++)
		rest_ns += record->holdings[i].ns;
	if (shown < record->holding_count) {
		AUTO_FREE char *others =
			mem_printf("%zu more holder%s", record->holding_count - shown,
				   units_plural(record->holding_count - shown));

		put_share(account, 0, others, rest_ns);
		page_end_line(account->page);
	}
	if (record->handoff_ns) {
		put_share(account, 0, "hand-off to waiter", record->handoff_ns);
		page_end_line(account->page);
	}
}

static void print_headline(struct page *page, struct names *names,
			   const struct explanation *explanation)
{
	const struct record *record = explanation->record;
	AUTO_FREE char *task = label_task(names, record->task.comm, record->task.tid);
	AUTO_FREE char *what = analysis_describe(names, record);

	page_style(page, STYLE_TITLE);
	if (explanation->trigger == TRIGGER_WORST)
		page_wrap(page, 3, "## %s %s: its longest wait ##", task, what);
	else if (explanation->threshold_ns)
		page_wrap(page, 3, "## %s %s: over the %s threshold ##", task, what,
			  units_exact_time(explanation->threshold_ns).text);
	else
		page_wrap(page, 3, "## %s %s ##", task, what);
}

void analysis_print_sentence(struct page *page, const char *sentence, const char *fix)
{
	if (!sentence)
		return;
	page_style(page, STYLE_ALERT);
	page_wrap(page, 2, "  %s", sentence);
	if (fix)
		page_wrap(page, 2, "  %s", fix);
}

void analysis_print_verdict(struct page *page, struct names *names,
			    const struct explanation *explanation)
{
	AUTO_FREE char *sentence = verdict_sentence(names, explanation);

	analysis_print_sentence(page, sentence, verdict_fix_of(explanation));
}

/* After the whole run's verdict, that of its longest wait is news only if it differs. */
static void print_example_verdict(struct page *page, struct names *names,
				  const struct explanation *explanation)
{
	enum verdict usual = explanation->diagnosis->verdict;
	AUTO_FREE char *sentence = verdict_sentence(names, explanation);

	if (usual == VERDICT_NONE)
		analysis_print_verdict(page, names, explanation);
	else if (sentence && explanation->verdict != usual)
		page_wrap(page, 2, "  In this one wait: %s", sentence);
}

static void print_waker(struct page *page, struct names *names, const struct waker *waker)
{
	AUTO_FREE char *task = label_task(names, waker->comm, waker->tid);

	put_topic(page, 2, "woken by");
	page_line(page, "%s", task);
	analysis_print_stack(page, names, "woken in", waker->stack, waker->site);
}

void analysis_print_wait(struct page *page, const struct snapshot *snapshot,
			 const struct explanation *explanation)
{
	struct names *names = snapshot->names;
	const struct record *record = explanation->record;
	struct account account = { page, names, record, 2, false };

	print_headline(page, names, explanation);
	if (explanation->is_caused_by_splat) {
		page_style(page, STYLE_ALERT);
		page_wrap(page, 2,
			  "  splat itself caused this hit: it had the holder's CPU for %s.",
			  units_time_like(explanation->splat_ns, record->duration_ns).text);
	}
	if (!record->finished)
		page_line(page, "  unfinished: the %s had not ended yet",
			  record->is_hold ? "hold" : "wait");
	if (!record->is_hold)
		analysis_print_stack(page, names, "waiting in", record->stack, record->site);
	if (record->queued_writer.tid) {
		AUTO_FREE char *writer =
			label_task(names, record->queued_writer.comm, record->queued_writer.tid);

		put_topic(page, 2, "behind");
		page_line(page, "%s, a queued writer", writer);
	}
	if (lock_type_has_holder(record->lock.type))
		print_holders(&account);
	else if (record->waker.tid)
		print_waker(page, names, &record->waker);
	else
		page_wrap(page, 2, "  A %s has no holder to explain: the task waited to be woken.",
			  lock_type_names[record->lock.type]);
}

static void print_link(struct page *page, struct names *names, const struct cycle_link *link,
		       const struct cycle_link *next)
{
	AUTO_FREE char *task = label_task(names, link->task.comm, link->task.tid);
	AUTO_FREE char *holder = label_task(names, next->task.comm, next->task.tid);
	AUTO_FREE char *holds = label_lock(names, &link->holds);
	AUTO_FREE char *wants = label_lock(names, &link->wants);
	AUTO_FREE char *site = label_site(names, link->holds_site);

	page_line(page, "  %s", task);
	put_topic(page, 4, "holds");
	page_put(page, "%s", holds);
	if (!link->holds.name && link->holds.origin)
		page_put(page, "%s", label_lock_address(&link->holds).text);
	page_line(page, "%s%s", link->holds_site ? ", taken in " : "",
		  link->holds_site ? site : "");
	put_topic(page, 4, "wants");
	page_put(page, "%s", wants);
	if (!link->wants.name && link->wants.origin)
		page_put(page, "%s", label_lock_address(&link->wants).text);
	page_line(page, ", held by %s", holder);
	put_topic(page, 4, "waiting in");
	print_stack(page, names, link->stack, link->site, NULL, SIZE_MAX);
}

static void print_cycle(struct page *page, struct names *names,
			const struct explanation *explanation)
{
	size_t length = explanation->cycle_length;

	page_line(page, "## deadlock of %zu task%s ##", length, units_plural(length));
	for (size_t i = 0; i < length; i++)
		print_link(page, names, &explanation->cycle[i],
			   &explanation->cycle[(i + 1) % length]);
}

/* The rows of the explained lock that lead in one column. */
static void print_main(struct page *page, const struct snapshot *snapshot, const char *topic,
		       enum table_by by, enum column_id id)
{
	struct query query = { by,
			       { .lock_id = snapshot->explanation->record->lock.id },
			       { { id }, 1 } };
	struct ranking ranking = { 0 };

	ranking_build(&ranking, snapshot, &query);
	for (size_t i = 0, count = ranking_order(&ranking, 0, MAIN_ROWS); i < count; i++) {
		const struct row *row = ranking_row(&ranking, i);
		uint64_t ns = column_value(id, row, &ranking.basis);

		if (!ns || ns == UNKNOWN)
			break;

		AUTO_FREE char *label = ranking_label(&ranking, row);

		page_line(page, "  %-16s%7s  %s", i ? "" : topic, units_time(ns).text, label);
	}
	ranking_clear(&ranking);
}

static void print_lock_summary(struct page *page, const struct snapshot *snapshot)
{
	const struct explanation *explanation = snapshot->explanation;
	AUTO_FREE char *lock = label_lock(snapshot->names, &explanation->record->lock);
	uint64_t duration_ns = snapshot->status->duration_ns;

	page_line(page, "## %s is the most contended lock ##", lock);
	if (explanation->held_ns != UNKNOWN && !snapshot->status->futex_from_ns)
		page_line(page, "  %-16s%7s  %s of the time", "held for",
			  units_time(explanation->held_ns).text,
			  units_percent(units_share_ppm(MIN(explanation->held_ns, duration_ns),
							duration_ns))
				  .text);
	page_line(page, "  %-16s%7u  waiter%s", "deepest queue", explanation->deepest_queue,
		  units_plural(explanation->deepest_queue));
	print_main(page, snapshot, "main holders", BY_TASK, COLUMN_HOLD_TOTAL);
	print_main(page, snapshot, "main waiters", BY_TASK, COLUMN_WAIT_TOTAL);
	print_main(page, snapshot, "wait caused by", BY_BLAME, COLUMN_CAUSED);
	page_end_line(page);
}

static void print_cpus(struct page *page, struct names *names,
		       const struct explanation *explanation)
{
	page_end_line(page);
	page_line(page, "## each CPU's task at the stop ##");
	for (size_t i = 0; i < explanation->cpu_count; i++) {
		const struct cpu_task *cpu = &explanation->cpus[i];
		AUTO_FREE char *task = label_task(names, cpu->task.comm, cpu->task.tid);

		page_put(page, "  CPU %-3u %s", cpu->cpu, cpu->task.tid ? task : "idle");
		if (cpu->task.tid && cpu->task.prio != PRIO_UNKNOWN)
			page_put(page, ", %s", verdict_priority(cpu->task.prio).text);
		if (cpu->work)
			page_put(page, ", running %s", names_text(names, cpu->work));
		page_end_line(page);
	}
}

void analysis_print(struct page *page, const struct snapshot *snapshot)
{
	const struct explanation *explanation = snapshot->explanation;

	if (explanation->is_from_look) {
		open_waits_print_deadlock(page, snapshot);
		return;
	}
	if (explanation->diagnosis)
		diagnosis_print_classes(page, snapshot);
	if (explanation->trigger == TRIGGER_WORST)
		print_lock_summary(page, snapshot);
	if (explanation->cycle_length)
		print_cycle(page, snapshot->names, explanation);
	else
		analysis_print_wait(page, snapshot, explanation);
	if (explanation->diagnosis)
		print_example_verdict(page, snapshot->names, explanation);
	else
		analysis_print_verdict(page, snapshot->names, explanation);
	if (explanation->cpu_count)
		print_cpus(page, snapshot->names, explanation);
}
