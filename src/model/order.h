/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The graph behind lock_order.h. Its nodes are lives of locks, and not classes as in the kernel's
 * lockdep, since nobody can annotate the program that takes two locks of one class in a safe order.
 * It is searched at the end, and whenever it has to be made smaller.
 */
#pragma once

#include "base/map.h"
#include "base/nesting.h"
#include "model/lock_order.h"

struct call;
struct lock;
struct thread;

/* It outlives its lock for as long as a nesting has it. */
struct order_node {
	struct lock_info info;
	/* Not info.id: memory that is freed and used again is one lock, but another node. */
	uint64_t id;
	/* For a lock in order_graph.heap: its address space, and the next lock in its granule. */
	uint64_t image;
	struct lock *neighbour;
	/* The serial of the first nesting after its end; UNKNOWN while it lives. */
	uint64_t end_serial;
	/* Its lock and its nestings. */
	uint32_t users;
	/* Only during a search: its place among the nodes, plus one. */
	uint32_t number;
	bool is_selected : 1;
	bool is_initialised : 1;
	/* It is among the first at its sites, so the memory cap spares it. */
	bool is_kept : 1;
	/* Other tasks than its holders unlock it: it is a signal, and not a lock. */
	bool is_passed_around : 1;
};

struct order_step {
	struct order_node *node;
	place_id site;
	bool is_read;
	/* Of one that is wanted: other readers keep it out too, as soon as a writer queues. */
	bool is_behind_writers;
};

/* A lock that was asked for, and all that the task held then. The first sites stand for all. */
struct nesting {
	uint64_t serial;
	struct actor task;
	struct order_step wanted;
	/* The task has turned out to hold a lock that is not among these. */
	bool is_void;
	uint32_t held_count;
	struct order_step held[];
};

struct order_graph {
	struct lock_order result;
	/* By rising serial. */
	struct nesting **nestings;
	size_t count;
	/* Those that are not void, by what they want and a hash of what they hold. */
	struct map index;
	/* By address space and granule, the first of the heap's locks that have a node. */
	struct map heap;
	uint64_t last_node_id;
	/* How many nestings each of the first pairs of sites has had. */
	struct map site_pairs;
	uint32_t kept_count;
	/* The classes and sites of each edge in `result`, as hashes. */
	struct map reported;
	/* What it takes now, and took when it was last made smaller. */
	size_t bytes;
	size_t left_bytes;
	/* What the EVENT_ORDERs so far have said that their task holds. They count as users. */
	struct order_step told[ORDER_HOLDS_MAX];
	uint32_t told_count;
};

/* Only with model_config.check_order: the call may have to wait, and its thread holds a lock. */
void order_on_call(struct model *model, const struct call *call);
void order_on_event(struct model *model, const struct event *event);
/* The thread has let go of a lock that it was not known to hold. */
void order_on_unseen_hold(struct model *model, struct thread *thread);
void order_end_lock(struct model *model, struct lock *lock);
void order_destroy(struct model *model);

/* order_heap.c. The lock has a node. */
void order_heap_add(struct order_graph *graph, struct lock *lock, uint64_t image);
void order_heap_remove(struct order_graph *graph, const struct lock *lock);
void order_on_free(struct model *model, const struct thread *thread,
		   const struct lock_event *block);

/* order_search.c. Adds the cycles that are new to graph->result. */
void order_search(struct order_graph *graph, struct grouping *grouping);
