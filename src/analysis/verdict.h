/* SPDX-License-Identifier: GPL-2.0 */
/* Names the cause of a wait or hold, where the evidence supports one. */
#pragma once

#include "analysis/explain.h"
#include "symbols/names.h"

/* Less wait than this has no cause worth naming, unless it passed a threshold. */
#define WORTH_A_VERDICT_NS (200 * NS_PER_US)
/* A waiter that saw this many holders was kept by their number, and not by one of them. */
#define CONVOY_HOLDERS 3

/* Fills CAUSE_COUNT figures that add up to the record's duration. */
void breakdown_of(const struct record *record, uint64_t *breakdown_ns);

/* Sets the verdict and what it is about from the explanation's record. */
void verdict_find(struct explanation *explanation);
/* Sets a hit's splat_ns and is_caused_by_splat. */
void verdict_find_own_part(struct explanation *hit, const struct names *names);

/* The rules that one wait and a whole run share. `cause_ns` has CAUSE_COUNT figures. */

/* The kinds of interrupt have one verdict, so they all count as CAUSE_IRQ. */
enum cause cause_family(enum cause cause);

struct cause_sum {
	enum cause cause;
	uint64_t ns;
};

/* Fills CAUSE_COUNT sums, one for each family, longest first. */
void causes_rank(const uint64_t *cause_ns, struct cause_sum *sums);
/* Whether `ns` is enough of the whole to rest a verdict on. */
bool is_much_of(uint64_t whole_ns, uint64_t ns);
/* The longest family if it is that much, else CAUSE_UNKNOWN. */
enum cause leading_cause(const uint64_t *cause_ns, uint64_t whole_ns);
/* The verdict that a leading cause gives if nothing more is known. */
enum verdict verdict_of_cause(enum cause cause);
/* VERDICT_MIXED, unless too much is unknown to say even that. */
enum verdict verdict_without_leader(const uint64_t *cause_ns, uint64_t whole_ns);
