// SPDX-License-Identifier: GPL-2.0
#include "source/filter/known_chains.h"

#include <string.h>

#include "base/mem.h"

#define WORD_BYTES sizeof(uint64_t)
/* A chain can grow longer, as when its frame information turns up. This often, one is checked. */
#define CHECK_EVERY 251

void known_chains_init(struct known_chains *chains, struct filter_bucket *buckets,
		       size_t stack_bytes)
{
	*chains = (struct known_chains){ buckets, stack_bytes,
					 mem_alloc(FILTER_STEP_INDEX + 1, WORD_BYTES) };
	memset(chains->stack, 0xff, (FILTER_STEP_INDEX + 1) * WORD_BYTES);
}

void known_chains_clear(struct known_chains *chains)
{
	free(chains->stack);
	*chains = (struct known_chains){ 0 };
}

static void forget_stack(struct known_chains *chains)
{
	memset(chains->stack, 0xff, chains->known_top * WORD_BYTES);
	while (chains->known_count)
		chains->stack[chains->known[--chains->known_count]] = UNKNOWN;
}

static void rebuild_stack(struct known_chains *chains, const struct filter_record *record)
{
	forget_stack(chains);
	chains->known_top = MIN(record->top_count, FILTER_TOP_WORDS);
	memcpy(chains->stack, record->words, chains->known_top * WORD_BYTES);
	for (size_t i = chains->known_top; i + 1 < MIN(record->count, FILTER_MAX_WORDS); i += 2) {
		uint16_t index = record->words[i] & FILTER_STEP_INDEX;

		chains->known[chains->known_count++] = index;
		chains->stack[index] = record->words[i + 1];
	}
}

bool known_chains_unpack(struct known_chains *chains, const struct filter_record *record,
			 struct stack_sample *sample)
{
	bool is_known = record->stack == FILTER_STACK_KNOWN;

	if (record->stack == FILTER_STACK_NONE ||
	    (record->stack == FILTER_STACK_CUT && !record->count))
		return false;
	if (is_known)
		rebuild_stack(chains, record);
	*sample = (struct stack_sample){
		.ip = record->ip,
		.sp = record->sp,
		.bp = record->fp,
		.bytes = is_known ? (const void *)chains->stack : record->words,
		.size = is_known ? chains->stack_bytes : record->count * WORD_BYTES,
		.link = record->link,
	};
	return true;
}

/* The key's node; or else a free one, or one to give up. */
static __u64 *place_of(struct known_chains *chains, uint64_t key)
{
	__u64 *nodes = chains->buckets[key % FILTER_BUCKETS].nodes, *unused = NULL;

	for (__u64 *node = nodes; node < nodes + FILTER_BUCKET_NODES; node++) {
		if ((*node ^ key) <= FILTER_STEP_MASK)
			return node;
		unused = unused || *node ? unused : node;
	}
	return unused ?: &nodes[chains->evictions++ % FILTER_BUCKET_NODES];
}

static void set_step(struct known_chains *chains, uint64_t key, uint32_t step)
{
	__u64 *node = place_of(chains, key), value = (key & ~FILTER_STEP_MASK) | step;

	if (*node != value)
		__atomic_store_n(node, value, __ATOMIC_RELAXED);
}

/* Adds the step for one read, and moves *key on. False if the chain cannot be followed further. */
static bool learn_read(struct known_chains *chains, const struct stack_sample *sample,
		       struct stack_read read, uint64_t *key)
{
	uint64_t offset = read.slot - sample->sp, word = sample->bp;
	uint32_t step = read.is_pointer ? FILTER_STEP_POINTER : 0;

	/* No copy has such a word. */
	if (read.slot && offset >= chains->stack_bytes)
		return true;
	if (read.slot && (offset % WORD_BYTES || offset + WORD_BYTES > sample->size))
		return false;
	if (read.slot)
		memcpy(&word, (const char *)sample->bytes + offset, sizeof(word));
	step |= read.slot ? (uint32_t)(offset / WORD_BYTES) : FILTER_STEP_REGISTER;
	set_step(chains, *key, step);
	*key = filter_next_key(*key, step, word, sample->sp);
	/* What follows a return probe's trampoline is for splat to know, and not on the stack. */
	if (read.slot && read.slot == sample->patched_sp) {
		__atomic_store_n(place_of(chains, *key), 0, __ATOMIC_RELAXED);
		return false;
	}
	return word != UNKNOWN || sample->bytes != chains->stack;
}

static void learn_reads(struct known_chains *chains, const struct stack_sample *sample,
			const struct stack_reads *reads)
{
	uint64_t key = filter_root_key(sample->ip, sample->link);

	if (reads->count > FILTER_MAX_STEPS)
		return;
	for (size_t i = 0; i < reads->count; i++) {
		if (!learn_read(chains, sample, reads->words[i], &key))
			return;
	}
	set_step(chains, key, FILTER_STEP_END);
}

void known_chains_learn(struct known_chains *chains, struct spaces *spaces, uint32_t pid,
			const struct stack_sample *sample)
{
	struct stack_reads reads;

	if (sample->bytes == chains->stack && !sample->patched_sp &&
	    ++chains->unchecked % CHECK_EVERY)
		return;
	spaces_unwind_reads(spaces, pid, sample, &reads);
	learn_reads(chains, sample, &reads);
}

void known_chains_learn_early(struct known_chains *chains, struct spaces *spaces, uint32_t pid,
			      const struct stack_sample *sample)
{
	struct stack_reads reads;

	spaces_unwind_reads(spaces, pid, sample, &reads);
	if (reads.is_whole)
		learn_reads(chains, sample, &reads);
}
