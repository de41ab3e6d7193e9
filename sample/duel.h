/* SPDX-License-Identifier: GPL-2.0 */
/* The stage for samples in which a thread "waiter" wants the_lock while "holder" has it. */
#pragma once

#include "sample.h"

static pthread_mutex_t the_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread holder, waiter;
static atomic_bool is_taken;

/* The holder calls this once it has the lock. */
static inline void let_waiter_queue(void)
{
	is_taken = true;
	await(is_blocked(&waiter));
}

static SITE void want_lock(struct thread *self)
{
	await(is_taken);
	must(timed(self, pthread_mutex_lock(&the_lock)));
	must(pthread_mutex_unlock(&the_lock));
}

static inline void run_duel(void (*hold)(struct thread *self), void (*want)(struct thread *self))
{
	pass_gate();
	thread_start(&waiter, "waiter", want);
	thread_start(&holder, "holder", hold);
	threads_join(&holder, 1);
	threads_join(&waiter, 1);
	report_thread(&holder);
	report_thread(&waiter);
}
