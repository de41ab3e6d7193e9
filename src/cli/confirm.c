// SPDX-License-Identifier: GPL-2.0
#include "cli/confirm.h"

#include <errno.h>

#include "locks/libc_layout.h"
#include "source/futex/peek.h"

/* A lock that processes share lies at the same place in a page in each, whatever their size. */
#define SMALLEST_PAGE 4096

static bool names_another_holder(const struct cycle_link *link, uint64_t address, uint32_t holder)
{
	CLEANUP(inner_tids_clear) struct inner_tids tids = { 0 };
	struct event wait = { .pid = link->task.pid,
			      .tid = link->task.tid,
			      .op = op_of_acquire(link->wants.type, false),
			      .lock = { .address = address, .shared = link->wants.shared } };
	struct event owner;

	return peek_owner(&wait, &tids, &owner) && !owner.lock.owner && owner.tid != holder;
}

/* After a read of the lock has failed. splat may be so far behind that the program has moved on. */
static enum cycle_state state_of_unread(void)
{
	return errno == ESRCH || errno == EFAULT ? CYCLE_PAST : CYCLE_UNSEEN;
}

static enum cycle_state check_link(const struct cycle_link *link, const struct cycle_link *holder)
{
	const struct lock_info *lock = &link->wants;
	struct futex_call call;
	uint32_t word;

	/* Only the C library's locks have a known layout, and a sleep that shows which they are. */
	if ((lock->type != LOCK_MUTEX && lock->type != LOCK_RWLOCK) || !link->task.pid)
		return CYCLE_UNSEEN;
	if (!peek_call(link->task.pid, link->task.tid, &call))
		return peek_memory(link->task.tid, lock->address, &word, sizeof(word))
			       ? CYCLE_BROKEN
			       : state_of_unread();

	uint64_t offset = call.address - lock->address;

	offset = lock->shared ? offset % SMALLEST_PAGE : offset;
	if (offset >= glibc_layouts[lock->type].futex_reach)
		return CYCLE_BROKEN;
	if (!peek_memory(link->task.tid, call.address - offset, &word, sizeof(word)))
		return state_of_unread();
	/* Readers are not named, only counted. Unlike musl's, glibc's writers sleep further in. */
	if (holder->reader_count && offset &&
	    word >> GLIBC_RWLOCK_READER_SHIFT < holder->reader_count)
		return CYCLE_BROKEN;
	return names_another_holder(link, call.address - offset, holder->task.tid) ? CYCLE_BROKEN
										   : CYCLE_STANDS;
}

enum cycle_state confirm_cycle(const struct explanation *deadlock)
{
	enum cycle_state state = CYCLE_STANDS;

	for (size_t i = 0; i < deadlock->cycle_length && state != CYCLE_BROKEN; i++) {
		enum cycle_state own = check_link(
			&deadlock->cycle[i], &deadlock->cycle[(i + 1) % deadlock->cycle_length]);

		state = own == CYCLE_STANDS ? state : own;
	}
	return state;
}

enum cycle_state confirm_recorded_cycle(const struct explanation *deadlock)
{
	for (size_t i = 0; i < deadlock->cycle_length; i++) {
		if (deadlock->cycle[i].reader_count)
			return CYCLE_PAST;
	}
	return CYCLE_STANDS;
}
