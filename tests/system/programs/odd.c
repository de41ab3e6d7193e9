// SPDX-License-Identifier: GPL-2.0
/* odd CASE: uses of locks that a tracer could trip over. Most print the same each time. */
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "sample.h"

#define ROUNDS 10

static pthread_mutex_t odd_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t hostile_lock __asm__("\"=lock\033[31m\"") = PTHREAD_MUTEX_INITIALIZER;

static void expect(const char *lock, int acquisitions, int releases)
{
	printf("%s.acquisitions=%d\n%s.releases=%d\n%s.failures=0\n", lock, acquisitions, lock,
	       releases, lock);
	fflush(stdout);
}

static SITE void take_often(pthread_mutex_t *lock)
{
	for (int i = 0; i < ROUNDS; i++) {
		must(pthread_mutex_lock(lock));
		must(pthread_mutex_unlock(lock));
	}
}

static void in_thread(const char *name, void (*run)(struct thread *self))
{
	struct thread thread = { 0 };

	thread_start(&thread, name, run);
	threads_join(&thread, 1);
}

static void reap_child(void)
{
	int status;

	must(wait(&status) < 0 || status ? ECHILD : 0);
}

static void only_lock(struct thread *self)
{
	(void)self;
	must(pthread_mutex_lock(&odd_lock));
}

static void foreign_unlock(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		in_thread("locker", only_lock);
		must(pthread_mutex_unlock(&odd_lock));
	}
	expect("odd_lock", ROUNDS, ROUNDS);
}

static void init_with(pthread_mutex_t *lock, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	must(pthread_mutexattr_init(&attributes));
	must(set(&attributes, value));
	must(pthread_mutex_init(lock, &attributes));
}

