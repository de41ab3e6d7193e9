// SPDX-License-Identifier: GPL-2.0
/* An object's symbols, call frame information and lines, each loaded when first needed. */
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "symbols/demangle.h"
#include "symbols/lines.h"
#include "symbols/object.h"
#include "symbols/symtab.h"
#include "symbols/wrappers.h"

struct search {
	struct debug_search where;
	char proc_root[32];
};

static const struct debug_search *prepare_search(const struct object *object, struct search *search)
{
	const struct spaces_config *config = object->objects->config;

	snprintf(search->proc_root, sizeof(search->proc_root), "/proc/%u/root", object->pid);
	search->where.root = config->live && !config->symfs ? search->proc_root : config->symfs;
	search->where.path = object->mapping.path;
	search->where.may_fetch = !config->live;
	return &search->where;
}

/* The caller closes the result. */
static int open_source(struct object *object, enum table_source source)
{
	struct search search;
	int fd = object_fd(object);

	if (fd < 0)
		return fd;
	return source == FROM_OWN_FILE ? fcntl(fd, F_DUPFD_CLOEXEC, 0)
				       : debug_file_open(prepare_search(object, &search), fd);
}

static struct symtab *symtab_of(struct object *object, enum table_source source)
{
	if (!object->symtabs[source]) {
		AUTO_CLOSE int fd = open_source(object, source);

		object->symtabs[source] = symtab_create(fd);
	}
	return object->symtabs[source];
}

/* The table that has a symbol at the address, if any has. */
static struct symtab *symtab_for(struct object *object, uint64_t address)
{
	struct symtab *own = symtab_of(object, FROM_OWN_FILE);

	return own->is_full || symtab_find(own, address) ? own : symtab_of(object, FROM_DEBUG_FILE);
}

const struct symbol *object_symbol(struct object *object, uint64_t address)
{
	return symtab_find(symtab_for(object, address), address);
}

unsigned int object_roles(struct object *object, uint64_t pc)
{
	struct symtab *symtab = symtab_of(object, FROM_OWN_FILE);
	unsigned int roles = 0;

	/* All of a C library has one role, so its large debug file can stay unread. */
	if (object->has_c_library_name || object->is_vdso ||
	    (symtab->has_c_library && !symtab->is_full))
		roles = ROLE_C_LIBRARY;
	else
		symtab = symtab_for(object, pc);

	struct symbol *symbol = symtab_find(symtab, pc);

	return symbol ? roles | symtab_roles(symtab, symbol) : roles;
}

static struct cfi *load_cfi(struct object *object, enum table_source source, bool debug_frame)
{
	AUTO_CLOSE int fd = open_source(object, source);

	return cfi_create(fd, object->arch, debug_frame);
}

bool object_find_rule(struct object *object, uint64_t pc, struct frame_rule *rule)
{
	if (!object->arch)
		return false;
	if (!object->eh_frame)
		object->eh_frame = load_cfi(object, FROM_OWN_FILE, false);
	if (cfi_find(object->eh_frame, pc, rule))
		return true;
	for (enum table_source source = 0; source < TABLE_SOURCES; source++) {
		if (!object->debug_frames[source])
			object->debug_frames[source] = load_cfi(object, source, true);
		if (cfi_find(object->debug_frames[source], pc, rule))
			return true;
	}
	return false;
}

static bool has_lines(const struct object *object)
{
	return object->lines;
}

static void drop_lines(struct object *object)
{
	object->objects->lines_count -= has_lines(object);
	lines_destroy(object->lines);
	object->lines = NULL;
	object->tried_lines = false;
}

static struct lines *lines_of(struct object *object)
{
	struct objects *objects = object->objects;
	struct search search;

	object->last_used = ++objects->ticks;
	if (object->tried_lines)
		return object->lines;
	for (enum table_source source = 0; source < TABLE_SOURCES && !object->lines; source++) {
		AUTO_CLOSE int fd = open_source(object, source);
		struct lines *lines = lines_create(fd, prepare_search(object, &search));

		if (!lines)
			continue;
		log_debug("read the debug information of %s", object->mapping.path);
		if (objects->lines_count >= OBJECTS_MAX_WITH_LINES)
			drop_lines(objects_oldest(objects, has_lines));
		objects->lines_count++;
		object->lines = lines;
	}
	object->tried_lines = true;
	return object->lines;
}

