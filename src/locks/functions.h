/* SPDX-License-Identifier: GPL-2.0 */
/* The C library's lock functions, by name. The lock is the first argument of each. */
#pragma once

#include "base/op.h"

struct libc_function {
	const char *name;
	enum op op;
};

/* Where a library has one function under two of these names, the earlier row names it. */
extern const struct libc_function libc_functions[];
extern const size_t libc_function_count;

/* glibc's own free(), under a name that no other allocator replaces. */
#define GLIBC_FREE "__libc_free"

/* A file is a C library if it has one row's soname (unless that is NULL) and function. */
struct libc_signature {
	const char *soname;
	const char *function;
	bool is_musl;
};

extern const struct libc_signature libc_signatures[];
extern const size_t libc_signature_count;

/* Whether the operation's second argument is a mutex, which it lets go of and takes again. */
static inline bool op_takes_mutex(enum op op)
{
	return op == OP_COND_WAIT || op == OP_COND_TIMEDWAIT;
}

/* Whether a thread can be cancelled inside the operation, and must then be able to unwind. */
static inline bool op_is_cancellation_point(enum op op)
{
	return op_takes_mutex(op) || op == OP_SEM_WAIT || op == OP_SEM_TIMEDWAIT;
}

/* The same wait with a deadline, or `op` itself if there is none such. */
enum op op_with_deadline(enum op op);
