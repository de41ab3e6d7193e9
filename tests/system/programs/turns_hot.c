// SPDX-License-Identifier: GPL-2.0
/*
 * Takes calm_lock 100 times at the gate. Once the file "heat" exists, a thread takes hot_lock flat
 * out, and another waits for stuck_lock from then on. Once "stall" exists, the first stops, and a
 * third waits for late_lock. With "bursts" the first is hot for only 30 ms of every 150, and with
 * "early" the second waits from the gate on.
 */
#include "sample.h"

static pthread_mutex_t calm_lock = PTHREAD_MUTEX_INITIALIZER, hot_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t stuck_lock = PTHREAD_MUTEX_INITIALIZER,
		       late_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool must_cool;
static bool has_bursts;

static void await_file(const char *path)
{
	while (access(path, F_OK))
		usleep(2000);
}

static void take(pthread_mutex_t *lock)
{
	must(pthread_mutex_lock(lock));
	must(pthread_mutex_unlock(lock));
}

static void hammer(struct thread *self)
{
	(void)self;
	while (!must_cool) {
		for (uint64_t end_ns = now_ns() + 30 * MS; now_ns() < end_ns;)
			take(&hot_lock);
		if (has_bursts)
			sleep_for(120 * MS);
	}
}

static void get_stuck(struct thread *self)
{
	(void)self;
	take(&stuck_lock);
}

static void come_late(struct thread *self)
{
	(void)self;
	take(&late_lock);
}

int main(int argc, char **argv)
{
	static struct thread hot[1], stuck[1], late[1];
	bool is_early = argc > 1 && !strcmp(argv[1], "early");

	has_bursts = argc > 1 && !strcmp(argv[1], "bursts");
	pass_gate();
	for (int i = 0; i < 100; i++)
		take(&calm_lock);
	must(pthread_mutex_lock(&stuck_lock));
	if (is_early)
		threads_start(stuck, 1, "stuck", get_stuck);
	await_file("heat");
	if (!is_early)
		threads_start(stuck, 1, "stuck", get_stuck);
	threads_start(hot, 1, "hot", hammer);
	await_file("stall");
	must_cool = true;
	must(pthread_mutex_lock(&late_lock));
	threads_start(late, 1, "late", come_late);
	usleep(200000);
	must(pthread_mutex_unlock(&late_lock));
	must(pthread_mutex_unlock(&stuck_lock));
	threads_join(late, 1);
	threads_join(stuck, 1);
	threads_join(hot, 1);
	return 0;
}
