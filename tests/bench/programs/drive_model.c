// SPDX-License-Identifier: GPL-2.0
/*
 * drive_model free|contended EVENTS: feeds the model plain events, and prints how many it takes in
 *                                    a second of CPU time.
 * drive_model refresh LOCKS:         prints what a refresh of the interactive top takes, when every
 *                                    lock was used in the interval.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "view/screen/browser.h"

#define PID 100
#define THREADS 4
#define BUSY_LOCKS 64
#define REFRESHES 9

struct driver {
	struct model *model;
	uint64_t now_ns;
	uint64_t random;
};

static uint64_t cpu_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Uneven gaps spread the durations over the histograms' buckets, as real ones are. */
static void feed(struct driver *driver, uint64_t thread, uint64_t lock, struct event *event)
{
	driver->random = driver->random * 6364136223846793005U + 1;
	driver->now_ns += 500 + (driver->random >> 52);
	event->time_ns = driver->now_ns;
	event->pid = PID;
	event->tid = PID + thread % THREADS;
	event->cpu = thread % THREADS;
	event->lock.address = 0x10000 + lock * 64;
	event->lock.sp = 0x7000;
	model_feed(driver->model, event);
}

static void call(struct driver *driver, uint64_t thread, uint64_t lock, enum op op, int flags)
{
	feed(driver, thread, lock, &(struct event){ .kind = EVENT_CALL, .op = op, .flags = flags });
}

static void use_freely(struct driver *driver, uint64_t thread, uint64_t lock)
{
	call(driver, thread, lock, OP_MUTEX_LOCK, EVENT_SPIN_TRY);
	call(driver, thread, lock, OP_MUTEX_UNLOCK, EVENT_LOCK_TAKEN);
}

static void use_with_waiter(struct driver *driver, uint64_t thread, uint64_t lock)
{
	call(driver, thread, lock, OP_MUTEX_LOCK, EVENT_SPIN_TRY);
	call(driver, thread + 1, lock, OP_MUTEX_LOCK, EVENT_SPIN_TRY | EVENT_LOCK_TAKEN);
	feed(driver, thread + 1, lock, &(struct event){ .kind = EVENT_BLOCK });
	call(driver, thread, lock, OP_MUTEX_UNLOCK, EVENT_LOCK_TAKEN);
	feed(driver, thread + 1, lock, &(struct event){ .kind = EVENT_UNBLOCK });
	feed(driver, thread + 1, lock, &(struct event){ .kind = EVENT_RETURN });
	call(driver, thread + 1, lock, OP_MUTEX_UNLOCK, EVENT_LOCK_TAKEN);
}

static void time_events(struct driver *driver, bool contends, uint64_t events)
{
	uint64_t start_ns = cpu_now_ns();

	for (uint64_t i = 0; i < events / (contends ? 7 : 2); i++)
		(contends ? use_with_waiter : use_freely)(driver, i / 3, i % BUSY_LOCKS);
	printf("events_per_s=%.0f\n", (double)model_quality(driver->model).events * NS_PER_S /
					      (double)(cpu_now_ns() - start_ns));
}

static void time_refreshes(struct driver *driver, uint64_t locks)
{
	struct run_status status = { .duration_ns = NS_PER_S };
	struct snapshot snapshot = { driver->model, names_create(), &status };
	struct browser browser;

	browser_init(&browser, &(struct view_options){ .rows = ROWS_DEFAULT });
	browser.shape = (struct terminal_shape){ 120, 40 };
	for (int round = 0; round < REFRESHES; round++) {
		for (uint64_t i = 0; i < locks; i++)
			(i % 100 ? use_freely : use_with_waiter)(driver, i, i);

		uint64_t start_ns = cpu_now_ns();

		model_end_interval(driver->model);
		browser_end_interval(&browser, &snapshot, driver->model);
		free(browser_compose(&browser));
		printf("refresh_ms=%.2f\n", (double)(cpu_now_ns() - start_ns) / NS_PER_MS);
	}
	browser_clear(&browser);
	names_destroy(snapshot.names);
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: drive_model free|contended|refresh COUNT\n", stderr);
		return EXIT_FAILURE;
	}

	uint64_t count = strtoull(argv[2], NULL, 10);
	struct model_config config = {
		.stream = { .types = LOCK_TYPES_DEFAULT, .has_blocks = true, .has_counts = true },
		.types = LOCK_TYPES_DEFAULT,
		.keep_recent = !strcmp(argv[1], "refresh"),
	};
	struct driver driver = { model_create(&config) };

	if (config.keep_recent)
		time_refreshes(&driver, count);
	else
		time_events(&driver, !strcmp(argv[1], "contended"), count);

	/* Events that the model could not pair would have been cheap. */
	bool is_sound = !model_quality(driver.model).unpaired;

	model_destroy(driver.model);
	return is_sound ? EXIT_SUCCESS : EXIT_FAILURE;
}
