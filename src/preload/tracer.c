// SPDX-License-Identifier: GPL-2.0
/* Gives each process its start and each thread its slot. */
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "preload/calls.h"
#include "preload/rebind.h"

#define CLAIMS_PER_DOORBELL 64
#define CALLS_BETWEEN_CLAIMS 4096

static const uint32_t always_closed = CHANNEL_CLOSED;

struct process process = { .recording = &always_closed };
struct incarnation incarnation;
THREAD_LOCAL struct this_thread thread;

/* How many processes have run this program since exec, this one's ancestors included. */
static uint64_t incarnations;
/* The kernel clears `incarnation` in a child. */
static bool is_wiped_on_fork;
/* The last process of this line that called fork(), or 0. */
static uint32_t forking_pid;

/* The number in "pid:[4026531836]", or 0. */
static uint64_t read_pid_namespace(void)
{
	char link[48] = "";
	uint64_t inode = 0;

	SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", link, sizeof(link) - 1);
	for (const char *at = link; *at; at++)
		if (*at >= '0' && *at <= '9')
			inode = inode * 10 + (uint64_t)(*at - '0');
	return inode;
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
		reader_hurry();
}

static bool hold_until_death(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	return !libc.pthread_mutex_init(mutex, &attributes) && !libc.pthread_mutex_trylock(mutex);
}

/* The C library's own idea of the id, which in a vfork child is that of the thread it borrows. */
static uint32_t tid_of(pthread_t handle)
{
	clockid_t clock;

	return pthread_getcpuclockid(handle, &clock) ? 0 : (uint32_t) ~(clock >> 3);
}

/* splat's number for a task, or failing that the task's own. */
static uint32_t ask_for_id(struct channel_slot *slot, enum request_kind kind, uint64_t within,
			   uint32_t inner)
{
	if (!process.is_nested || !reader_ask(slot, kind, within, inner))
		return inner;
	return slot->request.result ?: inner;
}

static void prepare_slot(struct tracer *self, struct channel_slot *slot)
{
	for (size_t at = 0; at < MIN(slot->defined, CHANNEL_TALLIES); at++)
		self->body->tallies[at].address = 0;
	memset(self->body->sent_sites, 0, sizeof(self->body->sent_sites));
	if (process.settings.check_order)
		memset(self->body->sent_nestings, 0, sizeof(self->body->sent_nestings));
	memset(&slot->pid, 0, sizeof(*slot) - offsetof(struct channel_slot, pid));
	if (!process.pid)
		process.pid = ask_for_id(slot, REQUEST_PID, process.pid_namespace, incarnation.pid);
	slot->pid = process.pid;
	slot->tid = self->tid == incarnation.pid
			    ? process.pid
			    : ask_for_id(slot, REQUEST_TID, process.pid, self->tid);
	slot->level = (uint8_t)(self - thread.tracers);
	/* After a bare clone() the C library has the wrong number, and the kernel no robust list.
	 * After a visit the thread's list would lead into memory that is gone. */
	slot->is_robust = !process.is_visited && self->tid == tid_of(pthread_self()) &&
			  hold_until_death(&slot->alive);
	STORE(slot->state, SLOT_LIVE);
}

/* `tid` is the thread's own number. */
static bool claim_slot(struct tracer *self, uint32_t tid)
{
	uint64_t start = ticks_now();
	unsigned int naps = 0;
	int at;

	while ((at = find_free_slot()) < 0)
		if (!reader_await(&naps))
			return false;
	self->body = channel_map_body((uint32_t)at);
	if (!self->body) {
		STORE(process.header->slots[at].state, SLOT_FREE);
		return false;
	}
	self->tid = tid;
	self->calls_until_timing = CALLS_PER_TIMING;
	count_claim((uint32_t)at);
	prepare_slot(self, &process.header->slots[at]);
	stack_find_own();
	thread.checked_stack = 0;
	self->slot = &process.header->slots[at];
	if (!process.settings.send_all && !real.is_interposed && process.settings.use_counter)
		self->quick_types = process.settings.types;
	tracer_charge_since(self, start);
	return true;
}

