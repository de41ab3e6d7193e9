// SPDX-License-Identifier: GPL-2.0
#include "source/live/habits.h"

#include <fcntl.h>

#include "base/log.h"
#include "probe/hazard.h"
#include "probe/plan.h"

/* Programs that are yet to come may do anything, and nobody asked for them by name. */
static bool suspects_hazard(const struct live *live)
{
	return live->has_hazard || live->system_wide || live->config.target.cgroup;
}

void habits_of_program(struct live *live, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return;
	live->has_wrappers = live->has_wrappers || spaces_file_has_wrappers(fd);
	live->has_hazard = suspects_hazard(live) || hazard_in_file(fd, true);
}

void habits_of_library(struct live *live, uint32_t pid, const struct mapping *mapping)
{
	if (suspects_hazard(live) || !mapping->executable || !mapping->inode)
		return;

	AUTO_CLOSE int fd = spaces_open_mapping(pid, mapping);

	live->has_hazard = fd >= 0 && hazard_in_file(fd, false);
}

bool habits_need_exit_probes(const struct live *live, struct library *const *libraries,
			     size_t count)
{
	if (live->config.exit_probes || !suspects_hazard(live))
		return live->config.exit_probes;
	for (size_t i = 0; i < count; i++) {
		CLEANUP(plan_clear) struct plan plan = { 0 };

		if (plan_make(&plan, libraries[i], live->config.types, true))
			continue;
		log_notice(
			"%s needs return probes, which can break a signal handler that locks on a stack of its own; --engine futex cannot",
			library_path(libraries[i]));
		return false;
	}
	return true;
}
