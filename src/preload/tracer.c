// SPDX-License-Identifier: GPL-2.0
/* Gives each process its start and each thread its slot. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "preload/locks.h"

#define CLAIMS_PER_DOORBELL 64
#define CALLS_BETWEEN_CLAIMS 4096

struct process process;
struct incarnation incarnation;
THREAD_LOCAL struct tracer tracers[TRACER_LEVELS];

/* How many processes have run this program since exec, this one's ancestors included. */
static uint64_t incarnations;

/* The thread's numbers as /proc has them. */
static bool read_outer_ids(uint32_t *pid, uint32_t *tid)
{
	char link[48] = "";
	uint32_t ids[2] = { 0 };
	size_t which = 0;

	SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/thread-self", link, sizeof(link) - 1);
	for (const char *at = link; *at; at++) {
		if (*at >= '0' && *at <= '9')
			ids[which] = ids[which] * 10 + (uint32_t)(*at - '0');
		else
			which = 1;
	}
	if (!ids[0] || !ids[1])
		return false;
	*pid = ids[0];
	*tid = ids[1];
	return true;
}

static int find_free_slot(void)
{
	for (uint32_t at = 0; at < process.settings.slot_count; at++) {
		uint32_t *state = &process.header->slots[at].state;
		uint32_t expected = SLOT_FREE;

		if (LOAD(*state) == SLOT_FREE &&
		    __atomic_compare_exchange_n(state, &expected, SLOT_CLAIMED, false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
			return (int)at;
	}
	return -1;
}

static void count_claim(uint32_t slot)
{
	struct channel_header *header = process.header;
	uint32_t used = LOAD(header->slots_used);

	while (used <= slot &&
	       !__atomic_compare_exchange_n(&header->slots_used, &used, slot + 1, false,
					    __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		;
	/* Freeing dead threads' slots early keeps the memory in use small. */
	if (ADD(header->claims, 1) % CLAIMS_PER_DOORBELL == 0)
		ring_doorbell();
}

static bool hold_until_death(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	return !real.pthread_mutex_init(mutex, &attributes) && !real.pthread_mutex_trylock(mutex);
}

/* The C library's own idea of the id, which in a vfork child is that of the thread it borrows. */
static uint32_t tid_of(pthread_t thread)
{
	clockid_t clock;

	return pthread_getcpuclockid(thread, &clock) ? 0 : (uint32_t) ~(clock >> 3);
}

_Static_assert(offsetof(struct channel_slot, state) == 0, "the rest of a slot is one piece");

static void prepare_slot(struct tracer *self)
{
	struct channel_slot *slot = self->slot;
	uint32_t pid;

	for (size_t at = 0; at < MIN(slot->defined, CHANNEL_TALLIES); at++)
		self->body->tallies[at].address = 0;
	memset(self->body->sent_sites, 0, sizeof(self->body->sent_sites));
	/* Not `state`: at zero even for a moment, it would let another thread take the slot. */
	memset((char *)slot + sizeof(slot->state), 0, sizeof(*slot) - sizeof(slot->state));
	slot->pid = process.pid;
	slot->tid = self->tid;
	slot->level = (uint8_t)(self - tracers);
	if (process.is_nested)
		read_outer_ids(&pid, &slot->tid);
	slot->is_robust = hold_until_death(&slot->alive);
	STORE(slot->state, SLOT_LIVE);
}

static bool claim_slot(struct tracer *self, uint64_t number)
{
	unsigned int naps = 0;
	int at;

	while ((at = find_free_slot()) < 0)
		if (!ring_await_reader(&naps))
			return false;

	struct channel_body *body = attach_body((uint32_t)at);

	if (!body) {
		STORE(process.header->slots[at].state, SLOT_FREE);
		return false;
	}
	*self = (struct tracer){
		.incarnation = number,
		.summed_types = process.settings.send_all ? 0 : process.settings.types,
		.slot = &process.header->slots[at],
		.body = body,
		.tid = tid_of(pthread_self()),
	};
	count_claim((uint32_t)at);
	prepare_slot(self);
	return true;
}

/* Without `name`, the calling thread's. It is read after the time, so a later change wins. */
static void send_name(struct tracer *self, struct channel_record record, const char *name)
{
	struct channel_record *place = ring_reserve(self, CHANNEL_COMM_BYTES);

	if (!place)
		return;
	record.ticks = ring_begin(self);
	memset(place + 1, 0, CHANNEL_COMM_BYTES);
	if (name)
		memcpy(place + 1, name, strnlen(name, CHANNEL_COMM_BYTES - 1));
	else
		SYSCALL(SYS_prctl, PR_GET_NAME, place + 1);
	ring_commit(self, place, &record, CHANNEL_COMM_BYTES);
	ring_end(self);
}

static void forget_incarnation(void)
{
	incarnation.number = 0;
	incarnation.is_starting = false;
}

static void start_program(void)
{
	attach_channel();
	if (process.header &&
	    SYSCALL(SYS_madvise, &incarnation, sizeof(incarnation), MADV_WIPEONFORK) < 0)
		__register_atfork(NULL, NULL, forget_incarnation, NULL);
}

static void start_process(struct tracer *self)
{
	uint64_t number = ++incarnations;
	uint32_t pid = (uint32_t)getpid();
	uint32_t tid;

	if (number == 1)
		start_program();
	if (process.header && !LOAD(process.header->closed)) {
		process.pid = pid;
		process.is_nested = read_outer_ids(&process.pid, &tid) && process.pid != pid;
		process.code_changes++;
		if (claim_slot(self, number)) {
			struct channel_record record = {
				.kind = RECORD_PROCESS,
				.flags = number == 1 ? RECORD_EXEC : 0,
				.value = process.is_nested ? 0 : getppid(),
			};

			send_name(self, record, NULL);
		}
	}
	STORE(incarnation.number, number);
}

static bool is_recording(void)
{
	return process.header && !LOAD(process.header->closed);
}

/* With signals blocked, so that a handler never waits for the thread that it interrupted. */
static void start_thread(struct tracer *self)
{
	uint64_t all = UINT64_MAX, before;

	SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));
	if (!__atomic_test_and_set(&incarnation.is_starting, __ATOMIC_ACQ_REL))
		start_process(self);
	while (!LOAD(incarnation.number))
		SYSCALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = 50 * NS_PER_US });
	if (is_recording() && (tracer_is_current(self) || claim_slot(self, incarnation.number)))
		send_name(self, (struct channel_record){ .kind = RECORD_THREAD }, NULL);
	else
		self->patience = CALLS_BETWEEN_CLAIMS;
	SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
}

