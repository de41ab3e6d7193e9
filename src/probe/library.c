// SPDX-License-Identifier: GPL-2.0
#include "probe/library.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "locks/functions.h"
#include "probe/code.h"

struct library {
	char *path;
	enum library_kind kind;
	struct image *image;
	struct lock_function *functions;
	size_t function_count;
	uint64_t free_address;
	/* From a function's start to the lock function that runs it. Made at first need. */
	struct map owners;
	bool has_owners;
};

struct search {
	const struct image *image;
	enum library_kind kind;
	/* For each known function; 0 if it is missing. */
	uint64_t *addresses;
	uint64_t free_address;
};

static bool signature_applies(const struct image *image, const char *soname)
{
	/* Sanitizers and other interposers define lock functions too, but they need a C library. */
	if (!soname)
		return !image->needed_count;
	return image->soname && !strcmp(image->soname, soname);
}

static bool may_be_c_library(const struct image *image)
{
	for (size_t i = 0; i < libc_signature_count; i++) {
		if (signature_applies(image, libc_signatures[i].soname))
			return true;
	}
	return false;
}

static void match_function(struct search *search, const struct image_symbol *symbol)
{
	/* A static program may wrap the public name; the C library's own has underscores. */
	bool is_internal = !strncmp(symbol->name, "__", 2);
	const char *name = symbol->name + (is_internal ? 2 : 0);

	for (size_t i = 0; i < libc_function_count; i++) {
		if (name[0] == libc_functions[i].name[0] && !strcmp(name, libc_functions[i].name) &&
		    (is_internal || !search->addresses[i]))
			search->addresses[i] = symbol->entry;
	}
}

static void match_symbol(void *context, const struct image_symbol *symbol)
{
	struct search *search = context;

	if (!symbol->is_default)
		return;
	match_function(search, symbol);
	if (!strcmp(symbol->name, GLIBC_FREE))
		search->free_address = symbol->entry;
	for (size_t i = 0; i < libc_signature_count; i++) {
		if (!strcmp(symbol->name, libc_signatures[i].function) &&
		    signature_applies(search->image, libc_signatures[i].soname))
			search->kind = libc_signatures[i].is_musl ? LIBRARY_MUSL : LIBRARY_GLIBC;
	}
}

static struct lock_function *function_at(struct library *library, uint64_t address)
{
	for (size_t i = 0; i < library->function_count; i++) {
		if (library->functions[i].address == address)
			return &library->functions[i];
	}
	return NULL;
}

static void add_function(struct library *library, const struct libc_function *known,
			 uint64_t address)
{
	struct lock_function *twin = function_at(library, address);

	if (!twin)
		library->functions[library->function_count++] = (struct lock_function){
			known->name,
			known->op,
			known->op,
			address,
		};
	else if (twin->op == OP_SPIN_UNLOCK && known->op == OP_SPIN_INIT)
		twin->op = OP_SPIN_UNLOCK_OR_INIT;
	else if (twin->op != known->op)
		twin->op = OP_NONE;
}

/* A linker may fold a function that only returns 0, or clears a word, with any other like it. */
static void drop_if_folded(void *library, const struct image_symbol *symbol)
{
	struct lock_function *function = function_at(library, symbol->entry);

	if (!function || strstr(symbol->name, function->name))
		return;

	enum op_action action = op_table[function->op].action;

	if (action == ACTION_INIT || action == ACTION_DESTROY)
		function->op = OP_NONE;
}

static enum library_kind find_functions(struct library *library)
{
	const struct image *image = library->image;

	if (!image)
		return LIBRARY_NO_LOCKS;
	if (!image->arch)
		return LIBRARY_FOREIGN;
	if (image->is_static && !image->has_symtab)
		return LIBRARY_STRIPPED_STATIC;

	AUTO_FREE uint64_t *addresses = mem_alloc(libc_function_count, sizeof(*addresses));
	struct search search = { image, LIBRARY_NO_LOCKS, addresses };

