// SPDX-License-Identifier: GPL-2.0
/* The work on a ledger that is done for many waits at once, see ledger.h. */
#include "base/mem.h"
#include "model/state.h"

/* If a ledger has more entries after merging, they lose their detail, and then their tasks. */
#define ENTRIES_MAX 131072

/* Values of the clock in rising order. sums[n] is the sum of the first n. */
struct points {
	uint64_t *values;
	uint64_t *sums;
	size_t count;
};

static int compare_values(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static size_t count_below(const struct points *points, uint64_t value)
{
	size_t low = 0;
	size_t high = points->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (points->values[middle] < value)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The starts or the ends of the deferred waits. */
static struct points points_of_waits(const struct ledger *ledger, bool starts)
{
	size_t count = ledger->wait_count;
	struct points points = { mem_alloc(count, sizeof(uint64_t)),
				 mem_alloc(count + 1, sizeof(uint64_t)), count };

	for (size_t i = 0; i < count; i++)
		points.values[i] = starts ? ledger->waits[i].from : ledger->waits[i].to;
	if (starts)
		qsort(points.values, count, sizeof(uint64_t), compare_values);
	for (size_t i = 0; i < count; i++)
		points.sums[i + 1] = points.sums[i] + points.values[i];
	return points;
}

static void points_clear(struct points *points)
{
	free(points->values);
	free(points->sums);
}

/* How far `value` is past the points below it, in total. */
static uint64_t distance_past(const struct points *points, uint64_t value)
{
	size_t count = count_below(points, value);

	return count * value - points->sums[count];
}

/* Goes through a ledger's entries in the order of their starts. */
struct sweep {
	const struct ledger *ledger;
	struct points starts;
	struct points ends;
	/* How many waits have ended, and a Fenwick tree of those by the rank of their starts. */
	size_t ended;
	uint32_t *tree;
	/* For each cell, its entry that reaches furthest so far. */
	struct map furthest;
};

/* How much of all waits lies before `value`. */
static uint64_t waited_before(const struct sweep *sweep, uint64_t value)
{
	return distance_past(&sweep->starts, value) - distance_past(&sweep->ends, value);
}

static void sweep_to(struct sweep *sweep, uint64_t value)
{
	const struct ledger *ledger = sweep->ledger;

	for (; sweep->ended < ledger->wait_count && ledger->waits[sweep->ended].to <= value;
	     sweep->ended++) {
		for (size_t i = count_below(&sweep->starts, ledger->waits[sweep->ended].from) + 1;
		     i <= ledger->wait_count; i += i & -i)
			sweep->tree[i]++;
	}
}

/* How many waits overlap this entry, and none of its cell's earlier ones. */
static uint64_t count_new_waits(struct sweep *sweep, const struct cell *cell,
				struct ledger_entry *entry)
{
	const struct ledger_entry *before = map_get(&sweep->furthest, (uintptr_t)cell, 0);
	uint64_t reached = before ? before->from + before->share.ns : 0;
	uint64_t to = entry->from + entry->share.ns;

	if (to <= reached)
		return 0;
	map_put(&sweep->furthest, (uintptr_t)cell, 0, entry);
	sweep_to(sweep, entry->from);

	/* Those are the waits that began since `reached`, but for the ones that are over. */
	size_t older = count_below(&sweep->starts, reached);
	size_t over = sweep->ended;

	for (size_t i = older; i; i -= i & -i)
		over -= sweep->tree[i];
	return count_below(&sweep->starts, to) - older - over;
}

static int compare_starts(const void *left, const void *right)
{
	const struct ledger_entry *a = *(struct ledger_entry *const *)left;
	const struct ledger_entry *b = *(struct ledger_entry *const *)right;

	return a->from == b->from ? (a > b) - (a < b) : compare_values(&a->from, &b->from);
}

static void blame_holders(struct model *model, struct ledger *ledger)
{
	AUTO_FREE struct ledger_entry **order =
		mem_alloc(ledger->count, sizeof(struct ledger_entry *));
	AUTO_FREE uint32_t *tree = mem_alloc(ledger->wait_count + 1, sizeof(*tree));
	struct sweep sweep = { ledger, points_of_waits(ledger, true),
			       points_of_waits(ledger, false), .tree = tree };

	for (size_t i = 0; i < ledger->count; i++)
		order[i] = &ledger->entries[i];
	qsort(order, ledger->count, sizeof(struct ledger_entry *), compare_starts);
	for (size_t i = 0; i < ledger->count; i++) {
		struct ledger_entry *entry = order[i];
		struct part part = { entry->share.activity,
				     waited_before(&sweep, entry->from + entry->share.ns) -
					     waited_before(&sweep, entry->from) };

		if (!part.ns || !entry->share.task)
			continue;

		struct cell *cell = share_cell(model, ledger->lock, &entry->share);

		cell_add_caused(model, ledger->lock, cell, &part,
				count_new_waits(&sweep, cell, entry));
	}
	points_clear(&sweep.starts);
	points_clear(&sweep.ends);
	map_clear(&sweep.furthest, NULL);
}

static void complete_worst(struct model *model, struct ledger *ledger)
{
	struct lock *lock = ledger->lock;
	struct record *record = record_copy(lock->worst);
	struct shares shares = { 0 };

	ledger_gather(ledger, ledger->worst.range, &shares);
	shares_add(&shares, &(struct share){ .ns = ledger->worst.unnamed_ns,
					     .activity.cause = CAUSE_UNKNOWN });
	shares_fit(&shares, ledger->worst.total_ns);
	record_set_holders(model, record, lock, &shares);
	record_keep(model, &lock->worst, record);
	shares_clear(&shares);
	ledger->has_worst = false;
}

void ledger_settle(struct model *model, struct ledger *ledger)
{
	struct lock *lock = ledger->lock;

	if (ledger->has_worst)
		complete_worst(model, ledger);
	if (!ledger->wait_count)
		return;
	for (struct hold *hold = LIST_FIRST(&lock->holds); hold; hold = LIST_NEXT(hold, lock_link))
		ledger_enter(model, hold, lock->charged_ns);
	blame_holders(model, ledger);
	free(ledger->waits);
	ledger->waits = NULL;
	ledger->wait_count = 0;
}

void ledgers_settle(const struct model *model)
{
	for (struct ledger *ledger = LIST_FIRST(&model->ledgers); ledger;
	     ledger = LIST_NEXT(ledger, link))
		ledger_settle((struct model *)model, ledger);
}

/* The starts of the waits under way, without sums. */
static struct points points_of_queue(const struct lock *lock)
{
	struct points points = { 0 };

	for (const struct call *call = TAILQ_FIRST(&lock->queue); call && call->is_marked;
	     call = TAILQ_NEXT(call, queue_link)) {
		points.values = mem_grow(points.values, points.count, sizeof(uint64_t));
		points.values[points.count++] = call->mark.clock;
	}
	return points;
}

/*
 * The starts of the waits under way cut the clock into stretches, and every wait that is yet to end
 * covers a stretch wholly or not at all. So within one, an entry may lie anywhere, and like entries
 * can be one.
 */
static void merge_entries(struct ledger *ledger, const struct points *starts)
{
	struct map merged = { 0 };
	size_t kept = 0;

	for (size_t i = 0; starts->count && i < ledger->count; i++) {
		struct ledger_entry entry = ledger->entries[i];

		entry.share.ns =
			entry_overlap(&entry, (struct clock_range){ starts->values[0], UNKNOWN });
		entry.from = MAX(entry.from, starts->values[0]);
		if (!entry.share.ns)
			continue;

		size_t next = count_below(starts, entry.from + 1);
		uint64_t from = starts->values[next - 1];
		uint64_t to = next < starts->count ? starts->values[next] : ledger->now.clock;
		uint64_t hash = share_hash(&entry.share);
		struct ledger_entry *like = map_get(&merged, hash, next);

		if (entry.from + entry.share.ns > to) {
			ledger->entries[kept++] = entry;
		} else if (like && share_is_like(&like->share, &entry.share) &&
			   like->share.ns + entry.share.ns <= to - from) {
			like->from = from;
			like->share.ns += entry.share.ns;
		} else {
			map_put(&merged, hash, next, &ledger->entries[kept]);
			ledger->entries[kept++] = entry;
		}
	}
	ledger->count = kept;
	map_clear(&merged, NULL);
}

void ledger_compact(struct model *model, struct ledger *ledger)
{
	struct points starts = points_of_queue(ledger->lock);

	merge_entries(ledger, &starts);
	if (ledger->count > ENTRIES_MAX) {
		for (size_t i = 0; i < ledger->count; i++)
			activity_drop_detail(&ledger->entries[i].share.activity);
		merge_entries(ledger, &starts);
	}
	if (ledger->count > ENTRIES_MAX) {
		for (size_t i = 0; i < ledger->count; i++) {
			struct share *share = &ledger->entries[i].share;

			if (share->task)
				share->task = other_task_of(model, share->task->process);
		}
		merge_entries(ledger, &starts);
	}
	points_clear(&starts);
}
