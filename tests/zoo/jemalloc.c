// SPDX-License-Identifier: GPL-2.0
/* jemalloc asks an arena's hook for more memory while it holds that arena's lock. */
#include <jemalloc/jemalloc.h>

#include "rounds.h"

#define HUGE_BYTES (64 << 20)

static extent_hooks_t *default_hooks;
static __thread bool should_linger;
static int flags;
static void *volatile block;

static void *refuse_huge(extent_hooks_t *hooks, void *address, size_t size, size_t alignment,
			 bool *zero, bool *commit, unsigned int arena)
{
	(void)hooks;
	if (size < HUGE_BYTES)
		return default_hooks->alloc(default_hooks, address, size, alignment, zero, commit,
					    arena);
	if (should_linger)
		keep_lock();
	should_linger = false;
	return NULL;
}

#define HOLD_ARENA(body) should_linger = true, block = mallocx(HUGE_BYTES, flags)
#define WANT_ARENA(body) block = mallocx(HUGE_BYTES, flags), body
SIDES(arena, HOLD_ARENA, WANT_ARENA)

int main(int argc, char **argv)
{
	static const struct kind kinds[] = { KIND(arena), { NULL } };
	static extent_hooks_t own_hooks;
	extent_hooks_t *wanted = &own_hooks;
	unsigned int arena = 0;

	mallctl("arena.0.extent_hooks", &default_hooks, &(size_t){ sizeof(wanted) }, NULL, 0);
	own_hooks = *default_hooks;
	own_hooks.alloc = refuse_huge;
	mallctl("arenas.create", &arena, &(size_t){ sizeof(arena) }, &wanted, sizeof(wanted));
	flags = MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE;
	return play_rounds(argc, argv, kinds, NULL);
}
