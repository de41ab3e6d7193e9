/* SPDX-License-Identifier: GPL-2.0 */
/* Figures as people read them. UNKNOWN is a dash. */
#pragma once

#include "base/base.h"

/* Returned by value, so that units_time(ns).text can be an argument. */
struct figure {
	char text[24];
};

/* Three digits: "2.10ms". */
struct figure units_time(uint64_t ns);
/* As short as can be: "227us", "12ms", "1.2us", "9us". */
struct figure units_brief_time(uint64_t ns);
/* For sentences: "0.71 ms", in the unit that suits `scale_ns` unless that would read 0.00. */
struct figure units_time_like(uint64_t ns, uint64_t scale_ns);
/* A time that the user chose, with no digit lost: "500 us", "1.5 ms". */
struct figure units_exact_time(uint64_t ns);
/* "0:00:12". */
struct figure units_clock(uint64_t ns);
struct figure units_count(uint64_t count);
/* "9120", "48.2k", "1.2M". */
struct figure units_brief_count(uint64_t count);

/* Shares are parts per million. UNKNOWN if `whole` is 0 or UNKNOWN, or less than `part`. */
#define PPM 1000000
uint64_t units_share_ppm(uint64_t part, uint64_t whole);
/* "31.2%". What is not zero never reads as zero. */
struct figure units_percent(uint64_t ppm);

/* The ending of a noun that is counted. */
static inline const char *units_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
