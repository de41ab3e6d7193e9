/* SPDX-License-Identifier: GPL-2.0 */
/* Parses the text of perf script, trace-cmd report and tracefs's trace file. */
#pragma once

#include "base/map.h"
#include "tracefile/head.h"
#include "tracefile/item_queue.h"

/* Zeroed but for the first two members, it is ready. */
struct foreign {
	struct names *names;
	struct item_queue *queue;
	/* From the text_id of a path to a struct mapping that has the file's build id. */
	struct map build_ids;
	/* The text comes straight from a tool, so a line that is no event is not a damaged one. */
	bool is_from_tool;

	/* What the lines so far have shown to be recorded. */
	bool has_events;
	bool has_probes;
	bool has_futex;
	bool has_sched;
	bool is_perf;
};

void foreign_clear(struct foreign *foreign);
/* Takes a line of perf buildid-list. */
void foreign_add_build_id(struct foreign *foreign, char *line);
/* Returns false if the line is damaged. */
bool foreign_parse(struct foreign *foreign, char *line, size_t length);

/* What a parser of one kind of event makes of a line. */
enum parsed {
	PARSED_NOTHING,
	PARSED_EVENT,
	PARSED_DAMAGE,
};

/* The item comes with its time, task and CPU filled in. */
enum parsed perf_parse_record(struct foreign *foreign, const struct head *head, struct item *item);
enum parsed kernel_parse_event(struct foreign *foreign, const struct head *head, struct item *item);
