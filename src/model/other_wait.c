// SPDX-License-Identifier: GPL-2.0
#include "model/other_wait.h"

#include <string.h>

#include "base/mem.h"
#include "model/state.h"

/* Further sites share one entry. */
#define SITES_MAX 1024
/* A map that reaches this size starts again. That changes the ranking a little, and no figure. */
#define MAP_ENTRIES_MAX 32768

static place_id same_code(const struct model *model, place_id site)
{
	struct grouping *grouping = model->config.grouping;

	return grouping && site ? grouping->same_code(grouping, site) : site;
}

static place_id variable_of(const struct model *model, const struct other_wait_event *wait)
{
	return lock_name_is_stack(model, wait->name) ? 0 : wait->name;
}

static bool is_wanted(struct model *model, const struct event *event)
{
	static const bool no_yes[] = { false, true };
	const struct model_config *config = &model->config;
	const struct other_wait_event *wait = &event->other;
	struct map *wanted = &model->others.wanted;

	if (!config->wants_lock)
		return true;

	uint64_t places = (uint64_t)wait->site << 32 | wait->name;
	const bool *answer = map_get(wanted, places, wait->address);

	if (answer)
		return *answer;
	if (wanted->count >= MAP_ENTRIES_MAX)
		map_clear(wanted, NULL);

	struct lock_info object = { .address = wait->address,
				    .pid = event->pid,
				    .name = variable_of(model, wait),
				    .origin = wait->site,
				    .type = (uint8_t)op_table[event->op].type };

	answer = &no_yes[config->wants_lock(config->context, &object)];
	map_put(wanted, places, wait->address, (void *)answer);
	return *answer;
}

static struct other_site *site_use(struct other_waits *others, struct other_info info)
{
	struct other_site *site = map_get(&others->by_site, info.site, info.type);

	if (site)
		return site;
	if (others->count >= SITES_MAX && !info.folded)
		return site_use(others,
				(struct other_info){ .type = LOCK_TYPE_COUNT, .folded = true });
	site = mem_alloc(1, sizeof(*site));
	site->info = info;
	others->sites = mem_grow(others->sites, others->count, sizeof(struct other_site *));
	others->sites[others->count++] = site;
	map_put(&others->by_site, info.site, info.type, site);
	return site;
}

/* How much a sleep adds to its thread's total at the site, less the thread's longest there. */
static uint64_t repeated_part_ns(struct other_waits *others, const struct other_site *site,
				 uint32_t tid, uint64_t ns)
{
	uint64_t *longest_ns = map_get(&others->longest, (uintptr_t)site, tid);

	if (!longest_ns) {
		if (others->longest.count >= MAP_ENTRIES_MAX)
			map_clear(&others->longest, free);
		longest_ns = mem_alloc(1, sizeof(*longest_ns));
		map_put(&others->longest, (uintptr_t)site, tid, longest_ns);
	}

	uint64_t part_ns = MIN(ns, *longest_ns);

	*longest_ns = MAX(ns, *longest_ns);
	return part_ns;
}

static void add_waker(struct other_site *site, struct other_waker waker)
{
	struct other_waker *wakers = site->wakers;
	size_t at = 0;

	/* They are sorted, most first, so the last is the one to displace. */
	while (at + 1 < OTHER_WAKERS && wakers[at].site != waker.site)
		at++;
	waker.ns += wakers[at].ns;
	if (!waker.stack && wakers[at].site == waker.site)
		waker.stack = wakers[at].stack;
	for (; at && wakers[at - 1].ns <= waker.ns; at--)
		wakers[at] = wakers[at - 1];
	wakers[at] = waker;
	site->info.waker_site = wakers[0].site;
	site->info.waker_stack = wakers[0].stack;
}

static void sum_add(struct other_sum *sum, const struct model *model, uint64_t ns,
		    uint64_t repeated_ns)
{
	times_add(&sum->wait, ns, &model->config.linear);
	sum->repeated_ns += repeated_ns;
}

void other_on_wait(struct model *model, const struct event *event)
{
	const struct other_wait_event *wait = &event->other;

	if (!event_is_selected(model, event) || wait->since_ns < model->config.count_from_ns ||
	    !is_wanted(model, event) || !wait_is_wanted(model, wait->site, wait->stack))
		return;

	struct other_info info = { .site = same_code(model, wait->site),
				   .name = same_code(model, variable_of(model, wait)),
				   .type = (uint8_t)op_table[event->op].type };
	struct other_site *site = site_use(&model->others, info);
	uint64_t ns = sub_or_zero(event->time_ns, wait->since_ns);
	uint64_t repeated_ns = repeated_part_ns(&model->others, site, event->tid, ns);

	sum_add(&site->whole, model, ns, repeated_ns);
	if (model->config.keep_recent)
		sum_add(&site->this_interval, model, ns, repeated_ns);
	if (site->info.folded)
		return;
	if (site->info.name != info.name)
		site->info.name = 0;
	if (wait->stack && (!site->info.stack || ns == site->whole.wait.max_ns))
		site->info.stack = wait->stack;
	/* A thread's one long sleep, such as that before the end, should not choose the waker. */
	if (wait->waker_site)
		add_waker(site, (struct other_waker){ same_code(model, wait->waker_site),
						      wait->waker_stack, repeated_ns + 1 });
}

static void sum_clear(struct other_sum *sum)
{
	times_clear(&sum->wait);
	sum->repeated_ns = 0;
}

void other_waits_end_interval(struct other_waits *others)
{
	for (size_t i = 0; i < others->count; i++) {
		struct other_site *site = others->sites[i];

		sum_clear(&site->last_interval);
		site->last_interval = site->this_interval;
		site->this_interval = (struct other_sum){ 0 };
	}
}

void other_waits_reset(struct other_waits *others)
{
	for (size_t i = 0; i < others->count; i++) {
		struct other_site *site = others->sites[i];

		sum_clear(&site->whole);
		sum_clear(&site->this_interval);
		sum_clear(&site->last_interval);
		memset(site->wakers, 0, sizeof(site->wakers));
	}
	map_clear(&others->longest, free);
}

void other_waits_clear(struct other_waits *others)
{
	other_waits_reset(others);
	for (size_t i = 0; i < others->count; i++)
		free(others->sites[i]);
	free(others->sites);
	map_clear(&others->by_site, NULL);
	map_clear(&others->wanted, NULL);
	*others = (struct other_waits){ 0 };
}
