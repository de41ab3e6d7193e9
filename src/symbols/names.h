/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The table behind place_id, stack_id and text_id. Live runs fill it through symbols/spaces.h,
 * which looks a name up only when it is first asked for; a saved trace fills it with finished
 * names. Ids count up from 1. Everything returned stays valid until names_destroy(). Strings are
 * raw bytes from traced programs: escape them for each output. The table is bounded; when full it
 * gives id 0.
 */
#pragma once

#include "base/base.h"
#include "base/ids.h"

/* Each string is NULL if unknown, and line is 0. */
struct frame {
	const char *function; /* demangled; for a variable, its name, with "+0x40" inside it */
	const char *file;
	const char *object; /* the path of the mapped file */
	uint32_t line;
	/* Inlined into the next frame of the same place. */
	bool inlined;
	/* In the process. For code, the return address. */
	uint64_t address;
	/* The same address as the object's own symbols count it, for "object+offset". */
	uint64_t offset;
};

struct stack {
	const place_id *places; /* innermost first, without the lock functions' own frames */
	size_t count;
	/* Unwinding ended before the outermost frame. */
	bool cut;
};

struct names;

struct names *names_create(void);
void names_destroy(struct names *names);

/* `length` bytes, or up to a NUL among them. Equal strings get equal ids. */
text_id names_add_text(struct names *names, const char *text, size_t length);
/* NULL for id 0. */
const char *names_text(const struct names *names, text_id id);

/* Adds a place whose names are known: at least one frame, innermost first. Copies everything. */
place_id names_add_place(struct names *names, const struct frame *frames, size_t count);
/* A place's frames, innermost first, inlined ones included. None for id 0, else at least one. */
size_t names_frames(struct names *names, place_id id, const struct frame **frames);
/*
 * The frame to show for a place: its innermost that is not an inlined lock wrapper of a standard
 * library (std::mutex::lock and the like). NULL for id 0.
 */
const struct frame *names_frame(struct names *names, place_id id);
/* Whether a frame is such a wrapper, inlined or not. Call chains leave these out at their start. */
bool names_is_wrapper(const struct frame *frame);
/* The first place with the same object and offset, so that processes' sites can be merged. */
place_id names_same_code(struct names *names, place_id id);

/* Equal stacks get equal ids. */
stack_id names_add_stack(struct names *names, const struct stack *stack);
/* Empty for id 0. */
struct stack names_stack(const struct names *names, stack_id id);
