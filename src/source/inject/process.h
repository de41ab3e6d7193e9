/* SPDX-License-Identifier: GPL-2.0 */
/* A running process as a visit needs it: its memory, its C library, and whether it is fit. */
#pragma once

#include "preload/visit.h"
#include "symbols/spaces.h"

/* Addresses in the process. */
struct libc_addresses {
	uint64_t dlopen;
	/* 0 if `dlopen` is the C library's private one, which leaves no message behind. */
	uint64_t dlerror;
	uint64_t memfd_create;
	/* Unlike close(), it is no cancellation point. */
	uint64_t syscall;
	uint64_t mutex_trylock;
	uint64_t mutex_unlock;
	uint64_t trampoline;
	/* dl_load_write_lock follows it. */
	uint64_t load_lock;
};

struct live_process {
	uint32_t pid;
	/* /proc/PID/mem. It stays with the program that ran when it was opened, or is -1. */
	int memory_fd;
	struct libc_addresses libc;
	/* From glibc 2.34 on, libc has all that was in libpthread and libdl. */
	bool has_merged_libc;
	/* The library's struct visit_entry, or 0 until that is found. */
	uint64_t entry;
};

/* Changes nothing. Returns 0, or a negative errno after reporting why it cannot be visited. */
int live_process_open(struct live_process *process, uint32_t pid);
/* Safe to call twice, and after a failure. */
void live_process_close(struct live_process *process);
/* Reports why the process cannot be visited, with the next step. Returns `error`. */
int live_process_refuse(const struct live_process *process, int error, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Both are false unless all bytes were moved. */
bool live_process_read(const struct live_process *process, uint64_t address, void *bytes,
		       size_t size);
bool live_process_write(const struct live_process *process, uint64_t address, const void *bytes,
			size_t size);

/* Why no thread, or this one, may be borrowed now, in words that follow "it "; or NULL. */
const char *live_process_obstacle(const struct live_process *process, uint32_t tid);
/* A number in a thread's /proc status file, such as "Uid", or 0. */
uint64_t live_process_status(const struct live_process *process, uint32_t tid, const char *key);
/* How far down from `sp` the stack may be used; 0 if that is not known. */
uint64_t live_process_stack_room(const struct live_process *process, uint64_t sp);
/* Sets `entry`. -ENOENT if the library is not loaded, -EPROTO if another version of it is. */
int live_process_find_library(struct live_process *process);
