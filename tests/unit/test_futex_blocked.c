// SPDX-License-Identifier: GPL-2.0
/* Threads of a child process, blocked in the real C library. A fork keeps the locks' addresses. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "source/futex/layouts.h"
#include "source/futex/peek.h"
#include "source/futex/waits.h"
#include "unit.h"

/* `used` keeps the compiler from renaming it as a clone. */
#define BLOCKER static __attribute__((noinline, used)) void
/* Work of its own keeps a function on the stack, and from passing for a wrapper. */
#define STAY() ck_assert(getppid() >= 0)

static struct {
	pthread_mutex_t mutex;
	pthread_rwlock_t rwlock;
	pthread_cond_t cond;
	sem_t sem;
	pthread_barrier_t barrier;
	pthread_t main_thread;
} locks;

static const struct timespec far_future = { .tv_sec = INT32_MAX };

BLOCKER block_mutex(void)
{
	pthread_mutex_lock(&locks.mutex);
	STAY();
}

BLOCKER block_timed_mutex(void)
{
	pthread_mutex_timedlock(&locks.mutex, &far_future);
	STAY();
}

BLOCKER block_reader(void)
{
	pthread_rwlock_rdlock(&locks.rwlock);
	STAY();
}

BLOCKER block_writer(void)
{
	pthread_rwlock_wrlock(&locks.rwlock);
	STAY();
}

BLOCKER block_cond(void)
{
	pthread_mutex_lock(&locks.mutex);
	pthread_cond_wait(&locks.cond, &locks.mutex);
	STAY();
}

BLOCKER block_on_guard(void)
{
	locks.cond.__data.__g1_orig_size |= 1;
	pthread_mutex_lock(&locks.mutex);
	pthread_cond_timedwait(&locks.cond, &locks.mutex, &(struct timespec){ .tv_sec = -1 });
	STAY();
}

BLOCKER block_sem(void)
{
	sem_wait(&locks.sem);
	STAY();
}

BLOCKER block_barrier(void)
{
	pthread_barrier_wait(&locks.barrier);
	STAY();
}

BLOCKER block_join(void)
{
	pthread_join(locks.main_thread, NULL);
	STAY();
}

BLOCKER block_stdio(void)
{
	fflush(stdout);
	STAY();
}

static void hold_stdio(void)
{
	flockfile(stdout);
}

static void hold_special_mutex(int protocol, int robustness)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	pthread_mutexattr_setrobust(&attributes, robustness);
	pthread_mutex_init(&locks.mutex, &attributes);
	pthread_mutex_lock(&locks.mutex);
}

static void hold_pi_mutex(void)
{
	hold_special_mutex(PTHREAD_PRIO_INHERIT, PTHREAD_MUTEX_STALLED);
}

static void hold_robust_mutex(void)
{
	hold_special_mutex(PTHREAD_PRIO_NONE, PTHREAD_MUTEX_ROBUST);
}

static const struct scene {
	/* The main thread does this first; then another one blocks. */
	void (*hold)(void);
	void (*block)(void);
	const char *site;
	enum op op;
	const void *lock;
	bool has_owner;
} scenes[] = {
	{ block_mutex, block_mutex, "block_mutex", OP_MUTEX_LOCK, &locks.mutex, true },
	{ hold_pi_mutex, block_mutex, "block_mutex", OP_MUTEX_LOCK, &locks.mutex, true },
	{ hold_robust_mutex, block_mutex, "block_mutex", OP_MUTEX_LOCK, &locks.mutex, true },
	{ block_mutex, block_timed_mutex, "block_timed_mutex", OP_MUTEX_TIMEDLOCK, &locks.mutex,
	  true },
	{ block_writer, block_reader, "block_reader", OP_RWLOCK_RDLOCK, &locks.rwlock, true },
	{ block_writer, block_writer, "block_writer", OP_RWLOCK_WRLOCK, &locks.rwlock, true },
	{ block_reader, block_writer, "block_writer", OP_RWLOCK_WRLOCK, &locks.rwlock },
	{ NULL, block_cond, "block_cond", OP_COND_WAIT, &locks.cond },
	{ NULL, block_sem, "block_sem", OP_SEM_WAIT, &locks.sem },
	{ NULL, block_barrier, "block_barrier", OP_BARRIER_WAIT, &locks.barrier },
	{ NULL, block_join, "block_join", OP_JOIN },
	{ hold_stdio, block_stdio, "block_stdio", OP_FUTEX_WAIT },
};

struct stage {
	const struct scene *scene;
	uint32_t pid;
	_Atomic uint32_t tid;
	struct names *names;
	struct stream *stream;
	struct futex_waits waits;
	struct event_sink sink;
	struct event events[8];
	size_t count;
};

