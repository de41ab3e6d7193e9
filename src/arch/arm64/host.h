/* SPDX-License-Identifier: GPL-2.0 */
/* For a splat that runs on arm64. arch/arch.h says what each of these is. */
#pragma once

#include "base/base.h"

#define ARCH_HOST arch_arm64
#define ARCH_PAGE_MAX 65536
#define ARCH_CLOCKSOURCE "arch_sys_counter"
/* There is none in the vdso, and glibc asks rseq only from 2.35 on. */
#define ARCH_GETCPU_ENTERS_KERNEL true

static inline uint64_t arch_ticks(void)
{
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
}

static inline void arch_ticks_fence(void)
{
	__asm__ volatile("isb" : : : "memory");
}

/* The frame that the compiler makes does not say how large it is, so this is a copy. */
struct call_frame {
	uint64_t site;
	uintptr_t caller_sp;
	uint64_t caller_fp;
};

#define ARCH_THIS_FRAME                                                      \
	(&(const struct call_frame){ (uintptr_t)__builtin_return_address(0), \
				     (uintptr_t)__builtin_dwarf_cfa(),       \
				     *(const uint64_t *)__builtin_frame_address(0) })

static inline uintptr_t arch_caller_sp(const struct call_frame *frame)
{
	return frame->caller_sp;
}

static inline uint64_t arch_caller_fp(const struct call_frame *frame)
{
	return frame->caller_fp;
}

static inline void arch_copy_words(void *to, const volatile uint64_t *from, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*from); i++)
		((uint64_t *)to)[i] = from[i];
}

#define ARCH_STAND_IN_BODY "b 1f; 1: mov w0, 0"
#define ARCH_STAND_IN_RETURN "ret"
