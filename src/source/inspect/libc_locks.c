// SPDX-License-Identifier: GPL-2.0
/*
 * The locks that glibc keeps for itself. Those of streams name their owner. The others do not, but
 * only a thread that is inside a call to the library can hold one.
 */
#include <string.h>

#include "locks/roles.h"
#include "source/inspect/sight.h"

static const char *function_of(const struct inspector *inspector, const struct library_call *call)
{
	return spaces_symbol(inspector->names, call->entry) ?: "";
}

bool waits_inside_libc(const struct inspector *inspector, const struct sight *sight)
{
	return sight->state == THREAD_WAITING && sight->lock.type == LOCK_FUTEX &&
	       !sight->sleep.definition && sight->library_call_count &&
	       sight->library_calls[0].is_innermost &&
	       strcmp(function_of(inspector, &sight->library_calls[0]), "syscall") != 0;
}

/* A call under way in which the thread may have taken the waiter's lock, or NULL. */
static const struct library_call *locking_call(const struct inspector *inspector,
					       const struct sight *sight,
					       const struct sight *waiter)
{
	bool waits_too = sight->state == THREAD_WAITING && sight->lock.id == waiter->lock.id;

	for (size_t i = waits_too; i < sight->library_call_count; i++) {
		if (!roles_keeps_no_lock(function_of(inspector, &sight->library_calls[i])))
			return &sight->library_calls[i];
	}
	return NULL;
}

struct suspects {
	size_t count;
	const struct sight *any;
	/* In the very function that the waiter has called. */
	const struct sight *alike;
	/* It waits for the lock in a signal handler. */
	const struct sight *interrupted;
	/* Some thread could be anywhere. */
	bool has_unseen;
};

static struct suspects find_suspects(const struct inspector *inspector, const struct sight *waiter)
{
	const char *wanted = function_of(inspector, &waiter->library_calls[0]);
	struct suspects suspects = { .has_unseen = !waiter->process->is_whole };

	for (size_t i = 0; i < waiter->process->count; i++) {
		const struct sight *sight = waiter->process->threads[i];
		const struct library_call *call = locking_call(inspector, sight, waiter);

		suspects.has_unseen |= !sight->is_steady || sight->descriptor == UNKNOWN ||
				       names_stack(inspector->names, sight->stack).cut;
		if (!call)
			continue;
		suspects.count++;
		suspects.any = sight;
		if (call->is_interrupted && sight->lock.id == waiter->lock.id)
			suspects.interrupted = suspects.interrupted ?: sight;
		else if (*wanted && !strcmp(function_of(inspector, call), wanted))
			suspects.alike = sight;
	}
	return suspects;
}

void libc_lock_find_holder(const struct inspector *inspector, const struct sight *waiter,
			   struct seen_thread *thread)
{
	uint64_t descriptor;

	if (waiter->call.value != WORD_CONTENDED || !waiter->words[0])
		return;
	memcpy(&descriptor, (const char *)waiter->words + GLIBC_STREAM_OWNER, sizeof(descriptor));

	const struct sight *owner = sight_of_descriptor(waiter->process, descriptor);

	if (owner)
		hang_add_holder(thread, (struct holder){ sight_actor(inspector, owner) });
	if (owner || !waiter->is_still)
		return;

	struct suspects suspects = find_suspects(inspector, waiter);

	if (suspects.interrupted && !suspects.alike)
		hang_add_holder(thread,
				(struct holder){ sight_actor(inspector, suspects.interrupted),
						 HOLDER_INTERRUPTED });
	else if (suspects.alike || (suspects.count == 1 && !suspects.has_unseen))
		hang_add_holder(
			thread,
			(struct holder){ sight_actor(inspector, suspects.alike ?: suspects.any),
					 .evidence = EVIDENCE_LIKELY });
	else if (!suspects.count && !suspects.has_unseen)
		hang_add_holder(thread, holder_outside(inspector, waiter, 0));
}
