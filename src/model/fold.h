/* SPDX-License-Identifier: GPL-2.0 */
/* The memory cap. */
#pragma once

#include "model/model.h"

size_t model_bytes(const struct model *model);
void model_fold(struct model *model);
