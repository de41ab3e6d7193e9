// SPDX-License-Identifier: GPL-2.0
#include "probe/record.h"

#include "arch/arch.h"
#include "base/mem.h"
#include "locks/libc_layout.h"

/* An immediate: unlike a read of the task's memory, it costs next to nothing. */
#define FETCH_NOTHING "\\0"
/* What is taken off a return probe's sp. Where a call pushes less, the frame makes up for it. */
#define RETURN_PROBE_BYTES 8

enum op probe_op(uint16_t probe)
{
	/* By number, filled in as each is first met. */
	static uint8_t ops[UINT8_MAX + 1];
	uint8_t number = probe & 0xff;

	for (enum op op = 0; op < OP_COUNT && op_table[ops[number]].number != number; op++)
		ops[number] = (uint8_t)op;
	return op_table[ops[number]].number == number ? ops[number] : OP_COUNT;
}

/* The type of lock that a call's word, owner and kind come from, or LOCK_TYPE_COUNT for none. */
static enum lock_type type_read_by(enum op op)
{
	const struct op_info *info = &op_table[op];

	if (op_takes_mutex(op))
		return LOCK_MUTEX;
	if (info->action == ACTION_ACQUIRE && info->type == LOCK_SEM)
		return LOCK_SEM;
	if ((info->action == ACTION_ACQUIRE || info->action == ACTION_RELEASE) &&
	    glibc_layouts[info->type].has_word && lock_type_has_holder(info->type))
		return info->type;
	return LOCK_TYPE_COUNT;
}

/* The two probes that a free mutex meets read no more than they must. */
static struct lock_layout layout_read_by(enum op op, enum probe_role role)
{
	if (role == ROLE_SPIN_TRY && op == OP_MUTEX_LOCK)
		return (struct lock_layout){ .owner = GLIBC_MUTEX_OWNER };
	if (role != ROLE_CALL || type_read_by(op) == LOCK_TYPE_COUNT)
		return (struct lock_layout){ 0 };

	struct lock_layout layout = glibc_layouts[type_read_by(op)];

	layout.has_word &= op != OP_MUTEX_UNLOCK;
	return layout;
}

static char *number_fetch(unsigned int number)
{
	return mem_printf("\\%u", number);
}

static const char *lock_fetch(struct probe_context context)
{
	return context.lock_register ?: arch_host->fetch.arguments[0];
}

static const char *mutex_fetch(struct probe_context context)
{
	return context.arg_register ?: arch_host->fetch.arguments[1];
}

/* A field of the lock if it is needed, and otherwise a constant. */
static char *field_fetch(enum op op, struct probe_context context, bool is_needed,
			 unsigned int offset, unsigned int otherwise)
{
	if (!is_needed)
		return number_fetch(otherwise);
	return mem_printf("+%u(%s)", offset,
			  op_takes_mutex(op) ? mutex_fetch(context) : lock_fetch(context));
}

static char *stack_fetch(unsigned int offset)
{
	return mem_printf("$stack%zu", offset / sizeof(uint64_t));
}

static char *caller_fetch(struct probe_context context)
{
	if (!arch_host->fetch.link)
		return stack_fetch(context.frame_bytes);
	return context.is_link_saved ? stack_fetch(context.link_offset)
				     : mem_strdup(arch_host->fetch.link);
}

static char *arg_fetch(enum op op, enum probe_role role, struct probe_context context)
{
	if (context.has_arg)
		return number_fetch(context.arg);
	if (op == OP_FREE)
		return mem_printf("-8(%s)", lock_fetch(context));
	if (role == ROLE_CALL)
		return mem_strdup(op_takes_mutex(op) ? mutex_fetch(context) : FETCH_NOTHING);
	return mem_strdup(context.arg_register ?: arch_host->fetch.result);
}

