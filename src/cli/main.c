// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>

#include "base/log.h"
#include "cli/diff_main.h"
#include "cli/doctor.h"
#include "cli/hang_main.h"
#include "cli/help.h"
#include "cli/probes.h"
#include "cli/run.h"

/* With one of them closed, the next file that splat opens would be written to as stdout or stderr.
 */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY | O_CLOEXEC) != fd)
			_exit(STATUS_ERROR);
	}
}

static int run_probes(const struct options *options)
{
	if (options->verb == PROBES_ADD)
		return probes_add(options->libs.words, options->libs.count, options->types,
				  options->exit_probes);
	return options->verb == PROBES_LIST ? probes_list(stdout) : probes_remove();
}

static int run_subcommand(const struct options *options)
{
	if (options->help) {
		help_print(stdout, options);
		return STATUS_OK;
	}
	if (options->version) {
		puts("splat " SPLAT_VERSION);
		return STATUS_OK;
	}
	if (options->debug)
		log_set_level(LOG_DEBUG);
	if (options->subcommand == RUN_PROBES)
		return run_probes(options) ? STATUS_ERROR : STATUS_OK;
	if (options->subcommand == RUN_HANG)
		return hang_main(options);
	if (options->subcommand == RUN_DIFF)
		return diff_main(options);
	if (options->subcommand == RUN_DOCTOR)
		return doctor_run(stdout);

	int status = run_main(options);

	if (status != STATUS_ERROR)
		definitions_report_unmatched(options->definitions);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;

	fill_standard_descriptors();

	int status = options_parse(&options, argc, argv) ? STATUS_USAGE : run_subcommand(&options);

	options_clear(&options);
	if (fflush(stdout) && errno != EPIPE)
		return log_error(STATUS_ERROR, "cannot write to stdout: %m; check where it leads");
	return status;
}
