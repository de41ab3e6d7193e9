// SPDX-License-Identifier: GPL-2.0
#include "cli/option_values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"

#define PID_MAX 4194304
/* A century: sums of a few such times still fit. */
#define TIME_MAX_NS 3.2e18
#define BLANKS " \t\r\n"

/* A table of them ends with a zeroed row. */
struct unit {
	/* With blanks between them. */
	const char *spellings;
	uint64_t factor;
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

/* Whether `text` is this word, apart from case and the blanks around it. */
static bool is_word(const char *text, const char *word)
{
	text = skip_blanks(text);
	return !strncasecmp(text, word, strlen(word)) && !*skip_blanks(text + strlen(word));
}

/* Digits with at most one point; strtod() alone would take signs, exponents, "inf" and hex. */
static const char *read_decimal(const char *text, double *value)
{
	const char *at = skip_blanks(text);
	double scale = 1;
	bool any = false;

	for (*value = 0; isdigit((unsigned char)*at); at++, any = true)
		*value = *value * 10 + (*at - '0');
	if (*at == '.') {
		for (at++; isdigit((unsigned char)*at); at++, any = true) {
			*value = *value * 10 + (*at - '0');
			scale *= 10;
		}
	}
	*value /= scale;
	return any ? at : NULL;
}

/* Takes the blanks on both sides too. */
static const char *read_whole(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*skip_blanks(text)))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : skip_blanks(end);
}

/* A number and its unit, such as "1.5ms" or "8 MB". A bare number is multiplied by `bare`. */
static bool read_quantity(const char *text, const struct unit *units, uint64_t bare, double *value)
{
	const char *unit = read_decimal(text, value);
	uint64_t factor = unit && is_word(unit, "") ? bare : 0;

	for (; unit && !factor && units->factor; units++) {
		AUTO_FREE char *spellings = mem_strdup(units->spellings);

		for (char *rest = spellings, *word; (word = text_next_item(&rest, " "));)
			factor = is_word(unit, word) ? units->factor : factor;
	}
	*value *= (double)factor;
	return factor;
}

int value_time(const char *option, const char *text, uint64_t bare_ns, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "ns nsec nsecs nanosecond nanoseconds", 1 },
		/* Unicode has a micro sign and a Greek mu. */
		{ "us \xc2\xb5s \xce\xbcs usec usecs microsecond microseconds", NS_PER_US },
		{ "ms msec msecs millisecond milliseconds", NS_PER_MS },
		{ "s sec secs second seconds", NS_PER_S },
		{ "m min mins minute minutes", 60 * NS_PER_S },
		{ "h hr hrs hour hours", 3600 * NS_PER_S },
		{ 0 },
	};
	double value;

	if (read_quantity(text, units, bare_ns, &value) && value < TIME_MAX_NS) {
		*ns = (uint64_t)llround(value);
		return 0;
	}
	return log_error(
		-EINVAL,
		"%s: '%s' is not a time; give a number with ns, us, ms, s, m or h, such as %s",
		option, text, bare_ns == NS_PER_S ? "5s or 1.5m" : "500us or 1.5ms");
}

int value_size(const char *option, const char *text, uint64_t least, uint64_t most, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "b byte bytes", 1 },
		{ "k kb kib", 1 << 10 },
		{ "m mb mib", 1 << 20 },
		{ "g gb gib", 1 << 30 },
		{ 0 },
	};
	double value;

	if (read_quantity(text, units, 1, &value) && value >= (double)least &&
	    value <= (double)most) {
		*bytes = (uint64_t)value;
		return 0;
	}
	return log_error(-EINVAL,
			 "%s: '%s' is not a size from %zuk to %zu%c; give a number with k, m or g",
			 option, text, (size_t)(least >> 10),
			 (size_t)(most >> (most >> 30 ? 30 : 10)), most >> 30 ? 'g' : 'k');
}

int value_count(const char *option, const char *text, uint64_t least, uint64_t most,
		uint64_t *count)
{
	const char *end = read_whole(text, count);

	if (end && !*end && *count >= least && *count <= most)
		return 0;
	return log_error(-EINVAL, "%s: '%s' will not do; give a whole number from %zu to %zu",
			 option, text, (size_t)least, (size_t)most);
}

