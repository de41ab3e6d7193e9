/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the samples share. Threads keep in step through atomic flags and /proc, never through
 * locks, so that the only locks in a sample are the ones that it is about, and never by guessing
 * how long something takes, so that it behaves the same on a busy or emulated machine.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define US UINT64_C(1000)
#define MS (1000 * US)
#define SECOND (1000 * MS)

/* A function that reports are expected to name. */
#define SITE __attribute__((noinline))

/* For calls that return 0 on success, and otherwise an error number or -1. */
#define must(call) must_succeed(call, #call)

static inline void must_succeed(int result, const char *call)
{
	if (!result)
		return;
	fprintf(stderr, "%s: %s\n", call, strerror(result < 0 ? errno : result));
	exit(EXIT_FAILURE);
}

static inline long parse_number(const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < 0) {
		fprintf(stderr, "'%s' is not a whole number\n", text);
		exit(EXIT_FAILURE);
	}
	return value;
}

static inline long argument(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? parse_number(argv[index]) : otherwise;
}

static inline void report(const char *key, uint64_t value)
{
	printf("%s=%" PRIu64 "\n", key, value);
	fflush(stdout);
}

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND) };
}

static inline struct timespec deadline_in(clockid_t clock, uint64_t ns)
{
	return to_timespec(clock_ns(clock) + ns);
}

static inline void sleep_for(uint64_t ns)
{
	struct timespec left = to_timespec(ns);

	while (nanosleep(&left, &left))
		;
}

static inline void compute_for(uint64_t ns)
{
	for (uint64_t end = now_ns() + ns; now_ns() < end;)
		for (volatile int i = 0; i < 200; i++)
			;
}

#define await(condition)     \
	while (!(condition)) \
	sleep_for(200 * US)

/* If SAMPLE_GATE names a file, prints the PID and pauses until the file exists: time to attach. */
static inline void pass_gate(void)
{
	const char *gate = getenv("SAMPLE_GATE");

	if (!gate)
		return;
	report("ready", getpid());
	while (access(gate, F_OK))
		sleep_for(5 * MS);
}

/* A file with no name in /var/tmp, which unlike /tmp is nearly always on a disk. */
static inline int open_scratch_file(void)
{
	char path[] = "/var/tmp/splat-sample-XXXXXX";
	int fd = mkstemp(path);

	must(fd < 0 ? -1 : unlink(path));
	return fd;
}

/* Confines the calling thread to the last CPU that it may use. */
static inline void use_one_cpu(void)
{
	cpu_set_t cpus;
	int cpu = CPU_SETSIZE - 1;

	must(sched_getaffinity(0, sizeof(cpus), &cpus));
	while (!CPU_ISSET(cpu, &cpus))
		cpu--;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	must(sched_setaffinity(0, sizeof(cpus), &cpus));
}

struct thread {
	pthread_t handle;
	char name[16];
	void (*run)(struct thread *self);
	int index;
	atomic_int tid;
	int stat_fd;
	/* By the thread's own clock: when it asked for its lock, and when that call returned. */
	_Atomic uint64_t asked_ns;
	_Atomic uint64_t answered_ns;
};

static inline void *thread_main(void *data)
{
	struct thread *self = data;

	pthread_setname_np(pthread_self(), self->name);
	self->stat_fd = open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
	self->tid = (int)syscall(SYS_gettid);
	self->run(self);
	return NULL;
}

/* Returns once the thread runs. */
static inline void thread_start(struct thread *thread, const char *name,
				void (*run)(struct thread *self))
{
	snprintf(thread->name, sizeof(thread->name), "%.15s", name);
	thread->run = run;
	must(pthread_create(&thread->handle, NULL, thread_main, thread));
	await(thread->tid);
}

/* They are called NAME-1, NAME-2, ..., and indexed from 0. */
static inline void threads_start(struct thread *threads, long count, const char *name,
				 void (*run)(struct thread *self))
{
	for (int i = 0; i < count; i++) {
		char numbered[32];

		snprintf(numbered, sizeof(numbered), "%s-%d", name, i + 1);
		threads[i].index = i;
		thread_start(&threads[i], numbered, run);
	}
}

static inline void threads_join(struct thread *threads, long count)
{
	for (long i = 0; i < count; i++) {
		must(pthread_join(threads[i].handle, NULL));
		close(threads[i].stat_fd);
	}
}

/* Makes a call that may have to wait for a lock, and times it. */
#define timed(thread, call)                       \
	({                                        \
		(thread)->asked_ns = now_ns();    \
		int timed_result = (call);        \
		(thread)->answered_ns = now_ns(); \
		timed_result;                     \
	})

static inline uint64_t waited_ns(const struct thread *thread)
{
	return thread->answered_ns - thread->asked_ns;
}

/* Whether the thread is asleep inside its timed() call. */
static inline bool is_blocked(const struct thread *thread)
{
	char stat[128] = "";

	if (!thread->asked_ns)
		return false;
	must(pread(thread->stat_fd, stat, sizeof(stat) - 1, 0) < 0 ? -1 : 0);
	return strstr(stat, ") S ");
}

/* Prints NAME.tid, and NAME.wait_ns if it timed a call. */
static inline void report_thread(const struct thread *thread)
{
	printf("%s.tid=%d\n", thread->name, thread->tid);
	if (thread->answered_ns)
		printf("%s.wait_ns=%" PRIu64 "\n", thread->name, waited_ns(thread));
	fflush(stdout);
}
