// SPDX-License-Identifier: GPL-2.0
/* Describes the filter's records to libtraceevent. */
#include "base/mem.h"
#include "source/filter/filter.h"

#define FIELD(declaration, member)                                     \
	{                                                              \
		declaration, offsetof(struct filter_record, member),   \
			sizeof(((struct filter_record *)NULL)->member) \
	}

/* They have the names of the kernel's own events, so that the same handlers serve. */
static const struct field {
	const char *declaration;
	size_t offset, size;
} fields[][8] = {
	{ FIELD("int id", number), FIELD("long args[6]", values) },
	{ FIELD("int id", number), FIELD("long ret", values[0]) },
	{ FIELD("char prev_comm[16]", own.comm), FIELD("int prev_pid", own.tid),
	  FIELD("int prev_prio", own.prio), FIELD("int prev_state", number),
	  FIELD("char next_comm[16]", other.comm), FIELD("int next_pid", other.tid),
	  FIELD("int next_prio", other.prio) },
	{ FIELD("char comm[16]", other.comm), FIELD("int pid", other.tid),
	  FIELD("int prio", other.prio), FIELD("int target_cpu", number) },
};

static void print_field(FILE *out, const struct field *field)
{
	fprintf(out, "\tfield:%s;\toffset:%zu;\tsize:%zu;\tsigned:1;\n", field->declaration,
		field->offset, field->size);
}

char *filter_format(enum filter_event event)
{
	char *text = NULL;
	size_t size;
	FILE *out = mem_or_exit(open_memstream(&text, &size));

	fprintf(out, "name: filter_%d\nID: %d\nformat:\n", event, event);
	print_field(out, &(struct field)FIELD("int common_pid", tid));
	fputs("\n", out);
	for (const struct field *field = fields[event - FILTER_SYS_ENTER]; field->size; field++)
		print_field(out, field);
	fputs("\nprint fmt: \"\"\n", out);
	fclose(out);
	return text;
}
