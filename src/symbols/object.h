/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The files that traced processes run, each known once however many map it. Addresses here are the
 * file's own, as in its symbols. Tables are loaded on first use and dropped with the descriptor
 * when too many files are open; the file is then found again, if it still exists.
 */
#pragma once

#include <sys/stat.h>

#include "arch/arch.h"
#include "base/map.h"
#include "symbols/cfi.h"
#include "symbols/files.h"

#define OBJECTS_MAX (1U << 16)
#define OBJECTS_MAX_OPEN 1024 /* and no more than a quarter of the descriptor limit */
#define OBJECTS_MAX_WITH_LINES 32

struct objects {
	const struct spaces_config *config;
	struct names *names;
	struct map by_identity;
	struct map all; /* (address of the object, 0) */
	size_t open_count;
	size_t lines_count;
	uint64_t ticks;
};

struct segment {
	uint64_t address, file_offset, file_size, size;
	bool executable, writable;
};

enum table_source {
	FROM_OWN_FILE,
	FROM_DEBUG_FILE,
	TABLE_SOURCES
};

struct object {
	struct place_source source;
	struct objects *objects;
	uint64_t key[2];
	size_t users;

	/* How the file was last reached. The path is the object's own copy. */
	struct mapping mapping;
	uint32_t pid;
	int fd;
	struct timespec modified;
	off_t size;
	uint64_t last_used;

	/* None if the file was not found or is not ELF. */
	struct segment *segments;
	size_t segment_count;
	struct build_id build_id;
	/* NULL for a CPU or word size that splat does not know. */
	const struct arch *arch;
	bool is_vdso;
	bool has_c_library_name;
	bool is_system; /* the C library or the loader */
	/* The file is missing, and `fd` is its debug file, which has no code. */
	bool is_stand_in;
	/* The names table or a caller points to it, so it stays until objects_clear(). */
	bool has_places;
	bool is_lent; /* the descriptor stays too */

	struct symtab *symtabs[TABLE_SOURCES];
	struct cfi *eh_frame;
	struct cfi *debug_frames[TABLE_SOURCES];
	struct lines *lines;
	bool tried_lines;
	struct callees *callees;
	/* What wrappers.c has found of each function. (its start, 0) */
	struct map wrappers;
};

/* Finds or opens a mapping's object and counts one more user. NULL if there are too many. */
struct object *objects_get(struct objects *objects, uint32_t pid, const struct mapping *mapping);
/* An object for a file that is open already. It uses a descriptor of its own. Never NULL. */
struct object *objects_open(struct objects *objects, int fd, const char *path);
void objects_clear(struct objects *objects);
/* Takes NULL. */
void object_put(struct object *object);

/* Stays the object's. Negative if the file is gone or has changed. */
int object_fd(struct object *object);
/* The segment that holds an address's bytes in the file, or NULL. */
const struct segment *object_segment(const struct object *object, uint64_t address);
/* Returns how many bytes of code there were. */
size_t object_read(struct object *object, uint64_t address, void *bytes, size_t size);
/* False unless the file has all these bytes, in a segment of any kind. */
bool object_read_data(struct object *object, uint64_t address, void *bytes, size_t size);

/* In own_locks.c: the name of the loader's mutex at an address, or NULL. */
const char *object_loader_lock(struct object *object, uint64_t address);

/* In tables.c: what is read from the file on demand. */

/* Makes `source` name places. */
void object_init_source(struct object *object);
void object_drop_tables(struct object *object);
/* The least recently used object for which `may_go` holds, or NULL. Those without places go first.
 */
struct object *objects_oldest(struct objects *objects, bool (*may_go)(const struct object *object));
/* NULL if there is none. Valid until another file is opened. */
const struct symbol *object_symbol(struct object *object, uint64_t address);
/* A mask of enum role for the code at an address. Loads no DWARF. */
unsigned int object_roles(struct object *object, uint64_t pc);
bool object_find_rule(struct object *object, uint64_t pc, struct frame_rule *rule);
