/* SPDX-License-Identifier: GPL-2.0 */
/*
 * While the interactive screen has the terminal, the command's output and splat's own notices go to
 * a temporary file, and are printed afterwards.
 */
#pragma once

#include "base/base.h"

struct spool;

/* NULL if there is no place for the file. */
struct spool *spool_create(void);
/* Gives stderr back, and prints all that was kept. */
void spool_destroy(struct spool *spool);

/* For the command to write to. */
int spool_fd(const struct spool *spool);
/* If stderr is a terminal, sends it to the spool. */
void spool_take_stderr(struct spool *spool);
/* The last line, if anything was added since the last call; else NULL. Valid until the next call.
 */
const char *spool_new_line(struct spool *spool);
