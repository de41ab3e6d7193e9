// SPDX-License-Identifier: GPL-2.0
#include "source/futex/classify.h"

#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"
#include "probe/library.h"
#include "source/futex/layouts.h"
#include "source/futex/runtimes.h"
#include "source/stream/interposer.h"

#define LIBRARIES_MAX 64
#define LIBRARY_PLACES_MAX 65536

struct known_library {
	struct library *library;
	uint32_t cond_offset;
};

/* What is known of one place in a C library. */
struct library_place {
	struct known_library *known;
	enum op function;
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

static struct known_library *library_of_file(struct classifier *classifier, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return NULL;

	struct known_library *known = map_get(&classifier->libraries, status.st_dev, status.st_ino);

	if (!known) {
		known = mem_alloc(1, sizeof(*known));
		known->library = library_create(fd, "the C library");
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

	struct library_place found = { library_of_file(classifier, library->fd), OP_NONE };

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
	for (size_t i = 0; i < library->count && found.function == OP_NONE; i++)
		found = look_up_frame(classifier, library, i);
	return found;
}

/* The call decides, not the function: musl's untimed functions jump to its timed ones. */
static enum op timed_op(enum op op)
{
	static const enum op timed[OP_COUNT] = {
		[OP_MUTEX_LOCK] = OP_MUTEX_TIMEDLOCK,
		[OP_RWLOCK_RDLOCK] = OP_RWLOCK_TIMEDRDLOCK,
		[OP_RWLOCK_WRLOCK] = OP_RWLOCK_TIMEDWRLOCK,
		[OP_COND_WAIT] = OP_COND_TIMEDWAIT,
		[OP_SEM_WAIT] = OP_SEM_TIMEDWAIT,
		[OP_FUTEX_WAIT] = OP_FUTEX_TIMEDWAIT,
	};

	return timed[op] ? timed[op] : op;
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
	} else {
		sleep = glibc_sleep(found.function, call, &found.known->cond_offset);
	}
	if (found.function != OP_NONE && (sleep.op == OP_COND_WAIT || sleep.op == OP_SEM_WAIT))
		runtime_refine(classifier, &stack, call, &sleep);
	if (call->has_timeout)
		sleep.op = timed_op(sleep.op);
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
