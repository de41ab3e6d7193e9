// SPDX-License-Identifier: GPL-2.0
/*
 * Goes down each path of pthread_mutex_lock, for every type of mutex: free before there are threads
 * and after, locked again by its holder, and held by another thread.
 */
#include "sample.h"

#define ROUNDS 20

static pthread_mutex_t normal, recursive, errorcheck, adaptive, robust, inheriting;

static struct subject {
	const char *name;
	pthread_mutex_t *mutex;
	int type, robustness, protocol;
	_Atomic long acquisitions, failures;
} subjects[] = {
	{ .name = "normal", .mutex = &normal },
	{ .name = "recursive", .mutex = &recursive, .type = PTHREAD_MUTEX_RECURSIVE },
	{ .name = "errorcheck", .mutex = &errorcheck, .type = PTHREAD_MUTEX_ERRORCHECK },
	{ .name = "adaptive", .mutex = &adaptive, .type = PTHREAD_MUTEX_ADAPTIVE_NP },
	{ .name = "robust", .mutex = &robust, .robustness = PTHREAD_MUTEX_ROBUST },
	{ .name = "inheriting", .mutex = &inheriting, .protocol = PTHREAD_PRIO_INHERIT },
};

#define SUBJECTS_END (subjects + sizeof(subjects) / sizeof(*subjects))

static void init(struct subject *subject)
{
	pthread_mutexattr_t attributes;

	must(pthread_mutexattr_init(&attributes));
	must(pthread_mutexattr_settype(&attributes, subject->type));
	must(pthread_mutexattr_setrobust(&attributes, subject->robustness));
	must(pthread_mutexattr_setprotocol(&attributes, subject->protocol));
	must(pthread_mutex_init(subject->mutex, &attributes));
}

static SITE bool take(struct subject *subject)
{
	bool has_it = !pthread_mutex_lock(subject->mutex);

	subject->acquisitions += has_it;
	subject->failures += !has_it;
	return has_it;
}

static void *use_alone(void *argument)
{
	struct subject *subject = argument;
	bool may_relock = subject->type == PTHREAD_MUTEX_RECURSIVE ||
			  subject->type == PTHREAD_MUTEX_ERRORCHECK;

	for (int i = 0; i < ROUNDS; i++) {
		take(subject);
		if (may_relock && take(subject))
			must(pthread_mutex_unlock(subject->mutex));
		must(pthread_mutex_unlock(subject->mutex));
	}
	return NULL;
}

/* The other thread waits once, and then has the mutex to itself. */
static void contend(struct subject *subject)
{
	const int *word = &subject->mutex->__data.__lock;
	pthread_t thread;

	take(subject);

	int without_waiters = *word;

	must(pthread_create(&thread, NULL, use_alone, subject));
	while (__atomic_load_n(word, __ATOMIC_RELAXED) == without_waiters)
		sleep_for(MS);
	sleep_for(5 * MS);
	must(pthread_mutex_unlock(subject->mutex));
	must(pthread_join(thread, NULL));
}

int main(void)
{
	for (struct subject *subject = subjects; subject < SUBJECTS_END; subject++) {
		init(subject);
		use_alone(subject);
	}
	for (struct subject *subject = subjects; subject < SUBJECTS_END; subject++) {
		long failures;

		contend(subject);
		failures = subject->failures;
		printf("%1$s.attempts=%2$ld\n%1$s.acquisitions=%3$ld\n%1$s.releases=%3$ld\n"
		       "%1$s.failures=%4$ld\n%1$s.contended=1\n",
		       subject->name, subject->acquisitions + failures, (long)subject->acquisitions,
		       failures);
	}
	return 0;
}
