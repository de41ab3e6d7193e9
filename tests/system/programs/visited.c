// SPDX-License-Identifier: GPL-2.0
/*
 * A program for splat to load its library into. It obeys lines from the FIFO that it is given, and
 * prints done=N after each. With "busy", other threads allocate, fork and take signals meanwhile,
 * and check their own results.
 */
#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "sample.h"

#define BATCH 1000
#define WORKERS 2
#define PAGE ((size_t)65536)

static pthread_mutex_t batch_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t tabled_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t busy_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t parking_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t parking = PTHREAD_COND_INITIALIZER;
/* As libraries keep their lock functions. */
static int (*volatile table[])(pthread_mutex_t *) = { pthread_mutex_lock, pthread_mutex_unlock };

static struct thread workers[WORKERS], forker, signaller, parked, digger, changer;
static atomic_bool must_end;
static atomic_long signals_sent, signals_taken, rounds, forks;
static long guarded_rounds;

static void on_signal(int number)
{
	(void)number;
	signals_taken++;
}

static void allocate(struct thread *self)
{
	for (unsigned int seed = (unsigned int)self->index; !must_end; rounds++) {
		size_t size = 1 + (size_t)rand_r(&seed) % 200000;
		unsigned char *block = malloc(size), mark = (unsigned char)size;

		memset(block, mark, size);
		must(pthread_mutex_lock(&busy_lock));
		guarded_rounds++;
		must(pthread_mutex_unlock(&busy_lock));
		sleep_for(300 * US);
		must(block[0] != mark || memcmp(block, block + 1, size - 1) != 0);
		free(block);
	}
}

/* A child would hang in the loader if it had inherited one of its locks. */
static void fork_children(struct thread *self)
{
	for ((void)self; !must_end; forks++) {
		pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
		pid_t child = fork();
		int status = -1;

		if (!child)
			_exit(pthread_mutex_lock(&own) || pthread_mutex_unlock(&own) ||
			      !dlopen("libm.so.6", RTLD_NOW));
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
		must(status);
		sleep_for(10 * MS);
	}
}

/* These signals queue, so each must arrive. */
static void send_signals(struct thread *self)
{
	struct thread *targets[] = { &workers[0], &workers[1], &forker, self };

	for (size_t at = 0; !must_end; at++) {
		signals_sent += !pthread_kill(targets[at % 4]->handle, SIGRTMIN);
		sleep_for(500 * US);
	}
	await(signals_taken == signals_sent);
}

static void outlive_signals(struct thread *self)
{
	(self == &forker ? fork_children : allocate)(self);
	await(signaller.answered_ns);
}

static void signal_and_tell(struct thread *self)
{
	send_signals(self);
	self->answered_ns = now_ns();
}

static void start_busy(void)
{
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART },
		  NULL);
	threads_start(workers, WORKERS, "worker", outlive_signals);
	thread_start(&forker, "forker", outlive_signals);
	thread_start(&signaller, "signaller", signal_and_tell);
}

static void end_busy(void)
{
	must_end = true;
	threads_join(&signaller, 1);
	threads_join(&forker, 1);
	threads_join(workers, WORKERS);
	must(rounds != guarded_rounds);
	report("rounds", rounds);
	report("forks", forks);
	report("signals", signals_taken);
}

static SITE void run_batch(void)
{
	for (int i = 0; i < BATCH; i++) {
		must(pthread_mutex_lock(&batch_lock));
		must(pthread_mutex_unlock(&batch_lock));
		must(table[0](&tabled_lock));
		must(table[1](&tabled_lock));
	}
}

static void run_batch_in_child(void)
{
	int status = -1;

	if (!fork()) {
		run_batch();
		_exit(0);
	}
	wait(&status);
	must(status);
}

/* When told to, runs a batch on a stack that is cut from its own, below an unreadable page. */
static void run_below_hole(struct thread *self)
{
	char area[3 * PAGE];
	char *hole = area + PAGE + -(uintptr_t)area % PAGE;
	ucontext_t outer, inner;

	must(mprotect(hole, PAGE, PROT_NONE));
	self->asked_ns = now_ns();
	await(self->answered_ns);
	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = hole - PAGE, .ss_size = PAGE };
	inner.uc_link = &outer;
	makecontext(&inner, run_batch, 0);
	swapcontext(&outer, &inner);
	must(mprotect(hole, PAGE, PROT_READ | PROT_WRITE));
}

static void dig(void)
{
	thread_start(&digger, "digger", run_below_hole);
	await(digger.asked_ns);
}

static void run_batch_below(void)
{
	digger.answered_ns = now_ns();
	threads_join(&digger, 1);
}

static void park(struct thread *self)
{
	must(pthread_mutex_lock(&parking_lock));
	self->asked_ns = now_ns();
	must(pthread_cond_wait(&parking, &parking_lock));
	must(pthread_mutex_unlock(&parking_lock));
}

static void unpark(void)
{
	must(pthread_mutex_lock(&parking_lock));
	must(pthread_cond_signal(&parking));
	must(pthread_mutex_unlock(&parking_lock));
	threads_join(&parked, 1);
	parked = (struct thread){ 0 };
}

/* Each call has every other thread take a signal, and holds a lock that dlopen() needs. */
static void change_user(struct thread *self)
{
	for ((void)self;; compute_for(200 * US))
		must(seteuid(geteuid()));
}

/* Calls no lock function. */
static void print_slot(void)
{
	Dl_info info = { 0 };

	dladdr((void *)table[0], &info);
	printf("slot=%s\n", basename(info.dli_fname));
}

static void obey(const char *order)
{
	if (!strcmp(order, "setuid"))
		thread_start(&changer, "changer", change_user);
	else if (!strcmp(order, "batch"))
		run_batch();
	else if (!strcmp(order, "child"))
		run_batch_in_child();
	else if (!strcmp(order, "below"))
		run_batch_below();
	else if (!strcmp(order, "dig"))
		dig();
	else if (!strcmp(order, "slot"))
		print_slot();
	else if (!strcmp(order, "unpark"))
		unpark();
	else if (!strcmp(order, "exec"))
		execlp("sleep", "sleep", "600", NULL);
	else if (!strncmp(order, "load ", 5))
		must(!dlopen(order + 5, RTLD_LAZY));
	if (!strcmp(order, "park")) {
		thread_start(&parked, "parked", park);
		await(is_blocked(&parked));
	}
}

static bool read_order(int fd, char *order, size_t size)
{
	for (size_t at = 0; at < size && read(fd, order + at, 1) == 1; at++) {
		if (order[at] == '\n') {
			order[at] = '\0';
			return true;
		}
	}
	return false;
}

int main(int argc, char **argv)
{
	char order[4096];
	int fd = open(argv[1], O_RDWR);
	bool is_busy = argc > 2;

	if (is_busy)
		start_busy();
	report("ready", getpid());
	for (uint64_t done = 1; read_order(fd, order, sizeof(order)); done++) {
		if (!strcmp(order, "quit") && is_busy)
			end_busy();
		if (!strcmp(order, "quit"))
			exit(EXIT_SUCCESS);
		obey(order);
		report("done", done);
	}
	exit(EXIT_FAILURE);
}
