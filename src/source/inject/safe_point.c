// SPDX-License-Identifier: GPL-2.0
#include "source/inject/safe_point.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/map.h"
#include "base/mem.h"
#include "locks/roles.h"
#include "source/inject/sleeps.h"
#include "symbols/tasks.h"

#define STACK_BYTES (1 << 20)
#define PAUSE_US 1000
/* A sleep with a time limit lasts longer by as much as it had lasted. */
#define FRESH_NS (10 * NS_PER_MS)

/* The functions of the C library that hold nothing while they sleep. */
#define PLAIN_SLEEPS                                                                              \
	"*sleep *poll *poll_chk *select pause epoll_*wait* accept accept4 read readv read_chk "   \
	"recv recv_chk recvfrom* recvmsg sigsuspend sigwait* sigtimedwait wait wait[34] waitpid " \
	"waitid pthread_cond_*wait* cnd_*wait sem_*wait* new_sem_wait* pthread_*join* thrd_join "
/* dlopen() calls whichever of these the program has put in the place of malloc(). */
#define ALLOCATOR_FILES "*alloc*.so* lib?san.so* libclang_rt* "
#define ALLOCATOR_FUNCTIONS \
	"*malloc* calloc realloc free *memalign je_* tc_* mi_* background_thread* "

enum verdict {
	SAFE,
	UNSAFE,
	/* The stack could not be followed to its end. */
	UNCLEAR,
};

/* A thread at the last look. */
struct sighting {
	uint64_t switches;
	uint64_t time_ns;
	/* Where it was stopped in vain, which is not done twice. */
	uint64_t unsafe_sp;
};

struct search {
	const struct live_process *process;
	struct names *names;
	struct spaces *spaces;
	char *stack;
	/* From a tid to its sighting. */
	struct map sightings;
	const char *obstacle;
	/* The outermost frame of the C library's sleep, in the stack that was judged last. */
	place_id entry;
};

static const char *file_of(const struct search *search, place_id place)
{
	return spaces_object(search->names, place) ?: "";
}

static bool is_system(const struct search *search, place_id place)
{
	return roles_is_system_file(file_of(search, place));
}

static const char *function_of(const struct search *search, place_id place)
{
	const char *name = spaces_symbol(search->names, place) ?: "";

	name += strspn(name, "_");
	name += strncmp(name, "GI_", 3) ? 0 : 3 + strspn(name + 3, "_");
	return name + (strncmp(name, "libc_", 5) ? 0 : 5);
}

/* Joins and semaphores jump to functions that have names only in a debug package. */
static bool is_plain_sleep(const struct search *search, place_id entry,
			   const struct system_call *call)
{
	const char *name = function_of(search, entry);

	return roles_matches(PLAIN_SLEEPS, name) || (!*name && call->number == SYS_futex);
}

/* Only sleeps, poll() and timed futex waits go on as restart_syscall() after a stop. */
static long restarted_call(const struct search *search, place_id entry)
{
	const char *name = function_of(search, entry);

#ifdef SYS_poll
	if (roles_matches("poll poll_chk ", name))
		return SYS_poll;
#endif
	return roles_matches("*sleep ", name) ? SYS_clock_nanosleep : SYS_futex;
}

static bool is_allocator(const struct search *search, place_id place)
{
	return roles_matches(ALLOCATOR_FILES, basename(file_of(search, place))) ||
	       roles_matches(ALLOCATOR_FUNCTIONS, function_of(search, place));
}

/*
 * A safe stack has three parts: the C library's start of a thread, the program, and one plain sleep
 * in the C library. Any other frame of that or of the loader means a signal handler, a constructor
 * or some other callback, under which they may hold a lock or be halfway through a change.
 */
static enum verdict judge_frames(struct search *search, struct stack stack,
				 const struct system_call *call)
{
	size_t first = 0, end = stack.count;

	while (first < end && is_system(search, stack.places[first]))
		first++;
	if (!first)
		return UNSAFE;
	if (first == end && stack.cut)
		return UNCLEAR;
	search->entry = stack.places[first - 1];
	if (!is_plain_sleep(search, search->entry, call))
		return UNSAFE;

	size_t own_end = first;

	for (; own_end < end && !is_system(search, stack.places[own_end]); own_end++)
		if (is_allocator(search, stack.places[own_end]))
			return UNSAFE;
	if (stack.cut)
		return UNCLEAR;
	/* The first thread has _start above those two, or above the only one of an older glibc. */
	if (end > own_end + 1 && !is_system(search, stack.places[end - 1]))
		return end - own_end <= 3 && is_system(search, stack.places[end - 2]) ? SAFE
										      : UNSAFE;
	/* A coroutine starts in one frame, and the end of its stack is not known. */
	return end - own_end == 2 ? SAFE : UNSAFE;
}

static enum verdict judge_stack(struct search *search, struct stack_sample sample,
				const struct system_call *call)
{
	const struct live_process *process = search->process;
	ssize_t size = pread(process->memory_fd, search->stack, STACK_BYTES, (off_t)sample.sp);

	sample.bytes = search->stack;
	sample.size = (size_t)MAX(size, 0);

	struct stack stack = names_stack(search->names,
					 spaces_unwind_all(search->spaces, process->pid, &sample));
	enum verdict verdict = judge_frames(search, stack, call);

	if (verdict == SAFE && live_process_stack_room(process, sample.sp) < BORROW_STACK_BYTES)
		verdict = UNSAFE;
	return verdict;
}

static struct sighting *sighting_of(struct search *search, uint32_t tid)
{
	if (!map_get(&search->sightings, tid, 0))
		map_put(&search->sightings, tid, 0, mem_alloc(1, sizeof(struct sighting)));
	return map_get(&search->sightings, tid, 0);
}

