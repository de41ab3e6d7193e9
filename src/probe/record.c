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
	/* In x86's flags. */
	FLAG_ZERO = 0x40,
};

#define MUTEX_DESTROYED UINT32_MAX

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

struct fetches {
	const char *lock, *arg, *caller, *caller2;
	const struct layout *layout;
	/* The register that `layout` applies to. */
	const char *base;
};

static void choose_call_fetches(struct fetches *fetches, enum op op)
{
	enum lock_type type = type_read_by(op);

	if (op_takes_mutex(op))
		fetches->base = fetches->arg = cpu_facts.arguments[1];
	if (type != LOCK_TYPE_COUNT)
		fetches->layout = &layouts[type];
	if (op_table[op].action != ACTION_DESTROY)
		fetches->caller = "$stack0";
	/* C11 wraps only mutexes and conditions. */
	if (type == LOCK_MUTEX && op_table[op].action == ACTION_ACQUIRE)
		fetches->caller2 = "$stack2";
}

static char *field_fetch(const struct fetches *fetches, int offset)
{
	if (offset == NO_FIELD)
		return mem_strdup(FETCH_NOTHING);
	return mem_printf("+%d(%s)", offset, fetches->base);
}

char *probe_record_format(uint16_t probe)
{
	enum probe_role role = probe_role(probe);
	struct fetches fetches = {
		cpu_facts.arguments[0], FETCH_NOTHING, FETCH_NOTHING,
		FETCH_NOTHING,		&no_layout,    cpu_facts.arguments[0],
	};

	if (role == ROLE_RETURN)
		return mem_printf("probe=\\%u:u16 arg=%s:x64 sp=%s:x64", probe, cpu_facts.result,
				  cpu_facts.stack_pointer);
	if (role == ROLE_CALL) {
		choose_call_fetches(&fetches, probe_op(probe));
	} else if (role == ROLE_SPIN_TRY) {
		fetches.arg = cpu_facts.flags;
		fetches.caller = "$stack0";
	} else {
		fetches.lock = FETCH_NOTHING;
		fetches.arg = cpu_facts.result;
	}

	AUTO_FREE char *word = field_fetch(&fetches, fetches.layout->word);
	AUTO_FREE char *owner = field_fetch(&fetches, fetches.layout->owner);
	AUTO_FREE char *kind = field_fetch(&fetches, fetches.layout->kind);

	return mem_printf("probe=\\%u:u16 lock=%s:x64 arg=%s:x64 sp=%s:x64 caller=%s:x64 "
			  "caller2=%s:x64 word=%s:u32 owner=%s:u32 kind=%s:u32",
			  probe, fetches.lock, fetches.arg, cpu_facts.stack_pointer, fetches.caller,
			  fetches.caller2, word, owner, kind);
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

	event->flags |= type_flags[kind & MUTEX_TYPE_MASK];
	if (kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY)) {
		event->flags |= EVENT_MUTEX_CHECKED;
		/* A dead owner leaves only a mark in the word, and the next caller does not wait.
		 */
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
		return op == OP_SPIN_LOCK;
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
	event->flags = role == ROLE_SHARED_EXIT ? EVENT_SHARED_EXIT : 0;
	event->lock.address = is_call ? record->lock : 0;
	event->lock.mutex = 0;
	event->lock.sp = record->sp - (role == ROLE_RETURN ? sizeof(uint64_t) : 0);
	event->lock.owner = 0;
	event->lock.result = is_call ? 0 : (int32_t)record->arg;
	if (role == ROLE_CALL)
		decode_call(record, event);
	else if (role == ROLE_SPIN_TRY)
		event->flags = EVENT_SPIN_TRY | (record->arg & FLAG_ZERO ? 0 : EVENT_LOCK_TAKEN);
	return true;
}
