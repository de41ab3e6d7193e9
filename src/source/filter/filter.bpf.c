// SPDX-License-Identifier: GPL-2.0
/*
 * The half of the filter that runs in the kernel. It drops the events that are not the targets' or
 * that tell nothing, and it copies a stack only if splat has not unwound the same chain before.
 */
#include <linux/bpf.h>
#include <linux/futex.h>
/* This needs the types. */
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/pt_regs.bpf.h"
#include "source/filter/protocol.h"

/* How often a ring wakes splat while it fills once. */
#define WAKES_PER_RING 16
#define MAX_COPY_PAGES 17
/* Enough to tell the kind of lock, and its caller. */
#define SHORT_COPY_BYTES 1024
/* One record in this many is timed. A prime does not fall into step with a program's own cycle. */
#define TIMED_EVERY 61
/* Older headers lack the first, and no header for user space has the second. */
#define COMMAND_LOCK_PI2 13
#define PF_EXITING 0x4

/* Bits of a task's state. */
#define STATE_SLEEPING 0x1
#define STATE_UNINTERRUPTIBLE 0x2
/* Frozen, or waiting for a real-time kernel's spinlock: the kernel reports these as
 * uninterruptible. */
#define STATE_HELD_UP 0x9000
/* The sleep counts as idleness. */
#define STATE_NO_LOAD 0x400

struct mm_struct {
	unsigned long task_size, start_stack;
} __attribute__((preserve_access_index));

struct sched_entity {
	__u64 sum_exec_runtime;
} __attribute__((preserve_access_index));

struct super_block {
	__u32 s_dev;
} __attribute__((preserve_access_index));

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
} __attribute__((preserve_access_index));

struct file {
	struct inode *f_inode;
} __attribute__((preserve_access_index));

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
} __attribute__((preserve_access_index));

struct files_struct {
	struct fdtable *fdt;
} __attribute__((preserve_access_index));

struct task_struct {
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	unsigned int flags;
	int pid, tgid, prio, wake_cpu, exit_state;
	char comm[16];
	struct mm_struct *mm;
	struct files_struct *files;
	struct sched_entity se;
} __attribute__((preserve_access_index));

struct bpf_iter__task {
	struct task_struct *task;
} __attribute__((preserve_access_index));

enum walk {
	WALK_ON,
	WALK_KNOWN,
	WALK_UNKNOWN,
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, FILTER_IDS / FILTER_BLOCK_IDS);
	__type(key, __u32);
	__type(value, struct filter_block);
} splat_targets SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, FILTER_BUCKETS);
	__type(key, __u32);
	__type(value, struct filter_bucket);
} splat_chains SEC(".maps");

/* splat gives these two their sizes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct filter_ring);
} splat_rings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
} splat_chunks SEC(".maps");

/* It carries nothing, and only wakes splat. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, FILTER_PAGE_BYTES);
} splat_bell SEC(".maps");

extern int LINUX_KERNEL_VERSION __kconfig;

const volatile __u64 stack_bytes;
/* Unless 0, every process but this one is a target. */
const volatile __u32 only_outsider;

struct filter_call calls[FILTER_CALLS];
bool is_recording;
bool wants_switch_stacks;
bool drops_wakes;
bool has_seen_futex2;
bool slept_on[1 << FILTER_WORD_BITS];
/* The CPU time of the targets' threads that have ended, and of the others when last counted. */
__u64 ended_cpu_ns, living_cpu_ns;

static __always_inline __u8 *target_of(__u32 id)
{
	__u32 index = id / FILTER_BLOCK_IDS;
	struct filter_block *block = bpf_map_lookup_elem(&splat_targets, &index);

	return block ? &block->targets[id % FILTER_BLOCK_IDS] : NULL;
}

static __always_inline bool is_marked(__u32 id, enum filter_target mark)
{
	const __u8 *target = target_of(id);

	return target && *target & mark;
}

static __always_inline bool is_selected(const struct task_struct *task)
{
	return is_marked(task->tgid, FILTER_PROCESS) || is_marked(task->pid, FILTER_THREAD);
}

static __always_inline bool is_target(const struct task_struct *task)
{
	return only_outsider ? (__u32)task->tgid != only_outsider : is_selected(task);
}

