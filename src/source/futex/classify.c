// SPDX-License-Identifier: GPL-2.0
#include "source/futex/classify.h"

#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "locks/functions.h"
#include "probe/library.h"
#include "source/futex/layouts.h"
#include "source/futex/runtimes.h"
#include "source/stream/interposer.h"

#define LIBRARIES_MAX 64
#define LIBRARY_PLACES_MAX 65536

struct known_library {
	struct library *library;
	uint32_t cond_offset;
	bool has_old_layouts;
};

/* What is known of one place in a C library. */
struct library_place {
	struct known_library *known;
	enum op function;
	/* How many frames of the library it has called on the way to the kernel. */
	size_t depth;
};

static void known_library_destroy(void *value)
{
	struct known_library *known = value;

	library_destroy(known->library);
	free(known);
}

void classifier_clear(struct classifier *classifier)
{
	map_clear(&classifier->library_places, free);
	map_clear(&classifier->libraries, known_library_destroy);
	map_clear(&classifier->runtime_places, free);
	map_clear(&classifier->counter_stacks, NULL);
}

/* Until 2.34 the file has its release in its name. */
static bool has_old_layouts(const char *path)
{
	static const char prefix[] = "libpthread-2.";
	const char *name = path ? strstr(path, prefix) : NULL;

	return name && strtoul(name + strlen(prefix), NULL, 10) < GLIBC_NEW_LAYOUTS_MINOR;
}

static struct known_library *library_of_file(struct classifier *classifier, int fd, place_id place)
{
	struct stat status;

	if (fstat(fd, &status))
		return NULL;

	struct known_library *known = map_get(&classifier->libraries, status.st_dev, status.st_ino);

	if (!known) {
		known = mem_alloc(1, sizeof(*known));
		known->library = library_create(fd, "the C library");
		known->has_old_layouts = has_old_layouts(spaces_object(classifier->names, place));
		map_put(&classifier->libraries, status.st_dev, status.st_ino, known);
	}
	return known;
}

static struct library_place look_up_frame(struct classifier *classifier,
					  const struct library_frames *library, size_t index)
{
	place_id place = library->frames[index].place;
	const struct library_place *cached = map_get(&classifier->library_places, place, 0);

	if (cached)
		return *cached;

	struct library_place found = { library_of_file(classifier, library->fd, place), OP_NONE };

	if (found.known)
		found.function =
			library_op_at(found.known->library, library->frames[index].file_offset);
	if (place)
		map_put(&classifier->library_places, place, 0, mem_copy(&found, 1, sizeof(found)));
	return found;
}

/* The innermost, since musl's condition wait calls the mutex functions. */
static struct library_place find_lock_function(struct classifier *classifier,
					       const struct library_frames *library)
{
	struct library_place found = { NULL, OP_NONE };

	if (classifier->libraries.count >= LIBRARIES_MAX ||
	    classifier->library_places.count >= LIBRARY_PLACES_MAX)
		classifier_clear(classifier);
	for (size_t i = 0; i < library->count && found.function == OP_NONE; i++) {
		found = look_up_frame(classifier, library, i);
		found.depth = i;
	}
	return found;
}

/* A stack without the preload library. Sets *is_interposed if that counts the call. */
static stack_id unwind_call(struct classifier *classifier, uint32_t pid,
			    const struct futex_call *call, struct library_frames *library,
			    bool *is_interposed)
{
	stack_id id = spaces_unwind(classifier->spaces, pid, &call->sample, false, library);

	*is_interposed = false;
	return classifier->interposer ? interposer_hide(classifier->names, id, is_interposed) : id;
}

static struct sleep kernel_lock_sleep(enum call_kind kind)
{
	if (kind == CALL_SEMAPHORE)
		return (struct sleep){ .op = OP_SEM_WAIT, .is_in_kernel = true };
	return (struct sleep){ .op = kind == CALL_FILE ? OP_FILE_LOCK : OP_FILE_RANGE_LOCK,
			       .names_owner = true,
			       .is_in_kernel = true };
}

struct sleep classify_sleep(struct classifier *classifier, uint32_t pid,
			    const struct futex_call *call)
{
	struct library_frames library;
	bool is_interposed;
	stack_id stack = unwind_call(classifier, pid, call, &library, &is_interposed);
	struct library_place found = find_lock_function(classifier, &library);
	struct sleep sleep;

	if (call->kind != CALL_FUTEX) {
		sleep = kernel_lock_sleep(call->kind);
	} else if (found.function == OP_NONE && is_interposed) {
		sleep = (struct sleep){ .op = OP_NONE };
	} else if (found.function == OP_NONE) {
		stack = spaces_add_entry(classifier->spaces, pid, stack, &library);
		sleep = runtime_sleep(classifier, &stack, call);
	} else if (library_kind(found.known->library) == LIBRARY_MUSL) {
		sleep = musl_sleep(found.function, call);
	} else if (found.known->has_old_layouts) {
		sleep = old_glibc_sleep(found.function, call, found.depth);
	} else {
		sleep = glibc_sleep(found.function, call, &found.known->cond_offset);
	}
	if (found.function != OP_NONE && (sleep.op == OP_COND_WAIT || sleep.op == OP_SEM_WAIT))
		runtime_refine(classifier, &stack, call, &sleep);
	/* The call decides, not the function: musl's untimed functions jump to its timed ones. */
	if (call->has_timeout)
		sleep.op = op_with_deadline(sleep.op);
	sleep.stack = stack;
	sleep.function = found.function;
	sleep.is_counted = is_interposed;
	return sleep;
}

stack_id classify_wake_stack(struct classifier *classifier, uint32_t pid,
			     const struct futex_call *call, const struct sleep *sleep)
{
	struct library_frames library;
	bool is_interposed;
	stack_id stack = unwind_call(classifier, pid, call, &library, &is_interposed);

	if (sleep->definition)
		return runtime_wake_stack(classifier, stack);
	return op_table[sleep->op].type == LOCK_FUTEX
		       ? spaces_add_entry(classifier->spaces, pid, stack, &library)
		       : stack;
}
