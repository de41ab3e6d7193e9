// SPDX-License-Identifier: GPL-2.0
/*
 * own_lock counts [N] | leave | retake | stdio | forward | hot: a home-made latch, taken through
 * functions of each shape. own_lock recursive | condition | reuse: a home-made lock around a mutex.
 */
#include <setjmp.h>

#include "sample.h"

struct latch {
	atomic_bool is_taken;
	pthread_mutex_t guard;
};

static struct latch the_latch = { .guard = PTHREAD_MUTEX_INITIALIZER };
static __thread jmp_buf *way_out;
static atomic_int polls;

SITE bool latch_try(struct latch *latch)
{
	must(pthread_mutex_lock(&latch->guard));

	bool is_had = !atomic_exchange(&latch->is_taken, true);

	must(pthread_mutex_unlock(&latch->guard));
	return is_had;
}

SITE void latch_poll(struct latch *latch)
{
	for (; !latch_try(latch); polls++) {
		if (way_out)
			longjmp(*way_out, 1);
		sleep_for(200 * US);
	}
}

/* Its slow path is a tail jump. */
SITE void latch_take(struct latch *latch)
{
	if (!latch_try(latch))
		latch_poll(latch);
}

SITE void latch_drop(const char *why, struct latch *latch)
{
	(void)why;
	latch->is_taken = false;
}

/* These two leave by a jump into the C library. */
SITE int guard_take(struct latch *latch)
{
	return pthread_mutex_lock(&latch->guard);
}

SITE int guard_drop(struct latch *latch)
{
	return pthread_mutex_unlock(&latch->guard);
}

static SITE void want_latch(struct thread *self)
{
	timed(self, (latch_take(&the_latch), 0));
	latch_drop("", &the_latch);
}

static SITE void keep_latch(void)
{
	static struct thread waiter;

	latch_take(&the_latch);
	thread_start(&waiter, "waiter", want_latch);
	await(polls);
	sleep_for(100 * MS);
	latch_drop("", &the_latch);
	threads_join(&waiter, 1);
	report_thread(&waiter);
}

static void count(long pairs)
{
	for (long i = 0; i < pairs; i++) {
		latch_take(&the_latch);
		must(latch_try(&the_latch));
		latch_drop("", &the_latch);
	}
	keep_latch();
	report("the_latch.acquisitions", pairs + 2);
	report("the_latch.releases", pairs + 2);
	report("the_latch.failures", pairs);
	report("the_latch.contended", 1);
}

static void note_cleanup(void *data)
{
	(void)data;
	report("cleanups", 1);
}

static void be_cancelled(struct thread *self)
{
	pthread_cleanup_push(note_cleanup, NULL);
	want_latch(self);
	pthread_cleanup_pop(false);
}

static void jump_out(struct thread *self)
{
	jmp_buf target;

	way_out = &target;
	if (!setjmp(target))
		want_latch(self);
	sleep_for(SECOND);
}

static void leave(void)
{
	static struct thread threads[2];

	latch_take(&the_latch);
	thread_start(&threads[0], "cancelled", be_cancelled);
	await(polls);
	must(pthread_cancel(threads[0].handle));
	thread_start(&threads[1], "jumper", jump_out);
	threads_join(threads, 2);
	latch_drop("", &the_latch);
}

static SITE void take_deeper(void)
{
	latch_take(&the_latch);
	latch_drop("", &the_latch);
	__asm__ volatile("");
}

/* Each call that is jumped out of is followed at once by one from further down the stack. */
static void retake(void)
{
	static jmp_buf target;
	static int round;

	way_out = &target;
	for (; round < 20; round++) {
		the_latch.is_taken = true;
		if (!setjmp(target))
			latch_take(&the_latch);
		the_latch.is_taken = false;
		take_deeper();
	}
	report("the_latch.acquisitions", 20);
	report("the_latch.releases", 20);
}

static atomic_bool is_file_kept;

static void keep_file(struct thread *self)
{
	(void)self;
	flockfile(stderr);
	is_file_kept = true;
	sleep_for(200 * MS);
	funlockfile(stderr);
}

static SITE void want_file(void)
{
	flockfile(stderr);
	funlockfile(stderr);
}

/* A call that is jumped out of is followed at once by a sleep for a lock that has no probes. */
static void wait_for_stdio(void)
{
	static struct thread keeper;
	static jmp_buf target;

	thread_start(&keeper, "keeper", keep_file);
	await(is_file_kept);
	way_out = &target;
	the_latch.is_taken = true;
	if (!setjmp(target))
		latch_take(&the_latch);
	want_file();
	threads_join(&keeper, 1);
}

static struct shell {
	long uses;
	pthread_mutex_t mutex;
} the_shell = { .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
static pthread_cond_t shell_changed = PTHREAD_COND_INITIALIZER;

SITE void shell_take(struct shell *shell)
{
	must(pthread_mutex_lock(&shell->mutex));
	shell->uses++;
}

SITE void shell_drop(struct shell *shell)
{
	must(pthread_mutex_unlock(&shell->mutex));
}

static void take_recursively(void)
{
	shell_take(&the_shell);
	shell_take(&the_shell);
	shell_drop(&the_shell);
	sleep_for(100 * MS);
	shell_drop(&the_shell);
}

static void signal_shell(struct thread *self)
{
	(void)self;
	sleep_for(100 * MS);
	shell_take(&the_shell);
	must(pthread_cond_signal(&shell_changed));
	sleep_for(100 * MS);
	shell_drop(&the_shell);
}

static void wait_in_shell(void)
{
	static struct thread signaller;

	shell_take(&the_shell);
	thread_start(&signaller, "signaller", signal_shell);
	must(pthread_cond_wait(&shell_changed, &the_shell.mutex));
	shell_drop(&the_shell);
	threads_join(&signaller, 1);
}

/* The mutex goes on as a plain one, as in memory that was freed with no call to destroy it. */
static void reuse_shell(void)
{
	shell_take(&the_shell);
	shell_drop(&the_shell);
	for (int i = 0; i < 10; i++)
		must(pthread_mutex_lock(&the_shell.mutex) ||
		     pthread_mutex_unlock(&the_shell.mutex));
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	pass_gate();
	if (!strcmp(mode, "counts"))
		count(argument(argc, argv, 2, 100));
	else if (!strcmp(mode, "leave"))
		leave();
	else if (!strcmp(mode, "retake"))
		retake();
	else if (!strcmp(mode, "stdio"))
		wait_for_stdio();
	else if (!strcmp(mode, "hot"))
		for (;;)
			take_deeper();
	else if (!strcmp(mode, "recursive"))
		take_recursively();
	else if (!strcmp(mode, "condition"))
		wait_in_shell();
	else if (!strcmp(mode, "reuse"))
		reuse_shell();
	else
		must(guard_take(&the_latch) || guard_drop(&the_latch));
	return EXIT_SUCCESS;
}
