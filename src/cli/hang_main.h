/* SPDX-License-Identifier: GPL-2.0 */
/* splat hang. */
#pragma once

#include "cli/options.h"

/* Returns the exit status. */
int hang_main(const struct options *options);
