// SPDX-License-Identifier: GPL-2.0
#include <pthread.h>
#include <sys/prctl.h>

#include "symbols/tasks.h"
#include "unit.h"

#define ODD_NAME "a) \033\xff\n\"b"

static pthread_barrier_t barrier;
static uint32_t second_tid;

static void *second_thread(void *unused)
{
	second_tid = (uint32_t)gettid();
	prctl(PR_SET_NAME, ODD_NAME);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

START_TEST(any_thread_lists_its_process)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, second_thread, NULL);
	pthread_barrier_wait(&barrier);
	ck_assert_int_eq(tasks_list(second_tid, &tasks), 2);

	const struct task_entry *second = &tasks[tasks[0].tid != second_tid];

	ck_assert_uint_eq(second->tid, second_tid);
	ck_assert_uint_eq(second->pid, getpid());
	ck_assert_str_eq(second->comm, ODD_NAME);
	ck_assert(!second->is_kernel);
	ck_assert_uint_eq(tasks_inner_tid(second->pid, second_tid), second_tid);
	ck_assert_uint_eq(tasks_count(second->pid), 2);
	ck_assert(tasks_exists(second->pid, second_tid));

	struct task_entry peeked;

	ck_assert(tasks_peek(second->pid, second_tid, &peeked));
	ck_assert_str_eq(peeked.comm, ODD_NAME);
	ck_assert(tasks_peek(second->pid, (uint32_t)gettid(), &peeked));
	ck_assert_int_eq(peeked.state, 'R');
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}
END_TEST

START_TEST(the_machine_includes_us_once)
{
	AUTO_FREE struct task_entry *tasks = NULL;
	ssize_t count = tasks_list(0, &tasks), found = 0;

	for (ssize_t i = 0; i < count; i++)
		found += tasks[i].tid == (uint32_t)getpid();
	ck_assert_int_eq(found, 1);
	ck_assert_uint_ne(tasks_cpu_time_ns((uint32_t)getpid()), UNKNOWN);
}
END_TEST

START_TEST(a_missing_process_has_nothing)
{
	const uint32_t beyond_pid_max = 1U << 23;
	AUTO_FREE struct task_entry *tasks = NULL;

	ck_assert_int_eq(tasks_list(beyond_pid_max, &tasks), 0);
	ck_assert_uint_eq(tasks_inner_tid(beyond_pid_max, beyond_pid_max), 0);
	ck_assert_uint_eq(tasks_count(beyond_pid_max), 0);
	ck_assert(!tasks_exists(beyond_pid_max, beyond_pid_max));
	ck_assert_uint_eq(tasks_cpu_time_ns(beyond_pid_max), UNKNOWN);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, any_thread_lists_its_process);
	tcase_add_test(tests, the_machine_includes_us_once);
	tcase_add_test(tests, a_missing_process_has_nothing);
}
