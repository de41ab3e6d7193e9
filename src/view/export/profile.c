// SPDX-License-Identifier: GPL-2.0
#include "view/export/profile.h"

static const char *process_name(const struct names *names, const struct process_info *process)
{
	const char *comm = process ? names_text(names, process->comm) : NULL;

	if (process && process->folded)
		return "other";
	return comm && *comm ? comm : "unknown";
}

void profile_for_each(const struct snapshot *snapshot, const struct view_options *options,
		      void (*visit)(void *context, const struct profile_sample *sample),
		      void *context)
{
	struct names *names = snapshot->names;
	AUTO_FREE struct chain *chains = NULL;
	size_t count = chains_build(snapshot->model, &(struct scope){ 0 }, options->by == BY_BLAME,
				    &chains);

	for (size_t i = 0; i < count; i++) {
		const struct chain *chain = &chains[i];
		AUTO_FREE char *lock = label_lock(names, chain->lock);
		struct profile_sample sample = {
			.chain = chain,
			.process = process_name(names, chain->process),
			.lock = lock,
		};

		if (chain->blame == BLAME_SITE)
			sample.backtrace = backtrace_of(names, chain->stack, chain->site);
		if (!sample.backtrace.count)
			sample.stand_in =
				chain->blame == BLAME_HANDOFF ? "[hand-off]" : "[unknown]";
		visit(context, &sample);
		backtrace_clear(&sample.backtrace);
	}
}
