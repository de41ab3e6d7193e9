/* SPDX-License-Identifier: GPL-2.0 */
/* The lives of locks. */
#pragma once

#include <sys/queue.h>

#include "model/record.h"

struct thread;

struct lock {
	struct lock_info info;
	uint64_t key[2];
	struct cell *cells;
	LIST_HEAD(, hold) holds;
	/* Blocking calls, oldest first, whether or not they turn out to wait. */
	TAILQ_HEAD(call_queue, call) queue;
	/* Those of them that wait to write an rwlock. */
	struct call_queue writers;
	/* NULL unless it has been held with calls in the queue. */
	struct ledger *ledger;
	/* The ledger's clock has run up to here. */
	uint64_t charged_ns;
	uint64_t released_ns;
	struct waker releaser;
	/* When a task last let go of a read lock that it was not known to have, or 0. */
	uint64_t strangely_released_ns;
	/* How many locks it adds to its class: 0 if it is among the folded ones already. */
	uint32_t lock_count;
	/* Set once it is folded, or if it was before. Otherwise see class_of_lock(). */
	const struct lock_class *class;
	/* For a class's folded locks: the one row that stands for those of all classes. */
	const struct lock *shown_as;
	/* Of an rwlock: the time with at least one holder. */
	uint64_t held_since_ns;
	uint64_t held_ns;
	struct record *worst;
	/* NULL unless it was nested with others, and their order is checked. */
	struct order_node *order_node;
	uint32_t cell_count;
	uint32_t hold_count;
	/* Calls and holds that point here. */
	uint32_t users;
	/* Acquisitions, and the exclusive ones among them; only differences count. */
	uint32_t taken;
	uint32_t written;
	uint32_t waiting;
	uint32_t deepest_queue;
	/* The model's count of gaps when this lock's state was last sure. */
	uint32_t sure_at;
	/* The last name that an event gave it. */
	place_id last_name;
	/* Where its first recent cell in the last interval may be. */
	uint32_t first_recent;
	/* It passes the filters. */
	bool selected : 1;
	/* Its origin is where it was initialised. */
	bool initialised : 1;
	/* Its memory was freed while its order was checked, so the origin may be another lock's. */
	bool was_freed : 1;
	/* Its cells are in model.cells. */
	bool indexed : 1;
	/* Its holders become known only when they hand it over. */
	bool sparse : 1;
	bool handed_over : 1;
	/* One of its holds has no task. */
	bool has_unnamed_hold : 1;
	/* It may have holds whose release will be seen only if someone waits. */
	bool has_unwatched_hold : 1;
	/* It has been unlocked by a task that did not hold it. */
	bool passed_around : 1;
	/* The thread that forked this process held it. The child may unlock it, or only reset it.
	 */
	bool is_inherited : 1;
	/* Only while folding. */
	bool victim : 1;
	uint8_t rank;
};

struct lock_ref {
	enum lock_type type;
	uint64_t address;
	uint64_t shared;
	place_id name;
	place_id site;
	bool uncounted;
};

static inline struct lock_ref lock_ref_of(const struct event *event)
{
	const struct lock_event *lock = &event->lock;

	return (struct lock_ref){
		op_table[event->op].type,      lock->address, lock->shared, lock->name, lock->site,
		event->flags & EVENT_UNCOUNTED
	};
}

/* Whether a lock's name says only that it lies on a stack. */
bool lock_name_is_stack(const struct model *model, place_id name);
/* NULL if it has no current life. */
struct lock *lock_find(const struct model *model, const struct thread *thread,
		       const struct lock_ref *ref);
/* Makes it if need be. NULL for a kind of lock that is not followed. */
struct lock *lock_use(struct model *model, struct thread *thread, const struct lock_ref *ref);
/* The copy that a new process has of its parent's lock. */
struct lock *lock_inherit(struct model *model, const struct thread *child, const struct lock *lock);
void lock_on_init(struct model *model, const struct thread *thread, const struct lock_ref *ref);
void lock_on_destroy(struct model *model, const struct thread *thread, const struct lock_ref *ref);
struct lock *lock_create_other(struct model *model, bool uncounted);
struct lock *lock_by_id(const struct model *model, uint64_t id);
/* Its cells must be gone, and the caller takes it out of model->locks. */
void lock_destroy(struct model *model, struct lock *lock);
/* Frees the locks that were initialised and never used. */
void locks_forget_unused(struct model *model);
