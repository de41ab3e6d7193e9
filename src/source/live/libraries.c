// SPDX-License-Identifier: GPL-2.0
#include "source/live/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/session.h"
#include "source/live/lineage.h"
#include "source/live/locks.h"
#include "source/live/targets.h"
#include "symbols/tasks.h"

/* Each late group takes grace periods to remove. */
#define MAX_LATE_GROUPS 32
#define MAX_SEEN_MAPPINGS 16384
#define KIND_BIT(kind) (1U << (kind))
#define UNFIT_KINDS \
	(KIND_BIT(LIBRARY_MUSL) | KIND_BIT(LIBRARY_STRIPPED_STATIC) | KIND_BIT(LIBRARY_FOREIGN))

struct file_identity {
	struct stat status;
	bool is_overlay;
};

struct libraries {
	struct library **files;
	struct file_identity *identities;
	size_t count;
	/* The files before this one have their probes. */
	size_t probed;
	size_t late_groups;
	/* From the device and inode of a mapping to its kind, as an element of `kinds`. */
	struct map seen;
	/* The first file that uprobes cannot serve, and the kinds that have had their notice. */
	char *unfit_path;
	enum library_kind unfit_kind;
	unsigned int noticed;
	bool noticed_vanished;
};

/*
 * Uprobes go by the inode under an overlay, while stat gives each overlay a device of its own and
 * may use the inode number's high bits for the layer.
 */
static bool is_same_file(const struct file_identity *a, const struct file_identity *b)
{
	const struct stat *x = &a->status, *y = &b->status;

	if (x->st_dev == y->st_dev && x->st_ino == y->st_ino)
		return true;
	return (a->is_overlay || b->is_overlay) && (uint32_t)x->st_ino == (uint32_t)y->st_ino &&
	       x->st_size == y->st_size && x->st_mtim.tv_sec == y->st_mtim.tv_sec &&
	       x->st_mtim.tv_nsec == y->st_mtim.tv_nsec;
}

static bool is_chosen(const struct libraries *libraries, int fd, struct file_identity *identity)
{
	struct statfs system;

	*identity = (struct file_identity){ 0 };
	fstat(fd, &identity->status);
	identity->is_overlay = !fstatfs(fd, &system) && system.f_type == OVERLAYFS_SUPER_MAGIC;
	for (size_t i = 0; i < libraries->count; i++) {
		if (is_same_file(identity, &libraries->identities[i]))
			return true;
	}
	return false;
}

/* Chooses the file if it is a glibc that is not chosen yet. */
static enum library_kind consider(struct libraries *libraries, int fd, const char *path)
{
	struct file_identity identity;

	if (is_chosen(libraries, fd, &identity))
		return LIBRARY_GLIBC;

	struct library *library = library_create(fd, path);
	enum library_kind kind = library_kind(library);

	if (kind != LIBRARY_GLIBC) {
		library_destroy(library);
		return kind;
	}
	libraries->files = mem_grow(libraries->files, libraries->count, sizeof(struct library *));
	libraries->identities = mem_grow(libraries->identities, libraries->count, sizeof(identity));
	libraries->files[libraries->count] = library;
	libraries->identities[libraries->count++] = identity;
	return kind;
}

static void note_unfit(struct libraries *libraries, enum library_kind kind, const char *path)
{
	if (!(KIND_BIT(kind) & UNFIT_KINDS) || libraries->unfit_path)
		return;
	libraries->unfit_path = mem_strdup(path);
	libraries->unfit_kind = kind;
}

/* For a file among others that can be traced. */
static void notice_unfit(struct live *live)
{
	struct libraries *libraries = live->libraries;
	enum library_kind kind = libraries->unfit_kind;

	if (libraries->unfit_path && !(libraries->noticed & KIND_BIT(kind))) {
		libraries->noticed |= KIND_BIT(kind);
		live_notice_missed(live, "%s %s; its locks are left out%s", libraries->unfit_path,
				   library_kind_reason(kind),
				   kind == LIBRARY_FOREIGN ? "" : ", but --engine futex sees them");
	}
	free(libraries->unfit_path);
	libraries->unfit_path = NULL;
}

/* For the file that the run is about. */
static int give_way(struct live *live)
{
	const char *path = live->libraries->unfit_path;
	enum library_kind kind = live->libraries->unfit_kind;

	if (kind == LIBRARY_FOREIGN || !live->config.engine_is_auto)
		return library_kind_report(kind, path);
	log_notice("%s %s; using the futex engine, which sees only waits that sleep", path,
		   library_kind_reason(kind));
	live->engine = ENGINE_FUTEX;
	return 0;
}

static bool is_named_like_libc(const char *path)
{
	static const char *const prefixes[] = { "libc.", "libc-", "libpthread", "ld-musl" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (!strncmp(basename(path), prefixes[i], strlen(prefixes[i])))
			return true;
	}
	return false;
}

