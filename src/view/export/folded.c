// SPDX-License-Identifier: GPL-2.0
/* Folded stacks, as flame graph tools read them: "process;outer;inner;[lock] nanoseconds". */
#include <inttypes.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"
#include "view/export.h"
#include "view/export/bytes.h"
#include "view/export/profile.h"

struct folded_line {
	char *frames;
	uint64_t wait_ns;
};

struct folded {
	struct folded_line *lines;
	size_t count;
};

static void add_frame(struct bytes *line, const char *raw)
{
	AUTO_FREE char *text = text_printable_copy(raw);

	if (line->size)
		bytes_add(line, ";", 1);
	for (const char *at = text; *at; at++) {
		if (*at == ';')
			bytes_add(line, "\\x3b", 4);
		else
			bytes_add(line, at, 1);
	}
}

static void add_line(void *context, const struct profile_sample *sample)
{
	struct folded *folded = context;
	struct bytes line = { 0 };

	if (!sample->chain->wait_ns)
		return;

	/* The brackets also keep a name that ends in digits from being read as a second count. */
	AUTO_FREE char *lock = mem_printf("[%s]", sample->lock);

	add_frame(&line, sample->process);
	if (sample->backtrace.cut)
		add_frame(&line, PROFILE_CUT);
	for (size_t i = sample->backtrace.count; i-- > 0;) {
		AUTO_FREE char *function = label_function(sample->backtrace.frames[i]);

		add_frame(&line, function);
	}
	if (sample->stand_in)
		add_frame(&line, sample->stand_in);
	add_frame(&line, lock);
	bytes_add(&line, "", 1);
	folded->lines = mem_grow(folded->lines, folded->count, sizeof(*folded->lines));
	folded->lines[folded->count++] = (struct folded_line){ line.data, sample->chain->wait_ns };
}

static int compare_lines(const void *a, const void *b)
{
	const struct folded_line *left = a, *right = b;

	return strcmp(left->frames, right->frames);
}

void export_folded(FILE *out, const struct snapshot *snapshot, const struct view_options *options)
{
	struct folded folded = { 0 };

	profile_for_each(snapshot, options, add_line, &folded);
	if (folded.count)
		qsort(folded.lines, folded.count, sizeof(*folded.lines), compare_lines);
	for (size_t i = 0; i < folded.count; i++) {
		struct folded_line *line = &folded.lines[i];

		if (i + 1 < folded.count && !compare_lines(line, line + 1))
			line[1].wait_ns += line->wait_ns;
		else
			fprintf(out, "%s %" PRIu64 "\n", line->frames, line->wait_ns);
		free(line->frames);
	}
	free(folded.lines);
}