	if (may_be_c_library(image))
		image_visit_symbols(image, match_symbol, &search);
	if (search.kind == LIBRARY_NO_LOCKS)
		return LIBRARY_NO_LOCKS;
	library->free_address = search.free_address;
	library->functions = mem_alloc(libc_function_count, sizeof(*library->functions));
	for (size_t i = 0; i < libc_function_count; i++) {
		if (search.addresses[i])
			add_function(library, &libc_functions[i], search.addresses[i]);
	}
	image_visit_symbols(image, drop_if_folded, library);
	return library->function_count ? search.kind : LIBRARY_NO_LOCKS;
}

struct library *library_create(int fd, const char *path)
{
	struct library *library = mem_alloc(1, sizeof(*library));

	library->path = mem_strdup(path);
	library->image = image_create(fd);
	library->kind = find_functions(library);
	/* Its functions are known all the same, and can be planned. */
	if (library->image && library->image->is_foreign)
		library->kind = LIBRARY_FOREIGN;
	if (!library->function_count) {
		image_destroy(library->image);
		library->image = NULL;
	}
	return library;
}

struct library *library_open(const char *path)
{
	/* O_NONBLOCK, or a FIFO would hang it. */
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? NULL : library_create(fd, path);
}

void library_destroy(struct library *library)
{
	if (!library)
		return;
	map_clear(&library->owners, NULL);
	image_destroy(library->image);
	free(library->functions);
	free(library->path);
	free(library);
}

enum library_kind library_kind(const struct library *library)
{
	return library->kind;
}

const char *library_path(const struct library *library)
{
	return library->path;
}

const struct lock_function *library_functions(const struct library *library, size_t *count)
{
	*count = library->function_count;
	return library->functions;
}

uint64_t library_free_address(const struct library *library)
{
	return library->free_address;
}

struct image *library_image(const struct library *library)
{
	return library->image;
}

static const struct {
	const char *reason;
	const char *advice;
} problems[] = {
	[LIBRARY_NO_LOCKS] = { "defines no pthread lock function",
			       "give --lib the C library, or a static program with symbols" },
	[LIBRARY_MUSL] = { "is or contains musl, whose lock functions uprobes would miscount",
			   "use --engine futex" },
	[LIBRARY_STRIPPED_STATIC] = { "is static and has no symbols that say where its lock functions are",
				      "use --engine futex" },
	[LIBRARY_FOREIGN] = { "is 32-bit or for another CPU, which is unsupported",
			      "trace a 64-bit build" },
};

const char *library_kind_reason(enum library_kind kind)
{
	return problems[kind].reason;
}

int library_kind_report(enum library_kind kind, const char *path)
{
	return log_error(-ENOEXEC, "%s %s; %s", path, problems[kind].reason, problems[kind].advice);
}

static void claim_tails(struct library *library, struct code *code, struct lock_function *function)
{
	struct walk walk;

	code_walk(code, function->address, &walk);
	for (size_t i = 0; i < walk.functions.count; i++) {
		if (!map_get(&library->owners, walk.functions.items[i], 0))
			map_put(&library->owners, walk.functions.items[i], 0, function);
	}
	walk_clear(&walk);
}

static void find_owners(struct library *library)
{
	struct code *code = code_create(library->image);

	library->has_owners = true;
	/* A function's own code is its own, whoever else jumps to it. */
	for (size_t i = 0; i < library->function_count; i++) {
		struct lock_function *function = &library->functions[i];
		const struct extent *bounds = image_function_at(library->image, function->address);

		if (bounds)
			map_put(&library->owners, bounds->start, 0, function);
	}
	for (size_t i = 0; code && i < library->function_count; i++)
		claim_tails(library, code, &library->functions[i]);
	code_destroy(code);
}

enum op library_op_at(struct library *library, uint64_t file_offset)
{
	if (!library->image)
		return OP_NONE;
	if (!library->has_owners)
		find_owners(library);

	const struct extent *bounds =
		image_function_at(library->image, image_address(library->image, file_offset));
	const struct lock_function *owner =
		bounds ? map_get(&library->owners, bounds->start, 0) : NULL;

	return owner ? owner->op : OP_NONE;
}