/* Programs may be static, but among shared objects only the C library's are worth opening. */
static bool may_define_locks(const struct mapping *mapping)
{
	return mapping->executable && mapping->inode && !mapping->shared &&
	       (is_named_like_libc(mapping->path) || !strstr(basename(mapping->path), ".so"));
}

/* A container's files can be reached only through a process that still lives. */
static void notice_vanished(struct live *live, uint32_t pid, const char *path)
{
	if (live->config.lib_count || live->libraries->noticed_vanished ||
	    !is_named_like_libc(path))
		return;
	live->libraries->noticed_vanished = true;
	live_notice_missed(
		live,
		"cannot open the %s of process %u, which may have ended, so its locks may be left out; name the file with --lib",
		path, pid);
}

static enum library_kind consider_mapping(struct live *live, uint32_t pid,
					  const struct mapping *mapping)
{
	static const enum library_kind kinds[] = { LIBRARY_NO_LOCKS, LIBRARY_GLIBC, LIBRARY_MUSL,
						   LIBRARY_STRIPPED_STATIC, LIBRARY_FOREIGN };
	struct libraries *libraries = live->libraries;
	const enum library_kind *seen = map_get(&libraries->seen, mapping->device, mapping->inode);

	if (seen)
		return *seen;

	AUTO_CLOSE int fd = spaces_open_mapping(pid, mapping);
	struct file_identity identity;
	enum library_kind kind = LIBRARY_NO_LOCKS;

	if (fd < 0) {
		notice_vanished(live, pid, mapping->path);
		return kind;
	}
	if (!live->config.lib_count)
		kind = consider(libraries, fd, mapping->path);
	else if (is_chosen(libraries, fd, &identity))
		kind = LIBRARY_GLIBC;
	note_unfit(libraries, kind, mapping->path);
	if (libraries->seen.count == MAX_SEEN_MAPPINGS)
		map_clear(&libraries->seen, NULL);
	map_put(&libraries->seen, mapping->device, mapping->inode, (void *)&kinds[kind]);
	return kind;
}

/* Once its main thread has exited, /proc shows a process's files only under its other threads. */
static uint32_t living_thread(uint32_t pid)
{
	AUTO_FREE char *program = mem_printf("/proc/%u/exe", pid);
	AUTO_FREE struct task_entry *tasks = NULL;
	char byte;

	if (readlink(program, &byte, 1) > 0 || tasks_count(pid) <= 1)
		return pid;
	for (ssize_t left = tasks_list(pid, &tasks); left > 0; left--) {
		if (tasks[left - 1].state != 'Z')
			return tasks[left - 1].tid;
	}
	return pid;
}

