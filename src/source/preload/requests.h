/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A thread of splat that answers the library's doorbell. It does from outside what a traced thread
 * cannot do without a system call, at once, however far behind the stream is. While it lives it
 * keeps the channel open: the kernel closes it when splat dies.
 */
#pragma once

#include "preload/channel.h"

struct requests;

/* What was read for a request. */
struct request_copy {
	size_t size;
	char bytes[];
};

/* Returns 0, or a negative errno after reporting it. */
int requests_start(struct channel_header *header, uint32_t slot_count, struct requests **result);
/* NULL does nothing. */
void requests_end(struct requests *requests);
/* An eventfd that is readable when a thread is short of room. */
int requests_hurry_fd(const struct requests *requests);
/* The copy that was made for a slot's request, or NULL. The caller frees it. */
struct request_copy *requests_take(struct requests *requests, uint32_t slot, uint32_t number);
/* The inode of a process's PID namespace, or 0. */
uint64_t requests_pid_namespace(uint32_t pid);
