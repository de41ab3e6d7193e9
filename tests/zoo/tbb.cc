// SPDX-License-Identifier: GPL-2.0
/* TBB's own workers idle beside the rounds, on the same value as a thread that wants a mutex. */
#include <oneapi/tbb/mutex.h>
#include <oneapi/tbb/rw_mutex.h>
#include <oneapi/tbb/spin_mutex.h>
#include <oneapi/tbb/task_group.h>

#include "rounds.h"

// NOLINTNEXTLINE(cert-err58-cpp): its constructor only zeroes it
static tbb::mutex the_mutex;
static tbb::rw_mutex the_rw_mutex;
static tbb::spin_mutex the_spin_mutex;

#define GUARDED(lock, body)                      \
	decltype(lock)::scoped_lock guard(lock); \
	body
#define WITH_MUTEX(body) GUARDED(the_mutex, body)
#define WITH_RW(body) GUARDED(the_rw_mutex, body)
#define WITH_SPIN(body) GUARDED(the_spin_mutex, body)
SIDES(mutex, WITH_MUTEX, WITH_MUTEX)
SIDES(rw, WITH_RW, WITH_RW)
SIDES(spin, WITH_SPIN, WITH_SPIN)

static void rouse_workers()
{
	tbb::task_group group;

	group.run([] {});
	group.wait();
}

int main(int argc, char **argv)
{
	static const kind kinds[] = { KIND(mutex), KIND(rw), KIND(spin), {} };

	rouse_workers();

	int status = play_rounds(argc, argv, kinds, nullptr);

	rouse_workers();
	return status;
}