static void *play_blocker(void *argument)
{
	struct stage *stage = argument;

	stage->tid = (uint32_t)gettid();
	stage->scene->block();
	return NULL;
}

static void play(struct stage *stage)
{
	pthread_t thread;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	locks.main_thread = pthread_self();
	sem_init(&locks.sem, 0, 0);
	pthread_barrier_init(&locks.barrier, NULL, 2);
	if (stage->scene->hold)
		stage->scene->hold();
	pthread_create(&thread, NULL, play_blocker, stage);
	for (;;)
		pause();
}

static void keep_event(void *context, const struct event *event)
{
	struct stage *stage = context;

	ck_assert_uint_lt(stage->count, ARRAY_SIZE(stage->events));
	stage->events[stage->count++] = *event;
}

static struct stage *stage_create(const struct scene *scene, unsigned int types)
{
	struct stage *stage = mmap(NULL, sizeof(*stage), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct futex_call call;

	stage->scene = scene;

	pid_t pid = fork();

	ck_assert_int_ge(pid, 0);
	if (!pid)
		play(stage);
	stage->pid = (uint32_t)pid;
	while (!stage->tid || !peek_call(stage->pid, stage->tid, &call))
		usleep(1000);
	stage->names = names_create();
	stage->stream = stream_create(stage->names, &real_proc, NULL);
	futex_waits_init(&stage->waits, stage->stream, types, NULL);
	stream_start(stage->stream, 0);
	stage->stream->sink = &stage->sink;
	stage->sink = (struct event_sink){ keep_event, .context = stage };
	return stage;
}

static void stage_destroy(struct stage *stage)
{
	kill((pid_t)stage->pid, SIGKILL);
	waitpid((pid_t)stage->pid, NULL, 0);
	stage->stream->source.ops->destroy(&stage->stream->source);
	futex_waits_clear(&stage->waits);
	names_destroy(stage->names);
	munmap(stage, sizeof(*stage));
}

static void deliver(struct stage *stage)
{
	holdback_deliver(&stage->stream->holdback, UNKNOWN, UNKNOWN, &stage->sink);
}

static void find_blocked(struct stage *stage)
{
	futex_find_blocked(&stage->waits, stage->pid, 0, 5);
	deliver(stage);
}

START_TEST(a_blocked_thread_is_found)
{
	const struct scene *scene = &scenes[_i];
	struct stage *stage = stage_create(scene, LOCK_TYPES_ALL);
	const struct event *owner = stage->events, *wait = owner + scene->has_owner;

	find_blocked(stage);
	ck_assert_uint_eq(stage->count, 1 + scene->has_owner);
	ck_assert_int_eq(wait->kind, EVENT_WAIT);
	ck_assert_int_eq(wait->flags, EVENT_UNCOUNTED | EVENT_UNDER_WAY);
	ck_assert_uint_eq(wait->tid, stage->tid);
	ck_assert_str_eq(op_table[wait->op].name, op_table[scene->op].name);

	const struct frame *site = names_frame(stage->names, wait->lock.site);

	ck_assert_msg(strstr(site->function, scene->site), "the site is %s, in %s", site->function,
		      site->object);
	ck_assert_uint_eq(futex_blocked_stack(&stage->waits, stage->pid, stage->tid),
			  wait->lock.stack);
	if (scene->lock)
		ck_assert_uint_eq(wait->lock.address, (uintptr_t)scene->lock);
	if (scene->has_owner) {
		ck_assert_int_eq(owner->kind, EVENT_OWNER);
		ck_assert_uint_eq(owner->tid, stage->pid);
		ck_assert_uint_eq(owner->lock.address, wait->lock.address);
	}
	stage_destroy(stage);
}

/* The events show that it fell asleep after the start, or that its lock changed hands. */
START_TEST(what_moved_before_it_was_read_is_not_dated_back)
{
	static char stack[PEEK_STACK_BYTES];
	struct stage *stage = stage_create(&scenes[0], LOCK_TYPES_DEFAULT);
	struct event head = { clock_now_ns(), stage->pid, _i ? stage->pid : stage->tid };
	struct futex_call call;

	ck_assert(peek_call(stage->pid, stage->tid, &call));
	peek_stack(stage->tid, &call.sample, stack);
	futex_find_blocked(&stage->waits, stage->pid, 0, 5);
	if (_i) {
		call.op = FUTEX_WAKE_PRIVATE;
		futex_waits_wake(&stage->waits, &head, &call);
	} else {
		futex_waits_sleep(&stage->waits, &head, &call);
	}
	deliver(stage);
	ck_assert_uint_eq(stage->count, _i ? 2 : 1);
	ck_assert_int_eq(stage->events[0].kind, EVENT_WAIT);
	ck_assert_uint_eq(stage->events[0].time_ns, _i ? 5 : head.time_ns);
	stage_destroy(stage);
}

START_TEST(idle_threads_are_left_out)
{
	struct stage *stage = stage_create(&(struct scene){ NULL, block_cond }, LOCK_TYPES_DEFAULT);

	find_blocked(stage);
	ck_assert_uint_eq(stage->count, 0);
	ck_assert_uint_eq(futex_blocked_stack(&stage->waits, stage->pid, stage->pid), 0);
	stage_destroy(stage);
}

START_TEST(the_lock_inside_a_condition_is_no_mutex)
{
	struct stage *stage = stage_create(&(struct scene){ NULL, block_on_guard }, LOCK_TYPES_ALL);

	find_blocked(stage);
	ck_assert_uint_eq(stage->count, 0);
	stage_destroy(stage);
}

START_TEST(a_long_wait_gets_its_owner)
{
	static char stack[PEEK_STACK_BYTES];
	struct stage *stage = stage_create(&scenes[0], LOCK_TYPES_DEFAULT);
	uint64_t start_ns = clock_now_ns() - 30 * NS_PER_MS;
	struct event head = { start_ns, stage->pid, stage->tid };
	struct futex_call call;

	ck_assert(peek_call(stage->pid, stage->tid, &call));
	peek_stack(stage->tid, &call.sample, stack);
	futex_waits_sleep(&stage->waits, &head, &call);
	owners_look(&stage->waits, start_ns + 25 * NS_PER_MS);
	ck_assert_uint_eq(stage->count, 1);
	stream_catch_up(stage->stream);
	ck_assert_int_eq(stage->events[stage->count - 1].kind, EVENT_OWNER);
	ck_assert_uint_eq(stage->events[stage->count - 1].tid, stage->pid);
	stage_destroy(stage);
}

START_TEST(a_condition_is_found_in_either_layout)
{
	uint64_t frames[] = { 1, 0x5000, 0x6000 };
	uint32_t expected = _i ? 36 : 44, known = 0;
	struct futex_call call = { 0x5000 + expected, FUTEX_WAIT_BITSET_PRIVATE,
				   .sample = { .bytes = frames, .size = sizeof(frames) } };

	ck_assert_uint_eq(glibc_sleep(OP_COND_WAIT, &call, &known).offset, expected);
	call.sample.size = 0;
	ck_assert_uint_eq(glibc_sleep(OP_COND_WAIT, &call, &known).offset, expected);
}

START_TEST(retaking_the_mutex_is_a_mutex_wait)
{
	struct futex_call call = { 0x6000, FUTEX_WAIT_PRIVATE, WORD_CONTENDED };
	uint32_t known = 0;

	ck_assert_int_eq(glibc_sleep(OP_COND_TIMEDWAIT, &call, &known).op, OP_MUTEX_LOCK);
	ck_assert_int_eq(glibc_sleep(OP_COND_SIGNAL, &call, &known).op, OP_NONE);
	call.value = 0;
	ck_assert_int_eq(glibc_sleep(OP_COND_WAIT, &call, &known).op, OP_COND_WAIT);
}

START_TEST(so_it_is_when_the_mutex_lies_where_a_guard_would)
{
	uint64_t frames[] = { 0x6000 - 24, 0x6000 - 32, 0x5000, 0x6000 };
	struct futex_call call = { 0x6000, FUTEX_WAIT_PRIVATE, WORD_CONTENDED,
				   .sample = { .bytes = frames, .size = sizeof(frames) } };
	uint32_t known = 0;

	ck_assert_int_eq(glibc_sleep(OP_COND_TIMEDWAIT, &call, &known).op, OP_MUTEX_LOCK);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_blocked_thread_is_found, 0, ARRAY_SIZE(scenes));
	tcase_add_loop_test(tests, what_moved_before_it_was_read_is_not_dated_back, 0, 2);
	tcase_add_test(tests, idle_threads_are_left_out);
	tcase_add_test(tests, the_lock_inside_a_condition_is_no_mutex);
	tcase_add_test(tests, a_long_wait_gets_its_owner);
	tcase_add_loop_test(tests, a_condition_is_found_in_either_layout, 0, 2);
	tcase_add_test(tests, retaking_the_mutex_is_a_mutex_wait);
	tcase_add_test(tests, so_it_is_when_the_mutex_lies_where_a_guard_would);
}
