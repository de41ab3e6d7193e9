/* SPDX-License-Identifier: GPL-2.0 */
/* What this kernel lets this process do. These functions change nothing and print nothing. */
#pragma once

#include "base/base.h"

/* Something that stands in the way. */
struct obstacle {
	/* A negative errno. */
	int error;
	const char *cause;
	const char *fix;
};

/* Where tracefs is mounted, or NULL. */
const char *kernel_tracefs_path(void);
/* Whether tracefs, if mounted, has this file or folder. */
bool kernel_has_tracefs_file(const char *name);

/* Each gives NULL if nothing is known to be wrong. A tracefs that could be mounted is no obstacle.
 */
const struct obstacle *kernel_tracefs_obstacle(void);
const struct obstacle *kernel_uprobe_obstacle(void);
const struct obstacle *kernel_perf_obstacle(void);

/* Whether tracefs's task ids, which are never translated, are this process's own. */
bool kernel_in_first_pid_namespace(void);

/* Whether return probes are harmless to programs with a seccomp filter or a shadow stack. */
bool kernel_return_probes_are_safe(void);
