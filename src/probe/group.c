// SPDX-License-Identifier: GPL-2.0
#include "probe/group.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <tracefs.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/calibration.h"
#include "probe/guardian.h"
#include "probe/image.h"
#include "probe/kernel.h"

enum exit_probes group_limit_returns(enum exit_probes wish)
{
	if (wish == EXIT_PROBES_ONLY || kernel_return_probes_are_safe())
		return wish;
	if (wish == EXIT_PROBES_FEWEST)
		log_notice("ignoring --return-probes, since this kernel's can kill programs");
	return EXIT_PROBES_ONLY;
}

static bool is_same_file(const char *path, int fd)
{
	struct stat named, opened;

	return !stat(path, &named) && !fstat(fd, &opened) && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

/*
 * The descriptor names the very file that was read, even a deleted one or one with a space in its
 * path, which tracefs cannot quote. But people read the definitions of lasting probes.
 */
static char *path_for_kernel(int fd, bool is_lasting)
{
	char *by_fd = mem_printf("/proc/self/fd/%d", fd);
	char *real = is_lasting ? realpath(by_fd, NULL) : NULL;

	if (real && !strpbrk(real, " \t\n\v\f\r\xa0#(") && is_same_file(real, fd)) {
		free(by_fd);
		return real;
	}
	free(real);
	return by_fd;
}

static int create_event(struct tracefs_dynevent *event)
{
	if (!event)
		return -ENOMEM;
	errno = 0;

	int error = tracefs_dynevent_create(event) ? -(errno ?: EIO) : 0;

	tracefs_dynevent_free(event);
	/* The same file under two names, as the layers of containers often are. */
	return error == -EEXIST ? 0 : error;
}

static int define_probe(const char *group, const char *path, const struct probe_site *site,
			uint16_t mark)
{
	AUTO_FREE char *format =
		probe_record_format(PROBE_ID(site->op, site->role) | mark, site->context);

	if (site->role == ROLE_RETURN)
		return create_event(tracefs_uretprobe_alloc(group, PROBE_RETURN_EVENT, path,
							    site->file_offset, format));
	return create_event(
		tracefs_uprobe_alloc(group, PROBE_CALL_EVENT, path, site->file_offset, format));
}

static int define_plan(struct probe_group *group, const struct plan *plan, const char *path,
		       uint16_t mark)
{
	for (size_t i = 0; i < plan->count; i++) {
		int error = define_probe(group->name, path, &plan->sites[i], mark);

		if (error)
			return error;
		group->has_returns |= plan->sites[i].role == ROLE_RETURN;
	}
	return 0;
}

static int report_refusal(int error, const char *path)
{
	if (error == -EPERM || error == -EACCES)
		return log_error(
			error,
			"%s: the kernel forbids uprobes (%s); run 'splat doctor', or use --engine preload",
			path, strerror(-error));
	return log_error(
		error,
		"%s: the kernel refused a probe (%s); see %s/error_log, or use --engine futex",
		path, strerror(-error), kernel_tracefs_path());
}

static int define_library(struct probe_group *group, const struct library *library,
			  const struct probe_request *request)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	const char *name = library_path(library);

	if (library_kind(library) != LIBRARY_GLIBC)
		return library_kind_report(library_kind(library), name);
	if (!plan_make(&plan, library, request->types, request->exit_probes))
		return log_error(
			-ENOEXEC,
			"%s cannot be probed safely: %s %s; use --engine futex or --engine preload",
			name, plan.function, plan.problem);
	if (request->wants_frees)
		plan_add_free(&plan, library);
	if (plan.fallbacks)
		log_notice(
			"%s: %s %s, so %zu function%s a return probe, which can break a signal handler that locks or unwinds; --exit-probes forbids that",
			name, plan.function, plan.problem, plan.fallbacks,
			plan.fallbacks == 1 ? " gets" : "s get");
	if (plan.is_mutex_dear)
		log_notice(
			"%s: splat cannot follow every path of this pthread_mutex_lock, so each call gets a second probe and costs several times as much; --engine futex costs nothing for a free mutex",
			name);

	AUTO_FREE char *path = path_for_kernel(library_image(library)->fd, request->is_lasting);
	int error = define_plan(group, &plan, path, 0);

	if (!error && plan.count)
		error = guardian_keep_probe(group->guardian, path, plan.sites->file_offset);
	log_debug("%s: %zu probes in %s", name, plan.count, group->name);
	return error ? report_refusal(error, name) : 0;
}

