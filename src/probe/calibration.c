// SPDX-License-Identifier: GPL-2.0
#include "probe/calibration.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

#include "arch/arch.h"
#include "probe/session.h"

#define MARK "splat's stand-ins end here"

/* Each starts with a jump, which the kernel emulates as it does at the real functions' sites. */
__asm__(".pushsection .text\n"
	".macro stand_in name\n"
	"	.globl \\name, \\name\\()_exit\n"
	"	.hidden \\name, \\name\\()_exit\n"
	"	.type \\name, @function\n"
	"	.p2align 4\n"
	"\\name:	.cfi_startproc\n"
	"	" ARCH_STAND_IN_BODY "\n"
	"\\name\\()_exit:\n"
	"	" ARCH_STAND_IN_RETURN "\n"
	"	.cfi_endproc\n"
	"	.size \\name, . - \\name\n"
	".endm\n"
	"stand_in stand_in_lock\n"
	"stand_in stand_in_unlock\n"
	".purgem stand_in\n"
	".globl stand_in_mark\n"
	".hidden stand_in_mark\n"
	"stand_in_mark: .asciz \"" MARK "\"\n"
	".popsection");

int stand_in_lock(pthread_mutex_t *mutex);
int stand_in_unlock(pthread_mutex_t *mutex);
extern const char stand_in_lock_exit[], stand_in_mark[];

void probe_calibration_pair(void)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	stand_in_lock(&mutex);
	stand_in_unlock(&mutex);
}

/* Stores what to take off the stand-ins' addresses to get their file offsets. */
static int find_shift(struct dl_phdr_info *object, size_t size, void *shift)
{
	(void)size;
	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *header = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + header->p_vaddr;

		if (header->p_type == PT_LOAD &&
		    (uintptr_t)stand_in_mark - start < header->p_filesz) {
			*(uintptr_t *)shift = start - header->p_offset;
			return 1;
		}
	}
	return 0;
}

/* When splat is started as "ld.so splat", /proc/self/exe is the linker, which must not be patched.
 */
static bool has_mark(int fd, uint64_t file_offset)
{
	char mark[sizeof(MARK)];

	return pread(fd, mark, sizeof(mark), (off_t)file_offset) == sizeof(mark) &&
	       !memcmp(mark, MARK, sizeof(mark));
}

int calibration_plan(struct plan *plan, enum exit_probes exit_probes)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	uintptr_t shift;

	if (!dl_iterate_phdr(find_shift, &shift) ||
	    !has_mark(fd, (uintptr_t)stand_in_mark - shift)) {
		cleanup_fd(&fd);
		return -1;
	}
	plan_add(plan, (uintptr_t)stand_in_lock - shift, OP_MUTEX_LOCK, ROLE_CALL);
	if (exit_probes != EXIT_PROBES_FEWEST)
		plan_add(plan, (uintptr_t)stand_in_lock_exit - shift, OP_MUTEX_LOCK, ROLE_EXIT);
	else
		plan_add(plan, (uintptr_t)stand_in_lock - shift, OP_MUTEX_LOCK, ROLE_RETURN);
	plan_add(plan, (uintptr_t)stand_in_unlock - shift, OP_MUTEX_UNLOCK, ROLE_CALL);
	return fd;
}
