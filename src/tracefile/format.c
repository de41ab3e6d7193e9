// SPDX-License-Identifier: GPL-2.0
#include "tracefile/format.h"

#define WORD_AT(words, number) ((number) < ARRAY_SIZE(words) ? (words)[number] : NULL)

static const char *op_word(uint64_t op)
{
	return op < OP_COUNT ? op_table[op].name : NULL;
}

static const char *type_word(uint64_t type)
{
	return WORD_AT(lock_type_names, type);
}

static const char *engine_word(uint64_t engine)
{
	return WORD_AT(engine_names, engine);
}

static const char *flag_word(uint64_t bit)
{
	static const char *const words[] = { "taken",	  "recursive", "checked",
					     "adaptive",  "word_try",  "shared_exit",
					     "under_way", "reader",    "uncounted",
					     "cheap",	  "may_spin",  "costless",
					     "free",	  "probed",    "behind_writers" };

	return WORD_AT(words, bit);
}

static const char *reason_word(uint64_t reason)
{
	static const char *const words[] = {
		[STACK_AT_WAIT] = "wait",
		[STACK_AT_WAKE] = "wake",
		[STACK_AT_SWITCH] = "switch",
	};

	return WORD_AT(words, reason);
}

static const char *state_word(uint64_t state)
{
	static const char *const words[] = {
		[SWITCH_PREEMPTED] = "preempted",
		[SWITCH_SLEEPING] = "sleeping",
		[SWITCH_UNINTERRUPTIBLE] = "uninterruptible",
		[SWITCH_DEAD] = "dead",
	};

	return WORD_AT(words, state);
}

static const char *irq_word(uint64_t kind)
{
	static const char *const words[] = { [IRQ_HARD] = "hard", [IRQ_SOFT] = "soft" };

	return WORD_AT(words, kind);
}

static const char *lost_word(uint64_t stream)
{
	static const char *const words[] = {
		[LOST_LOCKS] = "locks",
		[LOST_KERNEL] = "kernel",
		[LOST_STACKS] = "stacks",
		[LOST_SLEEPS] = "sleeps",
	};

	return WORD_AT(words, stream);
}

#define EVENT(name, member, ...) FIELD(struct event_line, name, event.member, __VA_ARGS__)
#define NOTE(name, member, ...) FIELD(union note, name, member, __VA_ARGS__)
#define REQUIRED .required = true

#define LATE FIELD(struct event_line, "late", late, FIELD_BOOL)
#define FLAGS EVENT("flags", flags, FIELD_SET, .word = flag_word)
/* What follows the operation and the lock's address. */
#define LOCK_DETAILS                                                                              \
	EVENT("name", lock.name, FIELD_PLACE), EVENT("site", lock.site, FIELD_PLACE), FLAGS,      \
		EVENT("owner", lock.owner, FIELD_UNSIGNED),                                       \
		EVENT("shared", lock.shared, FIELD_HEX), EVENT("stack", lock.stack, FIELD_STACK), \
		EVENT("mutex", lock.mutex, FIELD_HEX),                                            \
		EVENT("mutex_name", lock.mutex_name, FIELD_PLACE),                                \
		EVENT("mutex_shared", lock.mutex_shared, FIELD_HEX), LATE

static const struct field call_fields[] = {
	EVENT("op", op, FIELD_ENUM, REQUIRED, op_word),
	EVENT("lock", lock.address, FIELD_HEX, REQUIRED),
	EVENT("sp", lock.sp, FIELD_HEX, REQUIRED),
	EVENT("size", lock.size, FIELD_UNSIGNED),
	LOCK_DETAILS,
};

static const struct field return_fields[] = {
	EVENT("op", op, FIELD_ENUM, .word = op_word),
	EVENT("sp", lock.sp, FIELD_HEX, REQUIRED),
	EVENT("result", lock.result, FIELD_SIGNED, REQUIRED),
	EVENT("lock", lock.address, FIELD_HEX),
	LOCK_DETAILS,
};

static const struct field block_fields[] = {
	EVENT("op", op, FIELD_ENUM, .word = op_word),
	EVENT("lock", lock.address, FIELD_HEX),
	EVENT("result", lock.result, FIELD_SIGNED),
	LOCK_DETAILS,
};

static const struct field contention_fields[] = {
	EVENT("op", op, FIELD_ENUM, REQUIRED, op_word),
	EVENT("lock", lock.address, FIELD_HEX, REQUIRED),
	EVENT("since", lock.since_ns, FIELD_TIME),
	LOCK_DETAILS,
};

static const struct field other_wait_fields[] = {
	EVENT("op", op, FIELD_ENUM, REQUIRED, op_word),
	EVENT("since", other.since_ns, FIELD_TIME, REQUIRED),
	EVENT("address", other.address, FIELD_HEX),
	EVENT("name", other.name, FIELD_PLACE),
	EVENT("site", other.site, FIELD_PLACE),
	EVENT("stack", other.stack, FIELD_STACK),
	EVENT("waker_pid", other.waker_pid, FIELD_UNSIGNED),
	EVENT("waker_tid", other.waker_tid, FIELD_UNSIGNED),
	EVENT("waker_site", other.waker_site, FIELD_PLACE),
	EVENT("waker_stack", other.waker_stack, FIELD_STACK),
	LATE,
};

