// SPDX-License-Identifier: GPL-2.0
#include "source/preload/requests.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "symbols/tasks.h"

#define POLL_NS NS_PER_MS
#define SLEEP_NS (200 * NS_PER_MS)
#define COPIES_BYTES_MAX (128 << 20)

struct requests {
	struct channel_header *header;
	uint32_t slot_count;
	int hurry_fd;
	pthread_t thread;
	sem_t has_started;
	bool must_end;
	/* The list that the kernel walks at the thread's death. Traced programs cannot reach it. */
	struct robust_list_head robust_head;
	struct robust_list robust_entry;

	pthread_mutex_t lock;
	/* From a slot and a request's number to its copy. */
	struct map copies;
	size_t copied_bytes;
};

static struct request_copy *make_copy(const void *bytes, size_t size)
{
	struct request_copy *copy = mem_alloc(1, sizeof(*copy) + size);

	copy->size = size;
	memcpy(copy->bytes, bytes, size);
	return copy;
}

static struct request_copy *copy_mappings(uint32_t tid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t room = 0;
	ssize_t size = maps ? getdelim(&text, &room, '\0', maps) : 0;

	return size > 0 ? make_copy(text, (size_t)size) : NULL;
}

/* The kernel stops at the first page that cannot be read. */
static struct request_copy *copy_stack(uint32_t tid, uint64_t address, uint64_t size)
{
	char bytes[CHANNEL_STACK_MAX];
	struct iovec to = { bytes, MIN(size, sizeof(bytes)) };
	struct iovec from = { (void *)address, to.iov_len };
	ssize_t copied = process_vm_readv((pid_t)tid, &to, 1, &from, 1, 0);

	return copied > 0 ? make_copy(bytes, (size_t)copied) : NULL;
}

uint64_t requests_pid_namespace(uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/ns/pid", pid);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/* The task that asks is new, so both searches go from the end. */
static uint32_t find_process(uint64_t namespace, uint32_t inner_pid)
{
	AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	AUTO_FREE uint32_t *pids = NULL;
	size_t count = 0;

	for (const struct dirent *entry; proc && (entry = readdir(proc));) {
		pids = mem_grow(pids, count, sizeof(*pids));
		pids[count++] = (uint32_t)strtoul(entry->d_name, NULL, 10);
	}
	while (count--)
		if (pids[count] && requests_pid_namespace(pids[count]) == namespace &&
		    tasks_inner_tid(pids[count], pids[count]) == inner_pid)
			return pids[count];
	return 0;
}

static uint32_t find_thread(uint32_t pid, uint32_t inner_tid)
{
	AUTO_FREE uint32_t *tids = NULL;

	for (size_t count = tasks_list_ids(pid, &tids); count--;)
		if (tasks_inner_tid(pid, tids[count]) == inner_tid)
			return tids[count];
	return 0;
}

/* Copies whose records were lost would pile up, so past a limit all are dropped. */
static void keep(struct requests *requests, uint32_t slot, uint32_t number,
		 struct request_copy *copy)
{
	if (!copy)
		return;
	free(requests_take(requests, slot, number));
	pthread_mutex_lock(&requests->lock);
	if (requests->copied_bytes > COPIES_BYTES_MAX) {
		map_clear(&requests->copies, free);
		requests->copied_bytes = 0;
	}
	requests->copied_bytes += sizeof(*copy) + copy->size;
	map_put(&requests->copies, slot, number, copy);
	pthread_mutex_unlock(&requests->lock);
}

struct request_copy *requests_take(struct requests *requests, uint32_t slot, uint32_t number)
{
	if (!requests)
		return NULL;
	pthread_mutex_lock(&requests->lock);

	struct request_copy *copy = map_remove(&requests->copies, slot, number);

	if (copy)
		requests->copied_bytes -= sizeof(*copy) + copy->size;
	pthread_mutex_unlock(&requests->lock);
	return copy;
}

static void answer(struct requests *requests, uint32_t at)
{
	struct channel_slot *slot = &requests->header->slots[at];
	struct channel_request *request = &slot->request;
	uint32_t number = LOAD(request->asked);

	if (number == LOAD(request->answered))
		return;

	uint32_t kind = LOAD(request->kind), tid = LOAD(slot->tid) & INT32_MAX;
	uint64_t first = LOAD(request->arguments[0]), second = LOAD(request->arguments[1]);

	if (kind == REQUEST_MAPPINGS)
		keep(requests, at, number, copy_mappings(tid));
	else if (kind == REQUEST_STACK)
		keep(requests, at, number, copy_stack(tid, first, second));
	else if (kind == REQUEST_PID)
		request->result = find_process(first, (uint32_t)second);
	else if (kind == REQUEST_TID)
		request->result = find_thread((uint32_t)first, (uint32_t)second);
	STORE(request->answered, number);
	syscall(SYS_futex, &request->answered, FUTEX_WAKE, 1);
}

static void hold_channel_open(struct requests *requests)
{
	uint32_t *recording = &requests->header->recording;

	requests->robust_entry.next = &requests->robust_head.list;
	requests->robust_head = (struct robust_list_head){
		.list.next = &requests->robust_entry,
		.futex_offset = (long)((uintptr_t)recording - (uintptr_t)&requests->robust_entry),
	};
	syscall(SYS_set_robust_list, &requests->robust_head, sizeof(requests->robust_head));
	STORE(*recording, (uint32_t)gettid());
}

static void *serve(void *context)
{
	struct requests *requests = context;
	struct channel_header *header = requests->header;

	hold_channel_open(requests);
	sem_post(&requests->has_started);
	for (uint32_t rung = LOAD(header->doorbell); !LOAD(requests->must_end);
	     rung = LOAD(header->doorbell)) {
		uint32_t used = LOAD(header->slots_used);
		struct timespec limit = { .tv_nsec = LOAD(header->must_poll) ? POLL_NS : SLEEP_NS };

		for (uint32_t at = 0; at < MIN(used, requests->slot_count); at++)
			answer(requests, at);
		if (LOAD(header->hurry))
			eventfd_write(requests->hurry_fd, 1);
		syscall(SYS_futex, &header->doorbell, FUTEX_WAIT, rung, &limit);
	}
	return NULL;
}

int requests_start(struct channel_header *header, uint32_t slot_count, struct requests **result)
{
	struct requests *requests = mem_alloc(1, sizeof(*requests));

	*requests = (struct requests){ header, slot_count, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	sem_init(&requests->has_started, 0, 0);

	int error = requests->hurry_fd < 0
			    ? errno
			    : pthread_create(&requests->thread, NULL, serve, requests);

	if (error) {
		cleanup_fd(&requests->hurry_fd);
		free(requests);
		return log_error(-error,
				 "cannot start a thread: %s; check 'ulimit -u' and 'ulimit -n'",
				 strerror(error));
	}
	TEMP_FAILURE_RETRY(sem_wait(&requests->has_started));
	*result = requests;
	return 0;
}

void requests_end(struct requests *requests)
{
	if (!requests)
		return;
	STORE(requests->must_end, true);
	ADD(requests->header->doorbell, 1);
	syscall(SYS_futex, &requests->header->doorbell, FUTEX_WAKE, INT_MAX);
	pthread_join(requests->thread, NULL);
	close(requests->hurry_fd);
	map_clear(&requests->copies, free);
	free(requests);
}

int requests_hurry_fd(const struct requests *requests)
{
	return requests->hurry_fd;
}
