// SPDX-License-Identifier: GPL-2.0
/*
 * cancel: threads are cancelled inside each call that waits and is a cancellation point. Their
 * destructors must run, or the mutex stays locked; a return probe on such a call prevents that.
 */
#include <atomic>
#include <cstdio>
#include <mutex>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

std::mutex guarded_lock;

namespace
{
pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;
sem_t never_posted;
const timespec far_off = { 0x7fffffff, 0 };
std::atomic<int> entered, destructors;

struct Witness {
	~Witness()
	{
		destructors++;
	}
};

using Wait = int (*)(pthread_mutex_t *);

constexpr Wait waits[] = {
	[](pthread_mutex_t *mutex) { return pthread_cond_wait(&never_signalled, mutex); },
	[](pthread_mutex_t *mutex) {
		return pthread_cond_timedwait(&never_signalled, mutex, &far_off);
	},
	[](pthread_mutex_t *mutex) {
		return pthread_cond_clockwait(&never_signalled, mutex, CLOCK_MONOTONIC, &far_off);
	},
	[](pthread_mutex_t *) { return sem_wait(&never_posted); },
	[](pthread_mutex_t *) { return sem_timedwait(&never_posted, &far_off); },
};

void *wait_for_ever(void *wait)
{
	Witness witness;
	std::lock_guard<std::mutex> guard(guarded_lock);

	entered++;
	for (;;)
		(*static_cast<Wait *>(wait))(guarded_lock.native_handle());
}
} // namespace

int main()
{
	int cancelled = 0;

	sem_init(&never_posted, 0, 0);
	for (Wait wait : waits) {
		pthread_t thread;

		pthread_create(&thread, nullptr, wait_for_ever, &wait);
		while (entered == cancelled)
			usleep(1000);
		/* Asleep by now or not, it acts on the request inside the call. */
		usleep(5000);
		pthread_cancel(thread);
		pthread_join(thread, nullptr);
		cancelled++;
		if (!guarded_lock.try_lock())
			break;
		guarded_lock.unlock();
	}
	std::printf("cancelled=%d\ndestructors=%d\n", cancelled, destructors.load());
	return destructors == cancelled ? 0 : 1;
}
