// SPDX-License-Identifier: GPL-2.0
/*
 * condition [IDLE_MS [QUEUE_MS]]: a consumer sleeps on not_empty (200 ms), which is no wait for
 * queue_lock. The producer then signals but keeps the mutex (100 ms), which is.
 */
#include "sample.h"

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER;
static int items, condition_waits;

static SITE void consume(struct thread *self)
{
	must(pthread_mutex_lock(&queue_lock));
	for (; !items; condition_waits++)
		must(timed(self, pthread_cond_wait(&not_empty, &queue_lock)));
	items--;
	must(pthread_mutex_unlock(&queue_lock));
}

static uint64_t signalled_ns;

/* Returns when the consumer was woken, and had only the mutex left to wait for. */
static SITE uint64_t produce(const struct thread *consumer, uint64_t keep_ns)
{
	must(pthread_mutex_lock(&queue_lock));
	items++;
	signalled_ns = now_ns();
	must(pthread_cond_signal(&not_empty));
	await(is_blocked(consumer));
	uint64_t queued_ns = now_ns();

	sleep_for(keep_ns);
	must(pthread_mutex_unlock(&queue_lock));
	return queued_ns;
}

int main(int argc, char **argv)
{
	static struct thread consumer;

	pass_gate();
	thread_start(&consumer, "consumer", consume);
	await(is_blocked(&consumer));
	sleep_for(argument(argc, argv, 1, 200) * MS);
	uint64_t queued_ns = produce(&consumer, argument(argc, argv, 2, 100) * MS);

	threads_join(&consumer, 1);
	report("queue_lock.attempts", 2 + condition_waits);
	report("queue_lock.acquisitions", 2 + condition_waits);
	report("queue_lock.releases", 2 + condition_waits);
	report("queue_lock.contended", 1);
	report("idle_ns", queued_ns - consumer.asked_ns);
	report("wait_ns", consumer.answered_ns - queued_ns);
	report("since_signal_ns", consumer.answered_ns - signalled_ns);
	return 0;
}
