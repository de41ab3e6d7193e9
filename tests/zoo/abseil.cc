// SPDX-License-Identifier: GPL-2.0
#include <absl/synchronization/mutex.h>

#include "rounds.h"

// NOLINTNEXTLINE(cert-err58-cpp): their constructor is constexpr
static absl::Mutex the_mutex{ absl::kConstInit }, queue_mutex{ absl::kConstInit };
static bool is_dismissed;

#define WITH_MUTEX(body)                   \
	absl::MutexLock guard(&the_mutex); \
	body
SIDES(mutex, WITH_MUTEX, WITH_MUTEX)

/* This sleeps in the same function as a thread that wants the mutex. */
static void await_dismissal()
{
	absl::MutexLock guard(&queue_mutex, absl::Condition(&is_dismissed));
}

static void dismiss()
{
	absl::MutexLock guard(&queue_mutex);

	is_dismissed = true;
}

int main(int argc, char **argv)
{
	static const kind kinds[] = { KIND(mutex), {} };
	static const pool idlers = { await_dismissal, dismiss };

	absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
	return play_rounds(argc, argv, kinds, &idlers);
}
