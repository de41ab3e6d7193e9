// SPDX-License-Identifier: GPL-2.0
#include "symbols/spaces.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "base/mem.h"
#include "symbols/space.h"
#include "symbols/symtab.h"
#include "symbols/tasks.h"

#define FIRST_SWEEP 4096

struct spaces *spaces_create(struct names *names, const struct spaces_config *config)
{
	struct spaces *spaces = mem_alloc(1, sizeof(*spaces));

	spaces->names = names;
	spaces->config = *config;
	spaces->context.objects.config = &spaces->config;
	spaces->context.objects.names = names;
	spaces->doubts = 1;
	spaces->sweep_at = FIRST_SWEEP;
	return spaces;
}

static void destroy_space(void *value)
{
	struct space *space = value;

	if (space)
		layout_put(space->layout);
	free(space);
}

void spaces_destroy(struct spaces *spaces)
{
	if (!spaces)
		return;
	map_clear(&spaces->by_pid, destroy_space);
	for (size_t i = 0; i < spaces->perf_map_count; i++)
		perf_map_destroy(spaces->perf_maps[i]);
	free(spaces->perf_maps);
	map_clear(&spaces->own_locks, free);
	objects_clear(&spaces->context.objects);
	free(spaces);
}

void spaces_exit(struct spaces *spaces, uint32_t pid)
{
	spaces->recent = NULL;
	destroy_space(map_remove(&spaces->by_pid, pid, 0));
}

static bool is_gone(const struct spaces *spaces, const struct space *space)
{
	if (space->used_since_sweep)
		return false;
	if (spaces->by_pid.count >= SPACES_MAX_PROCESSES / 2)
		return true;
	return spaces->config.live && kill((pid_t)space->pid, 0) && errno == ESRCH;
}

/* Forgets the processes whose exits were lost, or never told. */
static void sweep(struct spaces *spaces)
{
	AUTO_FREE uint32_t *gone = mem_alloc(spaces->by_pid.count, sizeof(*gone));
	size_t count = 0;

	map_for_each(slot, &spaces->by_pid) {
		struct space *space = slot->value;

		if (is_gone(spaces, space))
			gone[count++] = space->pid;
		space->used_since_sweep = false;
	}
	while (count)
		spaces_exit(spaces, gone[--count]);
	spaces->sweep_at = spaces->by_pid.count + MAX(spaces->by_pid.count / 4, FIRST_SWEEP);
}

/* A process that was never heard of starts in doubt. */
static struct space *space_of(struct spaces *spaces, uint32_t pid)
{
	struct space *space = map_get(&spaces->by_pid, pid, 0);

	if (!space) {
		if (spaces->by_pid.count >= spaces->sweep_at)
			sweep(spaces);
		space = mem_alloc(1, sizeof(*space));
		space->pid = pid;
		space->layout = layout_create(&spaces->context);
		map_put(&spaces->by_pid, pid, 0, space);
	}
	space->used_since_sweep = true;
	return space;
}

/* Returns the old layout, for the caller to put. */
static struct layout *replace_layout(struct spaces *spaces, uint32_t pid, struct layout *layout)
{
	struct space *space = space_of(spaces, pid);
	struct layout *old = space->layout;

	space->layout = layout;
	space->doubts = spaces->doubts;
	return old;
}

void spaces_exec(struct spaces *spaces, uint32_t pid)
{
	layout_put(replace_layout(spaces, pid, layout_create(&spaces->context)));
	space_of(spaces, pid)->perf_map = NULL;
}

void spaces_fork(struct spaces *spaces, uint32_t parent_pid, uint32_t pid)
{
	if (parent_pid == pid)
		return;

	struct layout *layout = (struct layout *)spaces_layout(spaces, parent_pid);

	if (!layout->count) {
		/* The parent was gone before it could be read; the child may not be. */
		spaces_exit(spaces, pid);
		return;
	}
	layout->users++;
	layout_put(replace_layout(spaces, pid, layout));
}

void spaces_doubt(struct spaces *spaces)
{
	spaces->doubts++;
	spaces->recent = NULL;
}

