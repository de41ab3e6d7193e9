/* SPDX-License-Identifier: GPL-2.0 */
/* Wait and hold histograms as text. */
#pragma once

#include "view/top.h"

/* The rows that get a histogram of their own, unless --rows says otherwise. */
#define HISTOGRAM_ROWS 3

/* The body of `splat hist`: bars, or with a linear scale, columns to plot. */
void histogram_print(struct page *page, const struct snapshot *snapshot,
		     const struct view_options *options);
/* One row's wait and hold as bars, in powers of two. The row must have its histograms. */
void histogram_print_bars(struct page *page, const struct row *row,
			  const struct view_options *options);

/* As times_buckets(), with the empty ones too if the options say so. */
size_t histogram_buckets(const struct times *times, const struct linear_scale *linear,
			 bool with_zeros, struct bucket **buckets);
