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
/* A kernel priority as chrt and nice give it: "FIFO 50", "nice 0". */
struct figure verdict_priority(int32_t prio);
