// SPDX-License-Identifier: GPL-2.0
#include "symbols/object.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/mem.h"
#include "locks/roles.h"
#include "symbols/debug_file.h"
#include "symbols/hash.h"

#define MAX_SEGMENTS 64

struct object *objects_oldest(struct objects *objects, bool (*may_go)(const struct object *object))
{
	struct object *oldest = NULL;

	map_for_each(slot, &objects->all) {
		struct object *object = slot->value;

		if (!may_go(object))
			continue;
		if (!oldest || object->has_places < oldest->has_places ||
		    (object->has_places == oldest->has_places &&
		     object->last_used < oldest->last_used))
			oldest = object;
	}
	return oldest;
}

static void close_object(struct object *object)
{
	object_drop_tables(object);
	if (object->fd < 0)
		return;
	close(object->fd);
	object->fd = -1;
	object->objects->open_count--;
}

static bool may_close(const struct object *object)
{
	return object->fd >= 0 && !object->is_lent;
}

static size_t max_open(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_NOFILE, &limit) ? 1 : MIN(limit.rlim_cur / 4, OBJECTS_MAX_OPEN);
}

/* With a build id, a saved trace gets its names even where the program itself is not. */
static int find_saved_file(struct object *object)
{
	const struct mapping *mapping = &object->mapping;
	struct debug_search search = { object->objects->config->symfs, mapping->path, true };
	struct build_id id = files_make_build_id(mapping->build_id, mapping->build_id_size);
	int fd = files_open_saved(search.root, mapping);

	object->is_stand_in = fd < 0 && id.size;
	return object->is_stand_in ? debug_file_open_by_id(&search, NULL, &id) : fd;
}

static int find_file(struct object *object)
{
	const struct spaces_config *config = object->objects->config;

	/* A 32-bit process has another vdso than ours, and a saved trace another kernel's. */
	if (object->is_vdso)
		return config->live && object->mapping.start > UINT32_MAX ? files_open_vdso()
									  : -ENOENT;
	if (config->live)
		return spaces_open_mapping(object->pid, &object->mapping);
	return find_saved_file(object);
}

static void keep_fd(struct object *object, int fd)
{
	struct objects *objects = object->objects;
	struct object *oldest =
		objects->open_count >= max_open() ? objects_oldest(objects, may_close) : NULL;

	if (oldest)
		close_object(oldest);
	object->fd = fd;
	objects->open_count++;
}

/* A file that is written over keeps its inode, and a deleted one's inode is soon used again. */
static bool is_unchanged(const struct object *object, int fd)
{
	struct stat status;

	if (fstat(fd, &status) || status.st_size != object->size)
		return false;
	if (object->is_vdso || (status.st_mtim.tv_sec == object->modified.tv_sec &&
				status.st_mtim.tv_nsec == object->modified.tv_nsec))
		return true;

	struct build_id id = files_build_id(fd);

	return files_same_build_id(&id, &object->build_id);
}

int object_fd(struct object *object)
{
	object->last_used = ++object->objects->ticks;
	if (!object->segment_count)
		return -ENOENT;
	if (object->fd >= 0)
		return is_unchanged(object, object->fd) ? object->fd : -ESTALE;

	int fd = find_file(object);

	if (fd < 0)
		return fd;
	if (!is_unchanged(object, fd)) {
		close(fd);
		return -ESTALE;
	}
	/* Whatever was loaded while the file was out of reach is empty. */
	object_drop_tables(object);
	keep_fd(object, fd);
	return fd;
}

static void read_segments(struct object *object, Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD)
			continue;
		object->segments =
			mem_grow(object->segments, object->segment_count, sizeof(struct segment));
		object->segments[object->segment_count++] = (struct segment){
			.address = header.p_vaddr,
			.file_offset = header.p_offset,
			.file_size = header.p_filesz,
			.size = header.p_memsz,
			.executable = header.p_flags & PF_X,
			.writable = header.p_flags & PF_W,
		};
	}
}

static void open_object(struct object *object, int fd)
{
	AUTO_ELF Elf *elf = files_elf(fd);
	struct stat status;
	GElf_Ehdr header;

	if (elf && gelf_getehdr(elf, &header) && !fstat(fd, &status)) {
		object->arch = arch_of_elf(header.e_ident, header.e_machine);
		object->modified = status.st_mtim;
		object->size = status.st_size;
		object->build_id = files_build_id(fd);
		read_segments(object, elf);
	}
	if (object->segment_count) {
		keep_fd(object, fd);
		return;
	}
	log_debug("no names from %s: %s", object->mapping.path, strerror(fd < 0 ? -fd : ENOEXEC));
	cleanup_fd(&fd);
}

