// SPDX-License-Identifier: GPL-2.0
#include "source/futex/syscalls.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sem.h>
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

const struct watched_syscall watched_syscalls[] = {
	{ SYS_futex, { FILTER_FUTEX } },
	{ NR_FUTEX_WAITV, { FILTER_FUTEX2 } },
	{ NR_FUTEX_WAKE, { FILTER_FUTEX2 } },
	{ NR_FUTEX_WAIT, { FILTER_FUTEX2 } },
	{ NR_FUTEX_REQUEUE, { FILTER_FUTEX2 } },
	{ SYS_flock, { FILTER_FILE_LOCK } },
	{ SYS_fcntl, { FILTER_FILE_LOCK, 2, { F_SETLKW, F_SETLK, F_OFD_SETLKW, F_OFD_SETLK } } },
	{ SYS_semtimedop, { FILTER_SEMAPHORE, 1 } },
#ifdef SYS_semop
	{ SYS_semop, { FILTER_SEMAPHORE, 1 } },
#endif
	{ -1 },
};

/* Such a filter cannot look at an argument, since those are an array. */
char *futex_syscall_filter(void)
{
	char *filter = mem_strdup("");

	for (const struct watched_syscall *call = watched_syscalls; call->number >= 0; call++) {
		AUTO_FREE char *before = filter;

		filter = mem_printf("%s%sid == %d", before, *before ? " || " : "", call->number);
	}
	return filter;
}

/* A task's last calls are decoded after its exit, when its memory can no longer be read. */
static bool peek_or_recall(uint32_t tid, struct recalled_argument *recalled, uint64_t address,
			   void *value, size_t size)
{
	bool is_read = peek_memory(tid, address, value, size) == size;

	if (!recalled || size > sizeof(recalled->bytes))
		return is_read;

	struct recalled_argument *slot = &recalled[(address / 2 + tid * 7) % RECALLED_ARGUMENTS];

	if (is_read) {
		*slot = (struct recalled_argument){ tid, address };
		memcpy(&slot->bytes, value, size);
	} else if (slot->tid == tid && slot->address == address) {
		memcpy(value, &slot->bytes, size);
		return true;
	}
	return is_read;
}

/* An argument is mostly on the stack, and the copy of that is from the very moment of the call. */
static bool read_argument(uint32_t tid, const struct futex_call *call, uint64_t address,
			  void *value, size_t size)
{
	const struct stack_sample *sample = &call->sample;
	uint64_t at = address - sample->sp;

	if (sample->size < size || at > sample->size - size)
		return peek_or_recall(tid, call->recalled, address, value, size);
	memcpy(value, (const char *)sample->bytes + at, size);
	return true;
}

static bool set_kernel_lock(struct futex_call *call, enum call_kind kind, bool releases,
			    bool may_block)
{
	call->kind = kind;
	call->op = releases ? FUTEX_WAKE : FUTEX_WAIT;
	return releases || may_block;
}

static bool decode_fcntl(uint32_t tid, const uint64_t *args, struct futex_call *call)
{
	int command = (int)args[1];
	bool may_block = command == F_SETLKW || command == F_OFD_SETLKW;
	struct flock range;

	return (may_block || command == F_SETLK || command == F_OFD_SETLK) &&
	       read_argument(tid, call, args[2], &range.l_type, sizeof(range.l_type)) &&
	       set_kernel_lock(call, CALL_FILE_RANGE, range.l_type == F_UNLCK, may_block);
}

/* The first of its operations decides. */
static bool decode_semop(uint32_t tid, const uint64_t *args, struct futex_call *call)
{
	struct sembuf first;

	return read_argument(tid, call, args[1], &first, sizeof(first)) &&
	       set_kernel_lock(call, CALL_SEMAPHORE, first.sem_op > 0,
			       !(first.sem_flg & IPC_NOWAIT));
}

static bool read_vector(uint32_t tid, uint64_t address, uint32_t count, uint32_t command,
			uint64_t *words, struct futex_call *call)
{
	struct vector_entry entries[FUTEX_WORDS_MAX];

	if (!count || count > FUTEX_WORDS_MAX ||
	    !read_argument(tid, call, address, entries, count * sizeof(*entries)))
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
	case SYS_flock:
		return set_kernel_lock(call, CALL_FILE, args[1] & LOCK_UN, !(args[1] & LOCK_NB));
	case SYS_fcntl:
		return decode_fcntl(tid, args, call);
	case SYS_semtimedop:
		call->has_timeout = args[3];
		return decode_semop(tid, args, call);
#ifdef SYS_semop
	case SYS_semop:
		return decode_semop(tid, args, call);
#endif
	default:
		return false;
	}
}
