// SPDX-License-Identifier: GPL-2.0
/* How a thread reaches splat: its ring, its requests and the doorbell. */
#include <sched.h>
#include <sys/syscall.h>

#include "preload/tracer.h"

/* A thread gives a silent splat about a second. */
#define NAP_NS (200 * NS_PER_US)
#define NAPS_MAX 4000

static void ring_doorbell(void)
{
	ADD(process.header->doorbell, 1);
	if (!process_is_sandboxed())
		SYSCALL(SYS_futex, &process.header->doorbell, FUTEX_WAKE, 1);
}

void reader_hurry(void)
{
	uint32_t *hurry = &process.header->hurry;

	if (!LOAD(*hurry) && !__atomic_exchange_n(hurry, 1, __ATOMIC_ACQ_REL))
		ring_doorbell();
}

void reader_demand_polling(void)
{
	STORE(process.header->must_poll, 1);
	ring_doorbell();
}

void nap_on(const uint32_t *word, uint32_t value)
{
	if (!process_is_sandboxed()) {
		SYSCALL(SYS_futex, word, FUTEX_WAIT, value,
			&(struct timespec){ .tv_nsec = NAP_NS });
		return;
	}
	for (uint64_t start = ticks_now(); LOAD(*word) == value && ns_since(start) < NAP_NS;)
		;
}

static void nap_for_reader(const uint32_t *word, uint32_t value)
{
	uint64_t start = ticks_now();

	nap_on(word, value);

	uint64_t ns = ns_since(start);

	/* Beyond that it was only waiting for a CPU. */
	ADD(process.header->cost_ns, MIN(ns, 2 * NAP_NS));
}

static bool may_nap(unsigned int *naps)
{
	if (tracer_is_closed() || LOAD(process.header->stalled))
		return false;
	if (++*naps <= NAPS_MAX)
		return true;
	STORE(process.header->stalled, 1);
	return false;
}

bool reader_await(unsigned int *naps)
{
	if (!may_nap(naps))
		return false;
	reader_hurry();
	nap_for_reader(&process.header->stalled, 0);
	return true;
}

uint32_t reader_ask(struct channel_slot *slot, enum request_kind kind, uint64_t first,
		    uint64_t second)
{
	struct channel_request *request = &slot->request;
	uint32_t number = request->asked + 1 ?: 1;
	unsigned int naps = 0;

	request->kind = kind;
	request->arguments[0] = first;
	request->arguments[1] = second;
	STORE(request->asked, number);
	ring_doorbell();
	for (uint32_t answered; (answered = LOAD(request->answered)) != number;) {
		if (!may_nap(&naps))
			return 0;
		nap_for_reader(&request->answered, answered);
	}
	return number;
}

uint64_t ring_begin(struct tracer *self)
{
	/* The thread may be preempted before the mark is set, so the time is read again after. */
	STORE(self->slot->pending, ticks_now());
	return channel_ordered_ticks(&process.settings);
}

uint64_t ring_begin_after(struct tracer *self, uint64_t ticks)
{
	STORE(self->slot->pending, ticks);
	return ticks_now();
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
		if (!reader_await(&naps))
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
	place->cpu =
		ARCH_GETCPU_ENTERS_KERNEL && process_is_sandboxed() ? 0 : (uint16_t)sched_getcpu();
	STORE(self->slot->head, self->slot->head + channel_record_span(size));
	if (!has_room(self, process.settings.ring_bytes / 2))
		reader_hurry();
}

bool ring_send(struct tracer *self, const struct channel_record *record, bool with_stack)
{
	with_stack = with_stack && process.settings.stack_bytes;

	size_t most = sizeof(struct channel_stack) + process.settings.stack_bytes;
	struct channel_record *place = ring_reserve(self, with_stack ? most : 0);
	size_t payload = 0;

	if (!place)
		return false;
	if (with_stack) {
		uint64_t start = ticks_now();

		payload = stack_copy_whole(self, (void *)(place + 1));
		tracer_charge_since(self, start);
	}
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
