// SPDX-License-Identifier: GPL-2.0
#include "source/futex/peek.h"

#include <fcntl.h>
#include <sys/uio.h>

#include "base/mem.h"
#include "source/futex/layouts.h"
#include "symbols/tasks.h"

#define PEEK_PAGE 4096

/* The numbers on the line of /proc/PID/task/TID/syscall. */
enum syscall_field {
	FIELD_NUMBER,
	FIELD_ARGS,
	FIELD_SP = FIELD_ARGS + SYSCALL_ARGS,
	FIELD_IP,
	FIELD_COUNT,
};

static bool read_syscall(uint32_t pid, uint32_t tid, uint64_t fields[FIELD_COUNT])
{
	char path[64], line[256];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/syscall", pid, tid);

	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);

	if (length <= 0)
		return false;
	line[length] = '\0';

	char *at = line;

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		const char *start = at;

		fields[i] = strtoull(start, &at, 0);
		if (at == start)
			return false;
		/* Outside a system call the number is -1, and there are no arguments. */
		if (fields[FIELD_NUMBER] == UINT64_MAX && i == FIELD_NUMBER)
			i += SYSCALL_ARGS;
	}
	return true;
}

bool peek_call(uint32_t pid, uint32_t tid, struct futex_call *call)
{
	uint64_t fields[FIELD_COUNT] = { 0 }, words[FUTEX_WORDS_MAX];

	call->sample.ip = 0;
	if (!read_syscall(pid, tid, fields))
		return false;
	*call = (struct futex_call){
		.sample = { .ip = fields[FIELD_IP], .sp = fields[FIELD_SP], .bp = UNKNOWN },
	};

	bool is_futex =
		futex_syscall_decode(tid, fields[FIELD_NUMBER], fields + FIELD_ARGS, words, call);

	call->words = NULL;
	call->word_count = 0;
	return is_futex && futex_op_waits(call->op);
}

struct stack_sample peek_registers(uint32_t pid, uint32_t tid)
{
	uint64_t fields[FIELD_COUNT];

	if (!read_syscall(pid, tid, fields))
		return (struct stack_sample){ 0 };
	return (struct stack_sample){ .ip = fields[FIELD_IP],
				      .sp = fields[FIELD_SP],
				      .bp = UNKNOWN };
}

bool peek_is_unmoved(uint32_t pid, uint32_t tid, const struct futex_call *call)
{
	struct futex_call now;

	return peek_call(pid, tid, &now) && now.address == call->address &&
	       now.sample.sp == call->sample.sp && now.sample.ip == call->sample.ip;
}

/* Asks page by page, since only whole pieces are promised and the stack's end is not known. */
size_t peek_memory(uint32_t tid, uint64_t address, void *buffer, size_t size)
{
	struct iovec pieces[PEEK_STACK_BYTES / PEEK_PAGE + 1];
	size_t count = 0;

	for (size_t done = 0; done < size; count++) {
		size_t length = MIN(size - done, PEEK_PAGE - (address + done) % PEEK_PAGE);

		/* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in another process */
		pieces[count] = (struct iovec){ (void *)(uintptr_t)(address + done), length };
		done += length;
	}

	ssize_t got =
		process_vm_readv((pid_t)tid, &(struct iovec){ buffer, size }, 1, pieces, count, 0);

	return got < 0 ? 0 : (size_t)got;
}

void peek_stack(uint32_t tid, struct stack_sample *sample, void *buffer)
{
	sample->bytes = buffer;
	sample->size = peek_memory(tid, sample->sp, buffer, PEEK_STACK_BYTES);
}

/* In the lock's own PID namespace, or 0. */
static uint32_t read_owner(const struct event *wait)
{
	uint32_t words[GLIBC_LOCK_WORDS];

	if (peek_memory(wait->tid, wait->lock.address, words, sizeof(words)) != sizeof(words))
		return 0;
	return glibc_named_owner(op_table[wait->op].type, words);
}

void inner_tids_clear(struct inner_tids *tids)
{
	map_clear(&tids->outer, free);
	tids->pid = 0;
}

static uint32_t outer_tid(struct inner_tids *tids, uint32_t pid, uint32_t inner)
{
	if (tids->pid != pid) {
		AUTO_FREE struct task_entry *tasks = NULL;
		ssize_t count = tasks_list(pid, &tasks);

		inner_tids_clear(tids);
		tids->pid = pid;
		for (ssize_t i = 0; i < count; i++) {
			uint32_t key = tasks_inner_tid(pid, tasks[i].tid);

			if (key && !map_get(&tids->outer, key, 0))
				map_put(&tids->outer, key, 0,
					mem_copy(&tasks[i].tid, 1, sizeof(tasks[i].tid)));
		}
	}

	const uint32_t *outer = map_get(&tids->outer, inner, 0);

	return outer ? *outer : 0;
}

/* A lock in shared memory may be held from any process. */
static uint32_t process_of(uint32_t tid)
{
	AUTO_FREE struct task_entry *tasks = NULL;

	return tasks_list(tid, &tasks) > 0 ? tasks[0].pid : 0;
}

/* A private lock that names a thread of another process was copied from there, by a fork. */
static bool left_at_fork(const struct event *wait, struct event *owner)
{
	owner->lock.owner = owner->tid;
	owner->tid = wait->tid;
	return process_of(owner->lock.owner);
}

bool peek_owner(const struct event *wait, struct inner_tids *tids, struct event *owner)
{
	uint32_t inner = read_owner(wait);

	if (!inner)
		return false;
	*owner = (struct event){
		.pid = wait->pid,
		.tid = inner,
		.kind = EVENT_OWNER,
		.op = op_table[wait->op].type == LOCK_RWLOCK ? OP_RWLOCK_WRLOCK : OP_MUTEX_LOCK,
		.lock = { .address = wait->lock.address,
			  .name = wait->lock.name,
			  .shared = wait->lock.shared },
	};
	if (tasks_inner_tid(wait->pid, inner) == inner)
		return true;
	if (tasks_inner_tid(wait->pid, wait->tid) != wait->tid)
		owner->tid = outer_tid(tids, wait->pid, inner);
	else if (wait->lock.shared)
		owner->pid = process_of(inner);
	else
		return left_at_fork(wait, owner);
	return owner->pid && owner->tid;
}
