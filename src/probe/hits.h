/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's own count of the hits of probes, from tracefs's uprobe_profile. */
#pragma once

#include "base/base.h"

/*
 * The hits so far of the groups whose names begin with `prefix`, or UNKNOWN. They include those in
 * processes that only another tracer has patched.
 */
uint64_t hits_count(const char *prefix);
