/* SPDX-License-Identifier: GPL-2.0 */
#pragma once

#include <argp.h>

#include "cli/options.h"

/* argp's keys for options without a letter: this plus the index in the option table. */
#define KEY_BASE 0x100

/* The option table as argp wants it, cut to a set of subcommands. The caller frees it. */
struct argp_option *help_argp_options(unsigned int subcommands);

void help_print(FILE *out, const struct options *options);
