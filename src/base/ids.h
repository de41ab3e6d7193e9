/* SPDX-License-Identifier: GPL-2.0 */
/* Handles into the name table (symbols/names.h). They keep events plain. 0 is always "unknown". */
#pragma once

#include <stdint.h>

/* An address in a mapped file: a call site, or a global variable. */
typedef uint32_t place_id;
/* A list of call sites, innermost first. */
typedef uint32_t stack_id;
/* A string: the name of a task, an interrupt or a kernel function. */
typedef uint32_t text_id;
