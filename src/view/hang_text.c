// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "analysis/open_waits.h"
#include "base/mem.h"
#include "view/analysis_text.h"
#include "view/hang_view.h"
#include "view/verdict_text.h"

#define THREADS_NAMED 4
#define READERS_NAMED 4
#define TOPIC_COLUMN 4
#define VALUE_COLUMN 16

/* Threads that are in the same place for the same reason. */
struct group {
	const struct seen_thread *named[THREADS_NAMED];
	size_t count;
	/* The least of their times, and the greatest. */
	uint64_t least_ns;
	uint64_t most_ns;
	bool has_one_lock;
};

struct groups {
	struct group *items;
	size_t count;
	/* Each group's number plus one. */
	struct map numbers;
};

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[] = {
		[THREAD_RUNNING] = "running",	[THREAD_WAITING] = "waiting",
		[THREAD_SLEEPING] = "sleeping", [THREAD_BLOCKED] = "blocked",
		[THREAD_STOPPED] = "stopped",
	};

	return names[state];
}

static void groups_add(struct groups *groups, const struct seen_thread *thread)
{
	bool is_waiting = thread->state == THREAD_WAITING;
	uint64_t place = (uint64_t)(thread->stack ?: thread->site) << 16 | !thread->stack << 15 |
			 (is_waiting ? thread->lock.type : 0) << 8 | thread->is_timed << 7 |
			 thread->is_read << 6 | thread->state;
	uint64_t reason = (thread_waits_for_lock(thread) ? thread->lock.id : 0) ^
			  (uint64_t)(thread->holder ? thread->holder->task.tid : 0) << 40;
	size_t number = (uintptr_t)map_get(&groups->numbers, place, reason);

	if (!number) {
		groups->items = mem_grow(groups->items, groups->count, sizeof(*groups->items));
		groups->items[groups->count] =
			(struct group){ { thread }, .least_ns = UNKNOWN, .has_one_lock = true };
		number = ++groups->count;
		map_put(&groups->numbers, place, reason, (void *)(uintptr_t)number);
	}

	struct group *group = &groups->items[number - 1];

	if (group->count < THREADS_NAMED)
		group->named[group->count] = thread;
	group->count++;
	group->least_ns = MIN(group->least_ns, thread->at_least_ns);
	group->most_ns = MAX(group->most_ns, thread->at_least_ns);
	group->has_one_lock &= thread->lock.id == group->named[0]->lock.id;
}

static void groups_clear(struct groups *groups)
{
	free(groups->items);
	map_clear(&groups->numbers, NULL);
}

static void put_task(struct page *page, struct names *names, const struct actor *task)
{
	AUTO_FREE char *label = label_task(names, task->comm, task->tid);

	page_put(page, "%s", label);
}

static void put_topic(struct page *page, const char *topic)
{
	page_pad_to(page, TOPIC_COLUMN);
	page_put(page, "%-*s", VALUE_COLUMN - TOPIC_COLUMN, topic);
}

static void print_members(struct page *page, struct names *names, const struct group *group)
{
	page_pad_to(page, 2);
	page_style(page, STYLE_HEADING);
	if (group->count > 1)
		page_put(page, "%zu threads: ", group->count);
	for (size_t i = 0; i < MIN(group->count, THREADS_NAMED); i++) {
		page_put(page, "%s", i ? ", " : "");
		put_task(page, names, &group->named[i]->task);
	}
	page_line(page, "%s", group->count > THREADS_NAMED ? ", ..." : "");
}

static char *lock_words(struct names *names, const struct lock_info *lock)
{
	AUTO_FREE char *name = label_lock(names, lock);
	const char *library = label_lock_library(names, lock);

	if (library)
		return mem_printf("%s [%s]", name, library);
	if (!lock->name && lock->origin)
		return mem_printf("%s, at 0x%" PRIx64, name, lock->address);
	return mem_strdup(name);
}

