/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Chooses the instruction in a function that gets its probe. Each function returns NULL and stores
 * the site's address, or returns why there is none, as words that follow the function's name.
 */
#pragma once

#include "probe/code.h"
#include "probe/record.h"

/*
 * A site that each call reaches exactly once, with memory, the frame and that many arguments as at
 * entry: the first instruction that the kernel emulates or, in any doubt, the entry.
 */
const char *site_for_call(struct code *code, const struct walk *walk, unsigned int arguments,
			  uint64_t *site);
/*
 * If that site is single-stepped, moves it past the making of the frame to one that is not, and
 * says where things are there. No return probe can go on such a site.
 */
void site_move_into_frame(struct code *code, const struct walk *walk, unsigned int arguments,
			  uint64_t *site, struct probe_context *context);

/* Whether the function does nothing but jump to `target` with its first argument. */
bool site_only_forwards(struct code *code, uint64_t entry, uint64_t target);
