// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/mem.h"
#include "source/stream/mapped_files.h"

#define MAX_SEEN_MAPPINGS 16384
#define KIND_BIT(kind) (1U << (kind))
#define UNFIT_KINDS \
	(KIND_BIT(LIBRARY_MUSL) | KIND_BIT(LIBRARY_STRIPPED_STATIC) | KIND_BIT(LIBRARY_FOREIGN))

struct libraries {
	struct stream *stream;
	const struct recorder *recorder;
	struct uprobe_config config;
	bool is_unusable;
	struct library **files;
	struct file_set chosen;
	size_t count;
	/* The files before this one have been taken. */
	size_t taken;
	/* From the device and inode of a mapping to its kind, as an element of `kinds`. */
	struct map seen;
	/* The first file that uprobes cannot serve, and the kinds that have had their notice. */
	char *unfit_path;
	enum library_kind unfit_kind;
	unsigned int noticed;
	bool noticed_vanished;
};

/* Chooses the file if it is a glibc that is not chosen yet. */
static enum library_kind consider(struct libraries *libraries, int fd, const char *path)
{
	if (file_set_has(&libraries->chosen, fd))
		return LIBRARY_GLIBC;

	struct library *library = library_create(fd, path);
	enum library_kind kind = library_kind(library);

	if (kind != LIBRARY_GLIBC) {
		library_destroy(library);
		return kind;
	}
	libraries->files = mem_grow(libraries->files, libraries->count, sizeof(struct library *));
	libraries->files[libraries->count++] = library;
	file_set_add(&libraries->chosen, fd);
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
static void notice_unfit(struct libraries *libraries)
{
	enum library_kind kind = libraries->unfit_kind;

	if (libraries->unfit_path && !(libraries->noticed & KIND_BIT(kind))) {
		libraries->noticed |= KIND_BIT(kind);
		stream_notice_missed(libraries->stream, "%s %s; its locks are %s",
				     libraries->unfit_path, library_kind_reason(kind),
				     kind == LIBRARY_FOREIGN
					     ? "left out"
					     : "seen only when a thread sleeps for them");
	}
	free(libraries->unfit_path);
	libraries->unfit_path = NULL;
}

/* For the file that the run is about. */
static int give_way(struct libraries *libraries)
{
	const char *path = libraries->unfit_path;
	enum library_kind kind = libraries->unfit_kind;

	if (kind == LIBRARY_FOREIGN || !libraries->config.is_optional)
		return library_kind_report(kind, path);
	log_notice("%s %s; using the futex engine, which sees only waits that sleep", path,
		   library_kind_reason(kind));
	libraries->is_unusable = true;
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
	return mapping_is_code_file(mapping) &&
	       (is_named_like_libc(mapping->path) || !strstr(basename(mapping->path), ".so"));
}

/* A container's files can be reached only through a process that still lives. */
static void notice_vanished(struct libraries *libraries, uint32_t pid, const char *path)
{
	if (libraries->config.lib_count || libraries->noticed_vanished || !is_named_like_libc(path))
		return;
	libraries->noticed_vanished = true;
	stream_notice_missed(
		libraries->stream,
		"cannot open the %s of process %u, which may have ended, so its locks may not be counted; name the file with --lib",
		path, pid);
}

/* A command maps it until its exec, and the static build would pass for an unfit target. */
static bool is_own_program(int fd)
{
	struct stat own, file;

	return !stat("/proc/self/exe", &own) && !fstat(fd, &file) && own.st_dev == file.st_dev &&
	       own.st_ino == file.st_ino;
}

static enum library_kind consider_mapping(struct libraries *libraries, uint32_t pid,
					  const struct mapping *mapping)
{
	static const enum library_kind kinds[] = { LIBRARY_NO_LOCKS, LIBRARY_GLIBC, LIBRARY_MUSL,
						   LIBRARY_STRIPPED_STATIC, LIBRARY_FOREIGN };
	const enum library_kind *seen = map_get(&libraries->seen, mapping->device, mapping->inode);

	if (seen)
		return *seen;

	AUTO_CLOSE int fd = spaces_open_mapping(pid, mapping);
	enum library_kind kind = LIBRARY_NO_LOCKS;

	if (fd < 0) {
		notice_vanished(libraries, pid, mapping->path);
		return kind;
	}
	if (is_own_program(fd))
		kind = LIBRARY_NO_LOCKS;
	else if (!libraries->config.lib_count)
		kind = consider(libraries, fd, mapping->path);
	else if (file_set_has(&libraries->chosen, fd))
		kind = LIBRARY_GLIBC;
	note_unfit(libraries, kind, mapping->path);
	if (libraries->seen.count == MAX_SEEN_MAPPINGS)
		map_clear(&libraries->seen, NULL);
	map_put(&libraries->seen, mapping->device, mapping->inode, (void *)&kinds[kind]);
	return kind;
}

struct process_scan {
	struct libraries *libraries;
	unsigned int kinds;
};

static void scan_mapping(void *context, uint32_t tid, const struct mapping *mapping)
{
	struct process_scan *scan = context;

	if (may_define_locks(mapping))
		scan->kinds |= KIND_BIT(consider_mapping(scan->libraries, tid, mapping));
}

/* Returns the kinds of the files that the process maps, as bits. */
static unsigned int consider_process(struct libraries *libraries, uint32_t pid)
{
	struct process_scan scan = { libraries };

	process_visit_code_files(pid, scan_mapping, &scan);
	return scan.kinds;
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

static int find_for_command(struct libraries *libraries)
{
	const struct target *target = &libraries->recorder->config.target;
	struct command_files files;

	command_files_find(&files, target->command_argv);
	if (!libraries->config.lib_count) {
		if (files.programs[0])
			consider_first_program(
				libraries,
				files.programs[command_shell_string(target->command_argv) &&
					       files.programs[1]]);
		consider_paths(libraries, files.programs, false);
		consider_paths(libraries, files.libraries, false);
	}
	command_files_clear(&files);
	return libraries->unfit_path ? give_way(libraries) : 0;
}

static int find_for_processes(struct libraries *libraries)
{
	const struct targets *targets = &libraries->recorder->targets;
	unsigned int kinds = 0;

	for (size_t i = 0; i < targets->count; i++) {
		uint32_t pid = targets->choices[i].pid;

		if (!libraries->config.lib_count || !targets->is_system)
			kinds |= consider_process(libraries, pid);
	}
	if ((kinds & UNFIT_KINDS) && !libraries->count && !targets->is_system)
		return give_way(libraries);
	notice_unfit(libraries);
	return 0;
}

static int find_named(struct libraries *libraries, const char *path)
{
	int kind = consider_path(libraries, path);

	if (kind < 0)
		return log_error(kind, "cannot open %s: %s; check --lib", path, strerror(-kind));
	if (kind == LIBRARY_NO_LOCKS)
		return library_kind_report(kind, path);
	note_unfit(libraries, kind, path);
	return kind == LIBRARY_GLIBC ? 0 : give_way(libraries);
}

/* Targets that are yet to come most likely use the machine's own C library. */
static void find_default(struct libraries *libraries)
{
	CLEANUP(command_files_clear) struct command_files files = { 0 };

	command_files_find(&files, (char *[]){ NULL });
	consider_paths(libraries, files.libraries, false);
}

int libraries_find(struct libraries *libraries)
{
	int error = 0;

	for (size_t i = 0; !error && !libraries->is_unusable && i < libraries->config.lib_count;
	     i++)
		error = find_named(libraries, libraries->config.libs[i]);
	if (!error && !libraries->is_unusable && libraries->recorder->targets.command_pid)
		error = find_for_command(libraries);
	if (!error && !libraries->is_unusable)
		error = find_for_processes(libraries);
	if (!error && !libraries->is_unusable && !libraries->count)
		find_default(libraries);
	return error;
}

bool libraries_are_usable(const struct libraries *libraries)
{
	return !libraries->is_unusable;
}

void libraries_consider(struct libraries *libraries, uint32_t pid, const struct mapping *mapping)
{
	if (!mapping)
		consider_process(libraries, pid);
	else if (may_define_locks(mapping))
		consider_mapping(libraries, pid, mapping);
	notice_unfit(libraries);
}

size_t libraries_take_new(struct libraries *libraries, struct library *const **files)
{
	size_t count = libraries->count - libraries->taken;

	*files = count ? libraries->files + libraries->taken : NULL;
	libraries->taken = libraries->count;
	return count;
}

struct libraries *libraries_create(const struct recorder *recorder,
				   const struct uprobe_config *config)
{
	struct libraries *libraries = mem_alloc(1, sizeof(*libraries));

	*libraries = (struct libraries){ recorder->producer.stream, recorder, *config };
	return libraries;
}

bool libraries_cover(struct libraries *libraries, uint32_t pid)
{
	return consider_process(libraries, pid) & KIND_BIT(LIBRARY_GLIBC);
}

void libraries_destroy(struct libraries *libraries)
{
	if (!libraries)
		return;
	for (size_t i = 0; i < libraries->count; i++)
		library_destroy(libraries->files[i]);
	map_clear(&libraries->seen, NULL);
	free(libraries->files);
	file_set_clear(&libraries->chosen);
	free(libraries->unfit_path);
	free(libraries);
}
