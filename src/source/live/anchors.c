// SPDX-License-Identifier: GPL-2.0
#include "source/live/anchors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/map.h"
#include "base/mem.h"

#define ROOMY_FDS 8192

struct anchor {
	uint32_t tid;
	/* For the first `count` of the events. */
	int *fds;
	size_t count;
	uint64_t since_ns;
};

struct watcher {
	struct anchors *anchors;
	struct reader *births;
	int fd;
	pthread_t thread;
};

struct anchors {
	struct watcher *watchers;
	size_t watcher_count;
	int stop_fd;

	/* Guards the rest. */
	pthread_mutex_t mutex;
	struct map by_pid;
	int *ids;
	size_t id_count;
};

static void destroy_anchor(void *value)
{
	struct anchor *anchor = value;

	for (size_t i = 0; i < anchor->count; i++)
		close(anchor->fds[i]);
	free(anchor->fds);
	free(anchor);
}

static int complete(const struct anchors *anchors, struct anchor *anchor)
{
	while (anchor->count < anchors->id_count) {
		int fd = perf_open_anchor(anchors->ids[anchor->count], anchor->tid);

		if (fd < 0)
			return fd;
		anchor->fds = mem_grow(anchor->fds, anchor->count, sizeof(fd));
		anchor->fds[anchor->count++] = fd;
		anchor->since_ns = anchor->since_ns ?: clock_now_ns();
	}
	return 0;
}

int anchors_hold(struct anchors *anchors, uint32_t pid, uint32_t tid)
{
	if (!anchors)
		return 0;
	pthread_mutex_lock(&anchors->mutex);

	struct anchor *anchor = map_get(&anchors->by_pid, pid, 0);

	if (!anchor) {
		anchor = mem_alloc(1, sizeof(*anchor));
		anchor->tid = tid;
		map_put(&anchors->by_pid, pid, 0, anchor);
	}

	int error = complete(anchors, anchor);

	/* Its exit may have been handled already, and the pid will come again. */
	if (!anchor->count)
		destroy_anchor(map_remove(&anchors->by_pid, pid, 0));
	pthread_mutex_unlock(&anchors->mutex);
	return error;
}

int anchors_pass_on(struct anchors *anchors, uint32_t pid, uint32_t tid, uint32_t heir)
{
	if (!anchors)
		return 0;
	pthread_mutex_lock(&anchors->mutex);

	struct anchor *anchor = map_get(&anchors->by_pid, pid, 0);
	bool is_over = anchor && (anchor->tid == tid || !heir);

	if (is_over)
		map_remove(&anchors->by_pid, pid, 0);
	pthread_mutex_unlock(&anchors->mutex);

	int error = heir ? anchors_hold(anchors, pid, heir) : 0;

	if (is_over)
		destroy_anchor(anchor);
	return error;
}

uint64_t anchors_since_ns(struct anchors *anchors, uint32_t pid)
{
	if (!anchors)
		return 0;
	pthread_mutex_lock(&anchors->mutex);

	const struct anchor *anchor = map_get(&anchors->by_pid, pid, 0);
	uint64_t since_ns = anchor ? anchor->since_ns : clock_now_ns();

	pthread_mutex_unlock(&anchors->mutex);
	return since_ns;
}

void anchors_add_event(struct anchors *anchors, int id)
{
	if (!anchors)
		return;
	pthread_mutex_lock(&anchors->mutex);
	anchors->ids = mem_grow(anchors->ids, anchors->id_count, sizeof(id));
	anchors->ids[anchors->id_count++] = id;
	pthread_mutex_unlock(&anchors->mutex);
}

/* What fails or is lost here is made up for when the stream gets to the same fork. */
static void take_births(struct anchors *anchors, struct reader *reader)
{
	while (reader->ops->step(reader)) {
		const struct task_record *record = reader->entry.data;

		if (reader->entry.kind == ENTRY_SIDE_BAND &&
		    record->header.type == PERF_RECORD_FORK && record->pid == record->tid)
			anchors_hold(anchors, record->pid, record->tid);
	}
}

/* On the parent's CPU and ahead of it, it is quicker than the newborn however busy the rest are. */
static void *watch_births(void *context)
{
	const struct watcher *watcher = context;
	struct pollfd fds[] = { { watcher->fd, POLLIN }, { watcher->anchors->stop_fd, POLLIN } };
	cpu_set_t cpu;

	/* A thread's first allocation maps memory, and may sleep. */
	free(mem_alloc(1, 1));
	CPU_ZERO(&cpu);
	CPU_SET(watcher->births->entry.cpu, &cpu);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	sched_setaffinity(0, sizeof(cpu), &cpu);
	while (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) > 0 && !fds[1].revents)
		take_births(watcher->anchors, watcher->births);
	return NULL;
}

/* Once there are threads, the table of descriptors waits for a grace period whenever it grows. */
static void widen_fd_table(int fd)
{
	int high = fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(sysconf(_SC_OPEN_MAX), ROOMY_FDS) - 1);

	cleanup_fd(&high);
}

static int start_watchers(struct anchors *anchors, const struct perf_rings *births)
{
	sigset_t all, before;
	int error = 0;

	widen_fd_table(anchors->stop_fd);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (size_t i = 0; !error && i < births->count; i++) {
		struct watcher *watcher = &anchors->watchers[i];

		*watcher = (struct watcher){ anchors, &births->rings[i].reader, births->fds[i] };
		error = -pthread_create(&watcher->thread, NULL, watch_births, watcher);
		anchors->watcher_count += !error;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

int anchors_create(const struct perf_rings *births, struct anchors **result)
{
	struct anchors *anchors = *result = mem_alloc(1, sizeof(*anchors));
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(&anchors->mutex, &attributes))
		pthread_mutex_init(&anchors->mutex, NULL);
	anchors->watchers = mem_alloc(births->count, sizeof(*anchors->watchers));
	anchors->stop_fd = eventfd(0, EFD_CLOEXEC);
	return anchors->stop_fd < 0 ? -errno : start_watchers(anchors, births);
}

void anchors_destroy(struct anchors *anchors)
{
	if (!anchors)
		return;
	eventfd_write(anchors->stop_fd, 1);
	for (size_t i = 0; i < anchors->watcher_count; i++)
		pthread_join(anchors->watchers[i].thread, NULL);
	cleanup_fd(&anchors->stop_fd);
	free(anchors->watchers);
	map_clear(&anchors->by_pid, destroy_anchor);
	free(anchors->ids);
	free(anchors);
}
