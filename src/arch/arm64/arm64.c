// SPDX-License-Identifier: GPL-2.0
#include "arch/arm64/arm64.h"

#include <elf.h>

const struct arch arch_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.fetch = { .arguments = { "%x0", "%x1", "%x2", "%x3", "%x4", "%x5" },
		   .result = "%x0",
		   .sp = "%sp",
		   .link = "%lr" },
	.perf = { .ip = 32, .sp = 31, .fp = 29, .link = 30 },
	.dwarf = { .ip = 32, .sp = 31, .fp = 29, .link = 30 },
	.page_max = 65536,
	.small_frame_return = 8,
	/* mov x8, #__NR_rt_sigreturn; svc #0 */
	.signal_frame = { { 0xd2801168, 0xd4000001 },
			  .ip = 568,
			  .sp = 560,
			  .fp = 544,
			  .link = 552 },
	/* A process gets addresses of more than 48 bits only where it asks for them. */
	.address_mask = (UINT64_C(1) << 48) - 1,
	.decoder = &arm64_decoder,
};
