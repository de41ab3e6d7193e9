/* SPDX-License-Identifier: GPL-2.0 */
/* The rings of splat's tracefs instance, read a page at a time. */
#pragma once

#include "source/kernel/perf.h"

struct tracefs_instance;
struct instance;

/*
 * Sets the clock and the size of the rings, and opens that of each CPU. Their
 * losses are of `stream`. Tracing stays off. Returns 0, or a negative errno after reporting it.
 */
int instance_create(struct tracefs_instance *tracefs, const struct cpu_list *cpus,
		    size_t ring_bytes, enum lost_stream stream, struct instance **instance);
void instance_join_merge(struct instance *instance, struct merge *merge, merge_handler *handle,
			 void *context);
void instance_destroy(struct instance *instance);

/* These return 0 or a negative errno, and print nothing. */
int instance_enable(struct instance *instance, const char *system, const char *name);
int instance_record(struct instance *instance, bool on);

/* Disables all events of a system. Each may wait for grace periods. */
void instance_disable_system(struct instance *instance, const char *system);

/* How many events the kernel has dropped that no entry has told of. */
uint64_t instance_untold_loss(struct instance *instance);
