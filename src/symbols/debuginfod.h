/* SPDX-License-Identifier: GPL-2.0 */
/* Debug files from the servers in DEBUGINFOD_URLS. */
#pragma once

#include "symbols/files.h"

/* May take minutes, unless splat is told to stop. An fd or a negative errno. */
int debuginfod_open(const struct build_id *id);
