/* SPDX-License-Identifier: GPL-2.0 */
/* When, where and by which release a run was recorded. */
#pragma once

#include "base/base.h"

#define PROVENANCE_BYTES 65

/* What is not known is empty, or 0. */
struct provenance {
	char host[PROVENANCE_BYTES];
	char kernel[PROVENANCE_BYTES];
	char machine[PROVENANCE_BYTES];
	char splat[PROVENANCE_BYTES];
	/* Added to an event's time, it gives the time since 1970. */
	uint64_t epoch_ns;
};

/* Each string may be NULL. */
struct provenance provenance_of(const char *host, const char *kernel, const char *machine,
				const char *splat, uint64_t epoch_ns);
/* That of a live run. */
struct provenance provenance_here(void);
