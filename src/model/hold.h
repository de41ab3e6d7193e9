/* SPDX-License-Identifier: GPL-2.0 */
/* Who holds what. */
#pragma once

#include <sys/queue.h>

#include "model/model.h"

struct call;
struct thread;

LIST_HEAD(hold_list, hold);

struct hold {
	struct lock *lock;
	struct task *task;
	/* NULL if it is not counted. */
	struct cell *cell;
	LIST_ENTRY(hold) lock_link;
	LIST_ENTRY(hold) owner_link;
	/* 0 if the acquisition was not seen. */
	uint64_t start_ns;
	/* Its thread's probes_ns at the start, less the cost of the probes at its own two ends. */
	uint64_t start_probes_ns;
	/* Its length times the waiters that it had. */
	uint64_t weight;
	/* Up to where the lock's ledger has entries for it: in time, clock and weight. */
	uint64_t entered_ns;
	uint64_t entered_clock;
	uint64_t entered_weight;
	place_id site;
	uint32_t depth;
	/* Its engine has promised to report the release, with or without waiters. */
	bool is_watched;
	bool is_read;
};

/* A release that has changed the lock's state and is still to be counted. */
struct release {
	/* A copy. Its start is 0 if the release has no duration. */
	struct hold hold;
	uint64_t end_ns;
	uint64_t duration_ns;
	bool selected;
	/* Of a recursive mutex, which stays held. */
	bool is_inner;
	/* Its acquisition was seen, in the parent before a fork. */
	bool is_inherited;
};

/* `task` may be NULL. The hold has no start and is not counted, until the caller says otherwise. */
struct hold *hold_add(struct model *model, struct lock *lock, struct task *task, bool is_read);
/* Someone has probably taken the lock. Keeps those who wait on from counting it as free. */
void hold_add_unknown(struct model *model, struct lock *lock, bool is_read);
void hold_remove(struct model *model, struct hold *hold);
/* Removes a hold whose release will not be seen. */
void hold_abandon(struct model *model, struct hold *hold);
void holds_abandon(struct model *model, struct hold_list *holds);
struct hold *hold_of(const struct lock *lock, const struct task *task);
/* The caller's own hold, if the call takes a recursive lock once more; else NULL. */
struct hold *hold_reentered(const struct call *call);
/* Abandons the holds that cannot go on now that the lock is taken this way. */
void holds_displace(struct model *model, struct lock *lock, bool is_read);
/* A reader that another task's unlock may have ended. */
bool hold_is_unsure(const struct hold *hold);
/* Abandons the holds that a new call shows to be over, though no unlock has ended them. */
void holds_check(struct model *model, const struct call *call);
void hold_on_acquired(struct model *model, const struct call *call);
void hold_on_release(struct model *model, struct thread *thread, const struct event *event);
/* The release with which a condition wait begins; `retake` keeps it pending. */
void hold_release_for_wait(struct model *model, struct call *retake, const struct event *event);
void hold_settle_release(struct model *model, struct call *retake);
void hold_undo_release(struct model *model, struct call *retake);
/* Up to now, less the probes at its ends and those that its task hit meanwhile.
 */
uint64_t hold_duration_ns(const struct model *model, const struct hold *hold, bool at_own_unlock);
void hold_report(struct model *model, const struct hold *hold, uint64_t end_ns,
		 uint64_t duration_ns, stack_id stack);
void lock_note_release(struct model *model, struct lock *lock, const struct thread *thread,
		       const struct event *event);
