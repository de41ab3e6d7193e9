/* SPDX-License-Identifier: GPL-2.0 */
/* A lock's queue of calls, and who kept them waiting. */
#pragma once

#include "model/ledger.h"

enum wait_outcome {
	WAIT_OPEN,
	WAIT_FAILED,
	WAIT_ACQUIRED,
};

void queue_join(struct call *call);
void queue_leave(struct model *model, struct call *call);
/* For queue_charge(). */
void queue_charge_holds(struct model *model, struct lock *lock);
/* Charges the hold's lock, and brings the hold's entries and weight up to now. */
void queue_charge_fully(struct model *model, struct hold *hold);
/* Call it before a reader's thread begins to do something else. */
void queue_charge_reader(struct model *model, struct hold *hold);

/*
 * Fills `shares` with those of a call's wait up to now, and returns the rest of duration_ns: the
 * hand-off. It charges nothing, as a holder's site may be known only at its release.
 */
uint64_t queue_gather(const struct model *model, const struct call *call, uint64_t duration_ns,
		      enum wait_outcome outcome, struct shares *shares);
/* How much work that is. */
size_t queue_gather_size(const struct call *call);
/* A call's wait up to now, as its lock's ledger takes it. The call must be marked. */
struct ledger_wait queue_wait(const struct model *model, const struct call *call,
			      uint64_t duration_ns, enum wait_outcome outcome);
