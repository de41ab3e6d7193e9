/* SPDX-License-Identifier: GPL-2.0 */
/* The model's grouping of sites and locks, by their names. */
#pragma once

#include "model/grouping.h"
#include "symbols/names.h"

struct grouping *grouping_create(struct names *names);