char *probe_record_format(uint16_t probe, struct probe_context context)
{
	enum op op = probe_op(probe);
	enum probe_role role = probe_role(probe);
	AUTO_FREE char *arg = arg_fetch(op, role, context);
	unsigned int frame_bytes = MIN(context.frame_bytes, PROBE_MAX_FRAME_BYTES);

	if (role == ROLE_RETURN)
		return mem_printf("probe=\\%u:u16 arg=%s:x64 sp=%s:x64",
				  probe | PROBE_FRAME(RETURN_PROBE_BYTES - arch_host->call_bytes),
				  arg, arch_host->fetch.sp);

	struct lock_layout layout = layout_read_by(op, role);
	bool is_call = role == ROLE_CALL || role == ROLE_SPIN_TRY;
	bool acquires = is_call && op_table[op].action == ACTION_ACQUIRE;
	bool may_init = op_table[op].action == ACTION_INIT || op == OP_SPIN_UNLOCK_OR_INIT;
	bool is_free_at_zero = role == ROLE_CALL && type_read_by(op) == LOCK_SPIN &&
			       !arch_host->spinlock_counts_down;
	AUTO_FREE char *caller = acquires || may_init ? caller_fetch(context) : number_fetch(0);
	AUTO_FREE char *caller2 = acquires || may_init
					  ? stack_fetch(frame_bytes + arch_host->call_bytes +
							arch_host->small_frame_return)
					  : number_fetch(0);
	AUTO_FREE char *word =
		field_fetch(op, context, layout.has_word, 0,
			    is_call ? context.try_mask : context.frame_bytes - frame_bytes);
	AUTO_FREE char *owner = field_fetch(op, context, layout.owner, layout.owner, 0);
	AUTO_FREE char *kind = field_fetch(op, context, layout.kind, layout.kind,
					   is_free_at_zero ? 1 : context.try_won);

	return mem_printf("probe=\\%u:u16 lock=%s:x64 arg=%s:x64 sp=%s:x64 caller=%s:x64 "
			  "caller2=%s:x64 word=%s:u32 owner=%s:u32 kind=%s:u32",
			  probe | PROBE_FRAME(frame_bytes),
			  is_call ? lock_fetch(context) : FETCH_NOTHING, arg, arch_host->fetch.sp,
			  caller, caller2, word, owner, kind);
}

static void set_taken(struct event *event, uint32_t owner)
{
	event->flags |= EVENT_LOCK_TAKEN;
	event->lock.owner = glibc_owner_tid(owner);
}

static void decode_mutex(const struct probe_record *record, struct event *event)
{
	uint32_t kind = record->kind == GLIBC_KIND_DESTROYED ? 0 : record->kind;

	if ((kind & GLIBC_KIND_TYPE_MASK) == GLIBC_KIND_RECURSIVE)
		event->flags |= EVENT_MUTEX_RECURSIVE;
	if ((kind & GLIBC_KIND_TYPE_MASK) == GLIBC_KIND_ADAPTIVE)
		event->flags |= EVENT_MUTEX_ADAPTIVE;
	if (glibc_mutex_is_checked(kind))
		event->flags |= EVENT_MUTEX_CHECKED;
	if (event->op == OP_MUTEX_UNLOCK) {
		/* A holder has written its tid long before it unlocks. */
		if (record->owner && record->owner != GLIBC_OWNER_NOT_RECOVERABLE)
			set_taken(event, record->owner);
	} else if (glibc_word_is_tid(kind)) {
		/* A dead owner leaves only a mark there, and the next caller does not wait. */
		if (record->word & FUTEX_TID_MASK)
			set_taken(event, record->word & FUTEX_TID_MASK);
	} else if (kind & GLIBC_KIND_CEILING ? record->word & GLIBC_WORD_BELOW_CEILING
					     : record->word) {
		set_taken(event, record->owner);
	}
}

static void decode_call(const struct probe_record *record, struct event *event)
{
	if (op_takes_mutex(event->op))
		event->lock.mutex = record->arg;
	if (event->op == OP_FREE && record->lock)
		event->lock.size = glibc_block_size(record->arg);
	switch (type_read_by(event->op)) {
	case LOCK_MUTEX:
		decode_mutex(record, event);
		break;
	case LOCK_RWLOCK:
		if (record->word & GLIBC_RWLOCK_WRITE_LOCKED ||
		    record->word >> GLIBC_RWLOCK_READER_SHIFT)
			set_taken(event, record->owner);
		else if (!record->word && op_table[event->op].action == ACTION_ACQUIRE)
			event->flags |= EVENT_LOCK_FREE;
		if (op_table[event->op].is_read && record->kind == GLIBC_RWLOCK_PREFERS_WRITERS)
			event->flags |= EVENT_BEHIND_WRITERS;
		break;
	case LOCK_SPIN:
		if (record->kind ? record->word != 0 : (int32_t)record->word <= 0)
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

static bool is_probed(enum op op)
{
	return op_table[op].type != LOCK_FUTEX && op_table[op].type != LOCK_JOIN;
}

static bool is_known(enum op op, enum probe_role role)
{
	if (op == OP_COUNT || (op != OP_NONE && !is_probed(op)))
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

static bool has_won(const struct probe_record *record)
{
	return record->word ? (record->arg & record->word) == record->kind
			    : record->arg & PROBE_TRY_SUCCEEDED;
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
	event->lock.sp = record->sp + probe_frame_bytes(record->probe) +
			 (role == ROLE_EXIT ? record->word : 0) -
			 (role == ROLE_RETURN ? RETURN_PROBE_BYTES : 0);
	event->lock.owner = 0;
	event->lock.result = is_call ? 0 : (int32_t)record->arg;
	if (role == ROLE_CALL)
		decode_call(record, event);
	else if (role == ROLE_SPIN_TRY && !has_won(record))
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
