// SPDX-License-Identifier: GPL-2.0
#include "view/export/bytes.h"

#include <string.h>

#include "base/mem.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_LENGTH = 2,
};

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
	if (!size)
		return;
	if (!bytes->data || bytes->size + size > bytes->capacity) {
		bytes->capacity = MAX((bytes->size + size) * 2, 64);
		bytes->data = mem_resize(bytes->data, bytes->capacity, 1);
	}
	memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
}

void bytes_clear(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){ 0 };
}

static void add_varint(struct bytes *bytes, uint64_t value)
{
	uint8_t digits[10];
	size_t count = 0;

	for (; value >= 0x80; value >>= 7)
		digits[count++] = (uint8_t)(value | 0x80);
	digits[count++] = (uint8_t)value;
	bytes_add(bytes, digits, count);
}

void proto_number(struct bytes *message, unsigned int field, uint64_t value)
{
	add_varint(message, field << 3 | WIRE_VARINT);
	add_varint(message, value);
}

void proto_bytes(struct bytes *message, unsigned int field, const void *data, size_t size)
{
	add_varint(message, field << 3 | WIRE_LENGTH);
	add_varint(message, size);
	bytes_add(message, data, size);
}

void proto_message(struct bytes *message, unsigned int field, struct bytes *inner)
{
	proto_bytes(message, field, inner->data, inner->size);
	bytes_clear(inner);
}
