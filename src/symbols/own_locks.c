// SPDX-License-Identifier: GPL-2.0
/*
 * The locks that glibc and its loader take for themselves. Their variables have names only in a
 * debug package, so they are known by the functions that take them.
 */
#include <pthread.h>
#include <string.h>

#include "base/mem.h"
#include "locks/roles.h"
#include "symbols/callees.h"
#include "symbols/space.h"
#include "symbols/symtab.h"

#define CACHE_MAX 65536

static const struct guard {
	/* Shell patterns, without leading underscores. */
	const char *functions;
	/* The lock, if it is a variable of the library's, and if it is not. */
	const char *variable;
	const char *allocated;
} guards[] = {
	{ "malloc calloc realloc* free cfree *memalign aligned_alloc valloc pvalloc malloc_* "
	  "mallinfo* mallopt libc_malloc libc_calloc libc_realloc libc_free ",
	  "main_arena", "malloc_arena" },
	{ "tzset localtime* gmtime* mktime* timegm timelocal ctime* strftime* wcsftime* ",
	  "tzset_lock" },
	{ "rand random srand srandom initstate setstate ", "random_lock" },
	{ "setenv unsetenv putenv clearenv ", "envlock" },
	{ "syslog* vsyslog* openlog closelog ", "syslog_lock" },
	{ "atexit on_exit cxa_atexit cxa_finalize ", "__exit_funcs_lock" },
	{ "fopen* fdopen fclose fmemopen IO_link_in IO_un_link ", "list_all_lock", "stdio_lock" },
	{ "printf* vprintf* fprintf* vfprintf* puts fputs fputc putc putchar IO_putc fwrite fflush "
	  "fread* fgets* fgetc getc getchar IO_getc getline getdelim fseek* ftell* flockfile ",
	  "stdio_lock", "stdio_lock" },
	{ "dl_iterate_phdr dlopen dlmopen dlclose dlsym dlvsym dladdr* " },
};

/* The second half of a key in spaces.own_locks. */
enum cached {
	CACHED_CALLEE = 1,
	CACHED_FUNCTION,
	CACHED_LOCK,
};

static const struct guard *guard_of(const char *function)
{
	for (size_t i = 0; function && i < ARRAY_SIZE(guards); i++) {
		if (roles_matches(guards[i].functions, function + strspn(function, "_")))
			return &guards[i];
	}
	return NULL;
}

static bool recall(struct spaces *spaces, uint64_t key, enum cached kind, place_id *place)
{
	const place_id *known = map_get(&spaces->own_locks, key, kind);

	*place = known ? *known : 0;
	return known;
}

static place_id remember(struct spaces *spaces, uint64_t key, enum cached kind, place_id place)
{
	if (spaces->own_locks.count < CACHE_MAX)
		map_put(&spaces->own_locks, key, kind, mem_copy(&place, 1, sizeof(place)));
	return place;
}

/* The function that the code before a return address calls, if a guard lists it. */
static const char *known_callee(struct spaces *spaces, uint32_t pid, place_id caller)
{
	uint64_t address = names_address(spaces->names, caller);
	const struct region *region = layout_find(spaces_layout(spaces, pid), address - 1);

	if (!region || region->kind != REGION_CODE || !region->object)
		return NULL;

	const char *symbol = callees_before(region->object, address - region->bias).symbol;

	return guard_of(symbol) ? names_intern(spaces->names, symbol) : NULL;
}

/*
 * The place of a frame that a guard lists, or 0. localtime_r() and others end in a jump and leave
 * no frame of their own, so the place may be a new one, named by what its caller called.
 */
static place_id known_frame(struct spaces *spaces, uint32_t pid, place_id place, place_id caller)
{
	struct names *names = spaces->names;
	uint64_t key =
		(uint64_t)names_same_code(names, place) << 32 | names_same_code(names, caller);
	place_id known;

	if (recall(spaces, key, CACHED_CALLEE, &known) || spaces->own_locks.count >= CACHE_MAX)
		return known;

	const char *symbol = spaces_symbol(names, place);
	struct frame frame = { known_callee(spaces, pid, caller),
			       .object = spaces_object(names, place),
			       .address = names_address(names, place) };
	const struct region *region = layout_find(spaces_layout(spaces, pid), frame.address);

	if (region && frame.function && (!symbol || strcmp(symbol, frame.function) != 0)) {
		frame.offset = frame.address - region->bias;
		return remember(spaces, key, CACHED_CALLEE, names_add_place(names, &frame, 1));
	}
	return remember(spaces, key, CACHED_CALLEE, guard_of(symbol) ? place : 0);
}

/* The place, unless it is in syscall(), which says nothing. */
static place_id telling_frame(struct spaces *spaces, place_id place)
{
	place_id known;

	if (recall(spaces, place, CACHED_FUNCTION, &known))
		return known;

	const char *symbol = spaces_symbol(spaces->names, place);

	return remember(spaces, place, CACHED_FUNCTION,
			symbol && !strcmp(symbol, "syscall") ? 0 : place);
}