static bool read_percent(const char *text, double *percent)
{
	const char *end = read_decimal(text, percent);

	return end && (is_word(end, "") || is_word(end, "%")) && *percent <= 100;
}

int value_share(const char *option, const char *text, double *share)
{
	if (!read_percent(text, share))
		return log_error(
			-EINVAL,
			"%s: '%s' is not a percentage; give one from 0 to 100, such as 20%%",
			option, text);
	*share /= 100;
	return 0;
}

int value_regression_limit(const char *text, struct regression_limit *limit)
{
	AUTO_FREE char *copy = mem_strdup(text);
	bool is_valid = true;
	int error = 0;

	*limit = (struct regression_limit){ .ns_per_s = NS_PER_MS };
	for (char *rest = copy, *item; is_valid && !error && (item = text_next_item(&rest, ","));) {
		double number;
		const char *unit = read_decimal(item, &number);

		is_valid = limit->is_set = unit;
		if (unit && (is_word(unit, "") || is_word(unit, "%")))
			limit->share = number / 100;
		else if (unit)
			error = value_time("--max-regression", item, NS_PER_US, &limit->ns_per_s);
	}
	if (limit->is_set)
		return error;
	return log_error(
		-EINVAL,
		"--max-regression: '%s' is no limit; give a percentage, a time or both, such as 20%%,5ms",
		text);
}

static bool add_id(const char *text, struct id_list *list)
{
	uint64_t id;
	const char *end = read_whole(text, &id);

	if (!end || *end || !id || id > INT32_MAX)
		return false;
	for (size_t i = 0; i < list->count; i++) {
		if (list->ids[i] == id)
			return true;
	}
	list->ids = mem_grow(list->ids, list->count, sizeof(*list->ids));
	list->ids[list->count++] = (uint32_t)id;
	return true;
}

int value_ids(const char *option, const char *text, struct id_list *list)
{
	AUTO_FREE char *copy = mem_strdup(text);
	char *rest = copy;

	/* pidof puts blanks between ids, and pgrep newlines. */
	for (const char *item = text_next_item(&rest, "," BLANKS); item && add_id(item, list);) {
		item = text_next_item(&rest, "," BLANKS);
		if (!item)
			return 0;
	}
	return log_error(
		-EINVAL,
		"%s: '%s' is not a list of ids; give numbers such as 4112,4120, or a name with --comm",
		option, text);
}

int value_cpus(const char *flag, const char *text, cpu_set_t *cpus)
{
	for (const char *at = text; *at;) {
		uint64_t first = 0;

		at = read_whole(at, &first);

		uint64_t last = first;

		if (at && *at == '-')
			at = read_whole(at + 1, &last);
		if (!at || last < first || last >= CPU_SETSIZE)
			return log_error(
				-EINVAL,
				"%s: '%s' is not a list of CPUs; give numbers and ranges, such as 0-3,8",
				flag, text);
		while (first <= last)
			CPU_SET(first++, cpus);
		at += strspn(at, "," BLANKS);
	}
	return 0;
}

static int index_of(const char *text, const char *const *choices, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (is_word(text, choices[i]))
			return (int)i;
	}
	return -1;
}

int value_choice(const char *option, const char *text, const char *const *choices, size_t count)
{
	int index = index_of(text, choices, count);
	char all[256];
	size_t used = 0;

	if (index >= 0)
		return index;
	for (size_t i = 0; i < count && used < sizeof(all); i++)
		used += (size_t)snprintf(all + used, sizeof(all) - used, "%s%s",
					 !i		 ? ""
					 : i + 1 < count ? ", "
							 : " or ",
					 choices[i]);
	return log_error(-EINVAL, "%s: '%s' is not known; give %s", option, text, all);
}

int value_types(const char *text, unsigned int *types)
{
	const char *choices[LOCK_TYPE_COUNT + 1] = { [LOCK_TYPE_COUNT] = "all" };
	AUTO_FREE char *copy = mem_strdup(text);

	memcpy(choices, lock_type_names, sizeof(lock_type_names));
	for (char *rest = copy, *item; (item = text_next_item(&rest, "," BLANKS));) {
		int type = value_choice("--type", item, choices, ARRAY_SIZE(choices));

		if (type < 0)
			return type;
		*types |= type == LOCK_TYPE_COUNT ? LOCK_TYPES_ALL : LOCK_TYPE_BIT(type);
	}
	return *types ? 0 : value_choice("--type", text, choices, ARRAY_SIZE(choices));
}

