/* SPDX-License-Identifier: GPL-2.0 */
/* splat diff. */
#pragma once

#include "cli/options.h"

/* Returns the exit status. */
int diff_main(const struct options *options);
