// SPDX-License-Identifier: GPL-2.0
/* The least that a library can do to time holds: it reads the clock at each lock and unlock. */
#include <dlfcn.h>
#include <pthread.h>

#include "arch/arch.h"

static int (*real_lock)(pthread_mutex_t *mutex), (*real_unlock)(pthread_mutex_t *mutex);
static __thread __attribute__((tls_model("initial-exec"))) volatile uint64_t since, held;

__attribute__((constructor)) static void find_real(void)
{
	real_lock = dlsym(RTLD_NEXT, "pthread_mutex_lock");
	real_unlock = dlsym(RTLD_NEXT, "pthread_mutex_unlock");
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
	int result = real_lock(mutex);

	since = arch_ticks();
	return result;
}

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
	held = arch_ticks() - since;
	return real_unlock(mutex);
}
