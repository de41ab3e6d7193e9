/* SPDX-License-Identifier: GPL-2.0 */
/* For a splat that runs on x86-64. arch/arch.h says what each of these is. */
#pragma once

#include "base/base.h"

#define ARCH_HOST arch_x86_64
#define ARCH_PAGE_MAX 4096
#define ARCH_CLOCKSOURCE "tsc"
#define ARCH_GETCPU_ENTERS_KERNEL false
#define ARCH_OLD_COND_VERSION "GLIBC_2.2.5"
#define ARCH_NEW_COND_VERSION "GLIBC_2.3.2"

static inline uint64_t arch_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

static inline void arch_ticks_fence(void)
{
	__builtin_ia32_lfence();
}

/* It is at the top of the frame, so the caller's stack follows. */
struct call_frame {
	const struct call_frame *outer;
	uint64_t site;
};

#define ARCH_THIS_FRAME ((const struct call_frame *)__builtin_frame_address(0))

static inline uintptr_t arch_caller_sp(const struct call_frame *frame)
{
	return (uintptr_t)(frame + 1);
}

static inline uint64_t arch_caller_fp(const struct call_frame *frame)
{
	return (uintptr_t)frame->outer;
}

static inline void arch_copy_words(void *to, const volatile uint64_t *from, size_t size)
{
	__asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

#define ARCH_STAND_IN_BODY "jmp 1f; 1: xor %eax, %eax"
#define ARCH_STAND_IN_RETURN "ret"
