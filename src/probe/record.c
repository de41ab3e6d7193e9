// SPDX-License-Identifier: GPL-2.0
#include "probe/record.h"

#include <linux/futex.h>

#include "base/mem.h"
#include "probe/cpu.h"

#define NO_FIELD (-1)
/* An immediate: unlike a read of the task's memory, it costs next to nothing. */
#define FETCH_NOTHING "\\0"

/* Where glibc keeps things in each type of lock. */
struct layout {
	int word;
	int owner;
	int kind;
};

static const struct layout layouts[LOCK_TYPE_COUNT] = {
	[LOCK_MUTEX] = { 0, 8, 16 },
	[LOCK_RWLOCK] = { 0, 24, NO_FIELD },
	[LOCK_SPIN] = { 0, NO_FIELD, NO_FIELD },
	[LOCK_SEM] = { 0, NO_FIELD, NO_FIELD },
};

/* The two probes that a free mutex meets read no more than they must. */
static const struct layout mutex_try_layout = { NO_FIELD, 8, NO_FIELD };
static const struct layout mutex_unlock_layout = { NO_FIELD, 8, 16 };
static const struct layout no_layout = { NO_FIELD, NO_FIELD, NO_FIELD };

enum {
	MUTEX_TYPE_MASK = 3,
	MUTEX_TYPE_RECURSIVE = 1,
	MUTEX_TYPE_ERRORCHECK = 2,
	MUTEX_TYPE_ADAPTIVE = 3,
	MUTEX_ROBUST = 16,
	MUTEX_INHERITS_PRIORITY = 32,
	MUTEX_HAS_CEILING = 64,
	/* The bits of the word that a priority ceiling leaves for the lock's state. */
	MUTEX_BELOW_CEILING = (1 << 19) - 1,
	RWLOCK_WRITE_LOCKED = 2,
	RWLOCK_READER_SHIFT = 3,
};

/* Values of `kind`, and of a robust mutex's `owner`. */
#define MUTEX_DESTROYED UINT32_MAX
#define MUTEX_NOT_RECOVERABLE (INT32_MAX - 1)

/* The type of lock that a call's word, owner and kind come from, or LOCK_TYPE_COUNT for none. */
static enum lock_type type_read_by(enum op op)
{
	const struct op_info *info = &op_table[op];

	if (op_takes_mutex(op))
		return LOCK_MUTEX;
	if (info->action == ACTION_ACQUIRE && info->type == LOCK_SEM)
		return LOCK_SEM;
	if ((info->action == ACTION_ACQUIRE || info->action == ACTION_RELEASE) &&
	    info->type <= LOCK_SPIN)
		return info->type;
	return LOCK_TYPE_COUNT;
}

static const struct layout *layout_read_by(enum op op, enum probe_role role)
{
	if (role == ROLE_SPIN_TRY && op == OP_MUTEX_LOCK)
		return &mutex_try_layout;
	if (role != ROLE_CALL || type_read_by(op) == LOCK_TYPE_COUNT)
		return &no_layout;
	return op == OP_MUTEX_UNLOCK ? &mutex_unlock_layout : &layouts[type_read_by(op)];
}

static char *field_fetch(enum op op, int offset)
{
	if (offset == NO_FIELD)
		return mem_strdup(FETCH_NOTHING);
	return mem_printf("+%d(%s)", offset, cpu_facts.arguments[op_takes_mutex(op)]);
}

static char *stack_fetch(bool is_needed, struct probe_context context, size_t word)
{
	if (!is_needed)
		return mem_strdup(FETCH_NOTHING);
	return mem_printf("$stack%zu", context.frame_bytes / sizeof(uint64_t) + word);
}

static char *arg_fetch(enum op op, enum probe_role role, struct probe_context context)
{
	if (context.has_arg)
		return mem_printf("\\%u", context.arg);
	if (role == ROLE_CALL)
		return mem_strdup(op_takes_mutex(op) ? cpu_facts.arguments[1] : FETCH_NOTHING);
	return mem_strdup(role == ROLE_SPIN_TRY ? cpu_facts.flags : cpu_facts.result);
}

char *probe_record_format(uint16_t probe, struct probe_context context)
{
	enum op op = probe_op(probe);
	enum probe_role role = probe_role(probe);
	AUTO_FREE char *arg = arg_fetch(op, role, context);

	probe |= PROBE_FRAME(context.frame_bytes);
	if (role == ROLE_RETURN)
		return mem_printf("probe=\\%u:u16 arg=%s:x64 sp=%s:x64", probe, arg,
				  cpu_facts.stack_pointer);

	const struct layout *layout = layout_read_by(op, role);
	bool is_call = role == ROLE_CALL || role == ROLE_SPIN_TRY;
	bool acquires = is_call && op_table[op].action == ACTION_ACQUIRE;
	bool may_init = op_table[op].action == ACTION_INIT || op == OP_SPIN_UNLOCK_OR_INIT;
	AUTO_FREE char *caller = stack_fetch(acquires || may_init, context, 0);
	/* C11 wraps only mutexes and conditions. */
	AUTO_FREE char *caller2 =
		stack_fetch(acquires && type_read_by(op) == LOCK_MUTEX, context, 2);
	AUTO_FREE char *word = field_fetch(op, layout->word);
	AUTO_FREE char *owner = field_fetch(op, layout->owner);
	AUTO_FREE char *kind = field_fetch(op, layout->kind);

	return mem_printf("probe=\\%u:u16 lock=%s:x64 arg=%s:x64 sp=%s:x64 caller=%s:x64 "
			  "caller2=%s:x64 word=%s:u32 owner=%s:u32 kind=%s:u32",
			  probe, is_call ? cpu_facts.arguments[0] : FETCH_NOTHING, arg,
			  cpu_facts.stack_pointer, caller, caller2, word, owner, kind);
}

