// SPDX-License-Identifier: GPL-2.0
/* The writing end of a slot's ring. */
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#include "preload/tracer.h"

/* A thread gives a silent splat about a second. */
#define NAP_NS (200 * NS_PER_US)
#define NAPS_MAX 4000

void ring_doorbell(void)
{
	uint32_t *doorbell = &process.header->doorbell;

	if (!LOAD(*doorbell) && !__atomic_exchange_n(doorbell, 1, __ATOMIC_ACQ_REL))
		SYSCALL(SYS_futex, doorbell, FUTEX_WAKE, 1);
}

bool ring_await_reader(unsigned int *naps)
{
	struct channel_header *header = process.header;

	if (LOAD(header->closed) || LOAD(header->stalled))
		return false;
	if (*naps % 64 == 8 && !process.is_nested &&
	    SYSCALL(SYS_kill, process.settings.reader_pid, 0) == -ESRCH) {
		STORE(header->closed, 1);
		return false;
	}
	if (++*naps > NAPS_MAX) {
		STORE(header->stalled, 1);
		return false;
	}
	ring_doorbell();
	SYSCALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = NAP_NS });
	return true;
}

uint64_t ring_begin(struct tracer *self)
{
	/* The time that counts is read after the mark is set: the thread may be preempted between.
	 */
	STORE(self->slot->pending, ticks_now());
	return channel_ordered_ticks(&process.settings);
}

void ring_end(struct tracer *self)
{
	STORE(self->slot->pending, 0);
}

static bool has_room(const struct tracer *self, size_t size)
{
	return self->slot->head - LOAD(self->slot->tail) + size <= process.settings.ring_bytes;
}

static bool await_room(const struct tracer *self, size_t size)
{
	unsigned int naps = 0;

	while (!has_room(self, size))
		if (!ring_await_reader(&naps))
			return false;
	return true;
}

void ring_make_room(struct tracer *self)
{
	if (!self->slot->hold_count)
		await_room(self, process.settings.ring_bytes / 4);
}

struct channel_record *ring_reserve(struct tracer *self, size_t payload)
{
	struct channel_slot *slot = self->slot;
	size_t span = channel_record_span(sizeof(struct channel_record) + payload);
	size_t offset = slot->head & (process.settings.ring_bytes - 1);
	size_t to_end = process.settings.ring_bytes - offset;
	struct channel_record *place = (void *)(self->body->ring + offset);

	/* A signal handler may have forked in the middle of this call. */
	if (incarnation.number && !tracer_is_current(self))
		return NULL;
	if (!await_room(self, span <= to_end ? span : to_end + span)) {
		STORE(slot->lost, slot->lost + 1);
		return NULL;
	}
	if (span <= to_end)
		return place;
	place->size = (uint32_t)to_end;
	place->kind = RECORD_PADDING;
	STORE(slot->head, slot->head + to_end);
	return (void *)self->body->ring;
}

void ring_commit(struct tracer *self, struct channel_record *place,
		 const struct channel_record *record, size_t payload)
{
	size_t size = sizeof(*record) + payload;

	*place = *record;
	place->size = (uint32_t)size;
	place->cpu = (uint16_t)sched_getcpu();
	STORE(self->slot->head, self->slot->head + channel_record_span(size));
	if (!has_room(self, process.settings.ring_bytes / 2))
		ring_doorbell();
}

bool ring_send(struct tracer *self, const struct channel_record *record, bool with_stack)
{
	with_stack = with_stack && process.settings.want_stacks;

	struct channel_record *place = ring_reserve(self, with_stack ? CHANNEL_PAYLOAD_MAX : 0);
	size_t payload = 0;

	if (!place)
		return false;
	if (with_stack)
		payload = site_copy_stack(self, (void *)(place + 1), CHANNEL_STACK_BYTES);
	ring_commit(self, place, record, payload);
	return true;
}

bool ring_post(struct tracer *self, struct channel_record *record, bool with_stack)
{
	record->ticks = ring_begin(self);

	bool sent = ring_send(self, record, with_stack);

	ring_end(self);
	return sent;
}
