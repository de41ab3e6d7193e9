// SPDX-License-Identifier: GPL-2.0
#include "tracefile/head.h"

#include "tracefile/scan.h"

/* The CPU's column is within this many bytes of the line's start. */
#define HEAD_BYTES 256

static char *back_over_blanks(const char *line, char *end)
{
	while (end > line && is_blank(end[-1]))
		end--;
	return end;
}

/* Reads the number that ends at `end`, and returns its start or NULL. */
static char *back_over_number(const char *line, char *end, uint32_t *value)
{
	char *start = end;
	uint64_t sum = 0;

	for (uint64_t weight = 1; start > line && is_digit(start[-1]); weight *= 10)
		sum += weight * (uint64_t)(*--start - '0');
	*value = (uint32_t)sum;
	return start < end && end - start <= 10 && sum <= UINT32_MAX ? start : NULL;
}

/* "(4112)", "(   4112)", or "(-------)" where the kernel did not keep the process. */
static char *back_over_pid(const char *line, char *end, uint32_t *pid)
{
	char *start = back_over_number(line, end - 1, pid);

	if (!start)
		start = end - 1;
	while (start > line && (start[-1] == ' ' || start[-1] == '-'))
		start--;
	return start > line && start[-1] == '(' ? back_over_blanks(line, start - 1) : NULL;
}

/* A task's name may hold anything, so the ids are read backwards from the CPU's column. */
static bool parse_task(char *line, char *bracket, struct head *head)
{
	char *at = back_over_blanks(line, bracket);

	head->pid = 0;
	if (at > line && at[-1] == ')')
		at = back_over_pid(line, at, &head->pid);
	at = at ? back_over_number(line, at, &head->tid) : NULL;
	if (at && at > line && at[-1] == '/')
		at = back_over_number(line, at - 1, &head->pid);
	if (!at || (at > line && at[-1] != '-' && !is_blank(at[-1])))
		return false;
	head->is_perf = at == line || at[-1] != '-';
	head->task = line;
	head->task_length = at > line ? (size_t)(at - line) - 1 : 0;
	return true;
}

static char *scan_stamp(char *at, struct head *head)
{
	return scan_char(scan_time(scan_blanks(at), &head->time_ns, &head->decimals), ':');
}

/*
 * With three digits for the CPU, a blank and six decimals, these columns are longer than any task's
 * name, which therefore cannot pass for them.
 */
static char *parse_cpu_and_time(char *bracket, struct head *head)
{
	uint64_t cpu = 0;
	char *at = scan_char(scan_decimal(bracket + 1, &cpu), ']');

	if (!at || !is_blank(*at) || at - bracket < 5 || cpu > UINT16_MAX)
		return NULL;
	head->cpu = (uint16_t)cpu;

	char *end = scan_stamp(at, head);

	if (end)
		return end;
	at = scan_blanks(at);

	size_t flags = strcspn(at, " \t");

	return flags <= 6 ? scan_stamp(at + flags, head) : NULL;
}

static bool parse_name(char *at, struct head *head)
{
	uint64_t period;
	char *after_period = scan_decimal(scan_blanks(at), &period);

	at = scan_blanks(after_period && is_blank(*after_period) ? after_period : at);
	head->name = at;
	while (*at && !is_blank(*at) && *at != '(')
		at++;
	head->fields = at;
	if (at > head->name && at[-1] == ':')
		at--;
	head->name_length = (size_t)(at - head->name);
	return head->name_length;
}

bool head_parse(char *line, size_t length, struct head *head)
{
	const char *end = line + MIN(length, HEAD_BYTES);

	for (char *at = line; (at = memchr(at, '[', (size_t)(end - at))); at++) {
		char *rest = parse_cpu_and_time(at, head);

		if (rest && parse_task(line, at, head))
			return parse_name(rest, head);
	}
	return false;
}
