// SPDX-License-Identifier: GPL-2.0
/*
 * stuck WAY [NUMBER]: gets stuck in one of the ways below, or only seems to. It prints its threads'
 * ids, and hung=PID once they are all where they stay. Unless the way says otherwise, the main
 * thread then sleeps, so that nothing follows from every thread being stuck.
 */
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "sample.h"

/* musl comes without the kernel's headers. */
#define FUTEX_WAIT_PRIVATE 128

static pthread_mutex_t first_lock, second_lock;
static pthread_rwlock_t table_lock, index_lock;
static pthread_cond_t work_ready;
static pthread_mutex_t *shared_lock;
static struct thread one, two, three;
static atomic_int step;
static long number;

static SITE _Noreturn void idle(void)
{
	for (;;)
		pause();
}

static void start_blocked(struct thread *thread, const char *name, void (*run)(struct thread *))
{
	thread_start(thread, name, run);
	report_thread(thread);
	await(is_blocked(thread));
}

static void say_hung(void)
{
	report("hung", getpid());
}

static SITE void want_first(struct thread *self)
{
	timed(self, pthread_mutex_lock(&first_lock));
	must(pthread_mutex_unlock(&first_lock));
}

static SITE void want_second(struct thread *self)
{
	timed(self, pthread_mutex_lock(&second_lock));
	must(pthread_mutex_unlock(&second_lock));
}

static SITE void keep_first(struct thread *self)
{
	must(pthread_mutex_lock(&first_lock));
	timed(self, pause());
	idle();
}

static SITE void first_then_second(struct thread *self)
{
	must(pthread_mutex_lock(&first_lock));
	step++;
	await(step == 2);
	want_second(self);
}

static SITE void second_then_first(struct thread *self)
{
	must(pthread_mutex_lock(&second_lock));
	await(step == 1);
	step++;
	await(is_blocked(&one));
	want_first(self);
}

static void cycle(void)
{
	thread_start(&one, "one", first_then_second);
	report_thread(&one);
	start_blocked(&two, "two", second_then_first);
	start_blocked(&three, "bystander", want_first);
}

/* The main thread joins, so that every thread is stuck. */
static void cycle_of_all(void)
{
	cycle();
	say_hung();
	threads_join(&one, 1);
}

static void ignore(int signal)
{
	(void)signal;
}

static void cycle_with_signals(void)
{
	signal(SIGUSR1, ignore);
	cycle();
	say_hung();
	for (;; sleep_for(20 * MS))
		must(pthread_kill(one.handle, SIGUSR1));
}

