// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"
#include "model/state.h"

#define LIMIT_MIN 256
/* A closed ledger keeps room for this many entries, for the next lock that needs one. */
#define SPARE_ENTRIES 16

void ledger_open(struct model *model, struct lock *lock)
{
	struct ledger *ledger = LIST_FIRST(&model->spare_ledgers);

	if (ledger) {
		LIST_REMOVE(ledger, link);
	} else {
		ledger = mem_alloc(1, sizeof(*ledger));
		model->bytes += sizeof(*ledger) + BLOCK_OVERHEAD;
	}
	ledger->lock = lock;
	ledger->now = (struct ledger_mark){ 0 };
	ledger->weight = 0;
	ledger->remainder_ns = 0;
	ledger->limit = LIMIT_MIN;
	LIST_INSERT_HEAD(&model->ledgers, ledger, link);
	lock->ledger = ledger;
}

static void set_capacity(struct model *model, struct ledger *ledger, size_t capacity)
{
	model->bytes += (capacity - ledger->capacity) * sizeof(struct ledger_entry);
	ledger->entries = mem_resize(ledger->entries, capacity, sizeof(struct ledger_entry));
	ledger->capacity = capacity;
}

static void ledger_close(struct model *model, struct ledger *ledger)
{
	struct hold *hold = LIST_FIRST(&ledger->lock->holds);

	ledger_settle(model, ledger);
	if (hold) {
		hold->entered_clock = 0;
		hold->entered_weight = 0;
	}
	ledger->lock->ledger = NULL;
	ledger->count = 0;
	if (ledger->capacity > SPARE_ENTRIES)
		set_capacity(model, ledger, SPARE_ENTRIES);
	LIST_REMOVE(ledger, link);
	LIST_INSERT_HEAD(&model->spare_ledgers, ledger, link);
}

void ledger_tidy(struct model *model, struct lock *lock)
{
	struct ledger *ledger = lock->ledger;

	if (TAILQ_EMPTY(&lock->queue) && lock->hold_count <= 1) {
		ledger_close(model, ledger);
	} else if (ledger->count + ledger->wait_count >= ledger->limit) {
		ledger_settle(model, ledger);
		ledger_compact(model, ledger);
		/* The next time must be worth a visit to every entry, holder and waiter. */
		ledger->limit = LIMIT_MIN + 2 * ledger->count + lock->users;
	}
}

void ledgers_destroy(struct model *model)
{
	for (struct ledger *ledger = LIST_FIRST(&model->spare_ledgers), *next; ledger;
	     ledger = next) {
		next = LIST_NEXT(ledger, link);
		free(ledger->entries);
		free(ledger);
	}
}

void ledger_advance(struct ledger *ledger, uint64_t ns)
{
	const struct lock *lock = ledger->lock;
	uint64_t due_ns = ledger->remainder_ns + ns;
	uint64_t ticks = lock->hold_count > 1 ? due_ns / lock->hold_count : due_ns;

	ledger->remainder_ns = due_ns - ticks * lock->hold_count;
	ledger->now.clock += ticks;
	ledger->now.held_ns += ns;
	ledger->now.shared_ns += ticks * lock->hold_count;
	ledger->now.unnamed_ns += lock->has_unnamed_hold ? ticks : 0;
	ledger->weight += ticks * MAX(lock->waiting, 1U);
}

/* Writes a hold's entries backwards from `to`. */
struct entry_writer {
	struct model *model;
	struct ledger *ledger;
	uint64_t to;
};

static void write_entry(void *context, const struct share *share)
{
	struct entry_writer *writer = context;
	struct ledger *ledger = writer->ledger;
	struct ledger_entry *last = ledger->count ? &ledger->entries[ledger->count - 1] : NULL;

	writer->to -= share->ns;
	if (last && last->from + last->share.ns == writer->to &&
	    share_is_like(&last->share, share)) {
		last->share.ns += share->ns;
		last->written = ledger->now.clock;
		return;
	}
	if (!ledger->entries || ledger->count == ledger->capacity)
		set_capacity(writer->model, ledger, MAX(2 * ledger->capacity, 2));
	ledger->entries[ledger->count++] =
		(struct ledger_entry){ *share, writer->to, ledger->now.clock };
}

