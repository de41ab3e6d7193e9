// SPDX-License-Identifier: GPL-2.0
#include "symbols/perf_map.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/mem.h"
#include "symbols/files.h"

#define MAX_ENTRIES (1U << 22)
#define MAX_LINE 1024

/* A line of the file. Its name is read again when it is needed. */
struct entry {
	uint64_t start, size;
	off_t name_at;
};

struct perf_map {
	struct place_source source;
	const struct spaces_config *config;
	uint32_t pid;
	/* Of a live process: its number in its own namespace, its user, and when it began. */
	uint32_t inner_pid;
	uid_t uid;
	time_t start_s;
	FILE *file;
	off_t read_bytes;
	struct entry *entries;
	size_t count;
};

static FILE *open_proc(uint32_t pid, const char *name)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/%s", pid, name);

	return fopen(path, "re");
}

static void read_status(struct perf_map *map)
{
	AUTO_FCLOSE FILE *status = open_proc(map->pid, "status");
	char line[MAX_LINE];

	while (status && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "Uid:\t", 5))
			map->uid = (uid_t)strtoul(strrchr(line, '\t'), NULL, 10);
		else if (!strncmp(line, "NSpid:\t", 7))
			map->inner_pid = (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10);
	}
}

/* It is the 20th field after the name, in clock ticks from the boot. */
static void read_start(struct perf_map *map)
{
	AUTO_FCLOSE FILE *stat = open_proc(map->pid, "stat");
	char text[MAX_LINE] = "";
	const char *at = stat && fread(text, 1, sizeof(text) - 1, stat) ? strrchr(text, ')') : NULL;
	struct timespec uptime;

	for (int i = 0; i < 20 && at; i++)
		at = strchr(at + 1, ' ');
	if (at && !clock_gettime(CLOCK_BOOTTIME, &uptime))
		map->start_s = time(NULL) - uptime.tv_sec - 2 +
			       (time_t)(strtoull(at, NULL, 10) / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* Anybody can write to /tmp, and these files outlive their processes, whose numbers come again. */
static bool is_the_processes(const struct perf_map *map, int fd)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_mtime >= map->start_s &&
	       (!map->config->live || status.st_uid == map->uid || status.st_uid == geteuid());
}

static int find_file(const struct perf_map *map)
{
	int fd = -ENOENT;

	if (map->config->live)
		fd = files_open("/proc/%u/root/tmp/perf-%u.map", map->pid, map->inner_pid);
	if (fd < 0 && map->inner_pid == map->pid)
		fd = files_open("%s/tmp/perf-%u.map", map->config->symfs ?: "", map->pid);
	return fd;
}

static void open_file(struct perf_map *map)
{
	int fd = find_file(map);

	if (fd >= 0 && is_the_processes(map, fd))
		map->file = fdopen(fd, "r");
	if (fd >= 0 && !map->file) {
		log_debug("the perf map of process %u is older than it, or another user's",
			  map->pid);
		close(fd);
	}
}

/* "START SIZE NAME", with the numbers in hexadecimal. */
static void add_entry(struct perf_map *map, const char *line)
{
	char *size, *name;
	struct entry entry = { .start = strtoull(line, &size, 16) };

	entry.size = strtoull(size, &name, 16);
	if (size == line || name == size || (*name != ' ' && *name != '\t'))
		return;
	entry.name_at = map->read_bytes + (name - line) + (off_t)strspn(name, " \t");
	map->entries = mem_grow(map->entries, map->count, sizeof(entry));
	map->entries[map->count++] = entry;
}

/* Reads the whole lines that have been added since the last time. */
static void catch_up(struct perf_map *map)
{
	AUTO_FREE char *line = NULL;
	size_t room = 0;
	ssize_t length;

	if (fseeko(map->file, map->read_bytes, SEEK_SET))
		return;
	while (map->count < MAX_ENTRIES && (length = getline(&line, &room, map->file)) > 0 &&
	       line[length - 1] == '\n') {
		add_entry(map, line);
		map->read_bytes += length;
	}
}

/* The latest entry for an address counts: code is freed, and its memory used again. */
static const char *name_at(struct perf_map *map, struct names *names, uint64_t address)
{
	const struct entry *entry = NULL;
	char name[MAX_LINE];

	if (!map->file)
		open_file(map);
	if (map->file)
		catch_up(map);
	for (size_t i = map->count; i-- && !entry && map->count < MAX_ENTRIES;) {
		if (address - map->entries[i].start < map->entries[i].size)
			entry = &map->entries[i];
	}
	if (!entry || fseeko(map->file, entry->name_at, SEEK_SET) ||
	    !fgets(name, sizeof(name), map->file))
		return NULL;
	name[strcspn(name, "\r\n")] = '\0';
	return *name ? names_intern(names, name) : NULL;
}

static size_t describe(struct place_source *source, struct names *names, enum place_kind kind,
		       uint64_t offset, struct frame *frames)
{
	frames->function = name_at(container_of(source, struct perf_map, source), names,
				   offset - (kind == PLACE_RETURN));
	return 1;
}

struct perf_map *perf_map_create(const struct spaces_config *config, uint32_t pid)
{
	struct perf_map *map = mem_alloc(1, sizeof(*map));

	*map = (struct perf_map){
		{ describe, .is_generated = true }, config, pid, .inner_pid = pid, .uid = geteuid()
	};
	if (config->live) {
		read_status(map);
		read_start(map);
	}
	/* A container's /tmp goes out of reach when its process ends. */
	open_file(map);
	return map;
}

void perf_map_destroy(struct perf_map *map)
{
	cleanup_file(&map->file);
	free(map->entries);
	free(map);
}

struct place_source *perf_map_source(struct perf_map *map)
{
	return &map->source;
}
