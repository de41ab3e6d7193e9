// SPDX-License-Identifier: GPL-2.0
#include "view/units.h"

#include <inttypes.h>
#include <stdarg.h>

static const struct unit {
	const char *name;
	double ns;
} units[] = { { "ns", 1 }, { "us", 1e3 }, { "ms", 1e6 }, { "s", 1e9 } };

static PRINTF_LIKE(1, 2) struct figure figure_printf(const char *format, ...)
{
	struct figure figure;
	va_list args;

	va_start(args, format);
	vsnprintf(figure.text, sizeof(figure.text), format, args);
	va_end(args);
	return figure;
}

/* The first unit in which the time is below `limit`. */
static const struct unit *unit_for(uint64_t ns, double limit)
{
	const struct unit *unit = units;

	while (unit < &units[ARRAY_SIZE(units) - 1] && (double)ns >= limit * unit->ns)
		unit++;
	return unit;
}

struct figure units_time(uint64_t ns)
{
	if (ns == UNKNOWN || !ns)
		return units_count(ns);

	const struct unit *unit = unit_for(ns, 999.5);
	double value = (double)ns / unit->ns;
	int decimals = unit == units ? 0 : (value < 99.95) + (value < 9.995);

	return figure_printf("%.*f%s", decimals, value, unit->name);
}

struct figure units_brief_time(uint64_t ns)
{
	if (ns == UNKNOWN || !ns)
		return units_count(ns);

	const struct unit *unit = unit_for(ns, 999.5);
	double value = (double)ns / unit->ns;
	bool has_tenths = value < 9.95 && (unsigned int)(value * 10 + 0.5) % 10;

	return figure_printf("%.*f%s", has_tenths, value, unit->name);
}

struct figure units_time_like(uint64_t ns, uint64_t scale_ns)
{
	const struct unit *unit = unit_for(scale_ns, 1000);

	if (ns == UNKNOWN)
		return units_count(ns);
	if (ns && (double)ns < 0.005 * unit->ns)
		unit = unit_for(ns, 1000);
	return figure_printf("%.*f %s", unit == units ? 0 : 2, (double)ns / unit->ns, unit->name);
}

struct figure units_exact_time(uint64_t ns)
{
	const struct unit *unit = unit_for(ns, 1000);

	return figure_printf("%.12g %s", (double)ns / unit->ns, unit->name);
}

struct figure units_clock(uint64_t ns)
{
	/* A refresh on the second shows what had been read a moment before. */
	uint64_t seconds = ns / NS_PER_S + (ns % NS_PER_S >= NS_PER_S / 10 * 9);

	return figure_printf("%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600,
			     seconds / 60 % 60, seconds % 60);
}

struct figure units_count(uint64_t count)
{
	return count == UNKNOWN ? figure_printf("-") : figure_printf("%" PRIu64, count);
}

struct figure units_brief_count(uint64_t count)
{
	const char *prefix = "kMGTPE";
	double value = (double)count / 1000;

	if (count < 10000 || count == UNKNOWN)
		return units_count(count);
	for (; value >= 999.95; prefix++)
		value /= 1000;
	return figure_printf("%.1f%c", value, *prefix);
}

uint64_t units_share_ppm(uint64_t part, uint64_t whole)
{
	if (!whole || whole == UNKNOWN || part > whole)
		return UNKNOWN;
	return MAX((uint64_t)((double)part / (double)whole * PPM + 0.5), part > 0);
}

struct figure units_percent(uint64_t ppm)
{
	if (ppm == UNKNOWN)
		return units_count(ppm);
	if (ppm && ppm < PPM / 2000)
		return figure_printf("<0.1%%");
	return figure_printf("%.1f%%", (double)ppm * 100 / PPM);
}
