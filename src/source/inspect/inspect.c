// SPDX-License-Identifier: GPL-2.0
/*
 * Threads move while they are read, so one pass can show a cycle that never was. A look therefore
 * reads all threads, then all locks, and then each thread's count of context switches again. The
 * threads whose count stayed were all asleep while the locks were read.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/mem.h"
#include "preload/channel.h"
#include "source/inspect/sight.h"
#include "source/stream/lock_names.h"

#define BETWEEN_LOOKS_NS (200 * NS_PER_MS)
/* A waiter that takes signals may run during a look, and then gets further ones. */
#define LOOKS_MAX 5
#define MORE_LOOKS_NS (100 * NS_PER_MS)
#define SLOW_PATH_DEPTH 6U
/* No id of the model's has this bit. */
#define FIRST_LOCK_ID (UINT64_C(1) << 63)

struct inspector *inspector_create(struct names *names)
{
	struct inspector *inspector = mem_alloc(1, sizeof(*inspector));

	inspector->names = names;
	inspector->stream = stream_create(names, &real_proc, NULL);
	inspector->stack_copy = mem_alloc(PEEK_STACK_BYTES, 1);
	futex_waits_init(&inspector->waits, inspector->stream, LOCK_TYPES_ALL, CHANNEL_LIBRARY);
	return inspector;
}

void inspector_destroy(struct inspector *inspector)
{
	if (!inspector)
		return;
	for (size_t i = 0; i < inspector->count; i++) {
		map_clear(&inspector->processes[i]->by_inner_tid, NULL);
		free(inspector->processes[i]->threads);
	}
	map_clear(&inspector->by_pid, free);
	map_clear(&inspector->sights, free);
	map_clear(&inspector->locks, free);
	inspector->stream->source.ops->destroy(&inspector->stream->source);
	futex_waits_clear(&inspector->waits);
	free(inspector->processes);
	free(inspector->stack_copy);
	free(inspector);
}

