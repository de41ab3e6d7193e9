// SPDX-License-Identifier: GPL-2.0
#include "view/order_view.h"

#include <inttypes.h>

#include "base/mem.h"
#include "model/lock_order.h"
#include "view/analysis_text.h"
#include "view/document.h"
#include "view/units.h"

/* Why a cycle may have been missed, or NULL. */
static const char *find_gap(const struct snapshot *snapshot, const struct lock_order *order)
{
	struct quality quality = model_quality(snapshot->model);

	if (snapshot->status->futex_from_ns)
		return "the probes came out before the end; --max-overhead 0 keeps them in";
	if (quality.lost || quality.is_incomplete)
		return "some lock calls were not seen";
	if (order->has_forgotten)
		return "older orders were forgotten at the memory cap; raise --max-memory";
	return order->is_cut ? "there were too many to go through" : NULL;
}

static void print_step(struct page *page, struct names *names, const char *topic,
		       const struct lock_info *lock, bool is_read, place_id at)
{
	AUTO_FREE char *name = label_lock(names, lock);
	AUTO_FREE char *site = label_site(names, at);

	page_put(page, "    %-12s%s", topic, name);
	if (!lock->name && lock->origin)
		page_put(page, " at 0x%" PRIx64, lock->address);
	if (lock->type == LOCK_RWLOCK)
		page_put(page, " to %s", is_read ? "read" : "write");
	page_line(page, ", in %s", site);
}

static void print_cycle(struct page *page, struct names *names, const struct order_cycle *cycle)
{
	bool may_be_reused = false;

	page_title(page, STYLE_TITLE, "## lock order: a cycle of %zu locks could deadlock ##",
		   cycle->length);
	for (const struct order_edge *edge = cycle->edges; edge < cycle->edges + cycle->length;
	     edge++) {
		AUTO_FREE char *task = label_task(names, edge->task.comm, edge->task.tid);

		page_line(page, "  %s", task);
		print_step(page, names, "took", &edge->held, edge->holds_read, edge->held_at);
		print_step(page, names, "and then", &edge->wanted, edge->wants_read,
			   edge->wanted_at);
		may_be_reused |= edge->may_be_reused;
	}
	if (may_be_reused)
		page_wrap(
			page, 2,
			"  Not all were seen to be initialised: if one's memory was reused in between, this is no cycle.");
}

void order_print(struct page *page, const struct snapshot *snapshot)
{
	const struct lock_order *order = model_lock_order(snapshot->model);

	if (!order)
		return;

	const char *gap = find_gap(snapshot, order);

	for (size_t i = 0; i < MAX(order->cycle_count, 1); i++) {
		if (page->line)
			page_end_line(page);
		if (order->cycle_count)
			print_cycle(page, snapshot->names, &order->cycles[i]);
	}
	if (order->cycle_count)
		analysis_print_sentence(
			page,
			"Threads that do these things at the same time wait for each other for ever.",
			"Usual fix: take the locks in one order everywhere, or use a trylock and back off.");
	else if (order->nestings)
		page_line(page, "Lock order: no cycle in %" PRIu64 " nesting%s of locks.",
			  order->nestings, units_plural(order->nestings));
	else
		page_line(
			page,
			"Lock order: no thread was seen to ask for a lock while it held another.");
	if (gap)
		page_wrap(page, 2, "  A cycle may have been missed: %s.", gap);
}

static void put_edge(struct json *json, struct names *names, const struct order_edge *edge)
{
	AUTO_FREE char *held = label_lock(names, &edge->held);
	AUTO_FREE char *wanted = label_lock(names, &edge->wanted);

	json_break(json);
	json_open(json, NULL, '{');
	json_string(json, "held", held);
	json_string(json, "wanted", wanted);
	json_nonzero(json, "pid", edge->task.pid);
	json_nonzero(json, "tid", edge->task.tid);
	json_string(json, "comm", names_text(names, edge->task.comm));
	document_site(json, "held_at", names, edge->held_at);
	document_site(json, "wanted_at", names, edge->wanted_at);
	json_address(json, "held_address", edge->held.address);
	json_address(json, "wanted_address", edge->wanted.address);
	json_bool(json, "held_read", edge->holds_read);
	json_bool(json, "wanted_read", edge->wants_read);
	json_bool(json, "may_be_reused", edge->may_be_reused);
	json_close(json, '}');
}

void order_document(struct json *json, const struct snapshot *snapshot)
{
	const struct lock_order *order = model_lock_order(snapshot->model);

	if (!order) {
		json_null(json, "lock_order");
		json_null(json, "lock_order_complete");
		return;
	}
	json_open(json, "lock_order", '[');
	for (size_t i = 0; i < order->cycle_count; i++) {
		json_open(json, NULL, '{');
		json_open(json, "edges", '[');
		for (size_t j = 0; j < order->cycles[i].length; j++)
			put_edge(json, snapshot->names, &order->cycles[i].edges[j]);
		json_close(json, ']');
		json_close(json, '}');
	}
	json_close(json, ']');
	json_bool(json, "lock_order_complete", !find_gap(snapshot, order));
}
