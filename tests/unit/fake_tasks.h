/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One process as the kernel shows it to source/attach. As in the kernel, a child inherits what its
 * parent has when the fork begins, and its birth is recorded when the fork ends, if the parent has
 * the first event by then.
 */
#pragma once

#include "source/attach/attach.h"

/* Beyond any real pid, so that /proc has nothing to add. */
#define FAKE_PID (1U << 23)
#define FAKE_THREADS 256
#define FAKE_EVENTS 4

struct fake_thread {
	uint32_t tid;
	/* As in /proc; 0 before its birth and after its release. */
	char state;
	/* Listings miss it this many more times. */
	unsigned int unlisted;
	/* What opening an event on it fails with; or 0. */
	int error;
	/* How many of each event it has, its own and inherited ones. */
	unsigned int copies[FAKE_EVENTS];
	/* By id. */
	bool has_marker[FAKE_THREADS];
	/* The child of the fork that it is in. */
	struct fake_thread *unborn;
};

extern struct fake_kernel {
	struct stream *stream;
	struct attach *attach;
	/* The first is the main thread. */
	struct fake_thread threads[FAKE_THREADS];
	size_t thread_count;
	/* At first one less than FAKE_EVENTS. */
	size_t event_count;
	size_t open_markers;
	/* The last error that the user was told of. */
	int reported;
	/* Runs before each step that splat takes: opening one event, or one look at /proc. */
	void (*meanwhile)(void);
} fake;

/* Returns the main thread, which is asleep. */
struct fake_thread *fake_setup(void);
void fake_teardown(void);
/* Returns the child. The parent runs from here on. */
struct fake_thread *fake_begin_fork(struct fake_thread *parent);
void fake_end_fork(struct fake_thread *parent);
/* A whole fork, after which both sleep. */
struct fake_thread *fake_fork(struct fake_thread *parent);
/* It gets a CPU, writes through its markers, and goes to sleep. */
void fake_run(struct fake_thread *thread);
/* The main thread stays as a zombie. */
void fake_exit(struct fake_thread *thread);
