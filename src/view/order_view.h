/* SPDX-License-Identifier: GPL-2.0 */
/* What the check of the lock order has found. */
#pragma once

#include "view/json.h"
#include "view/page.h"
#include "view/view.h"

/* Each cycle, or that there is none, after a blank line. Nothing if the order was not checked. */
void order_print(struct page *page, const struct snapshot *snapshot);
/* The keys "lock_order" and "lock_order_complete". */
void order_document(struct json *json, const struct snapshot *snapshot);