static __always_inline struct filter_ring *find_ring(enum filter_ring_kind kind)
{
	__u32 index = bpf_get_smp_processor_id() * FILTER_RING_KINDS + kind;
	struct filter_ring *ring = bpf_map_lookup_elem(&splat_rings, &index);

	return is_recording && ring && ring->bytes ? ring : NULL;
}

/* A 32-bit task has other numbers for its system calls, and a stack that splat cannot unwind. */
static __always_inline bool is_64_bit(const struct task_struct *task)
{
	return task->mm && task->mm->task_size > 1ULL << 32;
}

static __always_inline __u64 bytes_unread(const volatile struct filter_ring *ring)
{
	return ring->head - ring->tail;
}

/* NULL if there is no room. */
static __always_inline struct filter_record *begin_record(volatile struct filter_ring *ring,
							  const struct task_struct *task,
							  enum filter_event type)
{
	if (ring->is_busy || bytes_unread(ring) > ring->bytes - sizeof(struct filter_record)) {
		ring->lost++;
		return NULL;
	}
	ring->is_busy = true;

	__u64 head = ring->head;
	__u32 index = ring->first_chunk + (head & (ring->bytes - 1)) / FILTER_CHUNK_BYTES;
	char *chunk = bpf_map_lookup_elem(&splat_chunks, &index);

	if (!chunk)
		return NULL;

	struct filter_record *record = (void *)(chunk + (head & (FILTER_CHUNK_BYTES - 8)));

	record->time_ns = bpf_ktime_get_ns();
	record->type = type;
	record->stack = FILTER_STACK_NONE;
	record->tid = task->pid;
	record->pid = task->tgid;
	record->lost = ring->lost;
	return record;
}

static __always_inline void end_record(volatile struct filter_ring *ring,
				       struct filter_record *record, __u32 size)
{
	__u64 head = ring->head;

	record->size = size;
	barrier();
	/* An atomic operation that gives a result is the only fence that BPF has. */
	if (STORES_ARE_ORDERED)
		ring->head = head + size;
	else
		__sync_lock_test_and_set(&ring->head, head + size);
	ring->is_busy = false;
	if ((head ^ (head + size)) >= ring->bytes / WAKES_PER_RING)
		bpf_ringbuf_output(&splat_bell, &head, sizeof(head), 0);
}

static __always_inline void count_cost(struct filter_ring *ring, const struct filter_record *record)
{
	if (!(++ring->records % TIMED_EVERY))
		ring->records_ns += (bpf_ktime_get_ns() - record->time_ns) * TIMED_EVERY;
}

/*
 * One read costs about as much as another, so this takes the next frames too. A read fails on a
 * page that a large local buffer has left untouched, and then gives zeros, as that page would.
 */
static __always_inline bool read_window(struct filter_ring *ring, __u64 address)
{
	__u64 size = FILTER_PAGE_BYTES - address % FILTER_PAGE_BYTES;

	ring->window_at = address;
	if (!bpf_probe_read_user(ring->window, sizeof(ring->window), (void *)address))
		return true;
	barrier_var(size);
	return size < sizeof(ring->window) &&
	       !bpf_probe_read_user(ring->window, size, (void *)address);
}

static __always_inline bool add_word(struct filter_ring *ring, struct filter_record *record,
				     __u64 index, __u64 *word)
{
	__u64 address = record->sp + index * sizeof(*word);
	__u64 at = (address - ring->window_at) / sizeof(*word);
	__u64 count = record->count;

	/* Without these the compiler checks one copy of a number, and uses another. */
	barrier_var(at);
	barrier_var(count);
	if (at >= FILTER_WINDOW_WORDS) {
		if (!read_window(ring, address))
			return false;
		at = 0;
	}
	*word = ring->window[at];
	if (count > FILTER_MAX_WORDS - 2)
		return false;
	record->words[count] = index;
	record->words[count + 1] = *word;
	record->count = count + 2;
	return true;
}

