// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps splat's idea of the address space current. After a change, the first call that depends on
 * it waits until splat has read the mappings, so that even a process that dies at once is named.
 */
#include <fcntl.h>
#include <sys/syscall.h>

#include "preload/tracer.h"

#define MAPS_PIECE 4096
#define RECENT_SHARED 64

/* How many changes there have been, and how many of them splat knows. */
struct change_count {
	uint32_t made;
	uint32_t known;
};

/*
 * A thread learns of a new mapping only through the program's own synchronisation, after the call
 * that made it has returned. That orders what the call wrote here as well.
 */
static struct change_count code, shared;
static struct address_range recent_shared[RECENT_SHARED];

void mappings_note_code(void)
{
	process.salt = channel_hash(process.salt + incarnation.pid);
	ADD(code.made, 1);
}

void mappings_note_shared(const void *start, size_t size)
{
	recent_shared[ADD(shared.made, 1) % RECENT_SHARED] =
		(struct address_range){ (uintptr_t)start, (uintptr_t)start + size };
}

void mappings_note_unmapped(const void *start, size_t size)
{
	if (LOAD(shared.made))
		mappings_note_shared(start, size);
}

static bool send_pieces(struct tracer *self, long fd)
{
	struct channel_record record = { .kind = RECORD_MAPS, .flags = RECORD_FIRST };

	for (;; record.flags = 0) {
		struct channel_record *place = ring_reserve(self, MAPS_PIECE);
		long size = place ? SYSCALL(SYS_read, fd, place + 1, MAPS_PIECE) : -1;

		if (size < 0)
			return false;
		if (!size)
			record.flags |= RECORD_LAST;
		record.ticks = ring_begin(self);
		ring_commit(self, place, &record, (size_t)size);
		ring_end(self);
		if (!size)
			return true;
	}
}

void mappings_send(struct tracer *self)
{
	if (process.settings.knows_mappings)
		return;

	long fd = SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && send_pieces(self, fd)) {
		code.known = code.made;
		shared.known = shared.made;
	} else {
		code.made++;
	}
	if (fd >= 0)
		SYSCALL(SYS_close, fd);
}

/* Each thread that needs them asks, since its records must come after. Twice is harmless. */
static void ask_for_reading(struct tracer *self)
{
	uint32_t code_made = LOAD(code.made), shared_made = LOAD(shared.made);

	if (!process.settings.knows_mappings) {
		struct channel_record record = { .kind = RECORD_MAPPINGS };

		record.value = (int32_t)reader_ask(self->slot, REQUEST_MAPPINGS, 0, 0);
		if (!ring_post(self, &record, false))
			return;
	}
	STORE(code.known, code_made);
	STORE(shared.known, shared_made);
}

static bool is_behind(const struct change_count *count)
{
	return LOAD(count->made) != LOAD(count->known);
}

static bool may_be_in_new_shared(uint64_t address)
{
	uint32_t known = LOAD(shared.known), made = LOAD(shared.made);

	if (range_has(thread.stack, address))
		return false;
	if (made - known > RECENT_SHARED)
		return true;
	while (known != made)
		if (range_has(recent_shared[++known % RECENT_SHARED], address))
			return true;
	return false;
}

void mappings_update(struct tracer *self)
{
	if (is_behind(&code))
		ask_for_reading(self);
}

void mappings_update_for(struct tracer *self, uint64_t lock, bool shareable)
{
	if (is_behind(&code) || (shareable && may_be_in_new_shared(lock)))
		ask_for_reading(self);
}

void mappings_update_all(struct tracer *self)
{
	if (is_behind(&code) || is_behind(&shared))
		ask_for_reading(self);
}
