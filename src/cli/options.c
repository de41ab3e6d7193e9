// SPDX-License-Identifier: GPL-2.0
#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "cli/help.h"
#include "cli/option_checks.h"
#include "cli/option_table.h"
#include "cli/option_values.h"
#include "view/columns.h"

/* Of all CPU time, for the whole system. */
#define SYSTEM_MAX_OVERHEAD 0.2

const char *const subcommand_names[SUBCOMMAND_COUNT] = {
	[RUN_TOP] = "top",   [RUN_HIST] = "hist", [RUN_TRACE] = "trace",   [RUN_REPORT] = "report",
	[RUN_HANG] = "hang", [RUN_DIFF] = "diff", [RUN_PROBES] = "probes", [RUN_DOCTOR] = "doctor",
};

struct parser {
	struct options *options;
	/* Which rows of the option table were used. */
	bool *given;
	bool has_operand;
	bool reported;
};

static const struct option_spec *spec_of(int key)
{
	for (size_t i = 0; i < option_count; i++) {
		if (option_table[i].name &&
		    key == (option_table[i].letter ? option_table[i].letter : KEY_BASE + (int)i))
			return &option_table[i];
	}
	return NULL;
}

static int subcommand_of(const char *word)
{
	for (int i = 0; i < SUBCOMMAND_COUNT; i++) {
		if (!strcmp(word, subcommand_names[i]))
			return i;
	}
	return -1;
}

/* rtla and perf take "-t FILE" and "-g flat" as well as "-tFILE", and users also write "-t=FILE".
 */
static const char *optional_value(const struct parser *parser, const struct option_spec *spec,
				  const char *text, struct argp_state *state)
{
	const char *next = state->next < state->argc ? state->argv[state->next] : NULL;

	if (text)
		return text + (*text == '=');
	if (!next || *next == '-' || subcommand_of(next) >= 0)
		return NULL;
	/* Here the word is the trace to read, unless it can only be a value. */
	if (parser->options->subcommand == RUN_REPORT &&
	    !(spec->letter == 'g' && value_is_call_graph(next)))
		return NULL;
	return state->argv[state->next++];
}

static int take_option(struct parser *parser, const struct option_spec *spec, const char *text,
		       struct argp_state *state)
{
	char flag[32];

	snprintf(flag, sizeof(flag), "--%s", spec->name);
	parser->given[spec - option_table] = true;
	if (spec->optional)
		text = optional_value(parser, spec, text, state);
	if (text && !*text)
		return log_error(-EINVAL, "%s: the value is empty; give %s", flag, spec->value);
	return spec->store(&(struct given){ parser->options, spec, flag, text });
}

static int take_operand(struct parser *parser, const char *word)
{
	static const char *const verbs[] = {
		[PROBES_ADD] = "add", [PROBES_LIST] = "list", [PROBES_REMOVE] = "remove"
	};
	struct options *options = parser->options;
	bool first = !parser->has_operand;

	if (!options->has_subcommand) {
		options->has_subcommand = subcommand_of(word) >= 0;
		options->subcommand = MAX(subcommand_of(word), 0);
		if (options->has_subcommand)
			return 0;
		return log_error(
			-EINVAL,
			"'%s' is not one of splat's commands (top, hist, trace, report, hang, diff, probes, doctor); to trace a program, put it after --",
			word);
	}
	parser->has_operand = true;
	if (first && options->subcommand == RUN_PROBES) {
		int verb = value_choice("probes", word, verbs, ARRAY_SIZE(verbs));

		options->verb = MAX(verb, 0);
		return MIN(verb, 0);
	}
	if (first && options->subcommand == RUN_REPORT && !options->input) {
		options->input = word;
		return 0;
	}
	if (options->subcommand == RUN_DIFF && !options->compared[1]) {
		options->compared[!first] = word;
		return 0;
	}
	if (options->subcommand == RUN_HANG)
		return log_error(-EINVAL, "'%s' was not expected; name a process with %s %s", word,
				 isdigit((unsigned char)*word) ? "-p" : "--comm", word);
	if (FOR(options->subcommand) & FOR_LIVE)
		return log_error(
			-EINVAL,
			"'%s' was not expected; to trace a program put it after --, and to read a trace use -i",
			word);
	return log_error(-EINVAL, "'%s' is one word too many; see 'splat %s --help'", word,
			 subcommand_names[options->subcommand]);
}

static bool names_option(const struct option_spec *spec, const char *word)
{
	if (!spec->name || word[0] != '-')
		return false;
	return word[1] == '-' ? !strcmp(word + 2, spec->name)
			      : word[strlen(word) - 1] == spec->letter;
}

static void report_bad_option(const struct argp_state *state)
{
	int at = MAX(state->next - 1, 1);

	/* In the middle of a group of letters, getopt has not moved on yet. */
	if (state->argv[at][0] != '-' && at + 1 < state->argc)
		at++;

	const char *word = state->argv[at];

	for (size_t i = 0; i < option_count; i++) {
		if (names_option(&option_table[i], word) && option_table[i].value &&
		    at + 1 == state->argc) {
			log_notice("%s needs a value: --%s %s", word, option_table[i].name,
				   option_table[i].value);
			return;
		}
	}
	log_notice("'%s' is not an option, or not in this form; see 'splat --help'", word);
}

