// SPDX-License-Identifier: GPL-2.0
/* What splat needs to name a call: its callers, its stack and the process's mappings. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "preload/tracer.h"

#define CHAIN_FRAMES_MAX 10
#define OWN_STACK_MAX (16 << 20)
#define MAPS_PIECE 4096

static uintptr_t page_of(uintptr_t address)
{
	return address & ~(uintptr_t)(CHANNEL_PAGE - 1);
}

/* glibc puts a thread's descriptor at the top of its stack; the first thread's is elsewhere. */
static void find_stack_top(struct tracer *self, uintptr_t sp)
{
	uintptr_t first = (uintptr_t)__libc_stack_end;

	self->stack_top = first - sp < OWN_STACK_MAX ? first : (uintptr_t)pthread_self();
	self->stack_low = page_of(self->stack_top);
	self->stack_low_is_final = false;
}

/* Whether all from `sp` to the top can be read. A guard page parts it from a coroutine's stack. */
static bool is_on_own_stack(struct tracer *self, uintptr_t sp)
{
	if (self->stack_top - sp >= OWN_STACK_MAX)
		find_stack_top(self, sp);
	if (self->stack_top - sp >= OWN_STACK_MAX)
		return false;
	while (sp < self->stack_low && !self->stack_low_is_final) {
		if (real_is_readable(self->stack_low - CHANNEL_PAGE))
			self->stack_low -= CHANNEL_PAGE;
		else
			self->stack_low_is_final = true;
	}
	return sp >= self->stack_low;
}

/* Not through memcpy(), which a sanitizer in the program would check against its red zones. */
static void copy_words(void *to, const volatile uint64_t *from, size_t size)
{
#ifdef __x86_64__
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
#else
	for (size_t at = 0; at < size / sizeof(*from); at++)
		((uint64_t *)to)[at] = from[at];
#endif
}

/* Nothing says where a coroutine's stack ends, so the kernel copies, and stops at a fault. */
static size_t copy_foreign_stack(void *to, uintptr_t sp, size_t limit)
{
	size_t in_page = MIN(page_of(sp) + CHANNEL_PAGE - sp, limit);
	struct iovec local = { (char *)to + in_page, limit - in_page };
	struct iovec remote = { (void *)(sp + in_page), limit - in_page };
	long more = 0;

	copy_words(to, (void *)sp, in_page);
	if (in_page < limit)
		more = SYSCALL(SYS_process_vm_readv, gettid(), &local, 1, &remote, 1, 0);
	return in_page + (size_t)MAX(more, 0);
}

size_t site_copy_stack(struct tracer *self, struct channel_stack *stack, size_t limit)
{
	uintptr_t sp = (uintptr_t)&self->frame->site;

	stack->sp = sp;
	stack->bp = (uintptr_t)self->frame->outer;
	if (!is_on_own_stack(self, sp))
		return sizeof(*stack) + copy_foreign_stack(stack->bytes, sp, limit);

	size_t size = MIN(self->stack_top - sp, limit);

	copy_words(stack->bytes, (void *)sp, size);
	return sizeof(*stack) + size;
}

static bool send_chain(struct tracer *self, uint64_t site, size_t size)
{
	site_update_maps(self, false);

	struct channel_record *place = ring_reserve(self, sizeof(struct channel_stack) + size);

	if (!place)
		return false;

	size_t payload = site_copy_stack(self, (void *)(place + 1), size);
	struct channel_record record = { .kind = RECORD_SITE, .site = site };

	record.ticks = ring_begin(self);
	ring_commit(self, place, &record, payload);
	ring_end(self);
	return true;
}

/*
 * Only splat can tell a wrapper from the user's code, and the call cannot wait for it. So calls are
 * told apart by the return addresses of all the small frames above them, and splat picks the site
 * from one copy of those frames. A register that only looks like a frame pointer does no harm.
 */
uint64_t site_of_chain(struct tracer *self)
{
	const struct call_frame *frame = self->frame;
	uintptr_t sp = (uintptr_t)&frame->site;
	uintptr_t end = is_on_own_stack(self, sp) ? self->stack_top : page_of(sp) + CHANNEL_PAGE;
	uint64_t hash = frame->site ^ (uint64_t)LOAD(process.code_changes) << 48;

	for (int depth = 0; depth < CHAIN_FRAMES_MAX && site_may_be_wrapper(frame); depth++) {
		if ((uintptr_t)(frame->outer + 1) > end || (uintptr_t)frame->outer % sizeof(sp))
			break;
		frame = frame->outer;
		hash = channel_hash(hash);
		hash = (hash ^ hash >> 32) + frame->site;
	}
	if (frame == self->frame)
		return frame->site;

	uint64_t site = channel_hash(hash) >> 1 | SITE_CHAIN;
	uint64_t *sent = &self->body->sent_sites[(site >> 40) % ARRAY_SIZE(self->body->sent_sites)];

	if (*sent != site && !send_chain(self, site, (uintptr_t)(frame + 1) - sp))
		return self->frame->site;
	*sent = site;
	return site;
}

static bool send_pieces(struct tracer *self, long fd)
{
	struct channel_record record = { .kind = RECORD_MAPS, .flags = RECORD_FIRST };

	for (;; record.flags = 0) {
		struct channel_record *place = ring_reserve(self, MAPS_PIECE);

		if (!place)
			return false;

		long size = SYSCALL(SYS_read, fd, place + 1, MAPS_PIECE);

		if (size < 0)
			return true;
		if (!size)
			record.flags |= RECORD_LAST;
		record.ticks = ring_begin(self);
		ring_commit(self, place, &record, (size_t)size);
		ring_end(self);
		if (!size)
			return true;
	}
}

/* Each thread that needs them sends them, since its records must come after. Twice is harmless. */
void site_send_maps(struct tracer *self)
{
	uint32_t code = LOAD(process.code_changes);
	uint32_t shared = LOAD(process.shared_changes);

	if (LOAD(process.header->stalled))
		return;

	long fd = SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);

	if (fd < 0 || send_pieces(self, fd)) {
		STORE(process.code_sent, code);
		STORE(process.shared_sent, shared);
	}
	if (fd >= 0)
		SYSCALL(SYS_close, fd);
}
