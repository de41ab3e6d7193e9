/* SPDX-License-Identifier: GPL-2.0 */
/* Defines and removes one group of probes in a mounted tracefs. */
#pragma once

#include "probe/defined.h"
#include "probe/session.h"

/* The wish, or EXIT_PROBES_ONLY on a kernel whose return probes are unsafe. */
enum exit_probes group_limit_returns(enum exit_probes wish);

/*
 * Adds the request's probes to the group of that name, and sets group->has_returns. A probe that is
 * there already stays single. Returns 0, or a negative errno after reporting it; then some of the
 * probes may be defined.
 */
int group_define(struct probe_group *group, const struct probe_request *request);

/* The same for the sites of a plan, whose records are numbered from first_number. */
int group_define_sites(const struct probe_group *group, const struct defined_plan *plan,
		       uint32_t first_number);

/* Returns 0, also if there is no such group, or a negative errno: -EBUSY while it is enabled. */
int group_remove(const char *name);

struct defined_probe {
	uint16_t id;
	/* "path:offset", as it was defined. */
	char *place;
};

/* The group's probes, ending with a NULL place; or NULL and errno. Free with group_list_free(). */
struct defined_probe *group_list(const char *name);
void group_list_free(struct defined_probe *probes);