/* Whether the thread has run since a look that was only a moment ago. */
static bool has_just_fallen_asleep(struct search *search, uint32_t tid)
{
	struct sighting *now = sighting_of(search, tid), last = *now;

	now->switches = live_process_status(search->process, tid, "voluntary_ctxt_switches");
	now->time_ns = clock_now_ns();
	return now->switches != last.switches && now->time_ns - last.time_ns < FRESH_NS;
}

/*
 * The thread may hold a lock of the program's. If it waited for the loader's locks, it might wait
 * for a constructor or a callback that wants that lock. So it only tries them.
 */
static int lock_loader(struct borrow *borrow)
{
	const struct live_process *process = borrow->process;
	const struct libc_addresses *libc = &process->libc;
	pthread_mutex_t locks[2];

	/* If the try fails so does this, since the lock is a recursive one. */
	int error = borrow_defer(borrow,
				 (struct remote_call){ libc->mutex_unlock, { libc->load_lock } })
			    ?: borrow_call(borrow,
					   (struct remote_call){ libc->mutex_trylock,
								 { libc->load_lock } },
					   NULL);

	if (error)
		return error;
	if (!live_process_read(process, libc->load_lock, locks, sizeof(locks)))
		return -ESRCH;
	if ((uint32_t)locks[0].__data.__owner !=
		    tasks_inner_tid(process->pid, (uint32_t)borrow->tid) ||
	    locks[0].__data.__count != 1 || locks[1].__data.__lock)
		return -EAGAIN;
	return 0;
}

static bool is_loader_busy(const struct live_process *process)
{
	pthread_mutex_t locks[2];

	return live_process_read(process, process->libc.load_lock, locks, sizeof(locks)) &&
	       (locks[0].__data.__lock || locks[1].__data.__lock);
}

/* Stops a thread only if all that can be seen from outside speaks for it. */
static bool is_candidate(struct search *search, uint32_t tid, enum sleep_kind kind,
			 struct system_call *call)
{
	struct stack_sample sample, again;
	struct task_entry task;

	if (!borrow_peek(search->process, tid, call, &sample) || sleep_kind_of(tid, call) != kind ||
	    sample.sp == sighting_of(search, tid)->unsafe_sp ||
	    (kind == SLEEP_TIMED && !has_just_fallen_asleep(search, tid)) ||
	    judge_stack(search, sample, call) == UNSAFE)
		return false;

	const char *obstacle = live_process_obstacle(search->process, tid);

	search->obstacle = obstacle ?: search->obstacle;
	return !obstacle && tasks_peek(search->process->pid, tid, &task) && task.state == 'S' &&
	       borrow_peek(search->process, tid, call, &again) && again.sp == sample.sp &&
	       sleep_kind_of(tid, call) == kind;
}

/* It may have moved since it was last seen, and only now are all its registers known. */
static bool is_safe(struct search *search, const struct borrow *borrow)
{
	struct stack_sample sample = arch_borrow->sample(&borrow->state);
	uint32_t tid = (uint32_t)borrow->tid;

	if (sleep_kind_of(tid, &borrow->call) != SLEEP_UNFIT &&
	    judge_stack(search, sample, &borrow->call) == SAFE)
		return true;
	log_debug("thread %u is not at a safe point after all", tid);
	sighting_of(search, tid)->unsafe_sp = sample.sp;
	return false;
}

static int try_thread(struct search *search, struct borrow *borrow, uint32_t tid,
		      enum sleep_kind kind)
{
	struct system_call call;

	if (!is_candidate(search, tid, kind, &call))
		return -EAGAIN;

	int error = borrow_stop(borrow, search->process, tid, &call);

	if (error == -EPERM)
		search->obstacle = "may not be traced with ptrace";
	if (!error && !is_safe(search, borrow))
		error = -EAGAIN;
	if (!error)
		error = borrow_divert(borrow, restarted_call(search, search->entry))
				?: lock_loader(borrow);
	if (error)
		borrow_end(borrow);
	return error;
}

/* The first thread comes last, as the one most likely to be missed. */
static int try_threads(struct search *search, struct borrow *borrow)
{
	AUTO_FREE uint32_t *tids = NULL;
	size_t count = tasks_list_ids(search->process->pid, &tids);
	char byte;

	if (!live_process_read(search->process, search->process->libc.load_lock, &byte, 1)) {
		search->obstacle = "has ended, or started another program";
		return -ESRCH;
	}
	if (is_loader_busy(search->process)) {
		search->obstacle = "has a thread that stays in the dynamic loader";
		return -EAGAIN;
	}
	for (enum sleep_kind kind = SLEEP_RESUMED; kind < SLEEP_UNFIT; kind++)
		for (size_t at = count; at--;)
			if (!try_thread(search, borrow, tids[at], kind))
				return 0;
	return -EAGAIN;
}

int safe_point_borrow(struct borrow *borrow, const struct live_process *process,
		      uint64_t patience_ns, const char **obstacle)
{
	struct search search = { process, names_create(), .stack = mem_alloc(STACK_BYTES, 1) };
	uint64_t deadline_ns = clock_now_ns() + patience_ns;
	int error;

	borrow->tid = 0;
	search.spaces = spaces_create(search.names, &(struct spaces_config){ .live = true });
	do {
		search.obstacle =
			"has no thread at a safe point: asleep in a call such as poll(), sleep(), a read of a pipe or socket, or a condition wait, and not inside malloc, stdio, the loader or a signal handler";
		error = try_threads(&search, borrow);
	} while (error == -EAGAIN && clock_now_ns() < deadline_ns && !usleep(PAUSE_US));
	*obstacle = search.obstacle;
	map_clear(&search.sightings, free);
	spaces_destroy(search.spaces);
	names_destroy(search.names);
	free(search.stack);
	return error;
}