static const struct field stack_fields[] = {
	EVENT("at", stack.reason, FIELD_ENUM, REQUIRED, reason_word),
	EVENT("stack", stack.id, FIELD_STACK),
	FLAGS,
	LATE,
};

static const struct field task_fields[] = {
	EVENT("parent_pid", task.parent_pid, FIELD_UNSIGNED),
	EVENT("parent_tid", task.parent_tid, FIELD_UNSIGNED),
	EVENT("comm", task.comm, FIELD_TEXT),
	LATE,
};

static const struct field switch_fields[] = {
	EVENT("prev_comm", sched.prev_comm, FIELD_TEXT),
	EVENT("prev_prio", sched.prev_prio, FIELD_SIGNED),
	EVENT("prev_state", sched.prev_state, FIELD_ENUM, REQUIRED, state_word),
	EVENT("next_comm", sched.comm, FIELD_TEXT),
	EVENT("next_tid", sched.tid, FIELD_UNSIGNED, REQUIRED),
	EVENT("next_prio", sched.prio, FIELD_SIGNED),
	EVENT("cpu", sched.cpu, FIELD_UNSIGNED),
	LATE,
};

static const struct field wakeup_fields[] = {
	EVENT("comm", sched.comm, FIELD_TEXT),
	EVENT("tid", sched.tid, FIELD_UNSIGNED, REQUIRED),
	EVENT("prio", sched.prio, FIELD_SIGNED),
	EVENT("cpu", sched.cpu, FIELD_UNSIGNED, REQUIRED),
	LATE,
};

static const struct field irq_fields[] = {
	EVENT("kind", irq.kind, FIELD_ENUM, .word = irq_word),
	EVENT("number", irq.number, FIELD_UNSIGNED),
	EVENT("name", irq.name, FIELD_TEXT),
	EVENT("duration_ns", irq.duration_ns, FIELD_UNSIGNED),
	LATE,
};

static const struct field lost_fields[] = {
	EVENT("stream", lost.stream, FIELD_ENUM, REQUIRED, lost_word),
	EVENT("count", lost.count, FIELD_UNSIGNED, REQUIRED),
	EVENT("until", lost.until_ns, FIELD_TIME),
	LATE,
};

static const struct field engine_fields[] = {
	EVENT("engine", engine, FIELD_ENUM, REQUIRED, engine_word),
	LATE,
};

static const struct field unseen_fields[] = {
	EVENT("note", note, FIELD_TEXT, REQUIRED),
	LATE,
};

const struct layout event_layouts[EVENT_KIND_COUNT] = {
	[EVENT_CALL] = LAYOUT("call", call_fields),
	[EVENT_RETURN] = LAYOUT("return", return_fields),
	[EVENT_BLOCK] = LAYOUT("block", block_fields),
	[EVENT_UNBLOCK] = LAYOUT("unblock", block_fields),
	[EVENT_STACK] = LAYOUT("stack", stack_fields),
	[EVENT_WAIT] = LAYOUT("wait", contention_fields),
	[EVENT_WAIT_END] = LAYOUT("wait_end", block_fields),
	[EVENT_HANDOVER] = LAYOUT("handover", contention_fields),
	[EVENT_OWNER] = LAYOUT("owner", contention_fields),
	[EVENT_OTHER_WAIT] = LAYOUT("other_wait", other_wait_fields),
	[EVENT_FORK] = LAYOUT("fork", task_fields),
	[EVENT_EXEC] = LAYOUT("exec", task_fields),
	[EVENT_COMM] = LAYOUT("comm", task_fields),
	[EVENT_EXIT] = LAYOUT("exit", task_fields),
	[EVENT_SWITCH] = LAYOUT("switch", switch_fields),
	[EVENT_WAKEUP] = LAYOUT("wakeup", wakeup_fields),
	[EVENT_IRQ_ENTER] = LAYOUT("irq_enter", irq_fields),
	[EVENT_IRQ_EXIT] = LAYOUT("irq_exit", irq_fields),
	[EVENT_NMI] = LAYOUT("nmi", irq_fields),
	[EVENT_WORK] = LAYOUT("work", irq_fields),
	[EVENT_LOST] = LAYOUT("lost", lost_fields),
	[EVENT_ENGINE] = LAYOUT("engine", engine_fields),
	[EVENT_UNSEEN] = LAYOUT("unseen", unseen_fields),
};

static const struct field host_note[] = {
	NOTE("name", host.name, FIELD_STRING),	     NOTE("kernel", host.kernel, FIELD_STRING),
	NOTE("machine", host.machine, FIELD_STRING), NOTE("clock", host.clock, FIELD_STRING),
	NOTE("splat", host.splat, FIELD_STRING),     NOTE("epoch", host.epoch_ns, FIELD_TIME),
};

