// SPDX-License-Identifier: GPL-2.0
/* A signal interrupts a function that has no frame of its own, and its handler waits for a mutex.
 */
#include <signal.h>

#include "sample.h"

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_spinning, is_done;

static SITE void on_signal(int number)
{
	(void)number;
	must(pthread_mutex_lock(&the_lock));
	must(pthread_mutex_unlock(&the_lock));
	is_done = true;
}

static SITE void spin_in_leaf(void)
{
	while (!is_done)
		is_spinning = true;
}

static SITE void *call_leaf(void *unused)
{
	spin_in_leaf();
	report("done", is_done);
	return unused;
}

int main(void)
{
	pthread_t thread;

	must(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL));
	must(pthread_mutex_lock(&the_lock));
	must(pthread_create(&thread, NULL, call_leaf, NULL));
	await(is_spinning);
	must(pthread_kill(thread, SIGUSR1));
	await(__atomic_load_n(&the_lock.__data.__lock, __ATOMIC_RELAXED) == 2);
	sleep_for(400 * MS);
	must(pthread_mutex_unlock(&the_lock));
	must(pthread_join(thread, NULL));
	return 0;
}