static void send_name(struct tracer *self, struct channel_record record, const char *name)
{
	struct channel_record *place = ring_reserve(self, CHANNEL_COMM_BYTES);

	if (!place)
		return;
	memset(place + 1, 0, CHANNEL_COMM_BYTES);
	memcpy(place + 1, name, text_length(name, CHANNEL_COMM_BYTES - 1));
	record.ticks = ring_begin(self);
	ring_commit(self, place, &record, CHANNEL_COMM_BYTES);
	ring_end(self);
}

/* The three fork handlers. They let a child know its own number and its parent's without asking. */
static void before_fork(void)
{
	forking_pid = incarnation.pid;
	thread.is_forking = true;
}

static void after_fork_in_parent(void)
{
	thread.is_forking = false;
}

static void after_fork_in_child(void)
{
	if (!is_wiped_on_fork) {
		incarnation.number = 0;
		incarnation.is_starting = false;
	}
	incarnation.pid = tid_of(pthread_self());
	thread.is_forking = false;
}

/* Asks the kernel who the process is. Returns the thread's number. */
static uint32_t read_ids(void)
{
	incarnation.pid = (uint32_t)SYSCALL(SYS_getpid, 0);
	process.pid_namespace = read_pid_namespace() ?: process.pid_namespace;
	process.is_nested =
		process.pid_namespace && process.pid_namespace != process.settings.pid_namespace;
	return (uint32_t)SYSCALL(SYS_gettid, 0);
}

static void use_channel(void)
{
	is_wiped_on_fork =
		!SYSCALL(SYS_madvise, &incarnation, sizeof(incarnation), MADV_WIPEONFORK);
	process.salt = channel_hash(ticks_now());
	process.quick_hold_ticks = MIN(process.settings.hold_threshold_ticks,
				       UINT64_MAX / process.settings.ns_per_tick);
}

static void start_program(struct tracer *self)
{
	char name[CHANNEL_COMM_BYTES] = "";
	struct channel_record record = { .kind = RECORD_PROCESS, .flags = RECORD_EXEC };

	channel_map_header();
	if (tracer_is_closed())
		return;
	if (!real_is_supported()) {
		__atomic_or_fetch(&process.header->refusals, REFUSAL_OLD_LIBC, __ATOMIC_RELAXED);
		process.recording = &always_closed;
		return;
	}
	use_channel();
	if (!claim_slot(self, read_ids()))
		return;
	record.value = process.is_nested ? 0 : (int32_t)SYSCALL(SYS_getppid, 0);
	SYSCALL(SYS_prctl, PR_GET_NAME, name);
	send_name(self, record, name);
	/* Now, because the program may yet forbid splat to look into it. */
	mappings_send(self);
}

static void start_child(struct tracer *self)
{
	bool ran_handlers = incarnation.pid || thread.is_forking;
	struct channel_record record = {
		.kind = RECORD_PROCESS,
		.value = (int32_t)(ran_handlers && !process.is_nested ? forking_pid : process.pid),
	};
	uint32_t tid = tid_of(pthread_self());

	process.pid = 0;
	incarnation.pid = incarnation.pid ?: tid;
	/* After a bare clone() the C library has the parent's number. 1 is in a new namespace. */
	if ((!ran_handlers || incarnation.pid == 1) && !process_is_sandboxed())
		tid = read_ids();
	/* The parent's mappings may have changed since the fork. */
	mappings_note_code();
	if (claim_slot(self, tid))
		ring_post(self, &record, false);
}

static void start_process(struct tracer *self)
{
	self->incarnation = ++incarnations;
	if (incarnations == 1)
		start_program(self);
	else if (!tracer_is_closed())
		start_child(self);
	STORE(incarnation.number, incarnations);
}

/* False in a signal handler that has interrupted the start, and so cannot wait for it. */
static bool await_process(struct tracer *self)
{
	if (LOAD(incarnation.number))
		return true;
	if (thread.is_starting_process)
		return false;
	thread.is_starting_process = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!__atomic_test_and_set(&incarnation.is_starting, __ATOMIC_ACQ_REL))
		start_process(self);
	while (!LOAD(incarnation.number))
		nap_on(&(uint32_t){ 0 }, 0);
	thread.is_starting_process = false;
	return true;
}

static uint32_t own_tid(void)
{
	const struct tracer *first = &thread.tracers[0];

	return first->slot && tracer_is_current(first) ? first->tid : tid_of(pthread_self());
}