static const struct field options_note[] = {
	NOTE("words", options, FIELD_STRING),
};

static const struct field stream_note[] = {
	NOTE("engine", stream.info.engine, FIELD_ENUM, REQUIRED, engine_word),
	NOTE("start", stream.info.start_ns, FIELD_TIME, REQUIRED),
	NOTE("types", stream.info.types, FIELD_SET, REQUIRED, type_word),
	NOTE("blocks", stream.info.has_blocks, FIELD_BOOL, REQUIRED),
	NOTE("counts", stream.info.has_counts, FIELD_BOOL),
	NOTE("sleeps", stream.info.has_sleeps, FIELD_BOOL),
	NOTE("stacks", stream.info.has_stacks, FIELD_BOOL, REQUIRED),
	NOTE("sched", stream.info.has_sched, FIELD_BOOL, REQUIRED),
	NOTE("call_ns", stream.info.cost.call_ns, FIELD_UNSIGNED, REQUIRED),
	NOTE("hold_ns", stream.info.cost.hold_ns, FIELD_UNSIGNED, REQUIRED),
	NOTE("event_ns", stream.info.cost.event_ns, FIELD_UNSIGNED, REQUIRED),
	NOTE("summed_ns", stream.info.cost.summed_ns, FIELD_UNSIGNED),
	NOTE("target", stream.target, FIELD_STRING),
};

static const struct field history_note[] = {
	NOTE("complete", complete_ns, FIELD_TIME, REQUIRED),
};

static const struct field text_note[] = {
	NOTE("id", text.id, FIELD_UNSIGNED, REQUIRED),
	NOTE("value", text.value, FIELD_STRING, REQUIRED),
};

static const struct field frame_note[] = {
	NOTE("place", frame.place, FIELD_UNSIGNED, REQUIRED),
	NOTE("depth", frame.depth, FIELD_UNSIGNED),
	NOTE("frames", frame.count, FIELD_UNSIGNED, REQUIRED),
	NOTE("function", frame.frame.function, FIELD_STRING),
	NOTE("file", frame.frame.file, FIELD_STRING),
	NOTE("line", frame.frame.line, FIELD_UNSIGNED),
	NOTE("inlined", frame.frame.inlined, FIELD_BOOL),
	NOTE("wrapper", frame.frame.is_wrapper, FIELD_BOOL),
	NOTE("plain", frame.frame.plain_name, FIELD_STRING),
	NOTE("object", frame.frame.object, FIELD_STRING),
	NOTE("offset", frame.frame.offset, FIELD_HEX),
	NOTE("address", frame.frame.address, FIELD_HEX),
};

static const struct field stack_note[] = {
	NOTE("id", stack.id, FIELD_UNSIGNED, REQUIRED),
	NOTE("places", stack.places, FIELD_STRING, REQUIRED),
	NOTE("cut", stack.cut, FIELD_BOOL),
};

static const struct field mapping_note[] = {
	NOTE("pid", mapping.pid, FIELD_UNSIGNED, REQUIRED),
	NOTE("start", mapping.mapping.start, FIELD_HEX, REQUIRED),
	NOTE("end", mapping.mapping.end, FIELD_HEX, REQUIRED),
	NOTE("offset", mapping.mapping.file_offset, FIELD_HEX),
	NOTE("executable", mapping.mapping.executable, FIELD_BOOL),
	NOTE("shared", mapping.mapping.shared, FIELD_BOOL),
	NOTE("device", mapping.mapping.device, FIELD_HEX),
	NOTE("inode", mapping.mapping.inode, FIELD_UNSIGNED),
	NOTE("build_id", mapping.build_id, FIELD_STRING),
	NOTE("path", mapping.mapping.path, FIELD_STRING, REQUIRED),
};

/* The time comes last: it has nine decimals, so a line that was cut anywhere does not parse. */
static const struct field end_note[] = {
	NOTE("events", end.events, FIELD_UNSIGNED, REQUIRED),
	NOTE("duplicates", end.duplicates, FIELD_UNSIGNED),
	NOTE("target_cpu_ns", end.target_cpu_ns, FIELD_UNSIGNED),
	NOTE("time", end.time_ns, FIELD_TIME, REQUIRED),
};

const struct layout note_layouts[NOTE_KIND_COUNT] = {
	[NOTE_HOST] = LAYOUT("host", host_note),
	[NOTE_OPTIONS] = LAYOUT("options", options_note),
	[NOTE_STREAM] = LAYOUT("stream", stream_note),
	[NOTE_HISTORY] = LAYOUT("history", history_note),
	[NOTE_TEXT] = LAYOUT("text", text_note),
	[NOTE_FRAME] = LAYOUT("frame", frame_note),
	[NOTE_STACK] = LAYOUT("stack", stack_note),
	[NOTE_MAPPING] = LAYOUT("mapping", mapping_note),
	[NOTE_END] = LAYOUT("end", end_note),
};
