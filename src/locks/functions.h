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