/* Returns the kinds of the files that the process maps, as bits. */
static unsigned int consider_process(struct live *live, uint32_t pid)
{
	uint32_t tid = living_thread(pid);
	AUTO_FREE char *path = mem_printf("/proc/%u/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	unsigned int kinds = 0;
	size_t size = 0;

	while (maps && getline(&line, &size, maps) > 0) {
		struct mapping mapping;

		if (mapping_parse(line, &mapping) && may_define_locks(&mapping))
			kinds |= KIND_BIT(consider_mapping(live, tid, &mapping));
	}
	return kinds;
}

/* The kind of a file, or a negative errno. */
static int consider_path(struct libraries *libraries, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : (int)consider(libraries, fd, path);
}

static void consider_paths(struct libraries *libraries, char *const *paths, bool are_needed)
{
	for (; *paths; paths++) {
		int kind = consider_path(libraries, *paths);

		if (kind >= 0 && are_needed)
			note_unfit(libraries, kind, *paths);
	}
}

/* Any word of a command may name a program, but only the first one is sure to run. */
static void consider_first_program(struct libraries *libraries, char *program)
{
	char *const alone[] = { program, NULL };
	struct command_files files;

	consider_paths(libraries, alone, true);
	command_files_find(&files, alone);
	consider_paths(libraries, files.libraries, true);
	command_files_clear(&files);
}

static void note_wrappers(struct live *live, const char *program)
{
	AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	live->has_wrappers = live->has_wrappers || (fd >= 0 && spaces_file_has_wrappers(fd));
}

static int find_for_command(struct live *live)
{
	const struct target *target = &live->config.target;
	struct command_files files;

	command_files_find(&files, target->command_argv);
	for (char **program = files.programs; *program; program++)
		note_wrappers(live, *program);
	if (!live->config.lib_count) {
		if (files.programs[0])
			consider_first_program(
				live->libraries,
				files.programs[command_shell_string(target->command_argv) &&
					       files.programs[1]]);
		consider_paths(live->libraries, files.programs, false);
		consider_paths(live->libraries, files.libraries, false);
	}
	command_files_clear(&files);
	return live->libraries->unfit_path ? give_way(live) : 0;
}

static int find_for_processes(struct live *live)
{
	const struct targets *targets = live->targets;
	unsigned int kinds = 0;

	for (size_t i = 0; i < targets->count; i++) {
		uint32_t pid = targets->choices[i].pid;
		AUTO_FREE char *program = mem_printf("/proc/%u/exe", living_thread(pid));

		if (!live->system_wide)
			note_wrappers(live, program);
		if (!live->config.lib_count || !live->system_wide)
			kinds |= consider_process(live, pid);
	}
	if ((kinds & UNFIT_KINDS) && !live->libraries->count && !live->system_wide)
		return give_way(live);
	notice_unfit(live);
	return 0;
}

static int find_named(struct live *live, const char *path)
{
	int kind = consider_path(live->libraries, path);

	if (kind < 0)
		return log_error(kind, "cannot open %s: %s; check --lib", path, strerror(-kind));
	if (kind == LIBRARY_NO_LOCKS)
		return library_kind_report(kind, path);
	note_unfit(live->libraries, kind, path);
	return kind == LIBRARY_GLIBC ? 0 : give_way(live);
}

/* Targets that are yet to come most likely use the C library that splat does. */
int libraries_find(struct live *live)
{
	const struct live_config *config = &live->config;
	int error = 0;

	live->libraries = mem_alloc(1, sizeof(*live->libraries));
	for (size_t i = 0; !error && live->engine == ENGINE_UPROBE && i < config->lib_count; i++)
		error = find_named(live, config->libs[i]);
	if (!error && live->engine == ENGINE_UPROBE && config->target.command_pid)
		error = find_for_command(live);
	if (!error && live->engine == ENGINE_UPROBE)
		error = find_for_processes(live);
	if (!error && live->engine == ENGINE_UPROBE && !live->libraries->count)
		consider_process(live, live->own_pid);
	return error;
}

int libraries_probe(struct live *live)
{
	struct libraries *libraries = live->libraries;
	struct probe_group group;
	struct probe_request request = {
		.libraries = libraries->files + libraries->probed,
		.library_count = libraries->count - libraries->probed,
		.types = live->config.types,
		.exit_probes = live->config.exit_probes,
		.calibration = !libraries->late_groups,
	};

	libraries->probed = libraries->count;
	return session_add_probes(live->session, &request, &group)
		       ?: locks_add_probes(live, &group);
}

static void probe_late(struct live *live)
{
	struct libraries *libraries = live->libraries;
	size_t first_spec = live->spec_count;

	notice_unfit(live);
	if (libraries->probed == libraries->count)
		return;

	const char *path = library_path(libraries->files[libraries->probed]);

	if (live->stop_ns) {
		libraries->probed = libraries->count;
		live_notice_missed(
			live,
			"%s turned up too late to be probed, so its locks are left out; name it with --lib",
			path);
		return;
	}
	if (++libraries->late_groups > MAX_LATE_GROUPS) {
		live_notice_missed(
			live,
			"%s and later C libraries are left out, as %d have turned up since the start; name the one you want with --lib",
			path, MAX_LATE_GROUPS);
		return;
	}
	formats_begin(live->formats, 0);

	int error = libraries_probe(live);

	if (!error && first_spec < live->spec_count)
		lineage_add_specs(live, first_spec);
	/* The probes come to life one by one: until now a lock may show and its unlock not. */
	formats_begin(live->formats, error ? UINT64_MAX : clock_now_ns());
	if (error)
		live->is_incomplete = true;
	else if (live_has_started(live))
		live_notice_missed(
			live,
			"now probing %s too; its first operations may be missed, which --lib avoids",
			path);
}

static bool takes_newcomers(const struct live *live)
{
	return live->engine == ENGINE_UPROBE && !live->governor.switch_ns &&
	       !live->config.lib_count && live->libraries->late_groups <= MAX_LATE_GROUPS;
}

void libraries_take_mapping(struct live *live, uint32_t pid, const struct mapping *mapping)
{
	if (!takes_newcomers(live) || !may_define_locks(mapping))
		return;
	consider_mapping(live, pid, mapping);
	probe_late(live);
}

void libraries_take_process(struct live *live, uint32_t pid)
{
	if (!takes_newcomers(live))
		return;
	consider_process(live, pid);
	probe_late(live);
}

bool libraries_cover(struct live *live, uint32_t pid)
{
	return consider_process(live, pid) & KIND_BIT(LIBRARY_GLIBC);
}

void libraries_destroy(struct libraries *libraries)
{
	if (!libraries)
		return;
	for (size_t i = 0; i < libraries->count; i++)
		library_destroy(libraries->files[i]);
	map_clear(&libraries->seen, NULL);
	free(libraries->files);
	free(libraries->identities);
	free(libraries->unfit_path);
	free(libraries);
}