static void cycle_of_inheriting(void)
{
	pthread_mutexattr_t attributes;

	must(pthread_mutexattr_init(&attributes));
	must(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
	must(pthread_mutex_init(&first_lock, &attributes));
	must(pthread_mutex_init(&second_lock, &attributes));
	cycle();
}

static SITE void second_then_first_for_an_hour(struct thread *self)
{
	struct timespec deadline = deadline_in(CLOCK_REALTIME, 3600 * SECOND);

	must(pthread_mutex_lock(&second_lock));
	await(step == 1);
	step++;
	timed(self, pthread_mutex_timedlock(&first_lock, &deadline));
}

static void timed_cycle(void)
{
	thread_start(&one, "one", first_then_second);
	start_blocked(&two, "two", second_then_first_for_an_hour);
	await(is_blocked(&one));
}

static SITE void second_then_wait(struct thread *self)
{
	must(pthread_mutex_lock(&second_lock));
	want_first(self);
}

/* NUMBER threads wait behind one that waits behind a sleeper. */
static void chain(void)
{
	static struct thread *crowd;

	crowd = calloc(number, sizeof(*crowd));
	start_blocked(&one, "sleeper", keep_first);
	start_blocked(&two, "middle", second_then_wait);
	for (long i = 0; i < number; i++) {
		thread_start(&crowd[i], "crowd", want_second);
		await(is_blocked(&crowd[i]));
		close(crowd[i].stat_fd);
	}
}

static SITE void lock_and_join(struct thread *self)
{
	must(pthread_mutex_lock(&first_lock));
	start_blocked(&two, "worker", want_first);
	timed(self, pthread_join(two.handle, NULL));
}

static void join(void)
{
	start_blocked(&one, "joiner", lock_and_join);
}

static void prefer_writers(pthread_rwlock_t *lock)
{
#ifdef __GLIBC__
	*lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
#else
	(void)lock;
#endif
}

static SITE void update(struct thread *self)
{
	timed(self, pthread_rwlock_wrlock(&table_lock));
}

static SITE void look_up(struct thread *self)
{
	timed(self, pthread_rwlock_rdlock(&table_lock));
}

static SITE void scan_and_look_up(struct thread *self)
{
	pthread_rwlock_rdlock(&table_lock);
	start_blocked(&two, "writer", update);
	look_up(self);
	pthread_rwlock_unlock(&table_lock);
}

static void reread(void)
{
	prefer_writers(&table_lock);
	start_blocked(&one, "reader", scan_and_look_up);
}

static SITE void scan_slowly(struct thread *self)
{
	pthread_rwlock_rdlock(&table_lock);
	timed(self, pause());
	pthread_rwlock_unlock(&table_lock);
}

static SITE void look_up_under_index(struct thread *self)
{
	pthread_rwlock_rdlock(&index_lock);
	look_up(self);
	pthread_rwlock_unlock(&index_lock);
}

/* No deadlock: the reader that waits has a read lock, but on another rwlock. */
static void slow_reader(void)
{
	prefer_writers(&table_lock);
	start_blocked(&one, "scanner", scan_slowly);
	start_blocked(&two, "writer", update);
	start_blocked(&three, "reader", look_up_under_index);
}

static SITE void lock_and_leave(struct thread *self)
{
	(void)self;
	must(pthread_mutex_lock(&first_lock));
}

static void exited(void)
{
	thread_start(&one, "holder", lock_and_leave);
	report_thread(&one);
	threads_join(&one, 1);
	start_blocked(&two, "waiter", want_first);
}

static void cancelled(void)
{
	start_blocked(&one, "holder", keep_first);
	must(pthread_cancel(one.handle));
	threads_join(&one, 1);
	start_blocked(&two, "waiter", want_first);
}

/* The child goes on as the main thread would, and the parent only sleeps. */
static void become_child(void)
{
	if (fork())
		idle();
	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

static void forked(void)
{
	start_blocked(&one, "holder", keep_first);
	become_child();
	start_blocked(&two, "waiter", want_first);
}

/* No holder is gone: the thread that forked is in the child too. */
static void forked_by_holder(void)
{
	must(pthread_mutex_lock(&first_lock));
	become_child();
	start_blocked(&two, "waiter", want_first);
}

/* The holder ends with a process in between, so that no parent can say which thread forked. */
static void become_daemon_with_lock(void)
{
	pid_t first = getpid();

	if (fork())
		idle();
	must(pthread_mutex_lock(&first_lock));

	pid_t between = getpid();

	if (fork())
		_exit(EXIT_SUCCESS);
	while (getppid() == between)
		usleep(1000);
	if (getppid() != first)
		exit(EXIT_FAILURE);
	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

static void daemon_holds(void)
{
	must(prctl(PR_SET_CHILD_SUBREAPER, 1));
	become_daemon_with_lock();
	start_blocked(&two, "waiter", want_first);
}

static void daemon_joins(void)
{
	daemon_holds();
	say_hung();
	threads_join(&two, 1);
}

static SITE void retry_first(__attribute__((unused)) struct thread *self)
{
	for (;;) {
		struct timespec soon = deadline_in(CLOCK_REALTIME, 150 * MS);

		must(pthread_mutex_timedlock(&first_lock, &soon) != ETIMEDOUT);
	}
}

static void retries(void)
{
	must(pthread_mutex_lock(&first_lock));
	thread_start(&two, "waiter", retry_first);
	sleep_for(20 * MS);
}

static SITE void keep_stream(struct thread *self)
{
	flockfile(stderr);
	want_first(self);
}

static SITE void complain(struct thread *self)
{
	must(pthread_mutex_lock(&first_lock));
	start_blocked(&two, "two", keep_stream);
	timed(self, fputs("never", stderr));
}

static void stream(void)
{
	start_blocked(&one, "one", complain);
}

static SITE void tell_time(struct thread *self)
{
	struct tm broken;

	/* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): one way to get stuck */
	timed(self, !localtime_r(&(time_t){ 0 }, &broken));
}

/* The C library opens the file of the time zone with its lock held, and nobody writes to this. */
static void start_stuck_in_time_zone(void)
{
	char *zone = realpath(".", NULL), *path = NULL;

	must(asprintf(&path, "%s/zone", zone) < 0 ? -1 : 0);
	unlink(path);
	must(mkfifo(path, 0600));
	must(setenv("TZ", path, 1));
	free(zone);
	free(path);
	start_blocked(&one, "holder", tell_time);
}

static void slow_libc(void)
{
	start_stuck_in_time_zone();
	start_blocked(&two, "waiter", tell_time);
}

static SITE void on_alarm(int signal)
{
	(void)signal;
	step = 1;
	tell_time(&one);
	step = 2;
}

static void handler(void)
{
	signal(SIGALRM, on_alarm);
	start_stuck_in_time_zone();
	must(pthread_kill(one.handle, SIGALRM));
	await(step && is_blocked(&one));
}

static void forked_in_libc(void)
{
	start_stuck_in_time_zone();
	become_child();
	start_blocked(&two, "waiter", tell_time);
}

static SITE void want_shared(struct thread *self)
{
	timed(self, pthread_mutex_lock(shared_lock));
}

static void shared(void)
{
	pthread_mutexattr_t attributes;

	shared_lock = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	must(pthread_mutexattr_init(&attributes));
	must(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
	must(pthread_mutex_init(shared_lock, &attributes));
	must(pthread_mutex_lock(shared_lock));
	become_child();
	start_blocked(&two, "waiter", want_shared);
}

static SITE void lock_file(const char *path)
{
	must(flock(open(path, O_CREAT | O_RDWR, 0600), LOCK_EX));
}

/* Two processes of one thread each. They say that they hang just before they do. */
static void files(void)
{
	int ready[2];
	char byte;

	must(pipe(ready));
	if (!fork()) {
		must(prctl(PR_SET_PDEATHSIG, SIGKILL));
		lock_file("b.lock");
		report("child", getpid());
		must(write(ready[1], "", 1) != 1);
		await(!access("a.taken", F_OK));
		lock_file("a.lock");
	}
	must(read(ready[0], &byte, 1) != 1);
	lock_file("a.lock");
	lock_file("a.taken");
	say_hung();
	lock_file("b.lock");
}

static SITE void lock_range(off_t start)
{
	struct flock range = { .l_type = F_WRLCK, .l_start = start, .l_len = 1 };

	must(fcntl(open("table", O_CREAT | O_RDWR, 0600), F_OFD_SETLKW, &range));
}

static SITE void want_range(struct thread *self)
{
	timed(self, (lock_range(1), 0));
}

/* Three processes each have a range of one file, and the first wants the second's. */
static void ranges(void)
{
	for (off_t start = 1; start <= 2; start++) {
		const char *taken = start == 1 ? "second" : "third";

		if (!fork()) {
			must(prctl(PR_SET_PDEATHSIG, SIGKILL));
			lock_range(start);
			report(taken, getpid());
			lock_file(taken);
			idle();
		}
		await(!access(taken, F_OK));
	}
	lock_range(0);
	start_blocked(&one, "waiter", want_range);
}

static SITE void await_work(struct thread *self)
{
	must(pthread_mutex_lock(&first_lock));
	timed(self, pthread_cond_wait(&work_ready, &first_lock));
}

static void idle_pool(void)
{
	start_blocked(&one, "one", await_work);
	start_blocked(&two, "two", await_work);
}

static void lost_wake_up(void)
{
	idle_pool();
	say_hung();
	threads_join(&one, 1);
}

/* It keeps a frame pointer, which /proc does not show, and pushes arguments of all ones. */
static SITE void sleep_on_word(struct thread *self)
{
	static atomic_int word = 2;
	static void *volatile frame;

	frame = __builtin_frame_address(0);
	self->asked_ns = now_ns();
	while (word && frame)
		syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, -1L, -1L);
}

static void own_lock(void)
{
	start_blocked(&one, "waiter", sleep_on_word);
}

static SITE void take_turns(struct thread *self)
{
	pthread_mutex_t *locks[] = { &first_lock, &second_lock };

	for (;;) {
		pthread_mutex_lock(locks[self == &two]);
		sleep_for(MS);
		pthread_mutex_unlock(locks[self != &two]);
	}
}

/* Each waits for a mutex that it owns itself, until the other unlocks that. */
static void ping_pong(void)
{
	must(pthread_mutex_lock(&second_lock));
	thread_start(&one, "ping", take_turns);
	thread_start(&two, "pong", take_turns);
}

static SITE void *nest(void *unused)
{
	pthread_mutex_lock(&first_lock);
	pthread_rwlock_rdlock(&table_lock);
	pthread_mutex_lock(&second_lock);
	sleep_for(100 * US);
	pthread_mutex_unlock(&second_lock);
	pthread_mutex_unlock(&first_lock);
	pthread_rwlock_unlock(&table_lock);
	pthread_rwlock_wrlock(&table_lock);
	pthread_rwlock_unlock(&table_lock);
	return unused;
}

static SITE void start_and_join(struct thread *self)
{
	for (pthread_t worker;; self->answered_ns++) {
		must(pthread_create(&worker, NULL, nest, NULL));
		must(pthread_join(worker, NULL));
	}
}

/* Healthy: short-lived threads queue for nested locks, and are joined. */
static void busy(void)
{
	static struct thread managers[8];

	prefer_writers(&table_lock);
	threads_start(managers, 8, "manager", start_and_join);
	say_hung();
	threads_join(managers, 1);
}

int main(int argc, char **argv)
{
#define WAY(function)               \
	{                           \
#function, function \
	}
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {
		WAY(cycle),
		WAY(cycle_of_all),
		WAY(cycle_with_signals),
		WAY(cycle_of_inheriting),
		WAY(timed_cycle),
		WAY(chain),
		WAY(join),
		WAY(reread),
		WAY(slow_reader),
		WAY(exited),
		WAY(cancelled),
		WAY(forked),
		WAY(forked_by_holder),
		WAY(daemon_holds),
		WAY(daemon_joins),
		WAY(retries),
		WAY(stream),
		WAY(slow_libc),
		WAY(handler),
		WAY(forked_in_libc),
		WAY(shared),
		WAY(files),
		WAY(ranges),
		WAY(idle_pool),
		WAY(lost_wake_up),
		WAY(ping_pong),
		WAY(busy),
		WAY(own_lock),
	};

	number = argument(argc, argv, 2, 3);
	/* Lets a splat that is not its parent look, where Yama is on. */
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (size_t i = 0; argc > 1 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[1], ways[i].name) != 0)
			continue;
		ways[i].run();
		say_hung();
		idle();
	}
	return EXIT_FAILURE;
}
