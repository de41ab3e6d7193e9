/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The columns that an event's line starts with, as every recorder prints them:
 *
 *   splat       TASK-TID (PID) [CPU] SECONDS: EVENT: FIELDS
 *   tracefs     TASK-TID (PID) [CPU] FLAGS SECONDS: EVENT: FIELDS    (PID) and FLAGS optional
 *   trace-cmd   INSTANCE: TASK-TID [CPU] SECONDS: EVENT: FIELDS      INSTANCE optional
 *   perf        TASK PID/TID [CPU] SECONDS: GROUP:EVENT: FIELDS      PID optional
 */
#pragma once

#include <string.h>

#include "base/base.h"

/* Its strings point into the line, and do not end with a NUL of their own. */
struct head {
	/* With the blanks that pad it. */
	char *task;
	size_t task_length;
	/* 0 where the line does not say. */
	uint32_t pid;
	uint32_t tid;
	uint16_t cpu;
	uint64_t time_ns;
	size_t decimals;
	bool is_perf;
	/* Without its colon. */
	char *name;
	size_t name_length;
	char *fields;
};

/* Returns false if the line is no event's. */
bool head_parse(char *line, size_t length, struct head *head);

static inline bool head_is(const struct head *head, const char *name)
{
	return head->name[0] == name[0] && strncmp(head->name, name, head->name_length) == 0 &&
	       !name[head->name_length];
}
