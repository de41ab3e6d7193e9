/* SPDX-License-Identifier: GPL-2.0 */
/* A growing run of bytes, and the protocol buffers' wire format on top of it. */
#pragma once

#include "base/base.h"

/* Starts zeroed. */
struct bytes {
	char *data;
	size_t size;
	size_t capacity;
};

void bytes_add(struct bytes *bytes, const void *data, size_t size);
void bytes_clear(struct bytes *bytes);

void proto_number(struct bytes *message, unsigned int field, uint64_t value);
void proto_bytes(struct bytes *message, unsigned int field, const void *data, size_t size);
/* Adds `inner` as a field, and clears it. */
void proto_message(struct bytes *message, unsigned int field, struct bytes *inner);
