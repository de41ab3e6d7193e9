/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Values as the trace format spells them, without printf. Each function writes at `to`, where the
 * caller has made room, and returns the end. None adds a NUL.
 */
#pragma once

#include "tracefile/format.h"

/* With zeros in front, up to `width` digits. */
char *print_decimal(char *to, uint64_t value, size_t width);
char *print_time(char *to, uint64_t ns);
/* At most `limit` bytes of the text, escaped. Needs room for 4 * limit + 1. */
char *print_escaped(char *to, const char *text, size_t limit);
char *print_quoted(char *to, const char *text, size_t limit);
/* A value of any type but a string or an id. */
char *print_value(char *to, const struct field *field, uint64_t value);
