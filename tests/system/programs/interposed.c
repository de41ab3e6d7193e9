// SPDX-License-Identifier: GPL-2.0
/* interposed CASE: things that a library in front of the lock functions could get wrong. */
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "sample.h"

#define ROUNDS 1000

#ifdef __x86_64__
int old_cond_signal(pthread_cond_t *cond);
int old_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *time);
__asm__(".symver old_cond_signal, pthread_cond_signal@GLIBC_2.2.5");
__asm__(".symver old_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5");
#else
#define old_cond_signal pthread_cond_signal
#define old_cond_timedwait pthread_cond_timedwait
#endif

static pthread_mutex_t main_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t early_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t robust_lock;
static volatile sig_atomic_t handled;

static SITE void take(pthread_mutex_t *mutex, int times)
{
	while (times--) {
		pthread_mutex_lock(mutex);
		pthread_mutex_unlock(mutex);
	}
}

static void before_constructors(void)
{
	take(&early_lock, 3);
}

__attribute__((used,
	       section(".preinit_array"))) static void (*const early)(void) = before_constructors;

static void *abandon(void *mutex)
{
	pthread_mutex_lock(mutex);
	return NULL;
}

static void robust_results(void)
{
	pthread_mutexattr_t attributes;
	pthread_t thread;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust_lock, &attributes);
	pthread_create(&thread, NULL, abandon, &robust_lock);
	pthread_join(thread, NULL);
	report("owner_dead", pthread_mutex_lock(&robust_lock));
	pthread_mutex_unlock(&robust_lock);
	report("unrecoverable", pthread_mutex_lock(&robust_lock));
	report("still_unrecoverable", pthread_mutex_lock(&robust_lock));
}

/* As in sem_close() and then sem_destroy(). */
static void unmapped_results(void)
{
	void *gone = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	report("destroy_gone_sem", sem_destroy(gone));
	report("destroy_gone_rwlock", pthread_rwlock_destroy(gone));
	report("destroy_gone_spin", pthread_spin_destroy(gone));
}

/* Without a real-time policy the first lock fails, and each call changes what the next one does. */
static void ceiling_results(void)
{
	pthread_mutexattr_t attributes;
	pthread_mutex_t mutex;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_PROTECT);
	pthread_mutex_init(&mutex, &attributes);
	report("ceiling", pthread_mutex_lock(&mutex));
	report("ceiling_again", pthread_mutex_lock(&mutex));
}

static void results(void)
{
	static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
	static pthread_cond_t cond, old_cond;
	const struct timespec past = { 0 }, bad = { .tv_nsec = -1 };
	sem_t sem;

	sem_init(&sem, 0, 1);
	errno = EDOM;
	report("not_owner", pthread_mutex_unlock(&checked));
	report("wait_not_owner", pthread_cond_wait(&cond, &checked));
	report("bad_clock", pthread_mutex_clocklock(&checked, CLOCK_BOOTTIME, &past));
	report("bad_time_but_free", pthread_mutex_timedlock(&checked, &bad));
	report("relock", pthread_mutex_lock(&checked));
	report("wait_bad_time", pthread_cond_timedwait(&cond, &checked, &bad));
	report("wait_past", pthread_cond_timedwait(&cond, &checked, &past));
	report("old_signal", old_cond_signal(&old_cond));
	report("old_wait", old_cond_timedwait(&old_cond, &checked, &past));
	report("read_bad_time", pthread_rwlock_timedrdlock(&rwlock, &bad));
	report("write", pthread_rwlock_wrlock(&rwlock));
	report("read_under_write", pthread_rwlock_rdlock(&rwlock));
	report("errno_kept", errno);
	report("sem_bad_time", sem_timedwait(&sem, &bad) ? errno : 0);
	report("sem_free", sem_timedwait(&sem, &past) ? errno : 0);
	report("sem_past", sem_timedwait(&sem, &past) ? errno : 0);
	robust_results();
	ceiling_results();
	unmapped_results();
}

static void on_alarm(int signal)
{
	(void)signal;
	take(&handler_lock, 1);
	handled++;
}