/* Without it the probes' cost is unknown, which is no reason to give up. */
static void define_calibration(struct probe_group *group, enum exit_probes exit_probes)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };
	AUTO_CLOSE int fd = calibration_plan(&plan, exit_probes);
	AUTO_FREE char *path = path_for_kernel(fd, false);

	if (fd < 0 || define_plan(group, &plan, path, PROBE_CALIBRATION))
		log_debug("splat's own file cannot be probed, so the probes' cost is not measured");
}

int group_define(struct probe_group *group, const struct probe_request *request)
{
	const struct obstacle *obstacle = kernel_uprobe_obstacle();

	if (obstacle)
		return log_error(obstacle->error, "%s; %s", obstacle->cause, obstacle->fix);
	group->has_returns = false;
	for (size_t i = 0; i < request->library_count; i++) {
		int error = define_library(group, request->libraries[i], request);

		if (error)
			return error;
	}
	if (request->calibration)
		define_calibration(group, request->exit_probes);
	return 0;
}

int group_define_sites(const struct probe_group *group, const struct defined_plan *plan,
		       uint32_t first_number)
{
	AUTO_FREE char *by_fd = path_for_kernel(plan->fd, false);
	const char *name = group->name;
	int error = plan->count
			    ? guardian_keep_probe(group->guardian, by_fd, plan->sites->file_offset)
			    : 0;

	for (size_t i = 0; i < plan->count && !error; i++) {
		AUTO_FREE char *format = defined_site_format(&plan->sites[i], first_number + i);

		error = create_event(tracefs_uprobe_alloc(name, PROBE_CALL_EVENT, by_fd,
							  plan->sites[i].file_offset, format));
	}
	log_debug("%s: %zu probes in %s", plan->path, plan->count, name);
	return error ? report_refusal(error, plan->path) : 0;
}

static int remove_event(const char *group, const char *event)
{
	AUTO_FREE char *command = mem_printf("-:%s/%s\n", group, event);

	/* Never truncate this file: that removes everybody's probes. */
	if (tracefs_instance_file_append(NULL, "uprobe_events", command) >= 0 || errno == ENOENT)
		return 0;
	return -errno;
}

int group_remove(const char *name)
{
	int error = remove_event(name, PROBE_CALL_EVENT);

	return error ?: remove_event(name, PROBE_RETURN_EVENT);
}

/* A line is "p:GROUP/EVENT PATH:OFFSET probe=\ID:u16 ...". */
static bool parse_definition(const char *line, const char *group, struct defined_probe *probe)
{
	static const char id_key[] = " probe=\\";
	size_t length = strlen(group);
	const char *place = strchr(line, ' ');
	const char *id = place ? strstr(place + 1, id_key) : NULL;

	if (!id || line[1] != ':' || strncmp(line + 2, group, length) != 0 ||
	    line[2 + length] != '/')
		return false;
	probe->id = (uint16_t)strtoul(id + strlen(id_key), NULL, 10);
	probe->place = mem_printf("%.*s", (int)(id - place - 1), place + 1);
	return true;
}

struct defined_probe *group_list(const char *name)
{
	AUTO_FREE char *path = mem_printf("%s/uprobe_events", kernel_tracefs_path());
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	if (!file)
		return NULL;

	struct defined_probe *probes = mem_grow(NULL, 0, sizeof(*probes));
	AUTO_FREE char *line = NULL;
	size_t count = 0;

	for (size_t size = 0; getline(&line, &size, file) > 0;) {
		if (parse_definition(line, name, &probes[count]))
			probes = mem_grow(probes, ++count, sizeof(*probes));
	}
	probes[count].place = NULL;
	return probes;
}

void group_list_free(struct defined_probe *probes)
{
	for (size_t i = 0; probes && probes[i].place; i++)
		free(probes[i].place);
	free(probes);
}
