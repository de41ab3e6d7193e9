/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Log-linear buckets for nanoseconds: 16 to each power of two, so a bucket's middle is within 3.2%
 * of every value in it. Inline, because the preload library counts in the same buckets.
 */
#pragma once

#include <stdint.h>

#define BUCKET_BITS 4
#define BUCKET_COUNT ((64 - BUCKET_BITS + 1) << BUCKET_BITS)

static inline unsigned int bucket_of(uint64_t ns)
{
	if (ns < 1U << BUCKET_BITS)
		return (unsigned int)ns;

	unsigned int shift = 63 - BUCKET_BITS - (unsigned int)__builtin_clzll(ns);

	return (shift << BUCKET_BITS) + (unsigned int)(ns >> shift);
}

/* The smallest value in a bucket. */
static inline uint64_t bucket_start_ns(unsigned int bucket)
{
	if (bucket < 1U << BUCKET_BITS)
		return bucket;

	unsigned int shift = (bucket >> BUCKET_BITS) - 1;

	return (uint64_t)(bucket - (shift << BUCKET_BITS)) << shift;
}