/* Robust mutexes mark their state with values above any tid. */
static void set_taken(struct event *event, uint32_t owner)
{
	event->flags |= EVENT_LOCK_TAKEN;
	event->lock.owner = owner < FUTEX_TID_MASK ? owner : 0;
}

static void decode_mutex(const struct probe_record *record, struct event *event)
{
	static const uint16_t type_flags[] = {
		[MUTEX_TYPE_RECURSIVE] = EVENT_MUTEX_RECURSIVE | EVENT_MUTEX_CHECKED,
		[MUTEX_TYPE_ERRORCHECK] = EVENT_MUTEX_CHECKED,
		[MUTEX_TYPE_ADAPTIVE] = EVENT_MUTEX_ADAPTIVE,
	};
	uint32_t kind = record->kind == MUTEX_DESTROYED ? 0 : record->kind;
	bool word_is_tid = kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY);

	event->flags |= type_flags[kind & MUTEX_TYPE_MASK];
	if (word_is_tid)
		event->flags |= EVENT_MUTEX_CHECKED;
	if (event->op == OP_MUTEX_UNLOCK) {
		/* A holder has written its tid long before it unlocks. */
		if (record->owner && record->owner != MUTEX_NOT_RECOVERABLE)
			set_taken(event, record->owner);
	} else if (word_is_tid) {
		/* A dead owner leaves only a mark there, and the next caller does not wait. */
		if (record->word & FUTEX_TID_MASK)
			set_taken(event, record->word & FUTEX_TID_MASK);
	} else if (kind & MUTEX_HAS_CEILING ? record->word & MUTEX_BELOW_CEILING : record->word) {
		set_taken(event, record->owner);
	}
}

static void decode_call(const struct probe_record *record, struct event *event)
{
	if (op_takes_mutex(event->op))
		event->lock.mutex = record->arg;
	switch (type_read_by(event->op)) {
	case LOCK_MUTEX:
		decode_mutex(record, event);
		break;
	case LOCK_RWLOCK:
		if (record->word & RWLOCK_WRITE_LOCKED || record->word >> RWLOCK_READER_SHIFT)
			set_taken(event, record->owner);
		break;
	case LOCK_SPIN:
		if ((int32_t)record->word <= 0)
			set_taken(event, 0);
		break;
	case LOCK_SEM:
		if (!record->word)
			set_taken(event, 0);
		break;
	default:
		break;
	}
}

static bool is_known(enum op op, enum probe_role role)
{
	if (op >= OP_FUTEX_WAIT)
		return false;
	switch (role) {
	case ROLE_CALL:
		return op != OP_NONE;
	case ROLE_RETURN:
	case ROLE_EXIT:
		return op_table[op].action == ACTION_ACQUIRE;
	case ROLE_SHARED_EXIT:
		return op == OP_NONE || op_table[op].action == ACTION_ACQUIRE;
	case ROLE_SPIN_TRY:
		return op == OP_SPIN_LOCK || op == OP_MUTEX_LOCK;
	default:
		return false;
	}
}

bool probe_record_decode(const struct probe_record *record, struct event *event)
{
	enum probe_role role = probe_role(record->probe);
	bool is_call = role == ROLE_CALL || role == ROLE_SPIN_TRY;

	if (!is_known(probe_op(record->probe), role))
		return false;
	event->kind = is_call ? EVENT_CALL : EVENT_RETURN;
	event->op = probe_op(record->probe);
	event->flags = (role == ROLE_SHARED_EXIT ? EVENT_SHARED_EXIT : 0) |
		       (role == ROLE_SPIN_TRY ? EVENT_SPIN_TRY : 0);
	event->lock.address = is_call ? record->lock : 0;
	event->lock.mutex = 0;
	event->lock.sp = record->sp + probe_frame_bytes(record->probe) -
			 (role == ROLE_RETURN ? sizeof(uint64_t) : 0);
	event->lock.owner = 0;
	event->lock.result = is_call ? 0 : (int32_t)record->arg;
	if (role == ROLE_CALL)
		decode_call(record, event);
	else if (role == ROLE_SPIN_TRY && !(record->arg & PROBE_TRY_SUCCEEDED))
		set_taken(event, record->owner);
	return true;
}

/*
 * The measured return is single-stepped, unless it is a return probe's and costs about as much as a
 * call. pthread_mutex_lock's own exits are probed on jumps, which the kernel emulates.
 */
void probe_record_mark_cost(const struct probe_cost *cost, struct event *event)
{
	bool exits_are_stepped = cost->hold_ns / 3 > cost->event_ns / 2;

	if (event->kind == EVENT_RETURN && event->op == OP_MUTEX_LOCK &&
	    !(event->flags & EVENT_SHARED_EXIT) && exits_are_stepped)
		event->flags |= EVENT_CHEAP;
	if (event->kind == EVENT_CALL &&
	    ((event->flags & EVENT_MUTEX_ADAPTIVE) || event->op == OP_SPIN_LOCK))
		event->flags |= EVENT_MAY_SPIN;
}
