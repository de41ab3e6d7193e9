/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The stage for one library's locks. "PROGRAM KIND" has holder_KIND keep the lock while victim_KIND
 * wants it, round after round, beside a pool that waits for work. It prints waits and wait_ns.
 * "PROGRAM KIND N" takes the free lock N times instead, and prints pair_ps.
 */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

struct kind {
	const char *name;
	void (*holder)(void);
	void (*victim)(void);
};

/* How the pool sleeps, and is told to end. NULL stands for a pthread condition. */
struct pool {
	void (*sleep)(void);
	void (*dismiss)(void);
};

/* What the holder does with the lock, and what the victim does when it has got it. */
void keep_lock(void);
void got_lock(void);
/* `kinds` ends with an empty row. Returns the exit status. */
int play_rounds(int argc, char **argv, const struct kind *kinds, const struct pool *pool);

#ifdef __cplusplus
}
#endif

#define POOL_THREADS 2

/* Each way is a macro that runs its argument under the lock. The last statement bars a tail call.
 */
#define SIDES(kind, HOLDERS_WAY, VICTIMS_WAY)                     \
	static __attribute__((noinline)) void holder_##kind(void) \
	{                                                         \
		{                                                 \
			HOLDERS_WAY(keep_lock());                 \
		}                                                 \
		__asm__ volatile("");                             \
	}                                                         \
	static __attribute__((noinline)) void victim_##kind(void) \
	{                                                         \
		{                                                 \
			VICTIMS_WAY(got_lock());                  \
		}                                                 \
		__asm__ volatile("");                             \
	}

/* clang-format off */
#define KIND(kind) { #kind, holder_##kind, victim_##kind }
/* clang-format on */
