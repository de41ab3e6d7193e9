// SPDX-License-Identifier: GPL-2.0
#include "arch/arch.h"

#include <elf.h>

const struct arch *const arch_all[] = { &arch_x86_64, &arch_arm64, &arch_ppc64le, NULL };

const struct arch *arch_of_elf(const unsigned char *ident, unsigned int machine)
{
	if (ident[EI_CLASS] != ELFCLASS64 || ident[EI_DATA] != ELFDATA2LSB)
		return NULL;
	for (size_t i = 0; arch_all[i]; i++) {
		if (arch_all[i]->elf_machine == machine)
			return arch_all[i];
	}
	return NULL;
}

static uint64_t register_bit(int number)
{
	return number == ARCH_NO_REGISTER ? 0 : UINT64_C(1) << number;
}

uint64_t arch_perf_mask(const struct arch *arch)
{
	return register_bit(arch->perf.ip) | register_bit(arch->perf.sp) |
	       register_bit(arch->perf.fp) | register_bit(arch->perf.link);
}

static uint64_t sampled(const struct arch *arch, const uint64_t *words, int number,
			uint64_t missing)
{
	if (number == ARCH_NO_REGISTER)
		return missing;
	return words[__builtin_popcountll(arch_perf_mask(arch) & (register_bit(number) - 1))];
}

struct stack_sample arch_perf_sample(const struct arch *arch, const uint64_t *words)
{
	return (struct stack_sample){
		.ip = sampled(arch, words, arch->perf.ip, 0),
		.sp = sampled(arch, words, arch->perf.sp, 0),
		.bp = sampled(arch, words, arch->perf.fp, UNKNOWN),
		.link = sampled(arch, words, arch->perf.link, 0),
	};
}
