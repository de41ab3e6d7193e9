/* SPDX-License-Identifier: GPL-2.0 */
/* For a splat that runs on little-endian POWER. arch/arch.h says what each of these is. */
#pragma once

#include "base/base.h"

#define ARCH_HOST arch_ppc64le
#define ARCH_PAGE_MAX 65536
#define ARCH_CLOCKSOURCE "timebase"
#define ARCH_GETCPU_ENTERS_KERNEL false
/* Taking a breakpoint out waits for no other CPU here, so one may be in its trap still. */
#define ARCH_TRAPS_OUTLIVE_PROBES

static inline uint64_t arch_ticks(void)
{
	return __builtin_ppc_get_timebase();
}

static inline void arch_ticks_fence(void)
{
	__asm__ volatile("isync" : : : "memory");
}

/* The frame that the compiler makes does not say how large it is, so this is a copy. */
struct call_frame {
	uint64_t site;
	uintptr_t caller_sp;
};

#define ARCH_THIS_FRAME                                                      \
	(&(const struct call_frame){ (uintptr_t)__builtin_return_address(0), \
				     (uintptr_t)__builtin_dwarf_cfa() })

static inline uintptr_t arch_caller_sp(const struct call_frame *frame)
{
	return frame->caller_sp;
}

static inline uint64_t arch_caller_fp(const struct call_frame *frame)
{
	(void)frame;
	return UNKNOWN;
}

static inline void arch_copy_words(void *to, const volatile uint64_t *from, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*from); i++)
		((uint64_t *)to)[i] = from[i];
}

#define ARCH_STAND_IN_BODY "li 3, 0"
#define ARCH_STAND_IN_RETURN "blr"