stack_id spaces_add_entry(struct spaces *spaces, uint32_t pid, stack_id id,
			  const struct library_frames *library)
{
	place_id outermost =
		library->count ? telling_frame(spaces, library->frames[library->count - 1].place)
			       : 0;

	if (!outermost)
		return id;

	struct stack stack = names_stack(spaces->names, id);
	AUTO_FREE place_id *places = mem_alloc(stack.count + 2, sizeof(*places));
	size_t count = 0;

	/* Under localtime_r() may be malloc(), and then the lock is malloc()'s. */
	for (size_t i = 0; i + 1 < library->count && !count; i++) {
		places[0] = known_frame(spaces, pid, library->frames[i].place,
					library->frames[i + 1].place);
		count = places[0] != 0;
	}
	places[count++] =
		known_frame(spaces, pid, outermost, stack.count ? stack.places[0] : 0) ?: outermost;
	for (size_t i = 0; i < stack.count; i++)
		places[count++] = stack.places[i];
	return names_add_stack(spaces->names, &(struct stack){ places, count, stack.cut });
}

static bool is_in_system_file(struct names *names, place_id place)
{
	const char *path = spaces_object(names, place);

	return path && roles_is_system_file(path);
}

/* The innermost guard of a stack's first frames, and the function that the program called. */
static const struct guard *read_stack(struct spaces *spaces, uint32_t pid, struct stack stack,
				      const char **call)
{
	const struct guard *guard = NULL;
	size_t i = 0;

	*call = NULL;
	for (; i < stack.count && is_in_system_file(spaces->names, stack.places[i]); i++) {
		*call = spaces_symbol(spaces->names, stack.places[i]);
		guard = guard ?: guard_of(*call);
	}
	if (i < stack.count)
		*call = known_callee(spaces, pid, stack.places[i]) ?: *call;
	else if (!guard_of(*call))
		*call = NULL;
	return guard ?: guard_of(*call);
}

static place_id name_own_lock(struct spaces *spaces, uint32_t pid, place_id variable,
			      struct stack stack)
{
	struct names *names = spaces->names;
	struct frame frames[2] = { 0 };
	const struct guard *guard = read_stack(spaces, pid, stack, &frames[1].function);

	if (variable) {
		frames[0] = *names_frame(names, variable);
		/* Even with a debug package, that of random() is only "lock". */
		if (guard && guard->variable &&
		    (!frames[0].function || !strcmp(frames[0].function, "lock")))
			frames[0].function = guard->variable;
	} else if (guard && guard->allocated && is_in_system_file(names, stack.places[0])) {
		frames[0].function = guard->allocated;
		frames[0].object = spaces_object(names, stack.places[0]);
	} else {
		return 0;
	}
	return names_add_place(names, frames, frames[1].function ? 2 : 1) ?: variable;
}

place_id spaces_own_lock(struct spaces *spaces, uint32_t pid, const struct lock_sighting *lock)
{
	const struct region *region =
		lock->name ? layout_find(spaces_layout(spaces, pid), lock->address) : NULL;
	struct stack stack = lock->stack ? names_stack(spaces->names, lock->stack)
					 : (struct stack){ &lock->site, lock->site != 0 };

	if (!stack.count ||
	    (lock->name ? !region || !region->object || !region->object->is_system : !lock->stack))
		return lock->name;

	/* A lock keeps the name that it gets first, so the innermost frame will do as a key. */
	uint64_t key = (uint64_t)lock->name << 32 | names_same_code(spaces->names, stack.places[0]);
	place_id name;

	if (recall(spaces, key, CACHED_LOCK, &name) || spaces->own_locks.count >= CACHE_MAX)
		return name ?: lock->name;
	return remember(spaces, key, CACHED_LOCK, name_own_lock(spaces, pid, lock->name, stack));
}

/* A recursive mutex, as the loader's file has it before anything runs. */
static bool is_loader_mutex(struct object *object, uint64_t address)
{
	static const pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	uint8_t bytes[sizeof(recursive)];

	return object_read_data(object, address, bytes, sizeof(bytes)) &&
	       !memcmp(bytes, recursive.__size, sizeof(bytes));
}

const char *object_loader_lock(struct object *object, uint64_t address)
{
	/* They lie side by side in _rtld_global. */
	static const char *const locks[] = { "dl_load_lock", "dl_load_write_lock",
					     "dl_load_tls_lock" };
	const size_t size = sizeof(pthread_mutex_t);
	size_t before = 0;

	if (!roles_is_loader_file(object->mapping.path) || !is_loader_mutex(object, address))
		return NULL;
	while (before < ARRAY_SIZE(locks) && is_loader_mutex(object, address - (before + 1) * size))
		before++;
	return before < ARRAY_SIZE(locks) ? locks[before] : NULL;
}
