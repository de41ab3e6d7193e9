/* SPDX-License-Identifier: GPL-2.0 */
/* Names for generated code, from the /tmp/perf-PID.map that a JIT compiler writes for perf. */
#pragma once

#include "symbols/spaces.h"

struct perf_map;

/* Never NULL: the file may be written later, even as the process ends. */
struct perf_map *perf_map_create(const struct spaces_config *config, uint32_t pid);
void perf_map_destroy(struct perf_map *map);
/* For places whose offsets are addresses in the process. */
struct place_source *perf_map_source(struct perf_map *map);