static void owner_dies(void)
{
	init_with(&odd_lock, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	in_thread("owner", only_lock);
	must(pthread_mutex_lock(&odd_lock) == EOWNERDEAD ? 0 : EINVAL);
	must(pthread_mutex_consistent(&odd_lock));
	must(pthread_mutex_unlock(&odd_lock));
	expect("odd_lock", 2, 1);
	report("odd_lock.contended", 0);
}

static pthread_mutex_t *map_lock(int fd)
{
	void *page = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	must(page == MAP_FAILED ? -1 : 0);
	return page;
}

static void shared(void)
{
	int fd = open_scratch_file();

	must(ftruncate(fd, sizeof(pthread_mutex_t)));
	pthread_mutex_t *lock = map_lock(fd);

	init_with(lock, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
	must(pthread_mutex_lock(lock));
	if (!fork()) {
		lock = map_lock(fd);
		_exit(pthread_mutex_lock(lock) || pthread_mutex_unlock(lock));
	}
	/* glibc's mark for "somebody waits". */
	await(__atomic_load_n(&lock->__data.__lock, __ATOMIC_RELAXED) == 2);
	sleep_for(10 * MS);
	must(pthread_mutex_unlock(lock));
	reap_child();
}

static void fork_held(void)
{
	must(pthread_mutex_lock(&odd_lock));
	if (!fork())
		_exit(pthread_mutex_unlock(&odd_lock) || pthread_mutex_lock(&odd_lock) ||
		      pthread_mutex_unlock(&odd_lock));
	reap_child();
	must(pthread_mutex_unlock(&odd_lock));
	expect("odd_lock", 2, 3);
}

static sigjmp_buf escape;

static void jump(int signal_number)
{
	siglongjmp(escape, signal_number);
}

static void wait_and_escape(struct thread *self)
{
	if (!sigsetjmp(escape, 1))
		timed(self, pthread_mutex_lock(&odd_lock));
	take_often(&other_lock);
}

static void jump_out(void)
{
	struct sigaction action = { .sa_handler = jump };
	static struct thread waiter;

	must(sigaction(SIGUSR1, &action, NULL));
	must(pthread_mutex_lock(&odd_lock));
	thread_start(&waiter, "waiter", wait_and_escape);
	await(is_blocked(&waiter));
	must(pthread_kill(waiter.handle, SIGUSR1));
	threads_join(&waiter, 1);
	must(pthread_mutex_unlock(&odd_lock));
	expect("odd_lock", 1, 1);
	expect("other_lock", ROUNDS, ROUNDS);
}

static pthread_rwlock_t odd_rwlock = PTHREAD_RWLOCK_INITIALIZER;
static stack_t signal_stack;
static int frames_seen;

static void lock_and_look_back(int signal_number)
{
	void *frames[32];

	(void)signal_number;
	must(pthread_mutex_trylock(&other_lock));
	must(pthread_mutex_unlock(&other_lock));
	__atomic_store_n(&frames_seen, backtrace(frames, 32), __ATOMIC_RELEASE);
}

static void wait_for_mutex(struct thread *self)
{
	must(sigaltstack(&signal_stack, NULL));
	timed(self, pthread_mutex_lock(&odd_lock));
	must(pthread_mutex_unlock(&odd_lock));
}

static void wait_for_rwlock(struct thread *self)
{
	must(sigaltstack(&signal_stack, NULL));
	timed(self, pthread_rwlock_rdlock(&odd_rwlock));
	must(pthread_rwlock_unlock(&odd_rwlock));
}

static void interrupt(void (*wait)(struct thread *self))
{
	struct thread waiter = { 0 };

	frames_seen = 0;
	must(pthread_mutex_lock(&odd_lock));
	must(pthread_rwlock_wrlock(&odd_rwlock));
	thread_start(&waiter, "waiter", wait);
	await(is_blocked(&waiter));
	must(pthread_kill(waiter.handle, SIGUSR1));
	await(__atomic_load_n(&frames_seen, __ATOMIC_ACQUIRE));
	must(pthread_rwlock_unlock(&odd_rwlock));
	must(pthread_mutex_unlock(&odd_lock));
	threads_join(&waiter, 1);
	report("frames", frames_seen);
}

/* The handler's stack lies above the waiter's, so to the kernel the waiting call looks dead. */
static void other_stack(void)
{
	struct sigaction action = { .sa_handler = lock_and_look_back, .sa_flags = SA_ONSTACK };
	char stack[128 << 10];
	void *frame;

	backtrace(&frame, 1); /* the first call loads the unwinder */
	signal_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	must(sigaction(SIGUSR1, &action, NULL));
	pass_gate();
	interrupt(wait_for_mutex);
	interrupt(wait_for_rwlock);
	expect("odd_lock", 3, 3);
	expect("odd_rwlock", 3, 3);
	expect("other_lock", 2, 2);
}

static ucontext_t scheduler, coroutine;

static void run_coroutine(void)
{
	for (;;) {
		must(pthread_mutex_lock(&odd_lock));
		must(swapcontext(&coroutine, &scheduler));
		must(pthread_mutex_unlock(&odd_lock));
		must(swapcontext(&coroutine, &scheduler));
	}
}

static void coroutines(void)
{
	static char stack[64 << 10];

	must(getcontext(&coroutine));
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&coroutine, run_coroutine, 0);
	for (int i = 0; i < 2 * ROUNDS; i++) {
		must(pthread_mutex_lock(&other_lock));
		must(swapcontext(&scheduler, &coroutine));
		must(pthread_mutex_unlock(&other_lock));
	}
	expect("odd_lock", ROUNDS, ROUNDS);
	expect("other_lock", 2 * ROUNDS, 2 * ROUNDS);
}

static pthread_t main_thread;

static void outlive_main(struct thread *self)
{
	(void)self;
	must(pthread_join(main_thread, NULL));
	take_often(&odd_lock);
	expect("odd_lock", ROUNDS, ROUNDS);
}

static void main_exits(void)
{
	static struct thread heir;

	main_thread = pthread_self();
	thread_start(&heir, "heir", outlive_main);
	pthread_exit(NULL);
}

static void exec_again(struct thread *self)
{
	(void)self;
	take_often(&other_lock);
	expect("other_lock", ROUNDS, ROUNDS);
	must(execl("/proc/self/exe", "odd", "main_exits", NULL));
}

static void thread_execs(void)
{
	in_thread("usurper", exec_again);
}

static void lock_after_main(struct thread *self)
{
	(void)self;
	must(pthread_join(main_thread, NULL));
	pass_gate();
	take_often(&odd_lock);
	expect("odd_lock", ROUNDS, ROUNDS);
}

static void headless(void)
{
	static struct thread heir;

	main_thread = pthread_self();
	thread_start(&heir, "heir", lock_after_main);
	pthread_exit(NULL);
}

static void hold_for_good(struct thread *self)
{
	(void)self;
	pass_gate();
	must(pthread_mutex_lock(&odd_lock));
	raise(SIGKILL);
}

static void killed_holding(void)
{
	static struct thread holder;

	thread_start(&holder, "holder", hold_for_good);
	pause();
}

static void wait_with_deadline(struct thread *self)
{
	struct timespec deadline = deadline_in(CLOCK_REALTIME, 600 * SECOND);

	must(timed(self, pthread_mutex_timedlock(&odd_lock, &deadline)));
	must(pthread_mutex_unlock(&odd_lock));
}

/* Somebody else must continue it. */
static void stopped_waiting(void)
{
	static struct thread waiter;

	must(pthread_mutex_lock(&odd_lock));
	thread_start(&waiter, "waiter", wait_with_deadline);
	await(is_blocked(&waiter));
	report("stopping", getpid());
	raise(SIGSTOP);
	await(is_blocked(&waiter));
	sleep_for(100 * MS);
	must(pthread_mutex_unlock(&odd_lock));
	threads_join(&waiter, 1);
	report_thread(&waiter);
}

static pid_t chosen_tid;
static int chosen_runs;

static void lock_if_chosen(struct thread *self)
{
	(void)self;
	chosen_tid = chosen_tid ?: gettid();
	if (gettid() != chosen_tid)
		return;
	chosen_runs++;
	take_often(&odd_lock);
}

/* Only in a PID namespace of its own, where nobody else takes the id. */
static void same_tid(void)
{
	in_thread("first", lock_if_chosen);
	/* The id is free only some time after the join. */
	while (chosen_runs < 2) {
		FILE *counter = fopen("/proc/sys/kernel/ns_last_pid", "we");

		must(counter && fprintf(counter, "%d", chosen_tid - 1) > 0 ? fclose(counter) : -1);
		in_thread("second", lock_if_chosen);
	}
	report("tid", chosen_tid);
}

static void lone_barrier(void)
{
	static pthread_barrier_t odd_barrier;

	must(pthread_barrier_init(&odd_barrier, NULL, 1));
	for (int i = 0; i < ROUNDS; i++)
		pthread_barrier_wait(&odd_barrier);
	expect("odd_barrier", ROUNDS, 0);
}

static void take_hostile_lock(struct thread *self)
{
	(void)self;
	take_often(&hostile_lock);
}

static void names(void)
{
	in_thread("\033[2J\"a,b\nc", take_hostile_lock);
	in_thread("=1+1", take_hostile_lock);
	in_thread("\xff\xfe", take_hostile_lock);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{ "foreign_unlock", foreign_unlock },
		{ "owner_dies", owner_dies },
		{ "shared", shared },
		{ "fork_held", fork_held },
		{ "jump_out", jump_out },
		{ "coroutines", coroutines },
		{ "main_exits", main_exits },
		{ "other_stack", other_stack },
		{ "thread_execs", thread_execs },
		{ "headless", headless },
		{ "killed_holding", killed_holding },
		{ "stopped_waiting", stopped_waiting },
		{ "same_tid", same_tid },
		{ "barrier", lone_barrier },
		{ "names", names },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(cases) / sizeof(*cases); i++) {
		if (!strcmp(argv[1], cases[i].name)) {
			cases[i].run();
			return 0;
		}
	}
	return EXIT_FAILURE;
}
