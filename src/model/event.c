// SPDX-License-Identifier: GPL-2.0
#include "model/event.h"

const char *const engine_names[ENGINE_COUNT] = {
	[ENGINE_UPROBE] = "uprobe",
	[ENGINE_FUTEX] = "futex",
	[ENGINE_PRELOAD] = "preload",
};

const struct event_kind_info event_kinds[EVENT_KIND_COUNT] = {
	[EVENT_CALL] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_RETURN] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_BLOCK] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_UNBLOCK] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_WAIT] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_WAIT_END] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_HANDOVER] = { SUBJECT_LOCK, .is_timed = true },
	[EVENT_STACK] = { SUBJECT_LOCK },
	[EVENT_OWNER] = { SUBJECT_LOCK },
	[EVENT_SUMMARY] = { SUBJECT_LOCK },
	[EVENT_ORDER] = { SUBJECT_LOCK },
	[EVENT_OTHER_WAIT] = { SUBJECT_LOCK },
	[EVENT_FORK] = { SUBJECT_TASK },
	[EVENT_EXEC] = { SUBJECT_TASK },
	[EVENT_COMM] = { SUBJECT_TASK },
	[EVENT_EXIT] = { SUBJECT_TASK },
	[EVENT_SWITCH] = { SUBJECT_KERNEL },
	[EVENT_WAKEUP] = { SUBJECT_KERNEL },
	[EVENT_IRQ_ENTER] = { SUBJECT_KERNEL },
	[EVENT_IRQ_EXIT] = { SUBJECT_KERNEL },
	[EVENT_NMI] = { SUBJECT_KERNEL },
	[EVENT_WORK] = { SUBJECT_KERNEL },
	[EVENT_LOST] = { SUBJECT_STREAM },
	[EVENT_ENGINE] = { SUBJECT_STREAM },
	[EVENT_UNSEEN] = { SUBJECT_STREAM },
};
