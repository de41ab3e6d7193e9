/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Gives a saved trace the names that the machine which recorded it did not have, from the files
 * with the same build ids that can be found now.
 */
#pragma once

#include "symbols/spaces.h"

struct late_names;

/* `symfs` may be NULL, and must outlive the result. */
struct late_names *late_names_create(struct names *names, const char *symfs);
/* Takes NULL. */
void late_names_destroy(struct late_names *late);

/* Learns which build the trace means by a path. */
void late_names_add_mapping(struct late_names *late, const struct mapping *mapping);
/* Like names_add_place(), but with better frames if these lack names that can be had. */
place_id late_names_add_place(struct late_names *late, const struct frame *frames, size_t count);
