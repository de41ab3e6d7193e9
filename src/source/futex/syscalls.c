// SPDX-License-Identifier: GPL-2.0
#include "source/futex/syscalls.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/mem.h"
#include "source/futex/peek.h"

/* These have the same number on every CPU, and older headers lack them. */
enum {
	NR_FUTEX_WAITV = 449,
	NR_FUTEX_WAKE = 454,
	NR_FUTEX_WAIT = 455,
	NR_FUTEX_REQUEUE = 456,
};

/* struct futex_waitv, which older headers lack too. Its private flag is the old call's. */
struct vector_entry {
	uint64_t value;
	uint64_t address;
	uint32_t flags;
	uint32_t reserved;
};

char *futex_syscall_filter(void)
{
	return mem_printf("id == %d || id == %d || id == %d || id == %d || id == %d", SYS_futex,
			  NR_FUTEX_WAITV, NR_FUTEX_WAKE, NR_FUTEX_WAIT, NR_FUTEX_REQUEUE);
}

/* The vector is mostly on the stack, and the copy of that is from the very moment of the call. */
static bool read_vector(uint32_t tid, uint64_t address, uint32_t count, uint32_t command,
			uint64_t *words, struct futex_call *call)
{
	struct vector_entry entries[FUTEX_WORDS_MAX];
	const struct stack_sample *sample = &call->sample;
	size_t size = count * sizeof(*entries);
	uint64_t at = address - sample->sp;

	if (!count || count > FUTEX_WORDS_MAX)
		return false;
	if (sample->size >= size && at <= sample->size - size)
		memcpy(entries, (const char *)sample->bytes + at, size);
	else if (peek_memory(tid, address, entries, size) != size)
		return false;
	for (size_t i = 0; i < count; i++)
		words[i] = entries[i].address;
	call->address = entries[0].address;
	call->op = command | (entries[0].flags & FUTEX_PRIVATE_FLAG);
	call->value = (uint32_t)entries[0].value;
	call->words = words;
	call->word_count = count > 1 ? count : 0;
	return true;
}

bool futex_syscall_decode(uint32_t tid, uint64_t number, const uint64_t args[SYSCALL_ARGS],
			  uint64_t words[FUTEX_WORDS_MAX], struct futex_call *call)
{
	call->address = args[0];
	switch (number) {
	case SYS_futex:
		call->op = (uint32_t)args[1];
		call->value = (uint32_t)args[2];
		call->has_timeout = args[3];
		return true;
	case NR_FUTEX_WAIT:
		call->op = FUTEX_WAIT_BITSET | (args[3] & FUTEX_PRIVATE_FLAG);
		call->value = (uint32_t)args[1];
		call->has_timeout = args[4];
		return true;
	case NR_FUTEX_WAKE:
		call->op = FUTEX_WAKE_BITSET | (args[3] & FUTEX_PRIVATE_FLAG);
		return true;
	case NR_FUTEX_WAITV:
		call->has_timeout = args[3];
		return read_vector(tid, args[0], (uint32_t)args[1], FUTEX_WAIT_BITSET, words, call);
	case NR_FUTEX_REQUEUE:
		return read_vector(tid, args[0], 1, FUTEX_CMP_REQUEUE, words, call);
	default:
		return false;
	}
}
