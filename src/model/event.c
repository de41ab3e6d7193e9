// SPDX-License-Identifier: GPL-2.0
#include "model/event.h"

const char *const engine_names[ENGINE_COUNT] = {
	[ENGINE_UPROBE] = "uprobe",
	[ENGINE_FUTEX] = "futex",
	[ENGINE_PRELOAD] = "preload",
};