static int check_thread(uint32_t pid, uint32_t tid)
{
	AUTO_FREE char *program = mem_printf("/proc/%u/task/%u/exe", pid, tid);
	AUTO_FREE char *memory = mem_printf("/proc/%u/task/%u/mem", pid, tid);
	AUTO_CLOSE int memory_fd = open(memory, O_RDONLY | O_CLOEXEC);

	if (memory_fd < 0)
		return errno == EACCES || errno == EPERM ? -EACCES : -ESRCH;

	AUTO_CLOSE int fd = open(program, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;

	if (fd < 0)
		return errno == ENOENT ? -ESRCH : 0;
	if (read(fd, &header, sizeof(header)) != sizeof(header))
		return 0;
	return arch_of_elf(header.e_ident, header.e_machine) == arch_host ? 0 : -ENOEXEC;
}

int inspector_add(struct inspector *inspector, uint32_t pid)
{
	if (map_get(&inspector->by_pid, pid, 0))
		return 0;

	AUTO_FREE uint32_t *tids = NULL;
	size_t count = tasks_list_ids(pid, &tids);
	struct task_entry task;
	int error = -ESRCH;

	/* The main thread may have ended before the others. */
	for (size_t i = 0; i < count && error == -ESRCH; i++) {
		if (tasks_peek(pid, tids[i], &task) && !task.is_kernel)
			error = check_thread(pid, tids[i]);
	}
	if (error)
		return error;

	struct process_sight *process = mem_alloc(1, sizeof(*process));

	process->pid = pid;
	map_put(&inspector->by_pid, pid, 0, process);
	inspector->processes =
		mem_grow(inspector->processes, inspector->count, sizeof(struct process_sight *));
	inspector->processes[inspector->count++] = process;
	return 0;
}

/* A lock with no name is called after the site of its first waiter. */
static struct lock_info lock_of(struct inspector *inspector, const struct event *wait)
{
	const struct lock_event *lock = &wait->lock;
	uint64_t space = lock->shared ? 0 : wait->pid;
	uint64_t place = lock->shared ?: lock->address ?: lock->name;
	struct lock_info *info = map_get(&inspector->locks, space, place);

	if (!info) {
		info = mem_alloc(1, sizeof(*info));
		*info = (struct lock_info){ .id = FIRST_LOCK_ID + inspector->locks.count,
					    .origin = lock->site,
					    .shared = lock->shared,
					    .uncounted = true };
		map_put(&inspector->locks, space, place, info);
	}
	info->address = lock->address;
	info->pid = wait->pid;
	info->on_stack = lock->name && names_is_stack(inspector->names, lock->name);
	info->name = info->on_stack ? 0 : lock->name;
	info->type = (uint8_t)op_table[wait->op].type;
	return *info;
}

static enum thread_state state_of(char letter)
{
	if (letter == 'T' || letter == 't')
		return THREAD_STOPPED;
	return letter == 'D' ? THREAD_BLOCKED : THREAD_SLEEPING;
}

/* A lock's slow path may sleep in any system call, as PostgreSQL's does in epoll_wait(). */
static void find_slow_path(struct inspector *inspector, struct sight *sight)
{
	struct names *names = inspector->names;
	struct stack stack = names_stack(names, sight->stack);

	for (size_t i = 0; i < MIN(stack.count, SLOW_PATH_DEPTH); i++) {
		const char *function = spaces_symbol(names, stack.places[i]);
		const struct definition *found =
			function ? definitions_find(names_definitions(names), DEFINED(DEFINE_SLOW),
						    function, spaces_object(names, stack.places[i]))
				 : NULL;

		if (!found || found->unless_argument)
			continue;

		struct event wait = { .pid = sight->process->pid,
				      .op = op_of_acquire(found->type, found->is_read) };

		sight->stack = names_add_outer_stack(names, stack, i);
		stream_name_defined_lock(inspector->stream, found, sight->stack, &wait.lock);
		wait.lock.shared = wait.lock.name;
		sight->state = THREAD_WAITING;
		sight->sleep =
			(struct sleep){ wait.op, .definition = found, .is_in_slow_path = true };
		sight->lock = lock_of(inspector, &wait);
		sight->site = wait.lock.site;
		return;
	}
}

static void describe_sleep(struct inspector *inspector, struct sight *sight, bool is_wait)
{
	struct spaces *spaces = inspector->stream->spaces;
	struct event head = { .pid = sight->process->pid, .tid = sight->tid };
	struct futex_call call = sight->call;
	struct waiter waiter;

	peek_stack(sight->tid, &call.sample, inspector->stack_copy);
	sight->state = state_of(sight->status.state);
	sight->library_call_count = spaces_library_calls(spaces, head.pid, &call.sample,
							 sight->library_calls, LIBRARY_CALLS_MAX);
	if (is_wait && sight->state == THREAD_SLEEPING &&
	    waiter_describe(&inspector->waits, &head, &call, &waiter) &&
	    waiter.sleep.op != OP_NONE) {
		sight->state = THREAD_WAITING;
		sight->sleep = waiter.sleep;
		sight->lock = lock_of(inspector, &waiter.wait);
		sight->site = waiter.wait.lock.site;
		sight->stack = waiter.wait.lock.stack;
	} else {
		sight->stack = spaces_unwind(spaces, head.pid, &call.sample, true, NULL);
		if (sight->state == THREAD_SLEEPING)
			find_slow_path(inspector, sight);
	}
}

static bool has_not_run(const struct task_status *before, const struct task_status *now)
{
	return now->state != 'R' && now->state == before->state &&
	       now->switches == before->switches;
}

/* A thread that ran while its stack was copied may have left anything there. */
static void read_sleep(struct inspector *inspector, struct sight *sight)
{
	uint32_t pid = sight->process->pid;

	for (int tries = 0; tries < 3; tries++) {
		struct task_status before = sight->status;
		bool is_wait = peek_call(pid, sight->tid, &sight->call);

		if (sight->call.sample.ip && before.state != 'R')
			describe_sleep(inspector, sight, is_wait);
		if (!tasks_read_status(pid, sight->tid, &sight->status))
			break;
		if (sight->call.sample.ip && has_not_run(&before, &sight->status))
			return;
	}
	sight->state = THREAD_RUNNING;
	sight->stack = sight->site = 0;
	sight->library_call_count = 0;
}

static void look_at_thread(struct inspector *inspector, struct sight *sight,
			   const struct task_status *status)
{
	struct sight before = *sight;
	bool is_first = !sight->look;

	sight->look = inspector->look;
	if (!is_first && sight->state != THREAD_RUNNING && has_not_run(&sight->status, status))
		return;
	*sight = (struct sight){ before.process, before.tid, *status,
				 .first_owner = before.first_owner, .look = inspector->look };
	read_sleep(inspector, sight);
	sight->asleep_from_ns = clock_now_ns();
	sight->is_still = inspector->look == 1;
	sight->is_in_first_call = sight->state == THREAD_WAITING &&
				  (inspector->look == 1 ||
				   (before.is_in_first_call && before.lock.id == sight->lock.id &&
				    before.stack == sight->stack));
}

static void look_at_process(struct inspector *inspector, struct process_sight *process)
{
	AUTO_FREE uint32_t *tids = NULL;
	size_t count = tasks_list_ids(process->pid, &tids);
	struct task_status status;

	free(process->threads);
	process->threads = mem_alloc(count, sizeof(struct sight *));
	process->count = 0;
	map_clear(&process->by_inner_tid, NULL);
	for (size_t i = 0; i < count; i++) {
		if (!tasks_read_status(process->pid, tids[i], &status))
			continue;

		struct sight *sight = map_get(&inspector->sights, tids[i], 0);

		if (!sight) {
			sight = mem_copy(&(struct sight){ process, tids[i] }, 1, sizeof(*sight));
			map_put(&inspector->sights, tids[i], 0, sight);
		}
		look_at_thread(inspector, sight, &status);
		process->threads[process->count++] = sight;
		map_put(&process->by_inner_tid, status.inner_tid, 0, sight);
	}
}

/* Each is read once, so that all its waiters name the same owner. */
static void read_locks(const struct inspector *inspector, const struct process_sight *process)
{
	struct map readers = { 0 };

	for (size_t i = 0; i < process->count; i++) {
		struct sight *sight = process->threads[i];

		memset(sight->words, 0, sizeof(sight->words));
		if (sight->state != THREAD_WAITING || sleep_has_own_word(&sight->sleep) ||
		    !lock_type_has_holder(sight->lock.type))
			continue;

		const struct sight *reader = map_get(&readers, sight->lock.id, 0);

		if (reader)
			memcpy(sight->words, reader->words, sizeof(sight->words));
		else if (peek_memory(sight->tid, sight->lock.address, sight->words,
				     sizeof(sight->words)))
			map_put(&readers, sight->lock.id, 0, sight);
		if (inspector->look == 1)
			sight->first_owner = sight_owner(sight);
	}
	map_clear(&readers, NULL);
}

/* Many programs unlock a mutex from another thread than its owner, and so wake the owner often. */
static bool is_same_wait(const struct sight *sight)
{
	uint32_t owner = sight_owner(sight);

	return sight->is_in_first_call && owner == sight->first_owner &&
	       (sight->is_still || (owner && owner != sight->status.inner_tid));
}

/* Returns whether another look might confirm more. */
static bool check_threads(const struct inspector *inspector, struct process_sight *process)
{
	AUTO_FREE uint32_t *tids = NULL;
	size_t count = tasks_list_ids(process->pid, &tids);
	struct task_status status;
	bool wants_more = false;

	for (size_t i = 0; i < process->count; i++) {
		struct sight *sight = process->threads[i];

		sight->is_steady = sight->state != THREAD_RUNNING &&
				   tasks_read_status(process->pid, sight->tid, &status) &&
				   has_not_run(&sight->status, &status);
		sight->is_still &= sight->is_steady;
		wants_more |= !sight->is_steady && is_same_wait(sight);
	}
	process->is_whole = count == tasks_count(process->pid);
	for (size_t i = 0; i < count; i++) {
		const struct sight *sight = map_get(&inspector->sights, tids[i], 0);

		if ((!sight || sight->look != inspector->look) &&
		    tasks_read_status(process->pid, tids[i], &status))
			process->is_whole = false;
	}
	return wants_more;
}

/* Adds the processes that hold a lock which processes share. */
static void follow_holders(struct inspector *inspector, const struct process_sight *process,
			   struct map *followed)
{
	for (size_t i = 0; i < process->count; i++) {
		struct sight *sight = process->threads[i];
		struct seen_thread thread = { 0 };

		if (sight->state != THREAD_WAITING || !sight->lock.shared ||
		    map_get(followed, sight->lock.id, 0))
			continue;
		map_put(followed, sight->lock.id, 0, sight);
		holders_find(inspector, sight, &thread);
		for (size_t j = 0; j < thread.holder_count; j++) {
			if (thread.holders[j].state == HOLDER_ALIVE)
				inspector_add(inspector, thread.holders[j].task.pid);
		}
		free(thread.holders);
	}
}

static void look_first(struct inspector *inspector)
{
	struct map followed = { 0 };

	inspector->look = 1;
	for (size_t i = 0; i < inspector->count; i++) {
		look_at_process(inspector, inspector->processes[i]);
		read_locks(inspector, inspector->processes[i]);
		follow_holders(inspector, inspector->processes[i], &followed);
	}
	map_clear(&followed, NULL);
}

static bool look_again(struct inspector *inspector)
{
	bool wants_more = false;

	inspector->look++;
	for (size_t i = 0; i < inspector->count; i++)
		look_at_process(inspector, inspector->processes[i]);
	for (size_t i = 0; i < inspector->count; i++)
		read_locks(inspector, inspector->processes[i]);
	for (size_t i = 0; i < inspector->count; i++)
		wants_more |= check_threads(inspector, inspector->processes[i]);
	return wants_more;
}

/* A guess from a futex's value is not enough to call anything a deadlock. */
static bool is_known_wait(const struct inspector *inspector, const struct sight *sight)
{
	return sight->sleep.function != OP_NONE || sight->sleep.definition ||
	       waits_inside_libc(inspector, sight);
}

static void add_wait(struct inspector *inspector, const struct sight *sight,
		     struct seen_thread *thread, uint64_t until_ns)
{
	thread->lock = sight->lock;
	thread->is_read = op_table[sight->sleep.op].is_read;
	thread->is_timed = sight->call.has_timeout;
	thread->is_retrying = thread->is_timed && sight->is_in_first_call && !sight->is_still;
	thread->is_confirmed = sight->is_steady && is_same_wait(sight);
	thread->at_least_ns = sight->is_still ? sub_or_zero(until_ns, sight->asleep_from_ns) : 0;
	thread->needs_own_process = sight->is_still && sight->process->is_whole &&
				    !sight->lock.shared && is_known_wait(inspector, sight);
	/* One that has run since it was read may be the lock's owner by now. */
	if (sight->is_steady)
		holders_find(inspector, sight, thread);
}

static void add_threads(struct inspector *inspector, const struct process_sight *process,
			struct hang *hang, uint64_t until_ns)
{
	for (size_t i = 0; i < process->count; i++) {
		const struct sight *sight = process->threads[i];
		struct seen_thread *thread = hang_thread(hang, sight_actor(inspector, sight));

		thread->state = sight->state;
		thread->site = sight->site;
		thread->stack = sight->stack;
		/* It has got its lock since it was seen to wait. */
		if (!sight->is_steady && sight_owner(sight) == sight->status.inner_tid)
			thread->state = THREAD_RUNNING;
		if (thread->state == THREAD_WAITING)
			add_wait(inspector, sight, thread, until_ns);
	}
}

void inspector_look(struct inspector *inspector, struct hang *hang)
{
	look_first(inspector);

	uint64_t first_ns = clock_now_ns(), last_ns;

	for (struct timespec left = { 0, BETWEEN_LOOKS_NS }; nanosleep(&left, &left);)
		continue;
	do
		last_ns = clock_now_ns();
	while (look_again(inspector) && inspector->look < LOOKS_MAX &&
	       clock_now_ns() < first_ns + BETWEEN_LOOKS_NS + MORE_LOOKS_NS);
	hang->watched_ns = last_ns - first_ns;
	for (size_t i = 0; i < inspector->count; i++)
		add_threads(inspector, inspector->processes[i], hang, last_ns);
	map_clear(&inspector->holders, holders_destroy);
}
