// SPDX-License-Identifier: GPL-2.0
#include "probe/session.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <tracefs.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/group.h"
#include "probe/guardian.h"
#include "probe/kernel.h"
#include "probe/leftover.h"

#define CREATE_TRIES 20
#define REMOVE_PATIENCE_NS (500 * NS_PER_MS)

/* A new instance copies the top level's options, whatever someone has made of them. */
static const struct {
	const char *file;
	const char *value;
} settings[] = {
	{ "tracing_on", "0" },
	/* Only then does the ring say where it lost events. */
	{ "options/overwrite", "1" },
	{ "options/stacktrace", "0" },
	{ "options/userstacktrace", "0" },
	{ "options/disable_on_free", "0" },
};

struct session {
	char name[40];
	struct guardian guardian;
	struct tracefs_instance *instance;
	/* Shows other splats that this one lives; negative if it is not held. */
	int lock;
	unsigned int group_count;
	/* What the kernel allows of the first request's wish. */
	enum exit_probes exit_probes;
};

int session_mount_tracefs(void)
{
	const struct obstacle *obstacle = kernel_tracefs_obstacle();

	if (!obstacle && !kernel_tracefs_path()) {
		/* libtracefs mounts it when asked where it is. */
		if (!tracefs_tracing_dir() || !kernel_tracefs_path())
			return log_error(
				-ENODEV,
				"cannot mount tracefs; run 'mount -t tracefs nodev /sys/kernel/tracing', or trace a command with --engine preload");
		obstacle = kernel_tracefs_obstacle();
	}
	return obstacle ? log_error(obstacle->error, "%s; %s", obstacle->cause, obstacle->fix) : 0;
}

static void clear_leftover(const char *name)
{
	int error = leftover_remove(name, 0);

	log_debug("clearing %s, which a dead splat left: %s", name, strerror(-error));
}

/* The pid is for people. The token keeps names apart across PID namespaces and reused pids. */
static void choose_name(struct session *session)
{
	uint32_t token;

	if (getrandom(&token, sizeof(token), GRND_NONBLOCK) != sizeof(token))
		token = (uint32_t)clock_now_ns();
	snprintf(session->name, sizeof(session->name), "splat_%d_%08x", getpid(), token);
}

/* -EAGAIN if another splat took the instance for a dead one's before it was locked. */
static int create_instance(struct session *session)
{
	session->instance = tracefs_instance_create(session->name);
	if (!session->instance)
		return -(errno ?: EIO);
	session->lock = leftover_lock(session->name);
	if (session->lock == -EWOULDBLOCK || session->lock == -ENOENT)
		return -EAGAIN;
	return MIN(session->lock, 0);
}

static int apply_settings(struct session *session)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		/* An option that this kernel lacks cannot be wrong. */
		if (tracefs_file_exists(session->instance, settings[i].file) &&
		    tracefs_instance_file_write(session->instance, settings[i].file,
						settings[i].value) < 0)
			return -(errno ?: EIO);
	}
	return 0;
}

/* Reports every error but the -EAGAIN of create_instance(), while `may_retry`. */
static int set_up(struct session *session, bool may_retry)
{
	int error = guardian_start(&session->guardian, session->name);

	if (error)
		return log_error(
			-ECHILD,
			"cannot start the process that cleans up after a crash: %s; check 'ulimit -u' and 'ulimit -n'",
			strerror(-error));
	error = create_instance(session) ?: apply_settings(session);
	if (!error || (error == -EAGAIN && may_retry))
		return error;
	return log_error(error, "cannot set up %s/instances/%s: %s; run 'splat doctor'",
			 kernel_tracefs_path(), session->name, strerror(-error));
}

int session_create(struct session **result)
{
	int error = session_mount_tracefs();

	*result = NULL;
	if (error)
		return error;
	leftover_find(clear_leftover);
	/* Each try has a new name: the other splat may yet remove groups with the old one. */
	for (int tries = 1;; tries++) {
		struct session *session = mem_alloc(1, sizeof(*session));

		session->lock = -1;
		choose_name(session);
		error = set_up(session, tries < CREATE_TRIES);
		if (!error) {
			*result = session;
			return 0;
		}
		session_destroy(session);
		if (error != -EAGAIN || tries == CREATE_TRIES)
			return error;
	}
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	tracefs_instance_free(session->instance);

	int error = leftover_remove(session->name, REMOVE_PATIENCE_NS);

	/* After a failure the guardian stays, and tries again once splat's descriptors are gone. */
	if (error)
		log_notice(
			"cannot remove %s from tracefs yet: %s; 'splat doctor' shows whether it stays",
			session->name, strerror(-error));
	else
		guardian_stop(&session->guardian);
	cleanup_fd(&session->lock);
	free(session);
}

struct tracefs_instance *session_instance(const struct session *session)
{
	return session->instance;
}

const char *session_name(const struct session *session)
{
	return session->name;
}

static void name_group(struct session *session, struct probe_group *group)
{
	*group = (struct probe_group){ .guardian = &session->guardian };
	snprintf(group->name, sizeof(group->name), "%s_%u", session->name, session->group_count++);
}

int session_add_defined(struct session *session, const struct defined_plan *plans, size_t count,
			uint32_t first_number, struct probe_group *group)
{
	int error = 0;

	name_group(session, group);
	for (size_t i = 0; i < count && !error; first_number += plans[i++].count)
		error = group_define_sites(group, &plans[i], first_number);
	if (error)
		group_remove(group->name);
	return error;
}

int session_add_probes(struct session *session, const struct probe_request *request,
		       struct probe_group *group)
{
	struct probe_request safe = *request;

	if (!session->group_count)
		session->exit_probes = group_limit_returns(request->exit_probes);
	safe.exit_probes = session->exit_probes;
	name_group(session, group);

	int error = group_define(group, &safe);

	if (error)
		group_remove(group->name);
	return error;
}
