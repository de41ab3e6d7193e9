// SPDX-License-Identifier: GPL-2.0
/*
 * The library's own copies of functions that others may stand in front of. A sanitizer would take
 * their work on the channel for the program's, and a library that fakes the time would fake ticks.
 * They are not exported.
 */
#include <string.h>

#include "preload/real.h"

/* The bytes are volatile so that the compiler does not turn these loops into calls. */
void *memset(void *start, int value, size_t size)
{
	for (size_t at = 0; at < size; at++)
		((volatile char *)start)[at] = (char)value;
	return start;
}

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
	for (size_t at = 0; at < size; at++)
		((volatile char *)to)[at] = ((const char *)from)[at];
	return to;
}

void *memmove(void *to, const void *from, size_t size)
{
	for (size_t done = 0; done < size; done++) {
		size_t at = to < from ? done : size - 1 - done;

		((volatile char *)to)[at] = ((const char *)from)[at];
	}
	return to;
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
	return libc.clock_gettime(clock, time);
}

size_t text_length(const volatile char *text, size_t limit)
{
	size_t length = 0;

	while (length < limit && text[length])
		length++;
	return length;
}

bool text_begins(const volatile char *text, const char *start, size_t limit)
{
	for (size_t at = 0; at < limit; at++) {
		if (text[at] != start[at])
			return false;
		if (!start[at])
			break;
	}
	return true;
}