/* When the part of a hold that has no entry began. It is never empty, so that it has a phase. */
static uint64_t unentered_from_ns(const struct hold *hold, uint64_t to_ns)
{
	return MIN(hold->entered_ns, sub_or_zero(to_ns, 1));
}

void ledger_enter(struct model *model, struct hold *hold, uint64_t to_ns)
{
	struct ledger *ledger = hold->lock->ledger;
	struct entry_writer writer = { model, ledger, ledger->now.clock };

	if (hold->entered_clock != ledger->now.clock)
		shares_of_hold(hold, unentered_from_ns(hold, to_ns), to_ns,
			       ledger->now.clock - hold->entered_clock, write_entry, &writer);
	hold->weight += ledger->weight - hold->entered_weight;
	hold->entered_clock = ledger->now.clock;
	hold->entered_weight = ledger->weight;
	hold->entered_ns = to_ns;
}

/* The number of the first entry that a wait which began at `from` may overlap. */
static size_t first_since(const struct ledger *ledger, uint64_t from)
{
	size_t low = 0;
	size_t high = ledger->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (ledger->entries[middle].written <= from)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

size_t ledger_size_since(const struct ledger *ledger, uint64_t from)
{
	return ledger->count - first_since(ledger, from) + ledger->lock->hold_count;
}

static uint64_t unentered_overlap(const struct hold *hold, struct clock_range range)
{
	return sub_or_zero(range.to, MAX(hold->entered_clock, range.from));
}

void ledger_gather(const struct ledger *ledger, struct clock_range range, struct shares *shares)
{
	const struct lock *lock = ledger->lock;

	for (size_t i = first_since(ledger, range.from); i < ledger->count; i++) {
		struct share share = ledger->entries[i].share;

		share.ns = entry_overlap(&ledger->entries[i], range);
		shares_add(shares, &share);
	}
	for (const struct hold *hold = LIST_FIRST(&lock->holds); hold;
	     hold = LIST_NEXT(hold, lock_link)) {
		uint64_t ns = unentered_overlap(hold, range);

		if (ns)
			shares_add_hold(shares, hold, unentered_from_ns(hold, lock->charged_ns),
					lock->charged_ns, ns);
	}
}

/*
 * A wait's overlaps come to a little more than its length, by the probes' cost, or differ from it
 * by rounding. This puts the difference on its latest holders' cells at once, ahead of the rest,
 * and returns the part that no cell could take.
 */
static int64_t correct_latest(struct model *model, struct ledger *ledger, struct clock_range range,
			      int64_t difference_ns)
{
	struct lock *lock = ledger->lock;
	int64_t unnamed_ns = 0;
	uint64_t entered_ns = 0;

	for (struct hold *hold = LIST_FIRST(&lock->holds);
	     hold && entered_ns < (uint64_t)llabs(difference_ns);
	     hold = LIST_NEXT(hold, lock_link)) {
		entered_ns += unentered_overlap(hold, range);
		ledger_enter(model, hold, lock->charged_ns);
	}
	for (size_t i = ledger->count; difference_ns && i-- > 0;) {
		const struct ledger_entry *entry = &ledger->entries[i];
		int64_t overlap_ns = (int64_t)entry_overlap(entry, range);
		int64_t ns = overlap_ns ? MAX(difference_ns, -overlap_ns) : 0;

		difference_ns -= ns;
		if (!entry->share.task)
			unnamed_ns += ns;
		else if (ns)
			cell_add_caused(model, lock, share_cell(model, lock, &entry->share),
					&(struct part){ entry->share.activity, (uint64_t)ns }, 0);
	}
	return unnamed_ns + difference_ns;
}

uint64_t ledger_defer(struct model *model, struct ledger *ledger, const struct ledger_mark *start,
		      const struct ledger_wait *wait)
{
	uint64_t unnamed_ns = MIN(wait->unnamed_ns, wait->total_ns);
	uint64_t shared_ns = ledger->now.shared_ns - start->shared_ns;

	if (wait->range.from == wait->range.to)
		return wait->total_ns;
	ledger->waits = mem_grow(ledger->waits, ledger->wait_count, sizeof(wait->range));
	ledger->waits[ledger->wait_count++] = wait->range;
	return unnamed_ns + (ledger->now.unnamed_ns - start->unnamed_ns) +
	       (uint64_t)correct_latest(model, ledger, wait->range,
					(int64_t)(wait->total_ns - unnamed_ns - shared_ns));
}
