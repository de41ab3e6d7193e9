/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What locks, code and tasks are called, in every output. Labels are raw bytes from traced
 * programs: escape them for each output. The caller frees them.
 */
#pragma once

#include "model/model.h"
#include "symbols/names.h"
#include "view/units.h"

/* "ledger_lock", "pool+0x40", "heap, in cache_new". */
char *label_lock(struct names *names, const struct lock_info *lock);
/* " at 0x5581d0", or nothing for a lock that has no address, such as a file's. */
struct figure label_lock_address(const struct lock_info *lock);
/* Where a lock with no name lies: "heap", "stack" or "shared memory". Static. */
const char *label_lock_memory(const struct lock_info *lock);
/* For one of the C library's own locks, the call that was first seen to take it; or NULL. */
const char *label_lock_call(struct names *names, const struct lock_info *lock);
/* What a runtime's lock is for, which says more than its name: "Python's GIL". Static, or NULL. */
const char *label_lock_role(struct names *names, const struct lock_info *lock);
/* "libc" or "ld.so" for their own variables, which nearly every program uses. Static, or NULL. */
const char *label_lock_library(struct names *names, const struct lock_info *lock);
/* Whether the lock is one of the CPython interpreter's own. */
bool label_is_python(struct names *names, const struct lock_info *lock);
/* "deposit", or "bank+0x12f0" in stripped code. `frame` may be NULL. */
char *label_function(const struct frame *frame);
/* "deposit (bank.c:41)"; without a line, as label_function(). */
char *label_frame(const struct frame *frame);
/* label_frame() of the frame to show for a place. */
char *label_site(struct names *names, place_id site);
/* "teller-3 (4119)". */
char *label_task(const struct names *names, text_id comm, uint32_t tid);
char *label_task_info(const struct names *names, const struct task_info *task);
char *label_process(const struct names *names, const struct process_info *process);

/* The part of a path after its last slash. */
const char *label_base_name(const char *path);

/* A call chain as it is shown: inlined frames expanded, leading lock wrappers left out. */
struct backtrace {
	const struct frame **frames; /* innermost first */
	size_t count;
	/* Unwinding ended before the outermost frame. */
	bool cut;
};

/* Without a stack, the site is the whole chain. Empty if neither is known. */
struct backtrace backtrace_of(struct names *names, stack_id stack, place_id site);
void backtrace_clear(struct backtrace *backtrace);
