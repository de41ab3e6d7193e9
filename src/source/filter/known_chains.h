/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The call chains that the filter knows. For such a chain it sends only the words that decide how
 * the stack unwinds. Those are unwound again here like any copy, so the table has no say in which
 * frames a stack gets: it only saves bytes.
 */
#pragma once

#include "source/filter/protocol.h"
#include "symbols/spaces.h"

struct known_chains {
	/* FILTER_BUCKETS of them, which the filter reads meanwhile. */
	struct filter_bucket *buckets;
	size_t stack_bytes;

	/* The stack that was made last, with UNKNOWN for the words that were not sent. */
	uint64_t *stack;
	uint16_t known[FILTER_MAX_WORDS];
	size_t known_count;
	size_t known_top;
	unsigned int evictions;
	unsigned int unchecked;
};

void known_chains_init(struct known_chains *chains, struct filter_bucket *buckets,
		       size_t stack_bytes);
void known_chains_clear(struct known_chains *chains);
/* Makes a sample of a record. It holds until the next call. False if the record has no stack. */
bool known_chains_unpack(struct known_chains *chains, const struct filter_record *record,
			 struct stack_sample *sample);
/* Call it with every sample that comes from the filter, be it a copy or unpacked. */
void known_chains_learn(struct known_chains *chains, struct spaces *spaces, uint32_t pid,
			const struct stack_sample *sample);
/* For a copy that is ahead of what `spaces` knows. Learns nothing if it does not unwind to its end.
 */
void known_chains_learn_early(struct known_chains *chains, struct spaces *spaces, uint32_t pid,
			      const struct stack_sample *sample);
