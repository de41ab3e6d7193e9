// SPDX-License-Identifier: GPL-2.0
#include "arch/ppc64le/ppc64le.h"

#include <elf.h>

/* Callers in the same file skip the instructions that set up the TOC pointer. */
static unsigned int local_entry(unsigned char symbol_other)
{
	return PPC64_LOCAL_ENTRY_OFFSET(symbol_other);
}

const struct arch arch_ppc64le = {
	.name = "ppc64le",
	.elf_machine = EM_PPC64,
	.fetch = { .arguments = { "%gpr3", "%gpr4", "%gpr5", "%gpr6", "%gpr7", "%gpr8" },
		   .result = "%gpr3",
		   .sp = "%gpr1",
		   .link = "%link" },
	/* The back chain stands in for a frame pointer. */
	.perf = { .ip = 32, .sp = 1, .fp = ARCH_NO_REGISTER, .link = 36 },
	.dwarf = { .ip = ARCH_NO_REGISTER, .sp = 1, .fp = ARCH_NO_REGISTER, .link = 65 },
	.page_max = 65536,
	.small_frame_return = 48,
	.back_chain_return = 16,
	/* addi r1, r1, 128; li r0, __NR_rt_sigreturn */
	.signal_frame = { { 0x38210080, 0x380000ac }, .ip = 616, .sp = 368, .link = 648 },
	.address_mask = UINT64_MAX,
	.local_entry = local_entry,
	.decoder = &ppc64le_decoder,
};
