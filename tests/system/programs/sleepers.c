// SPDX-License-Identifier: GPL-2.0
/* sleepers futex | futex_wait | futex_waitv | robust | stdio | file: one wait for an uncounted
 * lock. sleepers pool: waits for work, on a counter. */
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "sample.h"

/* These are newer than the headers. The numbers are the same on all CPUs. */
#define CALL_FUTEX_WAITV 449
#define CALL_FUTEX_WAIT 455
#define PRIVATE_U32 (2 | FUTEX_PRIVATE_FLAG)
#define ROBUST_UNLOCK 512

#define HOLD_NS (100 * MS)
#define CONTENDED 2

static const char *mode;
static atomic_uint the_word = CONTENDED;
static pthread_mutex_t the_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct thread waiter, other_waiter;

static SITE void want_word(struct thread *self)
{
	uint64_t vector[] = { CONTENDED, (uintptr_t)&the_word, PRIVATE_U32 };
	long result;

	self->asked_ns = now_ns();
	if (!strcmp(mode, "futex_wait"))
		result = syscall(CALL_FUTEX_WAIT, &the_word, (long)CONTENDED, (long)UINT32_MAX,
				 PRIVATE_U32, NULL, 0);
	else if (!strcmp(mode, "futex_waitv"))
		result = syscall(CALL_FUTEX_WAITV, vector, 1, 0, NULL, 0);
	else
		result = syscall(SYS_futex, &the_word, FUTEX_WAIT_PRIVATE, CONTENDED, NULL);
	self->answered_ns = now_ns();
	if (result < 0 && errno == ENOSYS) {
		report("unsupported", 1);
		exit(EXIT_SUCCESS);
	}
}

static SITE void keep_word(void)
{
	void *pending = NULL;
	int flags = strcmp(mode, "robust") ? 0 : ROBUST_UNLOCK;

	thread_start(&waiter, "waiter", want_word);
	await(is_blocked(&waiter));
	sleep_for(HOLD_NS);
	if (syscall(SYS_futex, &the_word, FUTEX_WAKE_PRIVATE | flags, 1, NULL, &pending, 0) < 0) {
		report("unsupported", 1);
		exit(EXIT_SUCCESS);
	}
}

static SITE void want_stream(struct thread *self)
{
	must(timed(self, fflush(stderr)));
}

static SITE void want_mutex(struct thread *self)
{
	must(timed(self, pthread_mutex_lock(&the_mutex)));
	must(pthread_mutex_unlock(&the_mutex));
}

/* A counted lock is waited for at the same time. */
static SITE void keep_stream(void)
{
	flockfile(stderr);
	must(pthread_mutex_lock(&the_mutex));
	thread_start(&waiter, "waiter", want_stream);
	thread_start(&other_waiter, "other", want_mutex);
	await(is_blocked(&waiter) && is_blocked(&other_waiter));
	sleep_for(HOLD_NS);
	must(pthread_mutex_unlock(&the_mutex));
	sleep_for(3 * HOLD_NS);
	funlockfile(stderr);
	threads_join(&other_waiter, 1);
	report_thread(&other_waiter);
}

static SITE void want_file(struct thread *self)
{
	int fd = open("the_file", O_RDWR);

	must(timed(self, flock(fd, LOCK_EX)));
	sleep_for(HOLD_NS);
}

/* The holder is a child process, which lets go a while after its parent closes a pipe. */
static SITE void keep_file(void)
{
	int taken[2], wanted[2];
	char byte;

	must(pipe(taken) || pipe(wanted));

	pid_t child = fork();

	if (!child) {
		int fd = open("the_file", O_RDWR | O_CREAT, 0600);

		must(flock(fd, LOCK_EX) || close(taken[1]) || close(wanted[1]));
		must((int)read(wanted[0], &byte, 1));
		sleep_for(HOLD_NS);
		must(flock(fd, LOCK_UN));
		sleep_for(HOLD_NS);
		_exit(EXIT_SUCCESS);
	}
	report("holder", child);
	must(close(taken[1]) || read(taken[0], &byte, 1));
	thread_start(&waiter, "waiter", want_file);
	await(is_blocked(&waiter));
	must(close(wanted[1]) || wait(NULL) != child);
}

static atomic_uint generation = 40;

static SITE void await_jobs(struct thread *self)
{
	self->asked_ns = now_ns();
	for (unsigned int seen; (seen = generation) < 45;)
		syscall(SYS_futex, &generation, FUTEX_WAIT_PRIVATE, seen, NULL);
}

static SITE void post_jobs(void)
{
	thread_start(&waiter, "waiter", await_jobs);
	while (generation < 45) {
		await(is_blocked(&waiter));
		sleep_for(HOLD_NS / 2);
		generation++;
		syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE, 1, NULL);
	}
}

int main(int argc, char **argv)
{
	mode = argc > 1 ? argv[1] : "";
	if (!strcmp(mode, "stdio"))
		keep_stream();
	else if (!strcmp(mode, "file"))
		keep_file();
	else if (!strcmp(mode, "pool"))
		post_jobs();
	else
		keep_word();
	threads_join(&waiter, 1);
	report_thread(&waiter);
	return EXIT_SUCCESS;
}
