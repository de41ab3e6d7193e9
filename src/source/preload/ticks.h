/* SPDX-License-Identifier: GPL-2.0 */
/* The library's clock: its rate, its cost, and its relation to CLOCK_MONOTONIC. */
#pragma once

#include "model/event.h"
#include "preload/channel.h"

/* One moment on both clocks. */
struct instant {
	uint64_t ticks;
	uint64_t ns;
};

struct ticker {
	struct instant first;
	struct instant last;
	double ns_per_tick;
};

/* Chooses the clock and measures it, in a few milliseconds. Fills in its part of `settings`. */
void ticker_start(struct ticker *ticker, struct channel_settings *settings,
		  struct probe_cost *cost);
/* Sets `last` to now. Done often, it follows what NTP does to CLOCK_MONOTONIC. */
void ticker_update(struct ticker *ticker, const struct channel_settings *settings);
uint64_t ticker_ns(const struct ticker *ticker, uint64_t ticks);
/* Never later than `last`. */
uint64_t ticker_ticks(const struct ticker *ticker, uint64_t ns);
