/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Some locks try a pthread mutex hundreds of times before they sleep on it. Under a function that
 * is defined as `retry`, the tries and the call that follows them become one call that waits.
 */
#pragma once

#include "probe/record.h"
#include "source/stream/stream.h"

/* Starts zeroed but for the stream. */
struct retries {
	struct stream *stream;
	/* From a caller's place to a bool that says whether it is such a function. */
	struct map callers;
};

/* Whether a decoded event is to be left out. It may turn one into the start or end of a wait. */
bool retries_hide(struct retries *retries, struct stream_task *task,
		  const struct probe_record *record, struct event *event);
void retries_clear(struct retries *retries);
