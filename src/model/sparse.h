/* SPDX-License-Identifier: GPL-2.0 */
/* The events of a producer that sees only contention. */
#pragma once

#include "model/model.h"

struct thread;

void sparse_on_wait(struct model *model, const struct event *event);
void sparse_on_wait_end(struct model *model, const struct event *event);
/* Ends the wait that the thread was found in at the attach, if it still has one. */
void sparse_end_unseen_wait(struct model *model, struct thread *thread, const struct event *event);
void sparse_on_handover(struct model *model, const struct event *event);
void sparse_on_owner(struct model *model, const struct event *event);
void sparse_on_summary(struct model *model, const struct event *event);