static struct region code_at(const struct layout *layout, const struct mapping *mapping)
{
	const struct region *region =
		mapping->executable ? layout_find(layout, mapping->start) : NULL;

	return region && region->kind == REGION_CODE ? *region : (struct region){ 0 };
}

/* `earlier` is the layout that a snapshot replaces, or NULL for a single change. */
static void apply(struct spaces *spaces, uint32_t pid, uint32_t tid, const struct mapping *mapping,
		  const struct layout *earlier)
{
	struct space *space = space_of(spaces, pid);
	struct region old = code_at(earlier ? earlier : space->layout, mapping);

	layout_map(&spaces->context, &space->layout, tid, mapping, earlier);

	struct region new = code_at(space->layout, mapping);
	struct mapping told = *mapping;

	if (!spaces->config.on_mapping || !new.object || new.object->is_vdso ||
	    (new.object == old.object &&new.bias == old.bias &&new.end <= old.end))
		return;
	if (new.object->build_id.size) {
		memcpy(told.build_id, new.object->build_id.bytes, BUILD_ID_MAX);
		told.build_id_size = new.object->build_id.size;
	}
	spaces->config.on_mapping(spaces->config.context, pid, &told);
}

void spaces_map(struct spaces *spaces, uint32_t pid, const struct mapping *mapping)
{
	apply(spaces, pid, pid, mapping, NULL);
}

/* Reads a number and the one character after it, which must be among `ends`. */
static bool take_number(char **text, int base, const char *ends, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, base);
	if (end == *text || !strchr(ends, *end))
		return false;
	*text = end + (*end != '\0');
	return true;
}

/* "55d0-55e0 r-xp 00002000 fe:01 1234    /a path" */
bool mapping_parse(char *line, struct mapping *mapping)
{
	uint64_t major, minor;

	*mapping = (struct mapping){ 0 };
	line[strcspn(line, "\n")] = '\0';
	if (!take_number(&line, 16, "-", &mapping->start) ||
	    !take_number(&line, 16, " ", &mapping->end) || strnlen(line, 5) < 5)
		return false;
	mapping->executable = line[2] == 'x';
	mapping->shared = line[3] == 's';
	line += 5;
	if (!take_number(&line, 16, " ", &mapping->file_offset) ||
	    !take_number(&line, 16, ":", &major) || !take_number(&line, 16, " ", &minor) ||
	    !take_number(&line, 10, " ", &mapping->inode))
		return false;
	mapping->device = makedev(major, minor);
	mapping->path = line + strspn(line, " ");
	/* A newline is the only character that the kernel escapes. */
	for (char *at = line; (at = strstr(at, "\\012"));) {
		*at++ = '\n';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
	return true;
}

/* Files are looked for through the thread `tid`. Overwrites the text. */
static void apply_maps(struct spaces *spaces, uint32_t pid, uint32_t tid, char *text)
{
	/* Kept to the end, so that its files stay open. */
	struct layout *earlier = replace_layout(spaces, pid, layout_create(&spaces->context));

	for (char *line; (line = strsep(&text, "\n"));) {
		struct mapping mapping;

		if (mapping_parse(line, &mapping))
			apply(spaces, pid, tid, &mapping, earlier);
	}
	layout_put(earlier);
}

void spaces_read_maps(struct spaces *spaces, uint32_t pid, const char *text, size_t size)
{
	AUTO_FREE char *copy = mem_alloc(size + 1, 1);

	if (size)
		memcpy(copy, text, size);
	apply_maps(spaces, pid, pid, copy);
}

static int read_through(struct spaces *spaces, uint32_t pid, uint32_t tid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t size = 0;

	if (!maps)
		return errno == ENOENT ? -ESRCH : -errno;
	if (getdelim(&text, &size, '\0', maps) <= 0)
		return -ENODATA;
	apply_maps(spaces, pid, tid, text);
	return 0;
}

int spaces_read_proc(struct spaces *spaces, uint32_t pid)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	int error = read_through(spaces, pid, pid);

	/* Once the main thread has exited, only the others show the mappings. */
	for (ssize_t left = error == -ENODATA ? tasks_list(pid, &tasks) : 0; error && left > 0;
	     left--)
		error = read_through(spaces, pid, tasks[left - 1].tid);
	return error == -ENODATA ? -ESRCH : error;
}

