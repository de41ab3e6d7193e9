/* SPDX-License-Identifier: GPL-2.0 */
/*
 * splat probes: lasting probes in the group "splat", for other recorders. Each function returns 0,
 * or a negative errno after reporting it.
 */
#pragma once

#include "base/base.h"
#include "probe/exits.h"

/* With no libs, probes the default C library. Prints on stdout what to run next. */
int probes_add(const char *const *libs, size_t lib_count, unsigned int types,
	       enum exit_probes exit_probes);
int probes_list(FILE *out);
int probes_remove(void);
