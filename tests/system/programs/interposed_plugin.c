// SPDX-License-Identifier: GPL-2.0
/* A library for dlopen(), or for LD_PRELOAD, where it counts the unlocks that reach it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;
static int unlocks;

void take_in_plugin(void);

void take_in_plugin(void)
{
	if (!pthread_mutex_lock(&plugin_lock))
		pthread_mutex_unlock(&plugin_lock);
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	int (*next)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_unlock");

	unlocks++;
	return next(mutex);
}

__attribute__((destructor)) static void tell(void)
{
	if (unlocks)
		printf("plugin_unlocks=%d\n", unlocks);
}
