// SPDX-License-Identifier: GPL-2.0
/* The other half of preload/callers.c: finds the user's code behind wrappers. */
#include "source/preload/reader.h"

#define SITES_MAX (1 << 20)

static place_id place_of(struct preload *preload, uint32_t pid, uint64_t site)
{
	return site ? spaces_caller_by_words(preload_spaces(preload), pid, site, 0) : 0;
}

place_id sites_find(struct preload *preload, const struct writer *writer, uint64_t site)
{
	if (site & SITE_CHAIN)
		return (place_id)(uintptr_t)map_get(&writer->process->sites, site, 0);
	return place_of(preload, writer->pid, site);
}

/* The entry takes the place of one with its key, or a free one, or else any. */
static void tell_library(struct preload *preload, uint64_t key, uint64_t frame_words,
			 uint64_t return_word)
{
	uint64_t *set = preload->memory.header->callers[channel_caller_set(key)];
	size_t way = 0;

	while (way < CHANNEL_CALLER_WAYS && LOAD(set[way]) &&
	       (LOAD(set[way]) & CALLER_KEY_MASK) != key)
		way++;
	if (way == CHANNEL_CALLER_WAYS)
		way = preload->ticker.last.ns % CHANNEL_CALLER_WAYS;
	STORE(set[way], key | frame_words << CALLER_FIELD_BITS | return_word);
}

void sites_learn(struct preload *preload, const struct writer *writer,
		 const struct channel_record *record, struct stack_sample sample)
{
	struct spaces *spaces = preload_spaces(preload);

	for (int depth = 0; depth < CALLER_WRAPPERS_MAX; depth++) {
		uint64_t key = channel_caller_key(sample.ip, record->other);
		uint64_t sp = sample.sp, return_slot;
		bool is_wrapper = spaces_is_wrapper(spaces, writer->pid, sample.ip);

		if (!is_wrapper || !spaces_step(spaces, writer->pid, &sample, &return_slot)) {
			/* Behind a wrapper at the end of a short copy, the next copy may get on. */
			if (!is_wrapper || sample.size >= CALLER_WINDOW_BYTES)
				tell_library(preload, key, 0, 0);
			break;
		}

		uint64_t frame_words = (sample.sp - sp) / sizeof(uint64_t);
		uint64_t return_word = (return_slot - sp) / sizeof(uint64_t);

		if (frame_words && MAX(frame_words, return_word) <= CALLER_FIELD_MAX)
			tell_library(preload, key, frame_words, return_word);
	}

	uintptr_t place = place_of(preload, writer->pid, sample.ip);

	if (place && writer->process->sites.count < SITES_MAX)
		map_put(&writer->process->sites, record->site, 0, (void *)place);
}
