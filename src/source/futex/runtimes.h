/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What definitions say about a sleep, by the functions on its stack. Where one matches, *stack
 * loses the frames inside that function.
 */
#pragma once

#include "source/futex/classify.h"

/* For a call that no lock function of the C library made. Fills in all but the stack. */
struct sleep runtime_sleep(struct classifier *classifier, stack_id *stack,
			   const struct futex_call *call);
/* For a sleep on the C library's condition or semaphore, on which other locks are built. */
void runtime_refine(struct classifier *classifier, stack_id *stack, const struct futex_call *call,
		    struct sleep *sleep);
/* The stack of a wake that releases a defined lock. */
stack_id runtime_wake_stack(struct classifier *classifier, stack_id stack);
