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
#include "locks/definitions.h"

/* A place takes 32 bytes and its index entry, and 56 bytes a frame once it has been named. */
#define NAMES_MAX_PLACES (1U << 19)
/* Of those: a large array of locks must not crowd out the code. */
#define NAMES_MAX_VARIABLES (1U << 17)
#define NAMES_MAX_FRAMES 32 /* of one place */
#define NAMES_MAX_TEXTS (1U << 19)
#define NAMES_MAX_TEXT_BYTES (32U << 20)
#define NAMES_MAX_STACKS (1U << 18)
#define NAMES_MAX_STACK_PLACES (1U << 22) /* in all stacks together */

/* Each string is NULL if unknown, and line is 0. */
struct frame {
	const char *function; /* demangled; for a variable, its name, with "[3].lock" or "+0x40" */
	const char *file;
	const char *object; /* the path of the mapped file */
	uint32_t line;
	/* Inlined into the next frame of the same place. */
	bool inlined;
	/* In the process. For code, the return address. 0 if the table had no room for it. */
	uint64_t address;
	/* The same address as the object's own symbols count it, for "object+offset". */
	uint64_t offset;
	/* Its instructions show it to be a lock wrapper, whatever the definitions say. */
	bool is_wrapper;
	/* For a variable whose `function` is another name: its symbol and offset, "forks+0x28". */
	const char *plain_name;
};

/*
 * A lock's name is a place too. One of the C library's own may have a second frame, for the call
 * that takes it. One on a thread's stack has no function, and this as its object.
 */
#define NAMES_STACK_OBJECT "[stack]"

struct stack {
	const place_id *places; /* innermost first, without the lock functions' own frames */
	size_t count;
	/* Unwinding ended before the outermost frame. */
	bool cut;
};

struct names;

struct names *names_create(void);
void names_destroy(struct names *names);
/* The user's definitions, which must be set before any place is added and outlive the table. */
void names_set_definitions(struct names *names, struct definitions *definitions);
/* NULL if there are only the built-in ones, which is what their look-ups take for that. */
struct definitions *names_definitions(const struct names *names);

/* `length` bytes, or up to a NUL among them. Equal strings get equal ids. */
text_id names_add_text(struct names *names, const char *text, size_t length);
/* NULL for id 0. */
const char *names_text(const struct names *names, text_id id);

/* Adds a place whose names are known: at least one frame, innermost first. Copies everything. */
place_id names_add_place(struct names *names, const struct frame *frames, size_t count);
/* A place's frames, innermost first, inlined ones included. None for id 0, else at least one. */
size_t names_frames(struct names *names, place_id id, const struct frame **frames);
/*
 * The frame to show for a place: its innermost that is not an inlined lock wrapper
 * (std::mutex::lock and the like). NULL for id 0.
 */
const struct frame *names_frame(struct names *names, place_id id);
/* Whether a frame is such a wrapper, inlined or not. Call chains leave these out at their start. */
bool names_is_wrapper(const struct names *names, const struct frame *frame);
/* The definition that makes it one, or NULL. */
const struct definition *names_wrapper_definition(const struct names *names,
						  const struct frame *frame);
/*
 * Whether a place can be a lock's caller: the function that it was compiled into is no wrapper and
 * no part of the C library. Loads no DWARF, and is quick after the first time.
 */
bool names_is_caller(struct names *names, place_id id);
/* The first place with the same object and offset, so that processes' sites can be merged. */
place_id names_same_code(struct names *names, place_id id);

/* Equal stacks get equal ids. */
stack_id names_add_stack(struct names *names, const struct stack *stack);
/* The same without its `dropped` innermost places. */
stack_id names_add_outer_stack(struct names *names, struct stack stack, size_t dropped);
/* Empty for id 0. */
struct stack names_stack(const struct names *names, stack_id id);
/* Its first place that can be a caller, or else its last. 0 if it is empty. */
place_id names_stack_site(struct names *names, stack_id id);

enum place_kind {
	PLACE_RETURN, /* the instruction after a call, named as the call is */
	PLACE_INSTRUCTION,
	PLACE_DATA,
};

/* What names the places of one file on demand. It must outlive the last question about them. */
struct place_source {
	/* Fills in 1 to NAMES_MAX_FRAMES frames, but for address and offset, with the table's
	 * texts. */
	size_t (*describe)(struct place_source *source, struct names *names, enum place_kind kind,
			   uint64_t offset, struct frame *frames);
	/* As names_is_caller(). NULL if every place is one. */
	bool (*is_caller)(struct place_source *source, struct names *names, enum place_kind kind,
			  uint64_t offset);
	/* It names a process's generated code, and is no object. */
	bool is_generated;
};

/*
 * Adds or finds a place that is named when first asked for. Without a source it stays a bare
 * address. Once the table is three quarters full, places that differ only in address become one.
 */
place_id names_add_lazy_place(struct names *names, struct place_source *source,
			      enum place_kind kind, uint64_t offset, uint64_t address);
/* The object of a place that is not named yet, and an address inside its instruction; or NULL. */
struct place_source *names_place_source(struct names *names, place_id id, uint64_t *pc);
/* Whether a lock's name is that of a stack. Looks up no name. */
bool names_is_stack(struct names *names, place_id id);
/* In the process, or 0. Looks up no name. */
uint64_t names_address(struct names *names, place_id id);
/* The table's own copy of a string. NULL for NULL, or if the table is full. */
const char *names_intern(struct names *names, const char *text);
