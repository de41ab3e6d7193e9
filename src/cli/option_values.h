/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The values of options. `option` is its name, for the message. Each function returns 0, or -EINVAL
 * after reporting the right form. Case does not matter, nor do blanks around numbers and words.
 */
#pragma once

#include "cli/options.h"

/* A bare number counts in units of bare_ns. */
int value_time(const char *option, const char *text, uint64_t bare_ns, uint64_t *ns);
int value_size(const char *option, const char *text, uint64_t least, uint64_t most,
	       uint64_t *bytes);
int value_count(const char *option, const char *text, uint64_t least, uint64_t most,
		uint64_t *count);
/* From "20" or "20%" to 0.2. */
int value_share(const char *option, const char *text, double *share);
int value_regression_limit(const char *text, struct regression_limit *limit);
/* Adds to the list. */
int value_ids(const char *option, const char *text, struct id_list *list);
int value_cpus(const char *flag, const char *text, cpu_set_t *cpus);
int value_types(const char *text, unsigned int *types);
/* Returns the index of `text` among the choices instead of 0. */
int value_choice(const char *option, const char *text, const char *const *choices, size_t count);
/* NULL gives the default form. */
int value_call_graph(const char *text, struct graph_options *graph);
/* Whether a word that follows a bare -g is its value. */
bool value_is_call_graph(const char *text);
int value_action(const char *text, struct action *action);
