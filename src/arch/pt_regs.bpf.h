/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For BPF programs: a task's user registers, as the kernel saves them. libbpf finds the offsets at
 * load time. The CPU is chosen at build time: the compiler may move a read of another CPU's field
 * out of its branch, and then the kernel refuses the program.
 */
#pragma once

#include <linux/types.h>
/* These need the types. */
#include <bpf/bpf_core_read.h>

struct pt_regs___x86_64 {
	unsigned long di, si, dx, r10, r8, r9, orig_ax, ip, sp, bp;
} __attribute__((preserve_access_index));

struct pt_regs___arm64 {
	__u64 regs[31], sp, pc;
} __attribute__((preserve_access_index));

struct pt_regs___ppc64le {
	unsigned long gpr[32], nip, link;
} __attribute__((preserve_access_index));

struct task_struct___x86_64 {
	struct {
		unsigned long fsbase;
	} thread;
} __attribute__((preserve_access_index));

struct task_struct___arm64 {
	struct {
		struct {
			unsigned long tp_value;
		} uw;
	} thread;
} __attribute__((preserve_access_index));

#define X86_64(regs) ((const struct pt_regs___x86_64 *)(regs))
#define ARM64(regs) ((const struct pt_regs___arm64 *)(regs))
#define PPC64LE(regs) ((const struct pt_regs___ppc64le *)(regs))

#if defined(BPF_FOR_aarch64)
#define BY_CPU(x86_64, arm64, ppc64le) (arm64)
#elif defined(BPF_FOR_powerpc64le)
#define BY_CPU(x86_64, arm64, ppc64le) (ppc64le)
#else
#define BY_CPU(x86_64, arm64, ppc64le) (x86_64)
#endif

/* The result may take the place of the first argument. The rest are still there at the exit. */
#define SYSCALL_NUMBER(r) BY_CPU(X86_64(r)->orig_ax, ARM64(r)->regs[8], PPC64LE(r)->gpr[0])
#define SYSCALL_ARG0(r) BY_CPU(X86_64(r)->di, ARM64(r)->regs[0], PPC64LE(r)->gpr[3])
#define SYSCALL_ARG1(r) BY_CPU(X86_64(r)->si, ARM64(r)->regs[1], PPC64LE(r)->gpr[4])
#define SYSCALL_ARG2(r) BY_CPU(X86_64(r)->dx, ARM64(r)->regs[2], PPC64LE(r)->gpr[5])
#define SYSCALL_ARG3(r) BY_CPU(X86_64(r)->r10, ARM64(r)->regs[3], PPC64LE(r)->gpr[6])
#define SYSCALL_ARG4(r) BY_CPU(X86_64(r)->r8, ARM64(r)->regs[4], PPC64LE(r)->gpr[7])
#define SYSCALL_ARG5(r) BY_CPU(X86_64(r)->r9, ARM64(r)->regs[5], PPC64LE(r)->gpr[8])

/* As in struct stack_sample. */
#define USER_IP(r) BY_CPU(X86_64(r)->ip, ARM64(r)->pc, PPC64LE(r)->nip)
#define USER_SP(r) BY_CPU(X86_64(r)->sp, ARM64(r)->sp, PPC64LE(r)->gpr[1])
#define USER_FP(r) BY_CPU(X86_64(r)->bp, ARM64(r)->regs[29], ~0ULL)
#define USER_LINK(r) BY_CPU(0, ARM64(r)->regs[30], PPC64LE(r)->link)

#define THREAD_POINTER(task, r)                                                   \
	((void)(task), (void)(r),                                                 \
	 BY_CPU(((const struct task_struct___x86_64 *)(task))->thread.fsbase,     \
		((const struct task_struct___arm64 *)(task))->thread.uw.tp_value, \
		PPC64LE(r)->gpr[13]))

/* Whether other CPUs see this one's stores in the order in which it makes them. */
#define STORES_ARE_ORDERED bpf_core_field_exists(X86_64(0)->orig_ax)
