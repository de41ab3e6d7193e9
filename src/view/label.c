// SPDX-License-Identifier: GPL-2.0
#include "view/label.h"

#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "locks/roles.h"

const char *label_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *label_function(const struct frame *frame)
{
	if (!frame)
		return mem_strdup("unknown");
	if (frame->function)
		return mem_strdup(frame->function);
	if (frame->object)
		return mem_printf("%s+0x%" PRIx64, label_base_name(frame->object), frame->offset);
	return mem_printf("0x%" PRIx64, frame->address);
}

char *label_frame(const struct frame *frame)
{
	if (!frame || !frame->file || !frame->line)
		return label_function(frame);

	AUTO_FREE char *function = label_function(frame);

	return mem_printf("%s (%s:%u)", function, label_base_name(frame->file), frame->line);
}

char *label_site(struct names *names, place_id site)
{
	return site ? label_frame(names_frame(names, site)) : mem_strdup("an unknown site");
}

const char *label_lock_memory(const struct lock_info *lock)
{
	if (lock->shared)
		return "shared memory";
	return lock->on_stack ? "stack" : "heap";
}

char *label_lock(struct names *names, const struct lock_info *lock)
{
	if (lock->folded)
		return mem_strdup("other");
	if (lock->name)
		return label_function(names_frame(names, lock->name));
	if (!lock->origin)
		return lock->address ? mem_printf("0x%" PRIx64, lock->address)
				     : mem_strdup("unnamed");

	AUTO_FREE char *origin = label_function(names_frame(names, lock->origin));

	return mem_printf("%s, in %s", label_lock_memory(lock), origin);
}

const char *label_lock_call(struct names *names, const struct lock_info *lock)
{
	const struct frame *frames;

	return names_frames(names, lock->name, &frames) > 1 ? frames[1].function : NULL;
}

struct figure label_lock_address(const struct lock_info *lock)
{
	struct figure figure = { "" };

	if (lock->address)
		snprintf(figure.text, sizeof(figure.text), " at 0x%" PRIx64, lock->address);
	return figure;
}

static bool starts_with(const char *text, const char *prefix)
{
	return text && !strncmp(text, prefix, strlen(prefix));
}

bool label_is_python(struct names *names, const struct lock_info *lock)
{
	const struct frame *variable = names_frame(names, lock->name);

	return variable && (starts_with(variable->function, "_PyRuntime+") ||
			    starts_with(variable->function, "_PyRuntime."));
}

static const char *file_of(const struct frame *frame)
{
	return frame && frame->object ? label_base_name(frame->object) : "";
}

const char *label_lock_role(struct names *names, const struct lock_info *lock)
{
	/* The interpreter's state has no pthread mutex or condition but those of the GIL. */
	if (label_is_python(names, lock) && lock->type == LOCK_COND)
		return "Python's GIL";
	if (label_is_python(names, lock) && lock->type == LOCK_MUTEX)
		return "inside Python's GIL";
	if (lock->type != LOCK_SEM)
		return NULL;

	const char *file = file_of(names_frame(names, lock->origin));

	return starts_with(file, "python") || starts_with(file, "libpython") ? "Python lock" : NULL;
}

const char *label_lock_library(struct names *names, const struct lock_info *lock)
{
	const struct frame *variable = names_frame(names, lock->name);
	const char *file = file_of(variable);

	/* Without a symbol, the file is in the name already. */
	if (!variable || !variable->function)
		return NULL;
	if (roles_is_loader_file(file))
		return "ld.so";
	return roles_is_c_library_file(file) ? "libc" : NULL;
}

static char *label_numbered(const char *comm, const char *noun, uint32_t number)
{
	if (!number)
		return mem_printf("an unknown %s", noun);
	return comm ? mem_printf("%s (%u)", comm, number) : mem_printf("%s %u", noun, number);
}

char *label_task(const struct names *names, text_id comm, uint32_t tid)
{
	return label_numbered(names_text(names, comm), "task", tid);
}

char *label_task_info(const struct names *names, const struct task_info *task)
{
	return task->folded ? mem_strdup("other") : label_task(names, task->comm, task->tid);
}

char *label_process(const struct names *names, const struct process_info *process)
{
	if (process->folded)
		return mem_strdup("other");
	return label_numbered(names_text(names, process->comm), "process", process->pid);
}

static void backtrace_add_place(struct backtrace *backtrace, struct names *names, place_id place,
				bool is_outermost)
{
	const struct frame *frames;
	size_t count = names_frames(names, place, &frames);

	for (size_t i = 0; i < count; i++) {
		/* A chain of nothing but wrappers keeps its last frame. */
		bool is_last = is_outermost && i + 1 == count;

		if (!backtrace->count && !is_last && names_is_wrapper(names, &frames[i]))
			continue;
		backtrace->frames =
			mem_grow(backtrace->frames, backtrace->count, sizeof(struct frame *));
		backtrace->frames[backtrace->count++] = &frames[i];
	}
}

struct backtrace backtrace_of(struct names *names, stack_id stack, place_id site)
{
	struct stack places = names_stack(names, stack);
	struct backtrace backtrace = { .cut = places.cut };

	for (size_t i = 0; i < places.count; i++)
		backtrace_add_place(&backtrace, names, places.places[i], i + 1 == places.count);
	if (!backtrace.count)
		backtrace_add_place(&backtrace, names, site, true);
	return backtrace;
}

void backtrace_clear(struct backtrace *backtrace)
{
	free(backtrace->frames);
	*backtrace = (struct backtrace){ 0 };
}
