/* SPDX-License-Identifier: GPL-2.0 */
/* Call chains, weighted by wait time. */
#pragma once

#include "view/page.h"
#include "view/view.h"

/* As chains_build(), but each once, heaviest first, and without hand-offs. */
size_t graph_chains(const struct model *model, const struct scope *scope, bool by_blame,
		    struct chain **chains);

/* The waiters' chains in a scope, or the holders'. Prints nothing if there are none. */
void graph_print(struct page *page, const struct snapshot *snapshot, const struct scope *scope,
		 bool by_blame, const struct graph_options *options);
