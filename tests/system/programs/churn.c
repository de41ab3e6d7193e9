// SPDX-License-Identifier: GPL-2.0
/*
 * churn: a chain of threads, each made by the one before, so that an attach meets threads that
 * inherit some, all or none of its events. Once the file "gate" exists, each of the next threads
 * takes churn_lock ten times.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHAINS 8
#define LOCKING_THREADS 50
#define PAIRS_EACH 10

static pthread_mutex_t churn_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t chain_ended;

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

	usleep(1000);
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

int main(void)
{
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
