/* SPDX-License-Identifier: GPL-2.0 */
/* What a stop does to the system calls in which threads sleep. */
#pragma once

#include "arch/borrow.h"

/* The better ones first. */
enum sleep_kind {
	/* The kernel goes on with it as if nothing had happened. */
	SLEEP_RESUMED,
	/* It has done nothing yet and can be made again. A socket's time limit starts anew. */
	SLEEP_REPEATED,
	/* Likewise, but it has a time limit of its own. So it must have only just begun. */
	SLEEP_TIMED,
	/* It may be half done, or be a wait for a lock. */
	SLEEP_UNFIT,
};

enum sleep_kind sleep_kind_of(uint32_t tid, const struct system_call *call);
/* Whether a call that has failed with EINTR has done nothing. */
bool sleep_may_be_repeated(const struct system_call *call);
