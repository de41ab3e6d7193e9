/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Traces of version 1 name only their engine. These functions add what that implied, and what later
 * versions state in the stream's header and in each event's flags.
 */
#pragma once

#include "model/event.h"

void version1_complete_stream(struct stream_info *info);
/* *engine starts as the stream's, and follows each EVENT_ENGINE. */
void version1_complete_event(const struct stream_info *info, enum engine *engine,
			     struct event *event);
