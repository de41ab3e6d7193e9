// SPDX-License-Identifier: GPL-2.0
#include "cli/values.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"

#define PID_MAX 4194304
/* A century: sums of a few such times still fit. */
#define TIME_MAX_NS 3.2e18

struct unit {
	const char *name;
	uint64_t factor;
};

/* Digits with at most one point; strtod() alone would take signs, exponents, "inf" and hex. */
static const char *read_decimal(const char *text, double *value)
{
	const char *at = text;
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

static const char *read_whole(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return NULL;
	errno = 0;
	*value = strtoull(text, &end, 10);
	return errno ? NULL : end;
}

int value_time(const char *option, const char *text, uint64_t bare_ns, uint64_t *ns)
{
	const struct unit units[] = {
		{ "", bare_ns },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "\xc2\xb5s", NS_PER_US },
		{ "\xce\xbcs", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
	};
	double value;
	const char *unit = read_decimal(text, &value);

	for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
		double exact = value * (double)units[i].factor + 0.5;

		if (strcmp(unit, units[i].name) != 0 || exact > TIME_MAX_NS)
			continue;
		*ns = (uint64_t)exact;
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
		{ "", 1 },	   { "k", 1 << 10 }, { "kb", 1 << 10 }, { "m", 1 << 20 },
		{ "mb", 1 << 20 }, { "g", 1 << 30 }, { "gb", 1 << 30 },
	};
	double value;
	const char *unit = read_decimal(text, &value);

	for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
		double exact = value * (double)units[i].factor;

		if (strcasecmp(unit, units[i].name) != 0 || exact < (double)least ||
		    exact > (double)most)
			continue;
		*bytes = (uint64_t)exact;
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

	return end && (!*end || !strcmp(end, "%")) && *percent <= 100;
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

int value_ids(const char *option, const char *text, struct id_list *list)
{
	for (const char *at = text;; at++) {
		uint64_t id;
		size_t known = 0;

		at = read_whole(at, &id);
		if (!at || (*at && *at != ',') || !id || id > INT32_MAX)
			return log_error(
				-EINVAL,
				"%s: '%s' is not a list of ids; give numbers such as 4112,4120, or a name with --comm",
				option, text);
		while (known < list->count && list->ids[known] != id)
			known++;
		if (known == list->count) {
			list->ids = mem_grow(list->ids, list->count, sizeof(*list->ids));
			list->ids[list->count++] = (uint32_t)id;
		}
		if (!*at)
			return 0;
	}
}

int value_cpus(const char *text, cpu_set_t *cpus)
{
	for (const char *at = text;; at++) {
		uint64_t first = 0;

		at = read_whole(at, &first);

		uint64_t last = first;

		if (at && *at == '-')
			at = read_whole(at + 1, &last);
		if (!at || (*at && *at != ',') || last < first || last >= CPU_SETSIZE)
			return log_error(
				-EINVAL,
				"--cpus: '%s' is not a list of CPUs; give numbers and ranges, such as 0-3,8",
				text);
		while (first <= last)
			CPU_SET(first++, cpus);
		if (!*at)
			return 0;
	}
}

static int index_of(const char *text, const char *const *choices, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(text, choices[i]))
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
	for (char *rest = copy; rest;) {
		int type = value_choice("--type", strsep(&rest, ","), choices, ARRAY_SIZE(choices));

		if (type < 0)
			return type;
		*types |= type == LOCK_TYPE_COUNT ? LOCK_TYPES_ALL : LOCK_TYPE_BIT(type);
	}
	return 0;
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
	} else if (!strcmp(word, "caller") || !strcmp(word, "callee")) {
		graph->caller_first = !strcmp(word, "caller");
	} else if (!strcmp(word, "function") || !strcmp(word, "address")) {
		graph->by_address = !strcmp(word, "address");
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
	for (char *rest = copy; rest;) {
		if (!read_graph_word(strsep(&rest, ","), graph, &numbers))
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
	return read_graph(first, &graph);
}

/* What follows `prefix` in `text`, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) != 0 ? NULL : text + strlen(prefix);
}

static bool read_signal_action(const char *text, struct action *action)
{
	AUTO_FREE char *copy = mem_strdup(text);
	bool has_pid = false;

	for (char *rest = copy; rest;) {
		const char *word = strsep(&rest, ",");
		const char *number = after(word, "num=");
		const char *pid = after(word, "pid=");
		uint64_t value = 0;
		const char *end = number || pid ? read_whole(number ? number : pid, &value) : NULL;
		bool is_number = end && !*end && value;

		if (number && is_number && value < NSIG)
			action->signal = (int)value;
		else if (pid && ((is_number && value <= PID_MAX) || !strcmp(pid, "parent")))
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

	if (!strcmp(text, "continue"))
		*action = (struct action){ DO_CONTINUE };
	else if (!strcmp(text, "trace") || (file && *file))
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
