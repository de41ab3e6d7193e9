/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Where a run's results go: what is shown while it lasts, and the document at its end. Functions
 * that return int give 0, or a negative errno after reporting it; a closed pipe is a silent -EPIPE.
 */
#pragma once

#include "cli/options.h"
#include "view/screen.h"

struct display;

/* Opens the output, but leaves what it holds. `input` is the trace being read, or NULL. */
int display_create(const struct options *options, const char *input, struct display **display);
void display_destroy(struct display *display);

bool display_is_interactive(const struct display *display);
/* What the command gets as stdin, stdout and stderr, so that it neither spoils nor loses anything.
 */
void display_command_streams(const struct display *display, int streams[3]);

/* Tracing has started. */
int display_begin(struct display *display, struct names *names, const struct stream_info *stream);
/* The interactive screen, or NULL. */
struct screen *display_screen(const struct display *display);
/* For poll(), to notice a pipe whose reader has gone; -1 if it is not one. */
int display_pipe_fd(const struct display *display);

/* How much of a timeline, or of the analyses of a file, its reader has yet to take. */
size_t display_backlog(const struct display *display);

void display_span(struct display *display, const struct span *span);
int display_refresh(struct display *display, const struct snapshot *snapshot, struct model *model);
/* An analysis after which the run goes on. */
int display_hit(struct display *display, const struct snapshot *snapshot);
/* Reading a file: how far it has got. */
void display_progress(struct display *display, uint64_t read_bytes, uint64_t total_bytes);

/* Gives the terminal back, without waiting for it. */
void display_close_screen(struct display *display);
/* The same, and then waits until all that was held back or queued is written. */
int display_end(struct display *display);
int display_final(struct display *display, const struct snapshot *snapshot);
