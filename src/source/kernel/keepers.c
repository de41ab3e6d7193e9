// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/keepers.h"

#include "base/map.h"
#include "base/mem.h"
#include "base/urgent.h"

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
	struct urgent_thread thread;
};

struct keepers {
	struct watcher *watchers;
	size_t watcher_count;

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
	cpu_set_t cpu;

	/* A thread's first allocation maps memory, and may sleep. */
	free(mem_alloc(1, 1));
	CPU_ZERO(&cpu);
	CPU_SET(watcher->births->cpu, &cpu);
	sched_setaffinity(0, sizeof(cpu), &cpu);
	while (urgent_sleep(&watcher->thread, watcher->fd, UNKNOWN) == URGENT_READABLE)
		take_births(watcher->keepers, watcher->births);
	return NULL;
}

int keepers_create(const struct perf_rings *births, struct keepers **result)
{
	struct keepers *keepers = *result = mem_alloc(1, sizeof(*keepers));
	int error = 0;

	urgent_mutex_init(&keepers->mutex);
	keepers->watchers = mem_alloc(births->count, sizeof(*keepers->watchers));
	while (!error && keepers->watcher_count < births->count) {
		size_t i = keepers->watcher_count++;
		struct watcher *watcher = &keepers->watchers[i];

		*watcher = (struct watcher){ keepers, &births->rings[i].entry, births->fds[i] };
		error = urgent_start(&watcher->thread, URGENT_ABOVE_NORMAL, watch_births, watcher);
	}
	return error;
}

void keepers_destroy(struct keepers *keepers)
{
	if (!keepers)
		return;
	for (size_t i = 0; i < keepers->watcher_count; i++)
		urgent_join(&keepers->watchers[i].thread);
	free(keepers->watchers);
	map_clear(&keepers->by_pid, destroy_keeper);
	free(keepers->ids);
	free(keepers);
}
