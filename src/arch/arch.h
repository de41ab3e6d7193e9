/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that splat knows about a CPU. Each folder here fills in one struct arch, and every build has
 * them all, so that a file or a recording from any of these CPUs can be read on any other.
 *
 * What only the CPU that splat runs on can do is in that folder's host.h, which the preload library
 * uses too:
 *
 *	ARCH_HOST		its struct arch
 *	ARCH_PAGE_MAX		the largest page size that a kernel for it can have
 *	ARCH_CLOCKSOURCE	the kernel's name for the counter that arch_ticks() reads
 *	ARCH_GETCPU_ENTERS_KERNEL	whether sched_getcpu() may need a system call
 *	ARCH_OLD_COND_VERSION	and _NEW_, only where glibc has two kinds of condition
 *	arch_ticks()		the clock source's counter
 *	arch_ticks_fence()	lets earlier instructions finish before it is read
 *	struct call_frame	has `site`, the address to which a function returns
 *	ARCH_THIS_FRAME		the running function's, valid until the enclosing block ends
 *	arch_caller_sp()	for ARCH_THIS_FRAME, the stack pointer after the function's return
 *	arch_caller_fp()	likewise the frame pointer, or UNKNOWN
 *	arch_copy_words()	copies memory without a call that a sanitizer could intercept
 *	ARCH_STAND_IN_BODY	assembly for a function that returns 0; see probe/calibration.c
 */
#pragma once

#include "base/base.h"

#if defined(__x86_64__) && defined(__LP64__)
#include "arch/x86_64/host.h"
#elif defined(__aarch64__) && defined(__LP64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include "arch/arm64/host.h"
#elif defined(__powerpc64__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#include "arch/ppc64le/host.h"
#else
#error "splat does not know this CPU"
#endif

/* No CPU has smaller pages, so memory is readable or not in pieces of this size. */
#define ARCH_PAGE_MIN 4096

#define ARCH_NO_REGISTER (-1)
/* Every CPU passes at least this many arguments in registers. */
#define ARCH_ARGUMENTS 6
/* Every small_frame_return is less. */
#define ARCH_SMALL_FRAME_MAX 64

/* The numbers that perf or DWARF give to the registers that unwinding needs. */
struct register_numbers {
	int ip;
	int sp;
	int fp;
	int link;
};

/*
 * All CPUs' interrupts that irq_handler_entry does not show, as ROW(SYSTEM, NAME, FIELD). Their
 * events are NAME_entry and NAME_exit, and FIELD has their number.
 */
#define ARCH_VECTORS(ROW)                                    \
	ROW("irq_vectors", "local_timer", "vector")          \
	ROW("irq_vectors", "reschedule", "vector")           \
	ROW("irq_vectors", "call_function", "vector")        \
	ROW("irq_vectors", "call_function_single", "vector") \
	ROW("irq_vectors", "irq_work", "vector")             \
	ROW("powerpc", "timer_interrupt", NULL)              \
	ROW("powerpc", "doorbell", NULL)

/* Where a signal handler returns to, if that code has no call frame information that will do. */
struct signal_frame {
	/* Its first instructions, in the vdso. */
	uint32_t code[2];
	/* How far above its stack pointer the interrupted registers are. `fp` may be 0. */
	int32_t ip, sp, fp, link;
};

struct decoder_ops;

struct arch {
	const char *name;
	uint16_t elf_machine;

	/* Registers, as tracefs calls them. `link` is NULL where a call pushes its return address.
	 */
	struct {
		const char *arguments[ARCH_ARGUMENTS];
		const char *result;
		const char *sp;
		const char *link;
	} fetch;
	struct register_numbers perf;
	struct register_numbers dwarf;

	/* Its ARCH_PAGE_MAX. */
	unsigned int page_max;
	/* How many bytes a call pushes. */
	unsigned int call_bytes;
	/* Where a function with the smallest frame keeps its return address, from its own sp. */
	unsigned int small_frame_return;
	/* Where each frame starts with its caller's sp: how far above that its return address is.
	 */
	unsigned int back_chain_return;
	struct signal_frame signal_frame;
	/* The bits of a saved return address that are the address, and not a signature. */
	uint64_t address_mask;

	/* glibc's spinlock is 1 while it is free and less while it is held, and not 0 and 1. */
	bool spinlock_counts_down;
	/* From a symbol's st_other: how far into the function every call gets. NULL if at once. */
	unsigned int (*local_entry)(unsigned char symbol_other);
	const struct decoder_ops *decoder;
	/* Asks the running kernel, so only the host's may be called. NULL if they never can. */
	bool (*return_probes_can_kill)(void);
};

extern const struct arch arch_x86_64, arch_arm64, arch_ppc64le;
/* Ends with NULL. */
extern const struct arch *const arch_all[];

/* No variable, to which the preload library would refer when it is built without optimisation. */
#define arch_host (&ARCH_HOST)

/* By the start of an ELF file's header. NULL for another CPU, word size or byte order. */
const struct arch *arch_of_elf(const unsigned char *ident, unsigned int machine);

/* A task's user state at one moment. */
struct stack_sample {
	uint64_t ip;
	uint64_t sp;
	uint64_t bp; /* the frame pointer; UNKNOWN where the register could not be read */
	/* A copy of the stack from sp up. */
	const void *bytes;
	size_t size;
	/*
	 * A pending return probe has replaced a return address with its trampoline. patched_sp is
	 * the stack pointer at that function's entry, and patched_return the address. Both 0 if
	 * there is none.
	 */
	uint64_t patched_sp;
	uint64_t patched_return;
	/* ip is where a call will return to, and sp what it will be then. */
	bool ip_is_return;
	/* The link register; 0 where the CPU has none or it could not be read. */
	uint64_t link;
};

/* For perf_event_attr.sample_regs_user. A sample has one word for each bit, lowest first. */
uint64_t arch_perf_mask(const struct arch *arch);
/* A sample with those words for its registers, and no copy of the stack yet. */
struct stack_sample arch_perf_sample(const struct arch *arch, const uint64_t *words);
