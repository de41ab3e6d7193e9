// SPDX-License-Identifier: GPL-2.0
#include "base/provenance.h"

#include <sys/utsname.h>
#include <time.h>

struct provenance provenance_of(const char *host, const char *kernel, const char *machine,
				const char *splat, uint64_t epoch_ns)
{
	struct provenance made = { .epoch_ns = epoch_ns };

	snprintf(made.host, sizeof(made.host), "%s", host ?: "");
	snprintf(made.kernel, sizeof(made.kernel), "%s", kernel ?: "");
	snprintf(made.machine, sizeof(made.machine), "%s", machine ?: "");
	snprintf(made.splat, sizeof(made.splat), "%s", splat ?: "");
	return made;
}

struct provenance provenance_here(void)
{
	struct utsname here = { 0 };
	struct timespec now;

	uname(&here);
	clock_gettime(CLOCK_REALTIME, &now);

	uint64_t now_ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;

	return provenance_of(here.nodename, here.release, here.machine, SPLAT_VERSION,
			     sub_or_zero(now_ns, clock_now_ns()));
}
