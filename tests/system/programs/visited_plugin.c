// SPDX-License-Identifier: GPL-2.0
/* A library that locks in its constructor. */
#include "sample.h"

static pthread_mutex_t plugin_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void start(void)
{
	for (int i = 0; i < 77; i++) {
		must(pthread_mutex_lock(&plugin_lock));
		must(pthread_mutex_unlock(&plugin_lock));
	}
}
