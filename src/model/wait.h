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

/* In record.c. From model->gathered, which the call's wait has just filled. */
struct record *record_of_wait(const struct model *model, const struct call *call, bool acquired);
/* Replaces a record that the model keeps. `record` may be NULL. */
void record_keep(struct model *model, struct record **slot, struct record *record);
