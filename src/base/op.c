// SPDX-License-Identifier: GPL-2.0
#include "base/op.h"

const char *const lock_type_names[LOCK_TYPE_COUNT] = {
	[LOCK_MUTEX] = "mutex", [LOCK_RWLOCK] = "rwlock", [LOCK_SPIN] = "spin",
	[LOCK_COND] = "cond",	[LOCK_SEM] = "sem",	  [LOCK_BARRIER] = "barrier",
	[LOCK_FUTEX] = "futex", [LOCK_JOIN] = "join",
};

bool op_is_needed(enum op op, unsigned int types)
{
	if ((op == OP_COND_WAIT || op == OP_COND_TIMEDWAIT) && (types & LOCK_TYPE_BIT(LOCK_MUTEX)))
		return true;
	return types & LOCK_TYPE_BIT(op_table[op].type);
}
