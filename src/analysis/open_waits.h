/* SPDX-License-Identifier: GPL-2.0 */
/* The waits that had not ended when a run did. */
#pragma once

#include "analysis/hang.h"

/* A wait that is younger may be any busy moment's. */
#define OPEN_WAIT_LONG_NS (200 * NS_PER_MS)

/* The processes with a wait for a lock that is no younger. The caller frees *pids. */
size_t open_waits_processes(const struct model *model, uint32_t **pids);
/* Adds the model's open waits to what a look at those processes has found, if anything. */
void open_waits_add(struct hang *hang, const struct model *model);
