/* SPDX-License-Identifier: GPL-2.0 */
/* Names what a probe's record tells of. Live runs and other recorders' files both come here. */
#pragma once

#include "probe/record.h"
#include "source/stream/stream.h"

/*
 * Completes and sends an event that probe_record_decode() has made, and notes the call that the
 * task is in. `sample` is a copy of the stack at the probe, or NULL.
 */
void libc_calls_send(struct stream *stream, struct stream_task *task,
		     const struct probe_record *record, const struct stack_sample *sample,
		     struct event *event);
/*
 * The user's code behind a probed function that will return to `caller`. Its own frame, which may
 * be no more than that address, is the first `bytes` of the sample.
 */
place_id caller_at_probe(struct spaces *spaces, uint32_t pid, struct stack_sample sample,
			 uint64_t caller, size_t bytes);