static void print_wish(struct page *page, struct names *names, const struct group *group)
{
	static const char *const nouns[LOCK_TYPE_COUNT] = {
		[LOCK_COND] = "condition", [LOCK_SEM] = "semaphore", [LOCK_BARRIER] = "barrier"
	};
	const struct seen_thread *thread = group->named[0];
	enum lock_type type = thread->lock.type;
	AUTO_FREE char *lock = lock_words(names, &thread->lock);

	put_topic(page, nouns[type] ? "waits on" : type == LOCK_JOIN ? "joins" : "wants");
	if (type == LOCK_JOIN && thread->holder)
		put_task(page, names, &thread->holder->task);
	else if (type == LOCK_JOIN)
		page_put(page, "another thread");
	else if (thread->is_refused)
		page_put(page, "a priority-inheriting mutex, which the kernel has refused it");
	else if (!nouns[type])
		page_put(page, "%s%s",
			 type != LOCK_RWLOCK ? ""
			 : thread->is_read   ? "to read "
					     : "to write ",
			 lock);
	else if (!group->has_one_lock)
		page_put(page, "different %ss", nouns[type]);
	else if (thread->lock.name)
		page_put(page, "the %s %s", nouns[type], lock);
	else
		page_put(page, "a %s at 0x%" PRIx64, nouns[type], thread->lock.address);
	if (thread->chain && group->least_ns)
		page_put(page, ", for at least %s", units_time(group->least_ns).text);
	else if (thread->chain && group->most_ns)
		page_put(page, ", some for at least %s", units_time(group->most_ns).text);
	page_line(page, "%s", thread->is_timed && type != LOCK_FILE ? ", with a timeout" : "");
}

static void print_holder(struct page *page, struct names *names, const struct seen_thread *waiter,
			 const struct holder *holder)
{
	static const struct {
		const char *topic;
		const char *remark;
	} roles[] = {
		[HOLDER_OWNER] = { "held by", "" },
		[HOLDER_READER] = { "read by", "" },
		[HOLDER_QUEUED_WRITER] = { "behind", ", a queued writer" },
		[HOLDER_PROCESS] = { "held by", ", or another thread of that process" },
		[HOLDER_INTERRUPTED] = { "held by", ", in the code that a signal interrupted" },
	};
	static const char *const fates[] = {
		[HOLDER_ALIVE] = "",
		[HOLDER_EXITED] = ", which has exited or was cancelled",
		[HOLDER_FORKED] = ", which was left behind at a fork",
	};
	AUTO_FREE char *site = label_site(names, holder->site);

	put_topic(page, roles[holder->role].topic);
	page_put(page, "%s", holder->evidence == EVIDENCE_LIKELY ? "probably " : "");
	if (holder->task.tid == waiter->task.tid && holder->state == HOLDER_ALIVE)
		page_put(page, "itself");
	else
		put_task(page, names, &holder->task);
	page_line(page, "%s%s%s%s", roles[holder->role].remark, holder->site ? ", taken in " : "",
		  holder->site ? site : "", fates[holder->state]);
	if (holder->state == HOLDER_FORKED && holder->evidence == EVIDENCE_LIKELY) {
		put_topic(page, "or by");
		page_line(page, "the process's first thread, if it forked with the lock held");
	}
}

static void print_holders(struct page *page, struct names *names, const struct seen_thread *thread)
{
	size_t shown = 0;

	if (thread->holder) {
		print_holder(page, names, thread, thread->holder);
		shown++;
	}
	for (size_t i = 0; i < thread->holder_count && shown < READERS_NAMED; i++) {
		if (&thread->holders[i] == thread->holder)
			continue;
		print_holder(page, names, thread, &thread->holders[i]);
		shown++;
	}
	if (thread->holder && thread->holder->role != HOLDER_READER)
		return;

	size_t more = sub_or_zero(MAX(thread->readers, thread->holder_count), shown);

	if (more) {
		put_topic(page, "read by");
		page_line(page, "%zu %sthread%s%s", more, shown ? "more " : "", units_plural(more),
			  shown ? "" : "; a rwlock does not record which");
	} else if (!shown && !thread->is_refused) {
		put_topic(page, "held by");
		page_line(page, "a thread that is not known");
	}
}