const struct layout *spaces_find_layout(struct spaces *spaces, uint32_t pid)
{
	struct space *space = space_of(spaces, pid);

	if (space->doubts != spaces->doubts) {
		/* If the process is gone, what was told of it is the best there is. */
		space->doubts = spaces->doubts;
		if (spaces->config.live)
			spaces_read_proc(spaces, pid);
	}
	spaces->recent = space;
	return space->layout;
}

/* NULL unless the address is in generated code. */
static struct place_source *generated_source(struct spaces *spaces, uint64_t address)
{
	struct space *space = spaces->recent;
	const struct region *region = space ? layout_find(space->layout, address) : NULL;

	if (!region || region->kind != REGION_CODE)
		return NULL;
	if (!space->perf_map && spaces->perf_map_count < SPACES_MAX_PERF_MAPS) {
		space->perf_map = perf_map_create(&spaces->config, space->pid);
		spaces->perf_maps = mem_grow(spaces->perf_maps, spaces->perf_map_count,
					     sizeof(struct perf_map *));
		spaces->perf_maps[spaces->perf_map_count++] = space->perf_map;
	}
	return space->perf_map ? perf_map_source(space->perf_map) : NULL;
}

place_id spaces_add_place(struct spaces *spaces, struct object *object, enum place_kind kind,
			  uint64_t offset, uint64_t address)
{
	struct place_source *source = object ? &object->source : generated_source(spaces, address);

	if (object)
		object->has_places = true;
	return names_add_lazy_place(spaces->names, source, kind, offset, address);
}

const char *spaces_function(struct spaces *spaces, uint32_t pid, uint64_t address,
			    struct function_span *span)
{
	const struct region *region = layout_find(spaces_layout(spaces, pid), address);
	const struct symbol *symbol =
		region && region->kind == REGION_CODE && region->object
			? object_symbol(region->object, address - region->bias)
			: NULL;

	if (!symbol)
		return NULL;
	*span = (struct function_span){ symbol->start + region->bias, symbol->size };
	return symbol->name;
}

static place_id variable_at(struct spaces *spaces, const struct layout *layout,
			    const struct region *region, uint64_t address)
{
	struct variable *variable =
		&spaces->variables[spaces_cache_slot(layout, address, VARIABLE_CACHE_BITS)];

	if (variable->version != layout->version || variable->address != address) {
		variable->version = layout->version;
		variable->address = address;
		variable->place = spaces_add_place(spaces, region->object, PLACE_DATA,
						   address - region->bias, address);
	}
	return variable->place;
}

place_id spaces_stack_name(struct spaces *spaces)
{
	if (!spaces->stack_name)
		spaces->stack_name = names_add_place(
			spaces->names, &(struct frame){ .object = NAMES_STACK_OBJECT }, 1);
	return spaces->stack_name;
}

void spaces_lock(struct spaces *spaces, uint32_t pid, uint64_t address, place_id *name,
		 uint64_t *shared)
{
	const struct layout *layout = spaces_layout(spaces, pid);
	const struct region *region = layout_find(layout, address);

	*name = 0;
	*shared = 0;
	if (region && region->kind == REGION_DATA) {
		*name = variable_at(spaces, layout, region, address);
	} else if (region && region->kind == REGION_SHARED) {
		/* Multiplying by an odd number keeps the offsets of one memory distinct. */
		uint64_t key =
			region->memory_id + (address - region->bias) * UINT64_C(0x9e3779b97f4a7c15);

		*shared = key ? key : 1;
	} else if (region && region->kind == REGION_STACK) {
		*name = spaces_stack_name(spaces);
	}
}

void spaces_note_stack(struct spaces *spaces, uint32_t pid, uint64_t start, uint64_t end)
{
	spaces_layout(spaces, pid);
	layout_note_stack(&spaces->context, &spaces->recent->layout, start, end);
}
