// SPDX-License-Identifier: GPL-2.0
#include "arch/x86_64/x86_64.h"

#include <elf.h>

const struct arch arch_x86_64 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.fetch = { .arguments = { "%di", "%si", "%dx", "%cx", "%r8", "%r9" },
		   .result = "%ax",
		   .sp = "%sp" },
	.perf = { .ip = 8, .sp = 7, .fp = 6, .link = ARCH_NO_REGISTER },
	.dwarf = { .ip = 16, .sp = 7, .fp = 6, .link = ARCH_NO_REGISTER },
	.page_max = 4096,
	.call_bytes = 8,
	.small_frame_return = 8,
	.address_mask = UINT64_MAX,
	.spinlock_counts_down = true,
	.decoder = &x86_64_decoder,
	.return_probes_can_kill = x86_64_return_probes_can_kill,
};
