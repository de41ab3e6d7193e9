/* SPDX-License-Identifier: GPL-2.0 */
/* perf events, and the rings that they write to: for each purpose, one on each CPU. */
#pragma once

#include "source/kernel/ring.h"

#define PERF_EVERY_TASK (-1)

/* The online CPUs. */
struct cpu_list {
	uint16_t *ids;
	size_t count;
};

enum ring_purpose {
	RINGS_LOCKS,
	RINGS_STACKS, /* apart, so that a flood of stack copies costs no lock event */
	RINGS_BIRTHS, /* forks, to be acted on at once rather than in time order */
	RINGS_COUNT,
};

/* An event to open on every CPU. */
struct perf_spec {
	/* The trace event's id, or 0 for an event that only carries side-band records. */
	int id;
	const char *filter;
	/* Nonzero to sample registers and this much of the stack. */
	uint32_t stack_bytes;
	enum ring_purpose rings;
	/* Mappings, names, forks and exits. */
	bool side_band;
	bool has_switches;
	bool is_probe;
};

struct perf_task {
	int tid; /* or PERF_EVERY_TASK */
	/* New threads and children get the events too. */
	bool follow;
	bool from_exec;
};

struct perf_fd {
	int fd; /* -1 once it is given up */
	int ring_fd;
	bool is_probe;
	enum ring_purpose rings;
};

/* Events that are opened and closed together. A zeroed struct is empty. */
struct perf_events {
	struct perf_fd *fds;
	size_t count;
	size_t connected;
};

struct perf_rings {
	struct ring *rings;
	/* The events that own them. These belong to splat, so they outlive every target. */
	int *fds;
	size_t count;
	/* What the events that are closed by now had lost. */
	uint64_t lost;
};

struct perf {
	struct cpu_list cpus;
	struct perf_rings sets[RINGS_COUNT];
	/* Readable when a ring other than those of births is filling up. */
	int poll_fd;
	bool counts_losses;
	/* Whether perf_open_clock() can keep a task's events from being traded with another's. */
	bool pins_contexts;
};

/* These two return 0, or a negative errno after reporting it. Call perf_clear() either way. */
int perf_init(struct perf *perf);
/* Each ring gets about `bytes`, and room for several records with `stack_bytes` of stack. */
int perf_map_rings(struct perf *perf, enum ring_purpose purpose, size_t bytes, size_t stack_bytes);
void perf_clear(struct perf *perf);
/* Reads the CPUs that are online now. Returns 0, or a negative errno after reporting it. */
int cpu_list_read(struct cpu_list *cpus);
/* Says why an event for `what` could not be opened. Returns `error`. */
int perf_report(const struct perf *perf, int error, const char *what);

/* The functions below print nothing. */

/* Makes poll_fd readable while `fd` is. Returns 0 or a negative errno. */
int perf_wake_for(const struct perf *perf, int fd);
/* The events record nothing until they are connected. Returns 0 or a negative errno. */
int perf_open(struct perf *perf, struct perf_events *events, const struct perf_spec *spec,
	      const struct perf_task *task);
int perf_connect(struct perf_events *events);
/* The id that the first event's records carry, and those of its inherited copies; or 0. */
uint64_t perf_first_id(const struct perf_events *events);
void perf_disable(const struct perf_events *events);
/* Whether the task that they were opened on is gone, and all that inherited them. */
bool perf_is_orphaned(const struct perf_events *events);
/* Adds what the events have lost so far to `lost`, where the kernel counts it. */
void perf_add_losses(const struct perf *perf, const struct perf_events *events,
		     uint64_t lost[RINGS_COUNT]);
/* How often the probes among them have fired, in the tasks that inherited them too. */
uint64_t perf_probe_hits(const struct perf_events *events);
/* Returns an open event's descriptor, for the caller to close ahead of the rest. */
int perf_give_up(struct perf *perf, struct perf_fd *event);
void perf_close(struct perf *perf, struct perf_events *events);

/* A counter of the CPU time of a task and those that it is followed into: an fd or an errno. */
int perf_open_clock(const struct perf *perf, const struct perf_task *task);
uint64_t perf_read_clock(int fd);
/* A probe event that records nothing but keeps the task's process patched: an fd or an errno. */
int perf_open_keeper(int id, uint32_t tid);