static const char *const graph_forms[] = {
	[GRAPH_NONE] = "none",
	[GRAPH_GRAPH] = "graph",
	[GRAPH_FLAT] = "flat",
	[GRAPH_FRACTAL] = "fractal",
};

/* `numbers` counts the numbers so far: the first is the percentage, the second the limit. */
static bool read_graph_word(const char *word, struct graph_options *graph, unsigned int *numbers)
{
	int form = index_of(word, graph_forms, ARRAY_SIZE(graph_forms));
	uint64_t limit = 0;

	if (form >= 0) {
		graph->form = form;
	} else if (is_word(word, "caller") || is_word(word, "callee")) {
		graph->caller_first = is_word(word, "caller");
	} else if (is_word(word, "function") || is_word(word, "address")) {
		graph->by_address = is_word(word, "address");
	} else if (++*numbers == 1) {
		return read_percent(word, &graph->min_percent);
	} else {
		const char *end = read_whole(word, &limit);

		graph->limit = (unsigned int)limit;
		return *numbers == 2 && end && !*end && limit <= INT32_MAX;
	}
	return true;
}

static bool read_graph(const char *text, struct graph_options *graph)
{
	AUTO_FREE char *copy = text ? mem_strdup(text) : NULL;
	unsigned int numbers = 0;

	*graph = (struct graph_options){ .form = GRAPH_GRAPH, .min_percent = 0.5 };
	for (char *rest = copy, *word; (word = text_next_item(&rest, ","));) {
		if (!read_graph_word(word, graph, &numbers))
			return false;
	}
	return true;
}

int value_call_graph(const char *text, struct graph_options *graph)
{
	if (read_graph(text, graph))
		return 0;
	return log_error(
		-EINVAL,
		"--call-graph: '%s' will not do; the form is graph|flat|fractal|none[,MIN%%[,LIMIT]][,caller|callee][,function|address], such as flat,5,10,caller",
		text);
}

bool value_is_call_graph(const char *text)
{
	AUTO_FREE char *first = mem_strdup(text);
	struct graph_options graph;

	first[strcspn(first, ",")] = '\0';
	return !is_word(first, "") && read_graph(first, &graph);
}

/*
 * What follows `prefix` in `text`, or NULL. Case does not matter, and blanks may stand anywhere
 * before the prefix's end.
 */
static const char *after(const char *text, const char *prefix)
{
	for (; *prefix; prefix++, text++) {
		text = skip_blanks(text);
		if (tolower((unsigned char)*text) != *prefix)
			return NULL;
	}
	return text;
}

static bool read_signal_action(const char *text, struct action *action)
{
	AUTO_FREE char *copy = mem_strdup(text);
	bool has_pid = false;

	for (char *rest = copy, *word; (word = text_next_item(&rest, ","));) {
		const char *number = after(word, "num=");
		const char *pid = after(word, "pid=");
		uint64_t value = 0;
		const char *end = number || pid ? read_whole(number ? number : pid, &value) : NULL;
		bool is_number = end && !*end && value;

		if (number && is_number && value < NSIG)
			action->signal = (int)value;
		else if (pid && ((is_number && value <= PID_MAX) || is_word(pid, "parent")))
			action->pid = (uint32_t)value;
		else
			return false;
		has_pid |= pid != NULL;
	}
	return action->signal && has_pid;
}

int value_action(const char *text, struct action *action)
{
	const char *file = after(text, "trace,file=");
	const char *command = after(text, "shell,command=");
	const char *signal = after(text, "signal,");

	if (is_word(text, "continue"))
		*action = (struct action){ DO_CONTINUE };
	else if (is_word(text, "trace") || (file && *file))
		*action = (struct action){ DO_TRACE, file ? file : DEFAULT_TRACE_FILE };
	else if (command && *command)
		*action = (struct action){ DO_SHELL, command };
	else if (!signal || !read_signal_action(signal, memset(action, 0, sizeof(*action))))
		return log_error(
			-EINVAL,
			"--on-threshold: '%s' will not do; give trace[,file=FILE], signal,num=N,pid=PID|parent, shell,command=COMMAND or continue",
			text);
	else
		action->kind = DO_SIGNAL;
	return 0;
}
