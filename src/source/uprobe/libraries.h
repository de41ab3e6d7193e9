/* SPDX-License-Identifier: GPL-2.0 */
/* Decides which files get probes, at the start and as more turn up. */
#pragma once

#include "source/uprobe/uprobe.h"

struct libraries;

struct libraries *libraries_create(const struct recorder *recorder,
				   const struct uprobe_config *config);
void libraries_destroy(struct libraries *libraries);
/* Chooses the targets' files. Returns 0, or a negative errno after reporting it. */
int libraries_find(struct libraries *libraries);
/* False if uprobes cannot serve the targets, and the run is to go on without them. */
bool libraries_are_usable(const struct libraries *libraries);
/* Chooses what a target has just mapped if it is a new C library; with NULL, all that it maps. */
void libraries_consider(struct libraries *libraries, uint32_t pid, const struct mapping *mapping);
/* The files that were chosen since the last call. The list is valid until one more is chosen. */
size_t libraries_take_new(struct libraries *libraries, struct library *const **files);
/* Whether a live process maps a file that is chosen. */
bool libraries_cover(struct libraries *libraries, uint32_t pid);
