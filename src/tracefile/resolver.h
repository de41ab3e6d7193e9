/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes whole events of other recorders' items, which must come in time order: it follows tasks and
 * mappings, and names locks and callers.
 */
#pragma once

#include "tracefile/item.h"

struct resolver;

/* Takes what was recorded from source->info, and counts duplicates in source->duplicates. */
struct resolver *resolver_create(struct source *source, struct names *names, const char *symfs);
/* Ask for no names after this. */
void resolver_destroy(struct resolver *resolver);
/* Delivers what the item stands for, if anything. */
void resolver_deliver(struct resolver *resolver, struct item *item, const struct event_sink *sink);