static void handlers(void)
{
	struct itimerval timer = { .it_interval.tv_usec = 200, .it_value.tv_usec = 200 };
	uint64_t count = 0;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	setitimer(ITIMER_REAL, &timer, NULL);
	for (; handled < 100; count += ROUNDS)
		take(&main_lock, ROUNDS);
	signal(SIGALRM, SIG_IGN);
	report("main_lock.acquisitions", count);
	report("handler_lock.acquisitions", handled);
}

static void *signal_old_cond(void *cond)
{
	sleep_for(20 * MS);
	pthread_mutex_lock(&main_lock);
	handled = true;
	old_cond_signal(cond);
	pthread_mutex_unlock(&main_lock);
	return NULL;
}

static void old_condition(void)
{
	static pthread_cond_t cond;
	struct timespec limit = deadline_in(CLOCK_REALTIME, 60 * SECOND);
	uint64_t taken = 2;
	pthread_t thread;

	pthread_create(&thread, NULL, signal_old_cond, &cond);
	pthread_mutex_lock(&main_lock);

	uint64_t start_ns = now_ns();

	for (; !handled; taken++)
		old_cond_timedwait(&cond, &main_lock, &limit);
	report("slept_ns", now_ns() - start_ns);
	pthread_mutex_unlock(&main_lock);
	pthread_join(thread, NULL);
	report("main_lock.acquisitions", taken);
}

static sem_t posted;

static void on_tick(int signal)
{
	(void)signal;
	sem_post(&posted);
}

/* Three timers' handlers interrupt a wait, and each other. */
static void nested_handlers(void)
{
	static sem_t never;
	struct timespec end = deadline_in(CLOCK_REALTIME, 200 * MS);
	sigset_t all;
	int posts;

	sem_init(&posted, 0, 0);
	sem_init(&never, 0, 0);
	for (int i = 0; i < 3; i++) {
		struct sigevent event = { .sigev_signo = SIGRTMIN + i };
		struct timespec period = to_timespec((100 + i) * US);
		timer_t timer;

		signal(event.sigev_signo, on_tick);
		must(timer_create(CLOCK_MONOTONIC, &event, &timer));
		must(timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL));
	}
	while (sem_timedwait(&never, &end) && errno == EINTR)
		;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	sem_getvalue(&posted, &posts);
	report("posted.releases", posts);
}

static void *take_rounds(void *mutex)
{
	take(mutex, ROUNDS);
	return NULL;
}

/* _Fork() runs no fork handlers. */
static void bare_children(void)
{
	pthread_t thread;

	close_range(3, ~0U, 0);
	pthread_create(&thread, NULL, take_rounds, &main_lock);
	pthread_join(thread, NULL);

	pid_t child = _Fork();

	take(&main_lock, ROUNDS);
	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
	report("main_lock.acquisitions", 3 * (uint64_t)ROUNDS);
	report("early_lock.acquisitions", 3);
}

static void *exec_again(void *path)
{
	execl(path, path, "rounds", NULL);
	return NULL;
}

static void exec_from_thread(char *path)
{
	pthread_t thread;

	take(&main_lock, ROUNDS);
	pthread_create(&thread, NULL, exec_again, path);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	if (!strcmp(name, "results")) {
		results();
	} else if (!strcmp(name, "handlers")) {
		handlers();
	} else if (!strcmp(name, "nested_handlers")) {
		nested_handlers();
	} else if (!strcmp(name, "old_condition")) {
		old_condition();
	} else if (!strcmp(name, "bare_children")) {
		bare_children();
	} else if (!strcmp(name, "exec_from_thread")) {
		exec_from_thread(argv[0]);
	} else if (!strcmp(name, "plugin")) {
		((void (*)(void))dlsym(dlopen(argv[2], RTLD_NOW), "take_in_plugin"))();
	} else {
		take(&main_lock, ROUNDS);
		if (!strcmp(name, "die"))
			raise((int)argument(argc, argv, 2, SIGKILL));
	}
	return 0;
}