/* Returns an enum walk. It is global so that the verifier goes through it only once. */
__noinline int take_step(struct filter_ring *ring, struct filter_record *record)
{
	if (!ring || !record)
		return WALK_UNKNOWN;

	__u32 index = ring->key % FILTER_BUCKETS;
	const volatile struct filter_bucket *bucket = bpf_map_lookup_elem(&splat_chains, &index);
	__u64 step = ~0ULL, word = record->fp;

	for (int i = 0; bucket && i < FILTER_BUCKET_NODES && step > FILTER_STEP_MASK; i++)
		step = bucket->nodes[i] ^ (ring->key & ~FILTER_STEP_MASK);
	if (step > FILTER_STEP_MASK)
		return WALK_UNKNOWN;
	if (step & FILTER_STEP_END)
		return WALK_KNOWN;
	if (!(step & FILTER_STEP_REGISTER) &&
	    !add_word(ring, record, step & FILTER_STEP_INDEX, &word))
		return WALK_UNKNOWN;
	ring->key = filter_next_key(ring->key, step, word, record->sp);
	return WALK_ON;
}

/* Whether the task's chain is known. If so, the record has all the words that unwinding needs. */
__noinline int add_chain(struct filter_ring *ring, struct filter_record *record, int with_top)
{
	int walk = WALK_ON;

	if (!ring || !record)
		return false;
	record->count = record->top_count = with_top ? FILTER_TOP_WORDS : 0;
	ring->key = filter_root_key(record->ip, record->link);
	ring->window_at = 0;
	if (with_top) {
		if (!read_window(ring, record->sp))
			return false;
		__builtin_memcpy(record->words, ring->window, FILTER_TOP_WORDS * sizeof(__u64));
	}
	for (int steps = 0; steps <= FILTER_MAX_STEPS && walk == WALK_ON; steps++)
		walk = take_step(ring, record);
	return walk == WALK_KNOWN;
}

/* By the time that splat could read it from the task, it would be gone from the stack. */
__noinline int add_pointee(struct filter_ring *ring, struct filter_record *record, __u64 address)
{
	__u64 word;

	if (!ring || !record)
		return false;

	__u64 index = (address - record->sp) / sizeof(word);

	return address - record->sp >= stack_bytes ||
	       (add_word(ring, record, index, &word) && add_word(ring, record, index + 1, &word));
}

