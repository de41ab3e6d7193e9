/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The uprobe producer: it probes the C library's lock functions and those that definitions name,
 * and sends every call and return. An int is 0, or a negative errno after reporting it.
 */
#pragma once

#include "source/kernel/recorder.h"

/* All that it points to must outlive the stream. */
struct uprobe_config {
	/* The files to probe; with none, those that the targets use. */
	const char *const *libs;
	size_t lib_count;
	unsigned int types;
	enum exit_probes exit_probes;
	bool want_stacks;
	bool want_frees;
	/* A C library that uprobes cannot serve is no error: the run goes on without them. */
	bool is_optional;
	/* The share of the CPU time, 0 to 1, past which the probes come out; 0 for never. */
	double max_overhead;
	/* The time that they have distorted by then is left out. */
	bool skips_distortion;
};

struct uprobe;

/*
 * Chooses the files, and adds the producer to the recorder's stream. *result is NULL if the run is
 * to go on without probes. Nothing in the kernel changes yet.
 */
int uprobe_create(struct recorder *recorder, const struct uprobe_config *config,
		  struct uprobe **result);
/* Defines the probes, once the recorder is open. */
int uprobe_define(struct uprobe *uprobe);
/* Sets info.cost, once the rings are mapped. */
int uprobe_measure_cost(struct uprobe *uprobe);
/* Watches their cost from here on. Call it before the recorder attaches. */
int uprobe_govern(struct uprobe *uprobe);
/* Call it once the recorder has attached, before the start. */
void uprobe_on_attached(struct uprobe *uprobe);
