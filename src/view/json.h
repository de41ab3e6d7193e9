/* SPDX-License-Identifier: GPL-2.0 */
/* Writes JSON as it comes, so that a document's size costs no memory. */
#pragma once

#include "base/base.h"

/* A quoted string, or null for NULL. A byte that is not UTF-8 becomes the text \xNN. */
void json_write_string(FILE *out, const char *text);

/* Start it as { .out = out }. `key` is written as it is, and is NULL for a list's items. */
struct json {
	FILE *out;
	bool needs_comma;
	bool wants_line;
};

/* `bracket` is '{' or '[', and '}' or ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* Puts the next value on a line of its own. */
void json_break(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_string(struct json *json, const char *key, const char *text);
/* null for UNKNOWN. */
void json_number(struct json *json, const char *key, uint64_t value);
/* A share from 0 to 1; null if it is negative. */
void json_share(struct json *json, const char *key, double value);
/* For these two, 0 means unknown and gives null. */
void json_nonzero(struct json *json, const char *key, uint64_t value);
void json_address(struct json *json, const char *key, uint64_t address);
