/* SPDX-License-Identifier: GPL-2.0 */
/* Holds a deadlock that the events show against the live threads and locks. */
#pragma once

#include "analysis/watch.h"

enum cycle_state confirm_cycle(const struct explanation *deadlock);
/* For a trace. Its events name the owner of each lock, but not the readers. */
enum cycle_state confirm_recorded_cycle(const struct explanation *deadlock);