static __always_inline __u64 smaller(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/*
 * The first thread's stack ends at the program's arguments, and another's below its thread pointer.
 * Returns the number of words.
 */
static __always_inline __u32 copy_stack(struct filter_record *record,
					const struct task_struct *task, const void *regs,
					__u64 most)
{
	__u64 sp = record->sp;
	__u64 size = smaller(task->mm->start_stack - sp, THREAD_POINTER(task, regs) - sp);

	size = smaller(size, most);
	barrier_var(size);
	if (size > stack_bytes)
		size = stack_bytes;
	if (!bpf_probe_read_user(record->words, size, (void *)sp))
		return size / sizeof(__u64);

	/* It ends with the last page that can be read. */
	record->count = 0;
	for (__u64 page = 0; page < MAX_COPY_PAGES; page++) {
		__u64 at = page ? page * FILTER_PAGE_BYTES - sp % FILTER_PAGE_BYTES : 0;
		__u64 length =
			page ? FILTER_PAGE_BYTES : FILTER_PAGE_BYTES - sp % FILTER_PAGE_BYTES;

		barrier_var(at);
		if (at >= size || at >= stack_bytes)
			break;
		if (!bpf_probe_read_user((char *)record->words + at, length, (void *)(sp + at)))
			record->count = (at + length) / sizeof(__u64);
	}
	return smaller(record->count, size / sizeof(__u64));
}

static __always_inline void add_registers(struct filter_record *record, const void *regs)
{
	record->ip = USER_IP(regs);
	record->sp = USER_SP(regs);
	record->fp = USER_FP(regs);
	record->link = USER_LINK(regs);
}

/* Copies leave part of the ring to the rest, so that a flood of them costs no event. */
static __always_inline void end_with_stack(struct filter_ring *ring, struct filter_record *record,
					   const struct task_struct *task, const void *regs,
					   bool is_known)
{
	record->stack = FILTER_STACK_KNOWN;
	if (!is_known) {
		__u64 eighths = (bytes_unread(ring) + stack_bytes) * 8 / ring->bytes;
		__u64 most = eighths < 4 ? stack_bytes : (eighths < 6) * SHORT_COPY_BYTES;

		record->count = record->top_count = copy_stack(record, task, regs, most);
		record->stack = FILTER_STACK_CUT;
		if (most == stack_bytes || record->count < most / sizeof(__u64)) {
			record->stack = FILTER_STACK_COPIED;
			ring->last_copy = ring->head;
		}
	}
	count_cost(ring, record);
	end_record(ring, record, FILTER_HEAD_BYTES + record->count * sizeof(__u64));
}

/* NULL if the call is none that splat records. */
static __always_inline const struct filter_call *find_call(__u64 number, const void *regs)
{
	if (number >= FILTER_CALLS)
		return NULL;
	barrier_var(number);

	const struct filter_call *call = &calls[number];

	if (call->kind == FILTER_IGNORED)
		return NULL;
	for (int i = 0; call->commands[0] && i < FILTER_COMMANDS; i++) {
		if ((__u32)SYSCALL_ARG1(regs) == call->commands[i])
			return call;
	}
	return call->commands[0] ? NULL : call;
}

static __always_inline bool futex_sleeps(__u64 op)
{
	const __u64 commands = 1 << FUTEX_WAIT | 1 << FUTEX_WAIT_BITSET | 1 << FUTEX_LOCK_PI |
			       1 << COMMAND_LOCK_PI2;

	return commands >> op % 64 & 1;
}

/* A wake of a word that no target has slept on means nothing to splat. */
static __always_inline bool futex_matters(__u64 address, __u64 op)
{
	bool *is_slept_on = &slept_on[filter_word_class(address, op & FUTEX_PRIVATE_FLAG)];

	/* All CPUs read it, so it is written only once. */
	if (futex_sleeps(op) && !*is_slept_on)
		*is_slept_on = true;
	return *is_slept_on || !drops_wakes || has_seen_futex2;
}

/* By the time that splat looks, the descriptor may be closed, or another file's. */
static __always_inline void add_file(struct filter_record *record, const struct task_struct *task)
{
	const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	__u32 fd = record->values[0];
	const struct file *file = NULL;

	if (fd < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	record->values[FILTER_DEVICE_ARGUMENT] = BPF_CORE_READ(file, f_inode, i_sb, s_dev);
	record->values[FILTER_INODE_ARGUMENT] = BPF_CORE_READ(file, f_inode, i_ino);
}

SEC("tp_btf/sys_enter")
int splat_enter(__u64 *context)
{
	const void *regs = (const void *)context[0];
	const struct task_struct *task = bpf_get_current_task_btf();
	struct filter_ring *ring = is_target(task) ? find_ring(FILTER_RING_CALLS) : NULL;

	if (!ring)
		return 0;
	ring->events++;

	const struct filter_call *call = find_call(context[1], regs);

	if (!call || !is_64_bit(task) ||
	    (call->kind == FILTER_FUTEX && !futex_matters(SYSCALL_ARG0(regs), SYSCALL_ARG1(regs))))
		return 0;

	struct filter_record *record = begin_record(ring, task, FILTER_SYS_ENTER);
	bool is_known = false;

	if (!record)
		return 0;
	record->number = context[1];
	record->values[0] = SYSCALL_ARG0(regs);
	record->values[1] = SYSCALL_ARG1(regs);
	record->values[2] = SYSCALL_ARG2(regs);
	record->values[3] = SYSCALL_ARG3(regs);
	record->values[4] = SYSCALL_ARG4(regs);
	record->values[5] = SYSCALL_ARG5(regs);
	if (call->kind == FILTER_FILE_LOCK)
		add_file(record, task);
	add_registers(record, regs);
	if (call->kind == FILTER_FUTEX2)
		has_seen_futex2 = true;
	else
		is_known = add_chain(ring, record,
				     call->kind == FILTER_FUTEX && futex_sleeps(record->values[1]));
	if (is_known && call->pointer)
		is_known = add_pointee(ring, record, record->values[call->pointer % 4]);
	end_with_stack(ring, record, task, regs, is_known);
	return 0;
}

/* It needs nothing from the entry, so it also ends the sleeps that began before the filter. */
SEC("tp_btf/sys_exit")
int splat_exit(__u64 *context)
{
	const void *regs = (const void *)context[0];
	const struct filter_call *call = find_call(SYSCALL_NUMBER(regs), regs);

	if (!call || (call->kind == FILTER_FUTEX && !futex_sleeps(SYSCALL_ARG1(regs))))
		return 0;

	const struct task_struct *task = bpf_get_current_task_btf();
	struct filter_ring *ring =
		is_target(task) && is_64_bit(task) ? find_ring(FILTER_RING_CALLS) : NULL;
	struct filter_record *record = ring ? begin_record(ring, task, FILTER_SYS_EXIT) : NULL;

	if (!record)
		return 0;
	record->number = SYSCALL_NUMBER(regs);
	record->values[0] = context[1];
	count_cost(ring, record);
	end_record(ring, record, FILTER_EXIT_BYTES);
	return 0;
}

static __always_inline void describe(struct filter_task *to, const struct task_struct *task)
{
	const __u64 *comm = (const void *)task->comm;

	to->comm[0] = comm[0];
	to->comm[1] = comm[1];
	to->tid = task->pid;
	to->prio = task->prio;
}

/* As the kernel's own sched_switch event has it, as far as splat tells states apart. */
static __always_inline __u32 switch_state(const __u64 *context, const struct task_struct *task)
{
	bool is_preempted = context[0];
	__u32 state = task->__state;

	/* A wake-up may be changing the task's own by now. */
	if (LINUX_KERNEL_VERSION >= KERNEL_VERSION(5, 18, 0))
		state = context[3];
	if (is_preempted || !state)
		return 0;
	if (task->exit_state)
		return task->exit_state;
	if (state & (STATE_UNINTERRUPTIBLE | STATE_HELD_UP) && !(state & STATE_NO_LOAD))
		return STATE_UNINTERRUPTIBLE;
	return STATE_SLEEPING;
}

/* Any task may be what keeps a holder off its CPU, but only a target that sleeps needs a stack. */
SEC("tp_btf/sched_switch")
int splat_switch(__u64 *context)
{
	struct task_struct *task = (struct task_struct *)context[1];
	struct filter_ring *ring = find_ring(FILTER_RING_SCHED);
	struct filter_record *record = ring ? begin_record(ring, task, FILTER_SWITCH) : NULL;

	if (!record)
		return 0;

	bool is_ours = task->mm && is_target(task);

	describe(&record->own, task);
	describe(&record->other, (const struct task_struct *)context[2]);
	record->number = switch_state(context, task);
	ring->events += is_ours;
	if (!is_ours || !record->number || !wants_switch_stacks || !is_64_bit(task)) {
		end_record(ring, record, FILTER_PLAIN_BYTES);
		return 0;
	}

	const void *regs = (const void *)bpf_task_pt_regs(task);

	add_registers(record, regs);
	end_with_stack(ring, record, task, regs, add_chain(ring, record, false));
	return 0;
}

SEC("tp_btf/sched_wakeup")
int splat_wakeup(__u64 *context)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct task_struct *woken = (const struct task_struct *)context[0];
	struct filter_ring *ring = find_ring(FILTER_RING_SCHED);
	struct filter_record *record = ring ? begin_record(ring, task, FILTER_WAKEUP) : NULL;

	if (!record)
		return 0;
	describe(&record->other, woken);
	record->number = woken->wake_cpu;
	ring->events += task->mm && is_target(task);
	end_record(ring, record, FILTER_PLAIN_BYTES);
	return 0;
}

/* This also clears the mark that an earlier owner of the id has left. */
SEC("tp_btf/task_newtask")
int splat_fork(__u64 *context)
{
	const struct task_struct *parent = bpf_get_current_task_btf();
	const struct task_struct *child = (const struct task_struct *)context[0];
	__u8 *target = target_of(child->pid);
	bool inherits = child->pid == child->tgid && is_marked(parent->tgid, FILTER_PROCESS);

	if (target)
		*target = inherits ? FILTER_PROCESS : 0;
	return 0;
}

SEC("tp_btf/sched_process_exit")
int splat_end(__u64 *context)
{
	const struct task_struct *task = (const struct task_struct *)context[0];

	if (is_selected(task))
		__sync_fetch_and_add(&ended_cpu_ns, task->se.sum_exec_runtime);
	return 0;
}

/* A perf counter on each thread would have to be switched in and out with it. */
SEC("iter/task")
int splat_clock(struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task;

	if (task && !(task->flags & PF_EXITING) && is_selected(task))
		living_cpu_ns += task->se.sum_exec_runtime;
	return 0;
}

char program_license[] SEC("license") = "GPL";
