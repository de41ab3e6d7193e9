// SPDX-License-Identifier: GPL-2.0
#include "view/screen/trend.h"

#include <string.h>

#include "view/units.h"

/* Columns kept for the scale. */
#define SCALE_WIDTH 28
#define LEVELS 8

static void sample(struct trend *trend, const struct model *model)
{
	struct scope scope = { .lock_id = trend->lock_id, .recent = true };
	struct table table = { 0 };

	if (trend->count == TREND_INTERVALS)
		memmove(trend->wait_ns, trend->wait_ns + 1, --trend->count * sizeof(uint64_t));
	table_build(&table, model, BY_SYSTEM, &scope, false);
	trend->wait_ns[trend->count++] = table.rows[0].stats.wait.total_ns;
	table_clear(&table);
}

const struct trend *trends_watch(struct trends *trends, const struct model *model, uint64_t lock_id)
{
	struct trend *trend = trends->locks;

	for (size_t i = 0; i < TREND_LOCKS && trend->lock_id != lock_id; i++)
		if (trends->locks[i].lock_id == lock_id ||
		    trends->locks[i].watched_at < trend->watched_at)
			trend = &trends->locks[i];
	if (trend->lock_id != lock_id) {
		*trend = (struct trend){ .lock_id = lock_id };
		sample(trend, model);
	}
	trend->watched_at = ++trends->watches;
	return trend;
}

void trends_sample(struct trends *trends, const struct model *model)
{
	for (size_t i = 0; i < TREND_LOCKS; i++)
		if (trends->locks[i].lock_id)
			sample(&trends->locks[i], model);
}

void trend_print(struct page *page, const struct trend *trend)
{
	static const char *const levels[2][LEVELS + 1] = {
		{ "_", ".", ":", "-", "=", "+", "*", "%", "#" },
		{ "_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};
	size_t first = sub_or_zero(trend->count, MAX(sub_or_zero(page_room(page), SCALE_WIDTH), 1));
	uint64_t peak_ns = 0;

	for (size_t i = first; i < trend->count; i++)
		peak_ns = MAX(peak_ns, trend->wait_ns[i]);
	page_style(page, STYLE_BAR);
	for (size_t i = first; i < trend->count; i++) {
		uint64_t level = peak_ns ? (trend->wait_ns[i] * LEVELS + peak_ns - 1) / peak_ns : 0;

		page_put(page, "%s", levels[page->unicode][level]);
	}
	page_style(page, STYLE_PLAIN);
	if (peak_ns)
		page_line(page, "  peak %s an interval", units_time(peak_ns).text);
	else
		page_line(page, "  none");
}
