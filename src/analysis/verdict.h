/* SPDX-License-Identifier: GPL-2.0 */
/* Names the cause of a wait or hold, where the evidence supports one. */
#pragma once

#include "analysis/explain.h"

/* Fills CAUSE_COUNT figures that add up to the record's duration. */
void breakdown_of(const struct record *record, uint64_t *breakdown_ns);

/* Sets the verdict and what it is about from the explanation's record. */
void verdict_find(struct explanation *explanation);
