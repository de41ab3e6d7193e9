/* SPDX-License-Identifier: GPL-2.0 */
/* Finds CPUs that have come online, even if they were away only between two looks. */
#pragma once

#include "base/map.h"
#include "source/kernel/perf.h"

struct hotplug {
	/* The keys are each CPU's number, and what tells one of its times online from the next. */
	struct map cpus;
};

void hotplug_watch(struct hotplug *hotplug, const struct cpu_list *online);
/* It is true at most once. */
bool hotplug_finds_new_cpu(struct hotplug *hotplug);
void hotplug_clear(struct hotplug *hotplug);
