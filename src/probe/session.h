/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that one run of splat puts into tracefs: an instance, and groups of probes. A guardian
 * process removes them if splat dies, and creating a session clears what a dead splat left.
 * Functions that return int give 0, or a negative errno after reporting it.
 */
#pragma once

#include "probe/defined.h"
#include "probe/exits.h"
#include "probe/library.h"

struct tracefs_instance;
struct session;

/* Checks that tracefs can be used, and mounts it if need be. */
int session_mount_tracefs(void);

/* Mounts tracefs if need be. The instance is empty, with tracing off. */
int session_create(struct session **session);
/* Close every descriptor of the instance's files and of perf events first. */
void session_destroy(struct session *session);
struct tracefs_instance *session_instance(const struct session *session);
/* The names of its groups begin with this. */
const char *session_name(const struct session *session);

struct probe_request {
	/* Each of kind LIBRARY_GLIBC. */
	struct library *const *libraries;
	size_t library_count;
	unsigned int types;
	bool wants_frees;
	/* The same in all of a session's requests. It gives way where return probes are unsafe. */
	enum exit_probes exit_probes;
	/* Also probe the functions that probe_calibration_pair() calls, in splat's own file. */
	bool calibration;
	/* The probes outlive splat, so they are defined by path where tracefs can spell it. */
	bool is_lasting;
};

/* The two events of probe/record.h, defined but not enabled. */
struct probe_group {
	char name[64];
	/* False if there is no PROBE_RETURN_EVENT. */
	bool has_returns;
	/* NULL for probes that outlast splat. */
	const struct guardian *guardian;
};

/*
 * May be called again, for libraries that turn up later. -ENOEXEC means that a library cannot be
 * probed safely. A failed call leaves nothing defined.
 */
int session_add_probes(struct session *session, const struct probe_request *request,
		       struct probe_group *group);
/* The same for defined functions. Their sites are numbered in order, from first_number. */
int session_add_defined(struct session *session, const struct defined_plan *plans, size_t count,
			uint32_t first_number, struct probe_group *group);

/*
 * Calls stand-ins for locking and unlocking a free mutex, which are probed the way libc's are: it
 * gives the records of OP_MUTEX_LOCK, its return, and OP_MUTEX_UNLOCK, with PROBE_CALIBRATION.
 */
void probe_calibration_pair(void);