static void print_group(struct page *page, struct names *names, const struct group *group)
{
	static const char *const topics[] = {
		[THREAD_WAITING] = "waiting in",
		[THREAD_SLEEPING] = "sleeping in",
		[THREAD_BLOCKED] = "blocked in",
		[THREAD_STOPPED] = "stopped in",
	};
	const struct seen_thread *thread = group->named[0];

	print_members(page, names, group);
	if (thread->state == THREAD_WAITING)
		print_wish(page, names, group);
	if (thread_waits_for_lock(thread))
		print_holders(page, names, thread);
	page_pad_to(page, TOPIC_COLUMN);
	if (topics[thread->state])
		analysis_print_stack(page, names, topics[thread->state], thread->stack,
				     thread->site);
	else
		page_line(page, "%s",
			  thread->state == THREAD_RUNNING ? "running" : "not looked at");
}

static void print_title(struct page *page, struct names *names, const struct wait_chain *chain)
{
	const struct seen_thread *root = chain->threads[0];
	size_t behind = chain->count - chain->root_count;
	AUTO_FREE char *lock = lock_words(names, &root->lock);

	page_style(page, chain_is_dead(chain) ? STYLE_ALERT : STYLE_TITLE);
	page_put(page, "## ");
	if (chain->root == ROOT_HOLDER) {
		put_task(page, names, &root->task);
		page_line(page, " is in the way of %zu thread%s ##", behind, units_plural(behind));
		return;
	}
	if (chain->root == ROOT_GONE)
		page_put(page, "the holder of %s is gone: ", lock);
	else if (chain->root != ROOT_UNKNOWN)
		page_put(page, "%s of ", chain->root == ROOT_DEADLOCK ? "deadlock" : "a cycle");
	page_put(page, "%zu thread%s", chain->root_count, units_plural(chain->root_count));
	if (chain->root == ROOT_GONE || chain->root == ROOT_UNKNOWN)
		page_put(page, " wait%s for %s", chain->root_count == 1 ? "s" : "",
			 chain->root == ROOT_GONE ? "it" : lock);
	if (behind)
		page_put(page, ", with %zu more behind", behind);
	page_line(page, " ##");
}

static void print_chain(struct page *page, struct names *names, const struct wait_chain *chain,
			bool with_verdict)
{
	CLEANUP(groups_clear) struct groups groups = { 0 };

	print_title(page, names, chain);
	for (size_t i = 0; i < chain->count; i++) {
		/* A thread that others wait for is not hidden among its likes further down. */
		if (i == chain->root_count)
			map_clear(&groups.numbers, NULL);
		groups_add(&groups, chain->threads[i]);
	}
	for (size_t i = 0; i < groups.count; i++)
		print_group(page, names, &groups.items[i]);
	if (with_verdict && chain->explanation)
		analysis_print_verdict(page, names, chain->explanation);
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *left = a, *right = b;

	if (left->count != right->count)
		return left->count > right->count ? -1 : 1;
	return left->named[0]->task.tid < right->named[0]->task.tid ? -1 : 1;
}

static void print_section(struct page *page, struct names *names, const struct groups *groups,
			  const char *title)
{
	if (!groups->count)
		return;
	page_end_line(page);
	page_title(page, STYLE_TITLE, "## %s ##", title);
	for (size_t i = 0; i < groups->count; i++)
		print_group(page, names, &groups->items[i]);
}

static void print_unchained(struct page *page, struct names *names, const struct hang *hang,
			    const char *title)
{
	CLEANUP(groups_clear) struct groups groups = { 0 };

	for (size_t i = 0; i < hang->count; i++) {
		if (hang->threads[i]->is_wanted && !hang->threads[i]->chain)
			groups_add(&groups, hang->threads[i]);
	}
	if (groups.count)
		qsort(groups.items, groups.count, sizeof(*groups.items), compare_groups);
	print_section(page, names, &groups, title);
}

static bool is_all_stopped(const struct hang *hang)
{
	for (size_t i = 0; i < hang->count; i++) {
		if (hang->threads[i]->is_wanted && hang->threads[i]->state != THREAD_STOPPED)
			return false;
	}
	return hang->count;
}

static bool is_any_retrying(const struct hang *hang)
{
	for (size_t i = 0; i < hang->count; i++) {
		if (hang->threads[i]->is_retrying && thread_waits_for_lock(hang->threads[i]))
			return true;
	}
	return false;
}