static const char *symbol_name(struct object *object, struct names *names, uint64_t address)
{
	const struct symbol *symbol = object_symbol(object, address);
	AUTO_FREE char *name = symbol ? demangle_symbol(symbol->name) : NULL;

	return names_intern(names, name);
}

static size_t describe_variable(struct object *object, struct names *names, uint64_t address,
				struct frame *frames)
{
	const char *variable = symbol_name(object, names, address);

	frames->function = object_loader_lock(object, address);
	if (!variable)
		return 1;

	uint64_t start = object_symbol(object, address)->start;
	AUTO_FREE char *offset = lines_variable_path(NULL, start, address - start);
	AUTO_FREE char *plain = mem_printf("%s%s", variable, offset);

	if (!frames->function) {
		/* A C library's types would tell nothing, and take long to read. */
		struct lines *lines = object->is_system ? NULL : lines_of(object);
		AUTO_FREE char *path = lines_variable_path(lines, start, address - start);
		AUTO_FREE char *name = mem_printf("%s%s", variable, path);

		frames->function = names_intern(names, name);
	}
	if (frames->function && strcmp(frames->function, plain) != 0)
		frames->plain_name = names_intern(names, plain);
	return 1;
}

static size_t describe_code(struct object *object, struct names *names, uint64_t pc,
			    struct frame *frames)
{
	struct lines *lines = lines_of(object);
	size_t count = lines ? lines_describe(lines, object, pc, frames) : 1;
	const char *name = symbol_name(object, names, pc);
	struct frame_rule rule;

	/* "pthread_cond_wait" says more than the helpers that the C library inlined into it. */
	if (count > 1 && object->has_c_library_name) {
		frames[0] = frames[count - 1];
		count = 1;
	}
	/* DWARF has glibc's inner name for a function; the symbols have the one that is called. */
	if (name)
		frames[count - 1].function = name;
	else if (object->has_c_library_name && object_find_rule(object, pc, &rule) &&
		 rule.is_signal)
		frames[count - 1].function = "<signal handler called>";
	frames[count - 1].is_wrapper =
		!object->has_c_library_name && wrappers_is_function(object, pc);
	return count;
}

static bool is_caller(struct place_source *source, struct names *names, enum place_kind kind,
		      uint64_t offset)
{
	struct object *object = container_of(source, struct object, source);
	uint64_t pc = offset - (kind == PLACE_RETURN);

	if (object->is_system || object_roles(object, pc) & ROLE_C_LIBRARY)
		return false;

	struct frame frame = { symbol_name(object, names, pc), .object = object->mapping.path,
			       .offset = offset };

	return !names_is_wrapper(names, &frame) && !wrappers_is_function(object, pc);
}

static size_t describe(struct place_source *source, struct names *names, enum place_kind kind,
		       uint64_t offset, struct frame *frames)
{
	struct object *object = container_of(source, struct object, source);
	/* A call may be the last instruction of its line, or of its function. */
	size_t count = kind == PLACE_DATA ? describe_variable(object, names, offset, frames)
					  : describe_code(object, names,
							  offset - (kind == PLACE_RETURN), frames);

	for (size_t i = 0; i < count; i++)
		frames[i].object = names_intern(names, object->mapping.path);
	return count;
}

const char *spaces_symbol(struct names *names, place_id place)
{
	uint64_t pc;
	struct place_source *source = names_place_source(names, place, &pc);
	const struct frame *frames;

	if (source)
		return symbol_name(container_of(source, struct object, source), names, pc);

	size_t count = names_frames(names, place, &frames);

	return count ? frames[count - 1].function : NULL;
}

const char *spaces_object(struct names *names, place_id place)
{
	uint64_t pc;
	struct place_source *source = names_place_source(names, place, &pc);
	const struct frame *frames;

	if (source)
		return container_of(source, struct object, source)->mapping.path;
	return names_frames(names, place, &frames) ? frames[0].object : NULL;
}

void object_init_source(struct object *object)
{
	object->source.describe = describe;
	object->source.is_caller = is_caller;
}

void object_drop_tables(struct object *object)
{
	drop_lines(object);
	callees_destroy(object->callees);
	object->callees = NULL;
	map_clear(&object->wrappers, NULL);
	cfi_destroy(object->eh_frame);
	object->eh_frame = NULL;
	for (enum table_source source = 0; source < TABLE_SOURCES; source++) {
		symtab_destroy(object->symtabs[source]);
		cfi_destroy(object->debug_frames[source]);
		object->symtabs[source] = NULL;
		object->debug_frames[source] = NULL;
	}
}
