/* SPDX-License-Identifier: GPL-2.0 */
/* Turns bytes into a key for base/map.h. */
#pragma once

#include <string.h>

#include "base/base.h"

static inline uint64_t hash_of(const void *bytes, size_t size)
{
	uint64_t hash = size;

	for (size_t at = 0; at < size; at += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, (const char *)bytes + at, MIN(sizeof(word), size - at));
		hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 29;
	}
	return hash;
}
