/* SPDX-License-Identifier: GPL-2.0 */
/* Locks whose address is not known, or that have none. Their name stands in for it. */
#pragma once

#include "source/stream/stream.h"

/* The one place that has this name. 0 if the table of names is full. */
place_id stream_lock_name(struct stream *stream, const char *name);
/*
 * Fills in a defined lock's stack, site and name. Unless its process has only one such lock, all
 * that are waited for in one function count as one: "LWLock, in XLogFlush".
 */
void stream_name_defined_lock(struct stream *stream, const struct definition *definition,
			      stack_id stack, struct lock_event *lock);
