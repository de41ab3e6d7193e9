/* SPDX-License-Identifier: GPL-2.0 */
/* An explanation's verdict, in words. */
#pragma once

#include "view/units.h"
#include "view/view.h"

/* For scripts: "io", "inversion". NULL for VERDICT_NONE. */
const char *verdict_name(enum verdict verdict);
/* Likewise for what led to the explanation: "wait", "deadlock". */
const char *verdict_trigger_name(enum trigger trigger);
/* One plain sentence with raw names in it, or NULL for VERDICT_NONE. The caller frees it. */
char *verdict_sentence(struct names *names, const struct explanation *explanation);
/* "Usual fix: ...", or NULL for VERDICT_NONE. Static. */
const char *verdict_fix(enum verdict verdict, const struct actor *culprit, bool is_oversubscribed);
const char *verdict_fix_of(const struct explanation *explanation);
/* "blocked on I/O". */
const char *verdict_cause_words(enum cause cause);
/* For a verdict on what the holder does: the words after "the holder". The caller frees them. */
char *verdict_deed(struct names *names, enum verdict verdict, const struct actor *culprit,
		   bool is_oversubscribed);
/* The sentence for VERDICT_MIXED, from CAUSE_COUNT figures. Likewise. */
char *verdict_mixture(const uint64_t *cause_ns, uint64_t whole_ns);
/* A kernel priority as chrt and nice give it: "FIFO 50", "nice 0". */
struct figure verdict_priority(int32_t prio);
