// SPDX-License-Identifier: GPL-2.0
/*
 * Copies the caller's stack without ever faulting. Two things are surely mapped: the stack that the
 * thread was created with, and the page that the stack pointer is in. Nothing says where any other
 * stack ends, such as a coroutine's, so splat copies that from outside.
 */
#include <sys/syscall.h>

#include "preload/tracer.h"

/* The kernel keeps at least 128 MB free below the first thread's stack. */
#define FIRST_STACK_BYTES (64 << 20)
/* glibc's thread descriptor is longer than this on every CPU. */
#define DESCRIPTOR_WORDS 220
/* Only thread-local storage lies between the descriptor and the end of the stack's memory. */
#define ABOVE_DESCRIPTOR_MAX (1 << 20)
#define STACK_MIN 16384
/*
 * A copy from outside takes some tens of microseconds, for which the thread stands still. So it
 * earns one with each pause, and can save up a few.
 */
#define COPY_PAUSE_NS NS_PER_MS
#define COPY_BURST 16

/*
 * pthread_getattr_np() allocates and makes system calls. It takes the answer from two neighbouring
 * words of the descriptor: the start and size of the stack's memory, which holds the descriptor at
 * its top, or for the first thread 0 and the top of its stack. Their place depends on the release.
 */
void stack_find_own(void)
{
	const uintptr_t *words = (const uintptr_t *)pthread_self();
	uintptr_t descriptor = (uintptr_t)words, first_top = (uintptr_t)__libc_stack_end;

	for (size_t at = 0; !thread.stack.end && at + 1 < DESCRIPTOR_WORDS; at++) {
		uintptr_t start = words[at], size = words[at + 1];

		if (!start && size == first_top)
			thread.stack = (struct address_range){ size - FIRST_STACK_BYTES, size };
		else if (size < start && size >= STACK_MIN && start < descriptor &&
			 start + size - descriptor < ABOVE_DESCRIPTOR_MAX)
			thread.stack = (struct address_range){ start, descriptor };
	}
}

/* Some programs carve coroutines' stacks out of the thread's, with a guard page between them. */
void stack_exclude(const void *start, size_t size)
{
	uintptr_t end = roundup((uintptr_t)start + size, ARCH_PAGE_MAX);

	if (!process.header)
		return;
	stack_find_own();
	if ((uintptr_t)start < thread.stack.end && end > thread.stack.start)
		thread.stack.start = MIN(end, thread.stack.end);
}

/* The kernel compares the word and then moves no waiter, or fails where a load would fault. */
static bool is_readable(uintptr_t address)
{
	return SYSCALL(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) != -EFAULT;
}

/* The library has not seen the holes that were made before a visit. It tries each page once. */
static void find_earlier_hole(uintptr_t sp)
{
	uintptr_t checked = thread.checked_stack ?: thread.stack.end;

	while (checked > sp && range_has(thread.stack, sp)) {
		uintptr_t page = (checked - 1) & ~(uintptr_t)(ARCH_PAGE_MIN - 1);

		if (process_is_sandboxed() || !is_readable(page))
			thread.stack.start = checked;
		thread.checked_stack = checked = page;
	}
}

uintptr_t stack_readable_end(uintptr_t sp)
{
	if (process.is_visited)
		find_earlier_hole(sp);
	if (range_has(thread.stack, sp))
		return thread.stack.end;
	return (sp + ARCH_PAGE_MIN - 1) & ~(uintptr_t)(ARCH_PAGE_MIN - 1);
}

size_t stack_copy(const struct tracer *self, struct channel_stack *stack, size_t limit)
{
	uintptr_t sp = arch_caller_sp(self->frame);
	size_t size = MIN(stack_readable_end(sp) - sp, limit);

	*stack = (struct channel_stack){ self->frame->site, sp, arch_caller_fp(self->frame) };
	arch_copy_words(stack->bytes, (void *)sp, size);
	return sizeof(*stack) + size;
}

static bool may_ask_for_copy(void)
{
	uint64_t now_ns = channel_ticks_to_ns(&process.settings, ticks_now());
	uint64_t due_ns = MAX(thread.copy_ns + COPY_PAUSE_NS,
			      sub_or_zero(now_ns, COPY_BURST * COPY_PAUSE_NS));

	if (due_ns > now_ns || process_is_sandboxed())
		return false;
	thread.copy_ns = due_ns;
	return true;
}

size_t stack_copy_whole(const struct tracer *self, struct channel_stack *stack)
{
	size_t payload = stack_copy(self, stack, process.settings.stack_bytes);
	uintptr_t sp = arch_caller_sp(self->frame);

	if (!range_has(thread.stack, sp) && may_ask_for_copy())
		stack->request =
			reader_ask(self->slot, REQUEST_STACK, sp, process.settings.stack_bytes);
	return payload;
}
