// SPDX-License-Identifier: GPL-2.0
#include "probe/leftover.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "probe/group.h"
#include "probe/kernel.h"

#define RETRY_US 10000

static char *instance_path(const char *session)
{
	return mem_printf("%s/instances/%s", kernel_tracefs_path(), session);
}

int leftover_lock(const char *session)
{
	AUTO_FREE char *path = instance_path(session);
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat locked, named;
	int error = -ENOENT;

	if (fd < 0)
		return -errno;
	if (flock(fd, LOCK_EX | LOCK_NB))
		error = -errno;
	/* Whoever held the lock before may have removed the folder, and it may be there anew. */
	else if (!fstat(fd, &locked) && !stat(path, &named) && locked.st_ino == named.st_ino)
		return fd;
	close(fd);
	return error;
}

static int remove_instance(const char *session)
{
	AUTO_FREE char *path = instance_path(session);

	if (!rmdir(path) || errno == ENOENT || errno == ENODEV)
		return 0;

	/* Someone has one of its files open. At least no program shall pay for its probes. */
	int error = -errno;
	AUTO_FREE char *events = mem_printf("%s/set_event", path);
	AUTO_CLOSE int fd = open(events, O_WRONLY | O_TRUNC | O_CLOEXEC);

	return error;
}

/* Adds the paths in a folder of tracefs that match `prefix` and then `pattern`. */
static void find_paths(glob_t *found, const char *folder, const char *prefix, const char *pattern)
{
	AUTO_FREE char *whole =
		mem_printf("%s/%s/%s%s", kernel_tracefs_path(), folder, prefix, pattern);

	glob(whole, found->gl_pathv ? GLOB_APPEND : 0, NULL, found);
}

static const char *last_name(const char *path)
{
	return strrchr(path, '/') + 1;
}

/* Returns how many groups there were, or a negative errno. */
static int remove_groups(const char *session)
{
	CLEANUP(globfree) glob_t groups = { 0 };
	int result = 0;

	find_paths(&groups, "events", session, "_[0-9]*");
	for (size_t i = 0; i < groups.gl_pathc; i++)
		result = group_remove(last_name(groups.gl_pathv[i])) ?: result;
	return result ?: (int)groups.gl_pathc;
}

/* The instance goes first: removing an event that it used would have to empty its buffer. */
static int remove_once(const char *session)
{
	int error = remove_instance(session);
	int groups = remove_groups(session);

	/* A listing can skip a name while others remove theirs, so look again. */
	if (groups > 0)
		groups = remove_groups(session);
	return error ?: MIN(groups, 0);
}

int leftover_remove(const char *session, uint64_t patience_ns)
{
	uint64_t deadline_ns = clock_now_ns() + patience_ns;
	int error;

	while ((error = remove_once(session)) == -EBUSY && clock_now_ns() < deadline_ns)
		usleep(RETRY_US);
	return error;
}

/* The session that an instance or a group belongs to, or NULL. The caller frees it. */
static char *session_of(const char *name)
{
	int length = 0;

	if (sscanf(name, "splat_%*[0-9]_%*[0-9a-f]%n", &length) < 0 || !length ||
	    (name[length] && name[length] != '_'))
		return NULL;
	return mem_printf("%.*s", length, name);
}

static bool is_listed_before(const glob_t *found, size_t index, const char *session)
{
	for (size_t i = 0; i < index; i++) {
		AUTO_FREE char *earlier = session_of(last_name(found->gl_pathv[i]));

		if (earlier && !strcmp(earlier, session))
			return true;
	}
	return false;
}

size_t leftover_find(void (*visit)(const char *session))
{
	CLEANUP(globfree) glob_t found = { 0 };
	size_t count = 0;

	find_paths(&found, "instances", "splat_", "*");

	size_t instance_count = found.gl_pathc;

	find_paths(&found, "events", "splat_", "*");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_FREE char *session = session_of(last_name(found.gl_pathv[i]));

		if (!session || is_listed_before(&found, i, session))
			continue;

		AUTO_CLOSE int lock = leftover_lock(session);

		/* A group can outlive its instance, but is never made before it. */
		if (lock < 0 && (lock != -ENOENT || i < instance_count))
			continue;
		if (visit)
			visit(session);
		count++;
	}
	return count;
}