static void print_answer(struct page *page, struct names *names, const struct hang *hang)
{
	const struct explanation *explanation = hang_explanation(hang);

	if (explanation && explanation == hang->all_asleep) {
		AUTO_FREE char *sentence = verdict_sentence(names, explanation);

		page_wrap(page, 0, "%s", sentence);
	} else if (!explanation && is_all_stopped(hang)) {
		page_wrap(
			page, 0,
			"Every thread is stopped, by a signal or a debugger. Waits for locks show only once it goes on, as after 'kill -CONT'.");
	} else if (!explanation && is_any_retrying(hang)) {
		page_wrap(
			page, 0,
			"No deadlock was found, but threads waited for the same lock at both looks. Their sleeps have timeouts, as Java's do, so that may have been one long wait.");
	} else if (!explanation) {
		page_line(page, "No hang on a lock: %s.",
			  hang->chain_count
				  ? "no wait for one lasted from the first look to the second"
				  : "no thread waits for one");
	} else if (!chain_is_dead(hang->chains[0])) {
		page_line(page,
			  "No deadlock was found, but threads have waited for a lock all along.");
	}
}

void hang_print(struct page *page, struct names *names, const struct hang *hang, const char *target)
{
	size_t count = 0;

	for (size_t i = 0; i < hang->count; i++)
		count += hang->threads[i]->is_wanted;
	page_line(page, "splat hang  %s  %zu thread%s, looked at twice, %s apart", target, count,
		  units_plural(count), units_time(hang->watched_ns).text);
	print_answer(page, names, hang);
	for (size_t i = 0; i < hang->chain_count; i++) {
		page_end_line(page);
		print_chain(page, names, hang->chains[i], true);
	}
	print_unchained(page, names, hang, hang->chain_count ? "the other threads" : "the threads");
}

static bool has_any_wait_ended(const struct model *model)
{
	CLEANUP(table_clear) struct table table = { 0 };

	table_build(&table, model, BY_SYSTEM, NULL, false);
	return table.count && table.rows[0].stats.wait.count;
}

/* The chain of the task that an explanation of an open wait is about, or NULL. */
static const struct wait_chain *explained_chain(const struct snapshot *snapshot)
{
	const struct explanation *explanation = snapshot->explanation;

	if (!explanation || explanation->record->finished || explanation->record->is_hold)
		return NULL;

	const struct seen_thread *thread =
		map_get(&snapshot->open_waits->by_tid, explanation->record->task.tid, 0);

	return thread ? thread->chain : NULL;
}

/* The analysis shows the cycle itself. */
static void print_behind_cycle(struct page *page, struct names *names,
			       const struct wait_chain *chain)
{
	CLEANUP(groups_clear) struct groups groups = { 0 };

	for (size_t i = chain->root_count; i < chain->count; i++)
		groups_add(&groups, chain->threads[i]);
	print_section(page, names, &groups, "behind the deadlock");
}

void open_waits_print_deadlock(struct page *page, const struct snapshot *snapshot)
{
	print_chain(page, snapshot->names, explained_chain(snapshot), true);
}

void open_waits_print(struct page *page, const struct snapshot *snapshot)
{
	const struct hang *hang = snapshot->open_waits;

	if (!hang || !hang->count)
		return;

	uint64_t least_ns = has_any_wait_ended(snapshot->model) ? OPEN_WAIT_LONG_NS : 0;
	const struct wait_chain *explained = explained_chain(snapshot);

	for (size_t i = 0; i < hang->chain_count; i++) {
		const struct wait_chain *chain = hang->chains[i];

		if ((chain->longest_ns < least_ns && !chain_is_dead(chain)) ||
		    (chain == explained && snapshot->explanation->is_from_look))
			continue;
		if (chain == explained && snapshot->explanation->cycle_length) {
			print_behind_cycle(page, snapshot->names, chain);
		} else {
			page_end_line(page);
			print_chain(page, snapshot->names, chain, chain != explained);
		}
	}
	if (!least_ns)
		print_unchained(page, snapshot->names, hang, "other waits that have not ended");
}
