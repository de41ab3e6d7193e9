/* SPDX-License-Identifier: GPL-2.0 */
/* A call that has to wait. */
#pragma once

#include "model/call.h"

void wait_begin(struct model *model, struct call *call);
/* The call has woken. If its lock has no holders, the last release during the call did that. */
void wait_note_waker(struct call *call);
/* Counts and reports it. */
void wait_end(struct model *model, struct call *call, bool acquired);
/* Undoes wait_begin(), however the wait ends. */
void wait_leave(struct model *model, struct call *call);
uint64_t wait_duration_ns(const struct model *model, const struct call *call);

/* record.c */

struct record *record_of_wait(const struct model *model, const struct call *call,
			      enum wait_outcome outcome);
/* The same at no cost, for all that is not hand-off is put down to an unknown holder. */
struct record *record_without_holders(const struct model *model, const struct call *call,
				      enum wait_outcome outcome, uint64_t handoff_ns);
/* Gives such a record its holders. */
void record_set_holders(const struct model *model, struct record *record, const struct lock *lock,
			const struct shares *shares);
/* Replaces a record that the model keeps. `record` may be NULL. */
void record_keep(struct model *model, struct record **slot, struct record *record);
