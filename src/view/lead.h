/* SPDX-License-Identifier: GPL-2.0 */
/* The answer that a report starts with: what was traced, and the worst classes with their verdicts.
 */
#pragma once

#include "analysis/diagnosis.h"
#include "view/page.h"
#include "view/ranking.h"

/* "Recorded 2026-03-02 14:07:31 UTC on db1 (Linux 6.1.0, x86_64) by splat 1.0.0." The caller frees
 * it. */
char *lead_provenance(const struct snapshot *snapshot);
/* How to get the verdicts that this run cannot give; NULL if it can. Static. */
const char *lead_lack(const struct snapshot *snapshot);
/* Whether the explanation is of a deadlock or a threshold, which comes before all else. */
bool lead_has_hit(const struct snapshot *snapshot);

/* "846ms in 2370 waits, 98.0% of all waiting; ...", for a lock or a class. The caller frees it. */
char *lead_headline(const struct ranking *ranking, const struct row *row);

#define LEAD_SITES_MAX 3

struct lead_site {
	/* Raw bytes. The caller frees it. */
	char *label;
	uint64_t share_ppm;
};

/* The first sites of a scope, BY_BLAME or BY_CALLER, but no minor ones. Returns how many. */
size_t lead_find_sites(const struct snapshot *snapshot, const struct scope *scope, enum table_by by,
		       struct lead_site *sites, size_t limit);
/*
 * Why a lock or a class was waited for: the verdict, the causes, and up to `site_limit` sites each
 * for the blame and for the waiters. `diagnosis` is NULL if there are no holders.
 */
void lead_print_reasons(struct page *page, const struct snapshot *snapshot,
			const struct scope *scope, const struct diagnosis *diagnosis,
			size_t site_limit);
/* What is worse than any contention, or what the run was waiting for. Each after a blank line. */
void lead_print_alarms(struct page *page, const struct snapshot *snapshot);
/* Within 30 lines, not counting the alarms. */
void lead_print(struct page *page, const struct snapshot *snapshot,
		const struct view_options *options);