static error_t take(int key, char *text, struct argp_state *state)
{
	struct parser *parser = state->input;
	const struct option_spec *spec = spec_of(key);

	if (key == ARGP_KEY_ERROR && !parser->reported)
		report_bad_option(state);
	if (!spec && key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;

	int error = spec ? take_option(parser, spec, text, state) : take_operand(parser, text);

	parser->reported |= error != 0;
	return -error;
}

static void fill_defaults(struct options *options)
{
	static const enum layout layouts[SUBCOMMAND_COUNT] = {
		[RUN_HIST] = LAYOUT_HIST, [RUN_REPORT] = LAYOUT_REPORT
	};
	struct linear_scale *linear = &options->view.linear;

	options->view.layout = layouts[options->subcommand];
	if (!options->types)
		options->types =
			options->subcommand == RUN_PROBES ? LOCK_TYPES_ALL : LOCK_TYPES_DEFAULT;
	if (linear->width_ns || linear->entries) {
		linear->width_ns = linear->width_ns ? linear->width_ns : NS_PER_US;
		linear->entries = linear->entries ? linear->entries : 256;
	}
	if (options->shell_words[0])
		options->command = (char *const *)options->shell_words;
	if (options->subcommand == RUN_TRACE && !options->output)
		options->output = DEFAULT_TRACE_FILE;
	if ((options->view.analysis_only && !options->lock_order) || options->dump_tasks)
		options->analyze |= !options_has_threshold(options);
	options->view.with_breakdown = options->analyze;
}

int options_parse(struct options *options, int argc, char **argv)
{
	AUTO_FREE struct argp_option *table = help_argp_options(FOR_ALL);
	AUTO_FREE bool *given = mem_alloc(option_count, sizeof(*given));
	struct parser parser = { options, given };
	int own = 1;

	*options = (struct options){
		.argv = argv,
		.engine = ENGINE_AUTO,
		.max_memory_bytes = UINT64_C(256) << 20,
		.max_overhead = -1,
		.interval_ns = NS_PER_S,
		.threshold_ns = UNKNOWN,
		.hold_threshold_ns = UNKNOWN,
		.view.rows = ROWS_DEFAULT,
	};
	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	if (own < argc)
		options->command = argv + own + 1;
	if (argp_parse(&(struct argp){ table, take }, own, argv, ARGP_IN_ORDER | ARGP_SILENT, NULL,
		       &parser))
		return -EINVAL;
	if (options->help || options->version)
		return 0;
	if (options->subcommand == RUN_PROBES && !parser.has_operand)
		return log_error(-EINVAL, "probes: say what to do: add, list or remove");

	int error = options_check(options, given);

	fill_defaults(options);
	return error;
}

void options_clear(struct options *options)
{
	free(options->pids.ids);
	free(options->tids.ids);
	free(options->libs.words);
	free(options->locks.words);
	free(options->excluded.words);
	free(options->actions);
	definitions_destroy(options->definitions);
	*options = (struct options){ 0 };
}

bool options_has_threshold(const struct options *options)
{
	return options->threshold_ns != UNKNOWN || options->hold_threshold_ns != UNKNOWN;
}

bool options_has_action(const struct options *options, enum action_kind kind)
{
	for (size_t i = 0; i < options->action_count; i++) {
		if (options->actions[i].kind == kind)
			return true;
	}
	return false;
}

bool options_write_events(const struct options *options)
{
	return options->subcommand == RUN_TRACE || options->dump;
}

bool options_keep_history(const struct options *options)
{
	return options->trace_file || options_has_action(options, DO_TRACE);
}

static bool lists_count(const struct column_list *list)
{
	for (size_t i = 0; i < list->count; i++) {
		if (column_table[list->columns[i]].needs_counts)
			return true;
	}
	return false;
}

bool options_need_counts(const struct options *options)
{
	const struct view_options *view = &options->view;

	return options->subcommand == RUN_HIST || options_write_events(options) ||
	       options_keep_history(options) || options->hold_threshold_ns != UNKNOWN ||
	       view->format != FORMAT_TEXT || lists_count(&view->fields) ||
	       lists_count(&view->sort) || options->engine == ENGINE_UPROBE || options->lock_order;
}

double options_max_overhead(const struct options *options)
{
	if (options->max_overhead >= 0)
		return options->max_overhead;
	if (options->command)
		return 0;
	if (!options->pids.count && !options->tids.count && !options->comm && !options->cgroup)
		return SYSTEM_MAX_OVERHEAD;
	return options_need_counts(options) ? 0 : DISTORTING_SHARE;
}

bool options_place_uprobes(const struct options *options)
{
	return options->libs.count || options->exit_probes != EXIT_PROBES_PREFERRED;
}
