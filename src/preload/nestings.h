/* SPDX-License-Identifier: GPL-2.0 */
/* For the check of the lock order: tells splat of each new way in which a thread nests locks. */
#pragma once

#include "base/nesting.h"
#include "preload/tally.h"

/* `cell` is the wanted lock's. */
void nestings_note(struct tracer *self, struct tally_key wanted, uint16_t cell);

/* Before an attempt that is summed. */
HOT void nestings_check(struct tracer *self, struct tally_key wanted, uint16_t cell)
{
	if (unlikely(process.settings.check_order) && self->slot->hold_count &&
	    order_applies_to(wanted.op))
		nestings_note(self, wanted, cell);
}
