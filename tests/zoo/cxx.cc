// SPDX-License-Identifier: GPL-2.0
/* Locks that are all in headers: boost's, and those that one makes of C++20's waits. */
#include <atomic>
#include <boost/thread/shared_mutex.hpp>
#include <semaphore>

#include "rounds.h"

static boost::shared_mutex *shared;
#define WRITING(body) shared->lock(), body, shared->unlock()
#define READING(body) shared->lock_shared(), body, shared->unlock_shared()
SIDES(boost, WRITING, READING)

static std::binary_semaphore token{ 1 };
#define WITH_TOKEN(body) token.acquire(), body, token.release()
SIDES(semaphore, WITH_TOKEN, WITH_TOKEN)

/* The library sleeps on an int itself, and for a bool on a word in a table of its own. */
static std::atomic<int> int_word, is_dismissed;
static std::atomic<bool> bool_word;
#define WITH_WORD(word, body)         \
	while ((word).exchange(true)) \
		(word).wait(true);    \
	body, (word) = false, (word).notify_one()
#define WITH_INT(body) WITH_WORD(int_word, body)
#define WITH_BOOL(body) WITH_WORD(bool_word, body)
SIDES(atomic_int, WITH_INT, WITH_INT)
SIDES(atomic_bool, WITH_BOOL, WITH_BOOL)

// NOLINTNEXTLINE(bugprone-exception-escape): an exception should end the test
int main(int argc, char **argv)
{
	static const kind kinds[] = {
		KIND(boost), KIND(semaphore), KIND(atomic_int), KIND(atomic_bool), {}
	};
	static const pool idlers = { [] { is_dismissed.wait(0); },
				     [] { is_dismissed = 1, is_dismissed.notify_all(); } };

	shared = new boost::shared_mutex;
	return play_rounds(argc, argv, kinds, &idlers);
}
