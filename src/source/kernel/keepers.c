// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/keepers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/map.h"
#include "base/mem.h"

#define ROOMY_FDS 8192

struct keeper {
	uint32_t tid;
	/* For the first `count` of the events. */
	int *fds;
	size_t count;
	uint64_t since_ns;
};

struct watcher {
	struct keepers *keepers;
	struct ring_entry *births;
	int fd;
	pthread_t thread;
};

struct keepers {
	struct watcher *watchers;
	size_t watcher_count;
	int stop_fd;

	/* Guards the rest. */
	pthread_mutex_t mutex;
	struct map by_pid;
	int *ids;
	size_t id_count;
};

static void destroy_keeper(void *value)
{
	struct keeper *keeper = value;

	for (size_t i = 0; i < keeper->count; i++)
		close(keeper->fds[i]);
	free(keeper->fds);
	free(keeper);
}

static int complete(const struct keepers *keepers, struct keeper *keeper)
{
	while (keeper->count < keepers->id_count) {
		int fd = perf_open_keeper(keepers->ids[keeper->count], keeper->tid);

		if (fd < 0)
			return fd;
		keeper->fds = mem_grow(keeper->fds, keeper->count, sizeof(fd));
		keeper->fds[keeper->count++] = fd;
		keeper->since_ns = keeper->since_ns ?: clock_now_ns();
	}
	return 0;
}

int keepers_open(struct keepers *keepers, uint32_t pid, uint32_t tid)
{
	if (!keepers)
		return 0;
	pthread_mutex_lock(&keepers->mutex);

	struct keeper *keeper = map_get(&keepers->by_pid, pid, 0);

	if (!keeper) {
		keeper = mem_alloc(1, sizeof(*keeper));
		keeper->tid = tid;
		map_put(&keepers->by_pid, pid, 0, keeper);
	}

	int error = complete(keepers, keeper);

	/* Its exit may have been handled already, and the pid will come again. */
	if (!keeper->count)
		destroy_keeper(map_remove(&keepers->by_pid, pid, 0));
	pthread_mutex_unlock(&keepers->mutex);
	return error;
}

int keepers_pass_on(struct keepers *keepers, uint32_t pid, uint32_t tid, uint32_t heir)
{
	if (!keepers)
		return 0;
	pthread_mutex_lock(&keepers->mutex);

	struct keeper *keeper = map_get(&keepers->by_pid, pid, 0);
	bool is_over = keeper && (keeper->tid == tid || !heir);

	if (is_over)
		map_remove(&keepers->by_pid, pid, 0);
	pthread_mutex_unlock(&keepers->mutex);

	int error = heir ? keepers_open(keepers, pid, heir) : 0;

	if (is_over)
		destroy_keeper(keeper);
	return error;
}

uint64_t keepers_since_ns(struct keepers *keepers, uint32_t pid)
{
	if (!keepers)
		return 0;
	pthread_mutex_lock(&keepers->mutex);

	const struct keeper *keeper = map_get(&keepers->by_pid, pid, 0);
	uint64_t since_ns = keeper ? keeper->since_ns : clock_now_ns();

	pthread_mutex_unlock(&keepers->mutex);
	return since_ns;
}

void keepers_add_event(struct keepers *keepers, int id)
{
	if (!keepers)
		return;
	pthread_mutex_lock(&keepers->mutex);
	keepers->ids = mem_grow(keepers->ids, keepers->id_count, sizeof(id));
	keepers->ids[keepers->id_count++] = id;
	pthread_mutex_unlock(&keepers->mutex);
}

/* What fails or is lost here is made up for when the stream gets to the same fork. */
static void take_births(struct keepers *keepers, struct ring_entry *entry)
{
	while (entry->input.ops->step(&entry->input)) {
		const struct task_record *record = entry->data;

		if (entry->kind == ENTRY_SIDE_BAND && record->header.type == PERF_RECORD_FORK &&
		    record->pid == record->tid)
			keepers_open(keepers, record->pid, record->tid);
	}
}

/* On the parent's CPU and ahead of it, it is quicker than the newborn however busy the rest are. */
static void *watch_births(void *context)
{
	const struct watcher *watcher = context;
	struct pollfd fds[] = { { watcher->fd, POLLIN }, { watcher->keepers->stop_fd, POLLIN } };
	cpu_set_t cpu;

	/* A thread's first allocation maps memory, and may sleep. */
	free(mem_alloc(1, 1));
	CPU_ZERO(&cpu);
	CPU_SET(watcher->births->cpu, &cpu);
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
	sched_setaffinity(0, sizeof(cpu), &cpu);
	while (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) > 0 && !fds[1].revents)
		take_births(watcher->keepers, watcher->births);
	return NULL;
}

/* Once there are threads, the table of descriptors waits for a grace period whenever it grows. */
static void widen_fd_table(int fd)
{
	int high = fcntl(fd, F_DUPFD_CLOEXEC, (int)MIN(sysconf(_SC_OPEN_MAX), ROOMY_FDS) - 1);

	cleanup_fd(&high);
}

static int start_watchers(struct keepers *keepers, const struct perf_rings *births)
{
	sigset_t all, before;
	int error = 0;

	widen_fd_table(keepers->stop_fd);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (size_t i = 0; !error && i < births->count; i++) {
		struct watcher *watcher = &keepers->watchers[i];

		*watcher = (struct watcher){ keepers, &births->rings[i].entry, births->fds[i] };
		error = -pthread_create(&watcher->thread, NULL, watch_births, watcher);
		keepers->watcher_count += !error;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

int keepers_create(const struct perf_rings *births, struct keepers **result)
{
	struct keepers *keepers = *result = mem_alloc(1, sizeof(*keepers));
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(&keepers->mutex, &attributes))
		pthread_mutex_init(&keepers->mutex, NULL);
	keepers->watchers = mem_alloc(births->count, sizeof(*keepers->watchers));
	keepers->stop_fd = eventfd(0, EFD_CLOEXEC);
	return keepers->stop_fd < 0 ? -errno : start_watchers(keepers, births);
}

void keepers_destroy(struct keepers *keepers)
{
	if (!keepers)
		return;
	eventfd_write(keepers->stop_fd, 1);
	for (size_t i = 0; i < keepers->watcher_count; i++)
		pthread_join(keepers->watchers[i].thread, NULL);
	cleanup_fd(&keepers->stop_fd);
	free(keepers->watchers);
	map_clear(&keepers->by_pid, destroy_keeper);
	free(keepers->ids);
	free(keepers);
}
