/* SPDX-License-Identifier: GPL-2.0 */
/* The memory cap. */
#pragma once

#include "model/task.h"

size_t model_bytes(const struct model *model);
void model_fold(struct model *model);
/* The row that stands for a process's other tasks. */
struct task *other_task_of(struct model *model, struct process *process);
