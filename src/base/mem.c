// SPDX-License-Identifier: GPL-2.0
#include "base/mem.h"

#include <stdarg.h>
#include <string.h>

#include "base/log.h"

void *mem_or_exit(void *memory)
{
	if (memory)
		return memory;
	log_notice("out of memory; lower --max-memory or --buffer-size, or trace fewer programs");
	_exit(1);
}

void *mem_alloc(size_t count, size_t size)
{
	return mem_or_exit(calloc(count ? count : 1, size));
}

void *mem_resize(void *old, size_t count, size_t size)
{
	return mem_or_exit(reallocarray(old, count ? count : 1, size));
}

void *mem_copy(const void *from, size_t count, size_t size)
{
	void *copy = mem_resize(NULL, count, size);

	return count ? memcpy(copy, from, count * size) : copy;
}

char *mem_strdup(const char *text)
{
	return mem_or_exit(strdup(text));
}

char *mem_printf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	va_end(args);
	return mem_or_exit(text);
}

void *mem_grow(void *items, size_t count, size_t size)
{
	/* The capacity is implied: at least the next power of two. */
	if (items && (count & (count - 1)))
		return items;
	return mem_resize(items, count ? count * 2 : 1, size);
}
