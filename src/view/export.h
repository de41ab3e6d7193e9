/* SPDX-License-Identifier: GPL-2.0 */
/* Documents for other tools. The caller checks `out` for errors. */
#pragma once

#include "view/view.h"

/* By waiter, or by holder if options->by is BY_BLAME. */
void export_folded(FILE *out, const struct snapshot *snapshot, const struct view_options *options);
void export_pprof(FILE *out, const struct snapshot *snapshot, const struct view_options *options);

/* Remembers which labels it has given out, so that no counter falls from one document to the next.
 */
struct prometheus;

struct prometheus *prometheus_create(void);
void prometheus_destroy(struct prometheus *prometheus);
void prometheus_print(struct prometheus *prometheus, FILE *out, const struct snapshot *snapshot,
		      const struct view_options *options);
