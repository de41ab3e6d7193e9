// SPDX-License-Identifier: GPL-2.0
/*
 * stale_holds CASE: holds that end, or go on, without their holder's unlock.
 *
 * In "passed", "passed_among" and "overwritten", main's read lock ends behind its back, and it then
 * waits to write behind a slow reader. That is no deadlock. In "upgrade" it still reads, so it is.
 * In "fork" and "fork_read" a child waits for ever for its copy of a lock that a thread had.
 * In "inherited" the child unlocks what the thread that forked it had.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "sample.h"

/* Longer than splat watches a thread that waits for itself. */
#define SLOW_NS (1400 * MS)

static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_lock, has_forked;
static bool uses_table;

static SITE void read_slowly(__attribute__((unused)) struct thread *self)
{
	must(pthread_rwlock_rdlock(&table_lock));
	has_lock = true;
	sleep_for(SLOW_NS);
	must(pthread_rwlock_unlock(&table_lock));
}

static void unlock_table(__attribute__((unused)) struct thread *self)
{
	must(pthread_rwlock_unlock(&table_lock));
}

static SITE void read_and_pass_on(void)
{
	struct thread heir = { 0 };

	must(pthread_rwlock_rdlock(&table_lock));
	thread_start(&heir, "heir", unlock_table);
	threads_join(&heir, 1);
}

static void write_behind_reader(const char *how)
{
	struct thread reader = { 0 };

	if (!strcmp(how, "passed"))
		read_and_pass_on();
	else if (strcmp(how, "passed_among") != 0)
		must(pthread_rwlock_rdlock(&table_lock));
	if (!strcmp(how, "overwritten"))
		table_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
	thread_start(&reader, "reader", read_slowly);
	await(has_lock);
	if (!strcmp(how, "passed_among"))
		read_and_pass_on();
	must(pthread_rwlock_wrlock(&table_lock));
	must(pthread_rwlock_unlock(&table_lock));
	threads_join(&reader, 1);
	report("finished", 1);
}

static SITE void hold_across_fork(__attribute__((unused)) struct thread *self)
{
	must(uses_table ? pthread_rwlock_rdlock(&table_lock) : pthread_mutex_lock(&log_lock));
	has_lock = true;
	await(has_forked);
	must(uses_table ? pthread_rwlock_unlock(&table_lock) : pthread_mutex_unlock(&log_lock));
	pause();
}

static void fork_beside_holder(void)
{
	static struct thread holder;

	thread_start(&holder, "holder", hold_across_fork);
	report_thread(&holder);
	await(has_lock);
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		must(uses_table ? pthread_rwlock_wrlock(&table_lock)
				: pthread_mutex_lock(&log_lock));
		_exit(EXIT_FAILURE);
	}
	has_forked = true;
	wait(NULL);
}

static void unlock_on_both_sides(void)
{
	must(pthread_mutex_lock(&log_lock));
	must(pthread_rwlock_rdlock(&table_lock));

	pid_t child = fork();

	must(pthread_rwlock_unlock(&table_lock));
	must(pthread_mutex_unlock(&log_lock));
	if (child)
		wait(NULL);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return EXIT_FAILURE;
	uses_table = !strcmp(argv[1], "fork_read");
	if (!strncmp(argv[1], "fork", 4))
		fork_beside_holder();
	else if (!strcmp(argv[1], "inherited"))
		unlock_on_both_sides();
	else
		write_behind_reader(argv[1]);
	return EXIT_SUCCESS;
}