/* The tracer counts as busy from the first step on, so a signal handler takes the next one. */
static bool start_tracer(struct tracer *self, const struct call_frame *frame)
{
	if (self->patience) {
		self->patience--;
		return false;
	}
	*self = (struct tracer){ frame, LOAD(incarnation.number) };
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (await_process(self) && !tracer_is_closed()) {
		self->incarnation = incarnation.number;
		if (self->slot || claim_slot(self, own_tid())) {
			ring_post(self, &(struct channel_record){ .kind = RECORD_THREAD }, false);
			return true;
		}
		self->patience = CALLS_BETWEEN_CLAIMS;
	}
	self->incarnation = 0;
	self->frame = NULL;
	return false;
}

/* A handler runs below the call that it interrupted, or on the signal stack. */
static bool was_left_by_jump(const struct tracer *self, const struct call_frame *frame)
{
	bool was_on_signal_stack = range_has(thread.signal_stack, (uintptr_t)self->frame);

	if (range_has(thread.signal_stack, (uintptr_t)frame) != was_on_signal_stack)
		return was_on_signal_stack;
	return (uintptr_t)frame >= (uintptr_t)self->frame;
}

static struct tracer *find_idle_tracer(const struct call_frame *frame)
{
	for (struct tracer *self = thread.tracers; self < thread.tracers + CHANNEL_LEVELS; self++) {
		if (!self->frame ||
		    (self->slot && !tracer_is_current(self) && !thread.is_starting_process))
			return self;
		if (!was_left_by_jump(self, frame))
			continue;
		self->frame = frame;
		if (self->slot && tracer_is_current(self)) {
			ring_end(self);
			wait_end(self, EINTR);
		}
		return self;
	}
	return NULL;
}

struct tracer *tracer_enter_slowly(unsigned int types, const struct call_frame *frame)
{
	if (!LOAD(real.found))
		real_find();
	if (process.is_visited && tracer_is_closed())
		visit_end_unasked();
	if (process.is_visited && (tracer_is_closed() || LOAD(process.header->is_early)))
		return NULL;
	if (LOAD(incarnation.number) && (tracer_is_closed() || !(process.settings.types & types)))
		return NULL;

	struct tracer *self = find_idle_tracer(frame);

	if (!self || (!(self->slot && tracer_is_current(self)) && !start_tracer(self, frame))) {
		if (!tracer_is_closed())
			ADD(process.header->lost, 1);
		return NULL;
	}
	self->frame = process.settings.types & types ? frame : NULL;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return self->frame ? self : NULL;
}

void tracer_rename(pthread_t renamed, const char *name)
{
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, THIS_FRAME);

	if (!self)
		return;

	bool is_own = renamed == pthread_self();
	struct channel_record record = {
		.kind = RECORD_NAME,
		.value = (int32_t)(is_own ? self->slot->tid : tid_of(renamed)),
	};

	/* A nested namespace has other numbers for the other threads. */
	if (is_own || !process.is_nested)
		send_name(self, record, name);
	tracer_leave(self);
}

void tracer_give_up(void)
{
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, THIS_FRAME);

	if (tracer_is_closed())
		return;
	__atomic_or_fetch(&process.header->refusals, REFUSAL_NO_CLOCK, __ATOMIC_RELAXED);
	if (self) {
		ring_post(self, &(struct channel_record){ .kind = RECORD_GIVE_UP }, false);
		tracer_leave(self);
	}
	STORE(process.recording, &always_closed);
}

void tracer_suspend(void)
{
	STORE(process.recording, &always_closed);
	STORE(incarnation.number, ++incarnations);
}

/* A visit adds no fork handlers, which could not be taken back. Its children ask the kernel. */
void tracer_resume(uint32_t pid)
{
	use_channel();
	read_ids();
	process.pid = pid;
	mappings_note_code();
	STORE(incarnation.number, ++incarnations);
	STORE(process.recording, &process.header->recording);
}

void tracer_start(void)
{
	struct tracer *self = tracer_enter(LOCK_TYPES_ALL, THIS_FRAME);

	if (self)
		tracer_leave(self);
}

__attribute__((constructor)) static void start(void)
{
	tracer_start();
	if (tracer_is_closed())
		return;
	__register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
	if (process.settings.check_order && !process_is_sandboxed())
		rebind_all();
}
