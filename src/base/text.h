/* SPDX-License-Identifier: GPL-2.0 */
/* Names from traced programs are any bytes at all; these functions make text of them. */
#pragma once

#include "base/base.h"

/*
 * Returns the length of the UTF-8 character at `text` and stores its code point, or returns 0 if
 * the bytes there are no valid character. `text` ends with a NUL.
 */
size_t text_decode(const char *text, uint32_t *code_point);
/* C0 and C1 controls, line separators, and the marks that reorder the rest of a line. */
bool text_is_control(uint32_t code_point);

/*
 * Copies `text` to `out`, with \xNN for each byte that is invalid UTF-8 or that a terminal would
 * act on. What does not fit is cut between characters. Returns `out`.
 */
const char *text_printable(char *out, size_t size, const char *text);
/* The same at any length. The caller frees it. */
char *text_printable_copy(const char *text);

/* Cuts the white space off both ends, in place. Returns where the rest begins. */
char *text_trim(char *text);
/*
 * Like strsep(), for lists that people type: the item comes trimmed, and empty items are passed
 * over. Returns NULL after the last.
 */
char *text_next_item(char **rest, const char *separators);
