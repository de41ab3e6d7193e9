/* SPDX-License-Identifier: GPL-2.0 */
/* Futex calls that no lock function of the C library made: is it a lock, or is the thread idle? */
#pragma once

#include "source/futex/classify.h"

/* Fills in all of a sleep but its stack. The op is the untimed one. */
struct sleep runtime_sleep(struct classifier *classifier, stack_id stack,
			   const struct futex_call *call);
