/* SPDX-License-Identifier: GPL-2.0 */
/* Decides which files the uprobe engine probes, at the start and as more turn up. */
#pragma once

#include "source/live/state.h"

/*
 * Sets live->libraries and has_wrappers, or changes live->engine where uprobes cannot serve. These
 * two return 0, or a negative errno after reporting it.
 */
int libraries_find(struct live *live);
/* Defines the probes of the files that have none yet. */
int libraries_probe(struct live *live);
void libraries_destroy(struct libraries *libraries);

/* Probe what a target has just mapped, or what a new target maps, if it is a new C library. */
void libraries_take_mapping(struct live *live, uint32_t pid, const struct mapping *mapping);
void libraries_take_process(struct live *live, uint32_t pid);
/* Whether a live process maps a file that is probed. */
bool libraries_cover(struct live *live, uint32_t pid);
