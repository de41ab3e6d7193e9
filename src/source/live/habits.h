/* SPDX-License-Identifier: GPL-2.0 */
/* Looks at the targets' code for what decides how they are probed. */
#pragma once

#include "probe/library.h"
#include "source/live/state.h"

/* These add to live->has_wrappers and live->has_hazard. A file that cannot be read adds nothing. */
void habits_of_program(struct live *live, const char *path);
void habits_of_library(struct live *live, uint32_t pid, const struct mapping *mapping);

/* Whether these C libraries get exit probes in place of return probes. */
bool habits_need_exit_probes(const struct live *live, struct library *const *libraries,
			     size_t count);
