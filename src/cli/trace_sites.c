// SPDX-License-Identifier: GPL-2.0
#include "cli/trace_sites.h"

#include "base/log.h"

static bool has_place(struct stack stack, place_id place)
{
	for (size_t i = 0; i < stack.count; i++) {
		if (stack.places[i] == place)
			return true;
	}
	return false;
}

static void tell_of_wrapper(struct trace_sites *sites, place_id site)
{
	const struct frame *frame = names_frame(sites->names, site);
	const struct definition *definition = names_wrapper_definition(sites->names, frame);

	if (!definition || definition->is_builtin)
		return;
	sites->has_told = true;
	log_notice(
		"%s does not have the frames above the wrapper %s for every call, so that stays a caller; name the wrapper when recording",
		sites->input, frame->function ?: frame->object);
}

/* The stack of a hand-over may be that of the release, and its site that of the acquisition. */
static void move_site(struct trace_sites *sites, place_id *site, stack_id stack)
{
	if (!*site || names_is_caller(sites->names, *site))
		return;
	if (has_place(names_stack(sites->names, stack), *site))
		*site = names_stack_site(sites->names, stack);
	if (!sites->has_told && !names_is_caller(sites->names, *site))
		tell_of_wrapper(sites, *site);
}

void trace_sites_move(struct trace_sites *sites, struct event *event)
{
	switch (event->kind) {
	case EVENT_CALL:
	case EVENT_WAIT:
	case EVENT_HANDOVER:
	case EVENT_OWNER:
		move_site(sites, &event->lock.site, event->lock.stack);
		break;
	case EVENT_OTHER_WAIT:
		move_site(sites, &event->other.site, event->other.stack);
		move_site(sites, &event->other.waker_site, event->other.waker_stack);
		break;
	default:
		break;
	}
}