static void remember_route(struct object *object, uint32_t pid, const struct mapping *mapping)
{
	object->pid = pid;
	object->mapping.start = mapping->start;
	object->mapping.end = mapping->end;
}

static struct object *create_object(struct objects *objects, uint32_t pid,
				    const struct mapping *mapping)
{
	struct object *object = mem_alloc(1, sizeof(*object));

	object->objects = objects;
	object->mapping = *mapping;
	object->mapping.path =
		mem_printf("%.*s", (int)files_path_length(mapping->path), mapping->path);
	object->pid = pid;
	object->fd = -1;
	object->users = 1;
	object->last_used = ++objects->ticks;
	object->is_vdso = !strcmp(mapping->path, "[vdso]");
	object->has_c_library_name = roles_is_c_library_file(object->mapping.path);
	object->is_system = roles_is_system_file(object->mapping.path);
	object_init_source(object);
	map_put(&objects->all, (uintptr_t)object, 0, object);
	return object;
}

struct object *objects_open(struct objects *objects, int fd, const char *path)
{
	struct object *object =
		create_object(objects, (uint32_t)getpid(), &(struct mapping){ .path = path });

	open_object(object, fcntl(fd, F_DUPFD_CLOEXEC, 0));
	return object;
}

static void destroy_object(void *value)
{
	struct object *object = value;

	close_object(object);
	free((char *)object->mapping.path);
	free(object->segments);
	free(object);
}

static void make_key(const struct mapping *mapping, uint64_t *key)
{
	key[0] = hash_of(mapping->path, files_path_length(mapping->path)) ^ mapping->device;
	key[1] = hash_of(mapping->build_id, MIN(mapping->build_id_size, BUILD_ID_MAX)) ^
		 mapping->inode;
	if (!strcmp(mapping->path, "[vdso]"))
		key[1] = mapping->start > UINT32_MAX;
}

struct object *objects_get(struct objects *objects, uint32_t pid, const struct mapping *mapping)
{
	uint64_t key[2];

	make_key(mapping, key);

	struct object *known = map_get(&objects->by_identity, key[0], key[1]);

	if (known) {
		remember_route(known, pid, mapping);
		known->users++;
		if (!objects->config->live || object_fd(known) >= 0)
			return known;
		known->users--;
	}
	if (objects->all.count >= OBJECTS_MAX)
		return NULL;

	struct object *object = create_object(objects, pid, mapping);

	open_object(object, find_file(object));
	/* Still out of reach: one nameless object serves all who map it. */
	if (known && !known->segment_count && !object->segment_count) {
		object_put(object);
		known->users++;
		return known;
	}
	memcpy(object->key, key, sizeof(key));
	map_put(&objects->by_identity, key[0], key[1], object);
	return object;
}

void object_put(struct object *object)
{
	if (!object || --object->users || object->has_places)
		return;

	struct objects *objects = object->objects;

	if (map_get(&objects->by_identity, object->key[0], object->key[1]) == object)
		map_remove(&objects->by_identity, object->key[0], object->key[1]);
	map_remove(&objects->all, (uintptr_t)object, 0);
	destroy_object(object);
}

void objects_clear(struct objects *objects)
{
	map_clear(&objects->by_identity, NULL);
	map_clear(&objects->all, destroy_object);
}

const struct segment *object_segment(const struct object *object, uint64_t address)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		if (address - object->segments[i].address < object->segments[i].file_size)
			return &object->segments[i];
	}
	return NULL;
}

static size_t read_segment(struct object *object, const struct segment *segment, uint64_t address,
			   void *bytes, size_t size)
{
	int fd = segment && !object->is_stand_in ? object_fd(object) : -ENOENT;

	if (fd < 0)
		return 0;

	uint64_t inside = address - segment->address;
	ssize_t length = pread(fd, bytes, MIN(size, segment->file_size - inside),
			       (off_t)(segment->file_offset + inside));

	return (size_t)MAX(length, 0);
}

size_t object_read(struct object *object, uint64_t address, void *bytes, size_t size)
{
	const struct segment *segment = object_segment(object, address);

	return segment && segment->executable ? read_segment(object, segment, address, bytes, size)
					      : 0;
}

bool object_read_data(struct object *object, uint64_t address, void *bytes, size_t size)
{
	return read_segment(object, object_segment(object, address), address, bytes, size) == size;
}
