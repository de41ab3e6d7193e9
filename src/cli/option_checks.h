/* SPDX-License-Identifier: GPL-2.0 */
/* Options that are each well formed but do not go together. */
#pragma once

#include "cli/options.h"

/*
 * `given` says which rows of the option table were used. Returns 0, or -EINVAL after reporting the
 * first clash.
 */
int options_check(const struct options *options, const bool *given);
