// SPDX-License-Identifier: GPL-2.0
#include "base/op.h"

const char *const lock_type_names[LOCK_TYPE_COUNT] = {
	[LOCK_MUTEX] = "mutex", [LOCK_RWLOCK] = "rwlock", [LOCK_SPIN] = "spin",
	[LOCK_COND] = "cond",	[LOCK_SEM] = "sem",	  [LOCK_BARRIER] = "barrier",
	[LOCK_FUTEX] = "futex", [LOCK_JOIN] = "join",	  [LOCK_FILE] = "file",
};

enum op op_of_acquire(enum lock_type type, bool is_read)
{
	static const enum op acquires[LOCK_TYPE_COUNT] = {
		[LOCK_MUTEX] = OP_MUTEX_LOCK, [LOCK_RWLOCK] = OP_RWLOCK_WRLOCK,
		[LOCK_SPIN] = OP_SPIN_LOCK,   [LOCK_COND] = OP_COND_WAIT,
		[LOCK_SEM] = OP_SEM_WAIT,     [LOCK_BARRIER] = OP_BARRIER_WAIT,
		[LOCK_FUTEX] = OP_FUTEX_WAIT, [LOCK_JOIN] = OP_JOIN,
		[LOCK_FILE] = OP_FILE_LOCK,
	};

	return type == LOCK_RWLOCK && is_read ? OP_RWLOCK_RDLOCK : acquires[type];
}

enum op op_of_try(enum lock_type type, bool is_read)
{
	if (type == LOCK_RWLOCK)
		return is_read ? OP_RWLOCK_TRYRDLOCK : OP_RWLOCK_TRYWRLOCK;
	return type == LOCK_SPIN ? OP_SPIN_TRYLOCK : OP_MUTEX_TRYLOCK;
}

enum op op_of_release(enum lock_type type)
{
	static const enum op releases[LOCK_TYPE_COUNT] = {
		[LOCK_MUTEX] = OP_MUTEX_UNLOCK, [LOCK_RWLOCK] = OP_RWLOCK_UNLOCK,
		[LOCK_SPIN] = OP_SPIN_UNLOCK,	[LOCK_COND] = OP_COND_SIGNAL,
		[LOCK_SEM] = OP_SEM_POST,	[LOCK_BARRIER] = OP_BARRIER_WAIT,
		[LOCK_FUTEX] = OP_FUTEX_WAKE,	[LOCK_JOIN] = OP_JOIN,
		[LOCK_FILE] = OP_FILE_UNLOCK,
	};

	return releases[type];
}

bool op_is_needed(enum op op, unsigned int types)
{
	if ((op == OP_COND_WAIT || op == OP_COND_TIMEDWAIT) && (types & LOCK_TYPE_BIT(LOCK_MUTEX)))
		return true;
	return types & LOCK_TYPE_BIT(op_table[op].type);
}
