// SPDX-License-Identifier: GPL-2.0
/*
 * churn [MICROSECONDS [spin]]: chains of threads, each made by the one before, so that an attach
 * meets threads that inherit some, all or none of its events. Each sleeps or spins that long
 * (1000). Once the file "gate" exists, each of the next threads takes churn_lock ten times.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHAINS 8
#define LOCKING_THREADS 50
#define PAIRS_EACH 10

static pthread_mutex_t churn_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t chain_ended;
static long pause_us = 1000;
static bool spins;

static long now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void pass_time(void)
{
	long end_us = now_us() + pause_us;

	if (!spins)
		usleep((useconds_t)pause_us);
	while (now_us() < end_us)
		continue;
}

static void *link_main(void *left);

static void start_link(long left)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, link_main, (void *)left) || pthread_detach(thread))
		exit(1);
}

static void *link_main(void *context)
{
	long left = (long)context;

	pass_time();
	if (!access("gate", F_OK)) {
		for (int i = 0; i < PAIRS_EACH; i++) {
			pthread_mutex_lock(&churn_lock);
			pthread_mutex_unlock(&churn_lock);
		}
		left--;
	}
	if (left)
		start_link(left);
	else
		sem_post(&chain_ended);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		pause_us = strtol(argv[1], NULL, 10);
	spins = argc > 2;
	sem_init(&chain_ended, 0, 0);
	for (int i = 0; i < CHAINS; i++)
		start_link(LOCKING_THREADS);
	printf("ready=%d\n", getpid());
	fflush(stdout);
	for (int i = 0; i < CHAINS; i++)
		sem_wait(&chain_ended);
	printf("churn_lock.acquisitions=%d\n", CHAINS * LOCKING_THREADS * PAIRS_EACH);
	printf("churn_lock.releases=%d\n", CHAINS * LOCKING_THREADS * PAIRS_EACH);
	return 0;
}
