// SPDX-License-Identifier: GPL-2.0
#include "view/diff/json_stream.h"

#include <limits.h>
#include <string.h>

#include "base/mem.h"

#define BOM "\xef\xbb\xbf"
/* An analysis nests by three for each lock in a chain. */
#define DEPTH_MAX 128

static void fail(struct json_stream *stream, const char *fault)
{
	if (stream->fault)
		return;
	stream->is_cut = !json_stream_peek(stream);
	stream->fault = fault;
}

char json_stream_peek(struct json_stream *stream)
{
	while (!stream->fault && stream->at < stream->end) {
		if (stream->end - stream->at >= 3 && !memcmp(stream->at, BOM, 3))
			stream->at += 3;
		else if (*stream->at && strchr(" \t\r\n", *stream->at))
			stream->at++;
		else
			return *stream->at;
	}
	return 0;
}

bool json_stream_accept(struct json_stream *stream, char character)
{
	bool is_next = json_stream_peek(stream) == character;

	stream->at += is_next;
	return is_next;
}

bool json_stream_more(struct json_stream *stream, char bracket)
{
	if (json_stream_accept(stream, bracket))
		return false;
	json_stream_accept(stream, ',');
	if (!json_stream_peek(stream))
		fail(stream, "a bracket is not closed");
	return !stream->fault;
}

struct json_object *json_stream_value(struct json_stream *stream)
{
	if (!json_stream_peek(stream)) {
		fail(stream, "a value is missing");
		return NULL;
	}

	struct json_tokener *tokener = mem_or_exit(json_tokener_new_ex(DEPTH_MAX));
	struct json_object *value = json_tokener_parse_ex(
		tokener, stream->at, (int)MIN(stream->end - stream->at, INT_MAX - 1));
	enum json_tokener_error error = json_tokener_get_error(tokener);

	stream->at += json_tokener_get_parse_end(tokener);
	json_tokener_free(tokener);
	if (error != json_tokener_success)
		fail(stream, json_tokener_error_desc(error));
	return value;
}

struct json_object *json_stream_key(struct json_stream *stream)
{
	struct json_object *key = json_stream_value(stream);

	if (json_object_is_type(key, json_type_string) && json_stream_accept(stream, ':'))
		return key;
	json_object_put(key);
	fail(stream, "a name and a colon are expected");
	return NULL;
}

void json_stream_skip(struct json_stream *stream)
{
	size_t depth = 0;
	bool in_string = false;
	char first = json_stream_peek(stream);

	if (first != '{' && first != '[') {
		json_object_put(json_stream_value(stream));
		return;
	}
	do {
		char next = *stream->at++;

		if (next == '"')
			in_string = !in_string;
		else if (in_string)
			stream->at += next == '\\' && stream->at < stream->end;
		else if (next == '{' || next == '[')
			depth++;
		else if (next == '}' || next == ']')
			depth--;
	} while (depth && stream->at < stream->end);
	if (depth)
		fail(stream, "a bracket is not closed");
}
