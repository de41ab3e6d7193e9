// SPDX-License-Identifier: GPL-2.0
#include "cli/help.h"

#include <string.h>

#include "base/mem.h"
#include "cli/option_table.h"

struct page {
	const char *usage;
	/* Before the options, then \v, then after them. */
	const char *text;
};

#define TIMES_AND_STATUS \
	"\n\nTimes take ns, us, ms, s, m or h; a bare number is microseconds for thresholds and seconds for durations. Exit status: 0 finished, 1 error, 2 threshold hit or deadlock found, 3 the command failed, 64 wrong usage."

static const struct page overview = {
	"[top] [OPTION...] [-- COMMAND ARG...]\n"
	"hist [OPTION...] [-- COMMAND ARG...]\n"
	"trace [OPTION...] [-- COMMAND ARG...]\n"
	"report [OPTION...] [FILE]\n"
	"hang [OPTION...] -p PID\n"
	"diff [OPTION...] BEFORE AFTER\n"
	"probes add|list|remove\n"
	"doctor",
	"Show which user-space lock hurts a program, who held it, and why for so long. With no target, it traces the whole system.\n\n"
	"  top      a refreshing table; the default command\n"
	"  hist     wait and hold histograms\n"
	"  trace    write every event to a file\n"
	"  report   the full report of a saved trace\n"
	"  hang     why a process is stuck now\n"
	"  diff     compare two runs, class by class\n"
	"  probes   lasting probes, for perf and trace-cmd to record\n"
	"  doctor   what works on this machine, and how to fix the rest\v"
	"Examples:\n"
	"  splat top -p 4112                   watch a running process\n"
	"  splat hist -c './server --test'     histograms of a command\n"
	"  splat --threshold 500us -p 4112     catch one long wait and explain it\n"
	"  splat top --by blame -g -d 10       who keeps others waiting, system-wide\n"
	"  splat top --engine futex -p 4112    only the waits: cheap in production\n"
	"  splat trace -- ./server; splat report" TIMES_AND_STATUS,
};

static const struct page pages[SUBCOMMAND_COUNT] = {
	[RUN_TOP] = { "top [OPTION...] [-- COMMAND ARG...]",
		      "A refreshing table of locks, worst first. On a terminal, ? lists its keys.\v"
		      "Examples:\n"
		      "  splat top -p 4112\n"
		      "  splat top -q -d 10 --by caller --comm memcached\n"
		      "  splat top --threshold 500us -- ./server" TIMES_AND_STATUS },
	[RUN_HIST] = { "hist [OPTION...] [-- COMMAND ARG...]",
		       "Histograms of waits and holds, overall and for the worst rows.\v"
		       "Examples:\n"
		       "  splat hist -c 'sysbench mutex --threads=4 run'\n"
		       "  splat hist -p 4112 -d 10 -b 10us -E 100 --no-header --no-summary" TIMES_AND_STATUS },
	[RUN_TRACE] = { "trace [OPTION...] [-- COMMAND ARG...]",
			"Write every event to a file that splat can report on anywhere.\v"
			"Examples:\n"
			"  splat trace -g --analyze -d 10 -p 4112 -o stall.txt.zst\n"
			"  splat trace -o - -- ./server | grep ledger_lock" TIMES_AND_STATUS },
	[RUN_REPORT] = { "report [OPTION...] [FILE]",
			 "The full report of a trace that splat, perf or trace-cmd saved. FILE is " DEFAULT_TRACE_FILE
			 " by default, or else perf.data.\v"
			 "Examples:\n"
			 "  splat report --analyze stall.txt.zst\n"
			 "  splat report --format pprof -o locks.pb.gz" TIMES_AND_STATUS },
	[RUN_HANG] = { "hang [OPTION...] -p PID",
		       "What every thread waits for now, and who is in its way. Nothing is probed or stopped.\v"
		       "Examples:\n"
		       "  splat hang -p 4112\n"
		       "  splat hang --comm postgres --children --format json\n\n"
		       "Exit status: 0 looked, 1 error, 2 a deadlock or a holder that is gone, 64 wrong usage." },
	[RUN_DIFF] = { "diff [OPTION...] BEFORE AFTER",
		       "Compare two traces or JSON documents class by class, largest change first.\v"
		       "Examples:\n"
		       "  splat top --format json -o before.json -- ./server\n"
		       "  splat trace -o after.txt -- ./server\n"
		       "  splat diff before.json after.txt\n\n"
		       "Exit status: 0 compared, 1 error, 2 regression past --max-regression, 64 wrong usage." },
	[RUN_PROBES] = { "probes add|list|remove [OPTION...]",
			 "Lasting probes in the group 'splat', for perf and trace-cmd to record.\v"
			 "Examples:\n"
			 "  splat probes add\n"
			 "  perf record -e 'splat:*' ./server; splat report\n"
			 "  splat probes remove" },
	[RUN_DOCTOR] = { "doctor",
			 "Say which engines work on this machine, and how to fix the rest. Changes nothing.\v"
			 "Examples:\n"
			 "  splat doctor" },
};

/* Released abbreviations, which later options would have made ambiguous. */
static const struct {
	const char *name;
	const char *abbreviation;
} abbreviations[] = {
	{ "debug", "de" }, { "exit-probes", "ex" }, { "hold-threshold", "ho" },
	{ "lock", "lo" },  { "lock", "loc" },
};

struct argp_option *help_argp_options(unsigned int subcommands)
{
	struct argp_option *options =
		mem_alloc(option_count + ARRAY_SIZE(abbreviations) + 1, sizeof(*options));
	const char *heading = NULL;
	size_t count = 0;

	for (size_t i = 0; i < option_count; i++) {
		const struct option_spec *spec = &option_table[i];

		if (!spec->name) {
			heading = spec->help;
			continue;
		}
		if (!(spec->subcommands & subcommands))
			continue;
		if (heading)
			options[count++] = (struct argp_option){ .doc = heading };
		heading = NULL;
		options[count++] = (struct argp_option){
			.name = spec->name,
			.key = spec->letter ? spec->letter : KEY_BASE + (int)i,
			.arg = spec->value,
			.flags = spec->optional ? OPTION_ARG_OPTIONAL : 0,
			.doc = spec->help,
		};
		for (size_t j = 0; j < ARRAY_SIZE(abbreviations); j++) {
			if (!strcmp(abbreviations[j].name, spec->name))
				options[count++] =
					(struct argp_option){ abbreviations[j].abbreviation,
							      .flags = OPTION_ALIAS |
								       OPTION_HIDDEN };
		}
	}
	return options;
}

void help_print(FILE *out, const struct options *options)
{
	const struct page *page = options->has_subcommand ? &pages[options->subcommand] : &overview;
	AUTO_FREE struct argp_option *table =
		help_argp_options(options->has_subcommand ? FOR(options->subcommand) : FOR_ALL);
	AUTO_FREE char *usage = mem_strdup(page->usage);
	const char *lead = "Usage:";
	char name[] = "splat";

	for (char *rest = usage; rest; lead = "")
		fprintf(out, "%6s splat %s\n", lead, strsep(&rest, "\n"));
	fputc('\n', out);
	argp_help(&(struct argp){ .options = table, .doc = page->text }, out,
		  ARGP_HELP_PRE_DOC | ARGP_HELP_LONG | ARGP_HELP_POST_DOC, name);
}
