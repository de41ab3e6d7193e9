// SPDX-License-Identifier: GPL-2.0
#include "cli/cutoff.h"

#include <errno.h>
#include <sys/signalfd.h>

#include "base/io.h"
#include "base/log.h"

/* Until the source has started, this is only the earliest that it can be. */
static uint64_t find_end_ns(const struct cutoff *cutoff)
{
	if (!cutoff->length_ns)
		return UNKNOWN;
	return (cutoff->source->started_ns ?: clock_now_ns()) + cutoff->length_ns;
}

static void *await_stop(void *context)
{
	struct cutoff *cutoff = context;

	while (urgent_sleep(&cutoff->thread, cutoff->signal_fd, find_end_ns(cutoff)) ==
		       URGENT_TIMEOUT &&
	       clock_now_ns() < find_end_ns(cutoff))
		continue;
	cutoff->has_fired = true;
	cutoff->source->ops->cut(cutoff->source);
	close(cutoff->signal_fd);
	return NULL;
}

int cutoff_start(struct cutoff *cutoff, struct source *source, uint64_t length_ns)
{
	sigset_t signals = io_stop_signals();

	cutoff->source = source;
	cutoff->length_ns = length_ns;
	cutoff->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (cutoff->signal_fd < 0)
		return log_error(-errno, "cannot watch for signals: %m; check 'ulimit -n'");

	int error = urgent_start(&cutoff->thread, URGENT_ABOVE_ALL, await_stop, cutoff);

	if (error)
		close(cutoff->signal_fd);
	return error;
}

void cutoff_fire(struct cutoff *cutoff)
{
	urgent_join(&cutoff->thread);
}
