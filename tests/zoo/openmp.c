// SPDX-License-Identifier: GPL-2.0
/* Built for GCC's runtime and for LLVM's. A team of the runtime's own idles beside the rounds. */
#include <omp.h>

#include "rounds.h"

#define IN_SECTION(body) _Pragma("omp critical(section)") body
SIDES(critical, IN_SECTION, IN_SECTION)

static omp_lock_t the_lock;
#define WITH_LOCK(body) omp_set_lock(&the_lock), body, omp_unset_lock(&the_lock)
SIDES(lock, WITH_LOCK, WITH_LOCK)

static int count_team(void)
{
	int members = 0;

#pragma omp parallel num_threads(2) reduction(+ : members)
	members++;
	return members;
}

int main(int argc, char **argv)
{
	static const struct kind kinds[] = { KIND(critical), KIND(lock), { 0 } };

	omp_init_lock(&the_lock);
	return !count_team() || play_rounds(argc, argv, kinds, 0) || !count_team();
}