/* A handler runs below the call that it interrupted, or on its own stack. Else that call is over.
 */
static bool was_left_by_jump(const struct tracer *self, const struct call_frame *frame)
{
	stack_t alternate = { 0 };

	if ((uintptr_t)frame < (uintptr_t)self->frame)
		return false;
	SYSCALL(SYS_sigaltstack, NULL, &alternate);
	return !(alternate.ss_flags & SS_ONSTACK);
}

static struct tracer *find_idle_tracer(const struct call_frame *frame)
{
	for (struct tracer *self = tracers; self < tracers + TRACER_LEVELS; self++) {
		if (!self->frame || !tracer_is_current(self))
			return self;
		if (was_left_by_jump(self, frame)) {
			self->frame = frame;
			ring_end(self);
			wait_end(self, EINTR);
			return self;
		}
	}
	return NULL;
}

/* A library that stands behind this one may lock while it serves one of the calls made here. */
static bool start_thread_once(struct tracer *self)
{
	static THREAD_LOCAL bool is_starting;

	if (self->patience) {
		self->patience--;
	} else if (!is_starting) {
		is_starting = true;
		start_thread(self);
		is_starting = false;
	}
	return tracer_is_current(self);
}

struct tracer *tracer_enter_slowly(unsigned int types, const struct call_frame *frame)
{
	if (!LOAD(real.found))
		real_find();
	if (LOAD(incarnation.number) && !(is_recording() && (process.settings.types & types)))
		return NULL;

	struct tracer *self = find_idle_tracer(frame);

	if (!self || (!tracer_is_current(self) && !start_thread_once(self))) {
		if (is_recording())
			ADD(process.header->lost, 1);
		return NULL;
	}
	if (!(process.settings.types & types))
		return NULL;
	self->frame = frame;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return self;
}

void tracer_rename(pthread_t thread, const char *name)
{
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, THIS_FRAME);

	if (!self)
		return;

	bool is_own = pthread_equal(thread, pthread_self());
	struct channel_record record = {
		.kind = RECORD_NAME,
		.value = (int32_t)(is_own ? self->slot->tid : tid_of(thread)),
	};

	/* A vfork child has a name of its own, and a namespace has other numbers for the rest. */
	if (is_own ? (uint32_t)gettid() == self->tid : !process.is_nested)
		send_name(self, record, name);
	tracer_leave(self);
}

__attribute__((constructor)) static void start(void)
{
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, THIS_FRAME);

	if (!self)
		return;
	/* Now, because the program may yet leave /proc behind or forbid itself to open files. */
	site_update_maps(self, true);
	tracer_leave(self);
}
