/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Steps through a JSON text, and has json-c parse one member or item at a time. As a tree, a
 * document of 100,000 locks would take gigabytes.
 */
#pragma once

#include <json.h>

#include "base/base.h"

/* Start it with `at` and `end`. After a fault, every step returns false or NULL. */
struct json_stream {
	const char *at;
	const char *end;
	/* What is wrong at `at`, or NULL. Static. */
	const char *fault;
	/* The fault is that the text ends too soon. */
	bool is_cut;
};

/* Passes white space and byte-order marks. Returns the next character, or 0 at the end. */
char json_stream_peek(struct json_stream *stream);
/* Passes this character if it is the next. */
bool json_stream_accept(struct json_stream *stream, char character);
/*
 * Inside an object or a list that `bracket` closes: whether something more follows. Passes the
 * comma before it, or else the bracket.
 */
bool json_stream_more(struct json_stream *stream, char bracket);
/* A member's name, as a string, and the colon after it. The caller puts the result. */
struct json_object *json_stream_key(struct json_stream *stream);
/* The next value, whole; NULL also for null. The caller puts it. */
struct json_object *json_stream_value(struct json_stream *stream);
/* Passes the next value, however large. */
void json_stream_skip(struct json_stream *stream);

static inline void json_cleanup(struct json_object **object)
{
	json_object_put(*object);
}

#define AUTO_PUT CLEANUP(json_cleanup)
