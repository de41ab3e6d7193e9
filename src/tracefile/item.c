// SPDX-License-Identifier: GPL-2.0
#include "tracefile/item.h"

#include <limits.h>
#include <string.h>

#include "base/mem.h"

struct owned_mapping *owned_mapping_create(uint32_t pid, const struct mapping *mapping)
{
	const char *path = mapping->path ? mapping->path : "";
	size_t length = strnlen(path, PATH_MAX);
	struct owned_mapping *owned = mem_alloc(1, sizeof(*owned) + length + 1);

	owned->pid = pid;
	owned->mapping = *mapping;
	owned->mapping.path = memcpy(owned + 1, path, length);
	return owned;
}
