// SPDX-License-Identifier: GPL-2.0
/*
 * The half of the filter that runs in the kernel. It drops the events that are not the targets' or
 * that tell nothing, and it copies a stack only if splat has not unwound the same chain before.
 */
#include <linux/bpf.h>
#include <linux/futex.h>
/* This needs the types. */
#include <bpf/bpf_helpers.h>

#include "arch/pt_regs.bpf.h"
#include "source/filter/protocol.h"

#define WINDOW_BYTES 512
/* One record in this many is timed. A prime does not fall into step with a program's own cycle. */
#define TIMED_EVERY 61
/* Older headers lack the first, and no header for user space has the second. */
#define COMMAND_LOCK_PI2 13
#define PF_EXITING 0x4

struct sched_entity {
	__u64 sum_exec_runtime;
} __attribute__((preserve_access_index));

struct task_struct {
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	unsigned int flags;
	int pid, tgid;
	void *mm;
	struct sched_entity se;
} __attribute__((preserve_access_index));

struct bpf_iter__task {
	struct task_struct *task;
} __attribute__((preserve_access_index));

/* The kernel never runs one program twice at once on a CPU, so each has one of these there. */
struct workspace {
	/* First, since splat reads it. */
	struct filter_costs costs;
	/* How far the walk along the chain has got. */
	__u64 key;
	/* The piece of the stack that was read last, from this address on; or 0. */
	__u64 window_at;
	__u64 window[WINDOW_BYTES / sizeof(__u64)];
	struct filter_record record;
};

enum workspace_user {
	FOR_ENTER,
	FOR_EXIT,
	FOR_SWITCH,
	WORKSPACES,
};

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

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WORKSPACES);
	__type(key, __u32);
	__type(value, struct workspace);
} splat_work SEC(".maps");

/* perf itself adds the registers and a copy of the stack to what goes to splat_copies. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} splat_records SEC(".maps"), splat_copies SEC(".maps");

const volatile __u32 stack_bytes;
/* Unless 0, every process but this one is a target. */
const volatile __u32 only_outsider;

struct filter_call calls[FILTER_CALLS];
bool is_recording;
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

/* NULL unless the running task is to be recorded. */
static __always_inline struct workspace *begin(__u32 user)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	bool is_target = only_outsider ? (__u32)task->tgid != only_outsider : is_selected(task);
	struct workspace *work =
		is_target && is_recording ? bpf_map_lookup_elem(&splat_work, &user) : NULL;

	if (work)
		work->record.head.tid = task->pid;
	return work;
}

/* One read costs as much as another, so it takes the next frames too if it can. */
static __always_inline bool add_word(struct workspace *work, __u64 index, __u64 *word)
{
	struct filter_record *record = &work->record;
	__u64 address = record->sp + index * sizeof(*word);
	__u64 at = (address - work->window_at) / sizeof(*word);
	__u64 count = record->count;

	if (at >= WINDOW_BYTES / sizeof(*word)) {
		bool is_whole = !bpf_probe_read_user(work->window, WINDOW_BYTES, (void *)address);

		work->window_at = is_whole ? address : 0;
		if (!is_whole && bpf_probe_read_user(work->window, sizeof(*word), (void *)address))
			return false;
		at = 0;
	}
	*word = work->window[at];
	if (count > FILTER_MAX_WORDS - 2)
		return false;
	record->words[count] = index;
	record->words[count + 1] = *word;
	record->count = count + 2;
	return true;
}

/* Returns an enum walk. It is global so that the verifier goes through it only once. */
__noinline int take_step(struct workspace *work)
{
	if (!work)
		return WALK_UNKNOWN;

	__u32 index = work->key % FILTER_BUCKETS;
	const volatile struct filter_bucket *bucket = bpf_map_lookup_elem(&splat_chains, &index);
	__u64 step = ~0ULL, word = work->record.fp;

	for (int i = 0; bucket && i < FILTER_BUCKET_NODES && step > FILTER_STEP_MASK; i++)
		step = bucket->nodes[i] ^ (work->key & ~FILTER_STEP_MASK);
	if (step > FILTER_STEP_MASK)
		return WALK_UNKNOWN;
	if (step & FILTER_STEP_END)
		return WALK_KNOWN;
	if (!(step & FILTER_STEP_REGISTER) && !add_word(work, step & FILTER_STEP_INDEX, &word))
		return WALK_UNKNOWN;
	work->key = filter_next_key(work->key, step, word, work->record.sp);
	return WALK_ON;
}

/* Whether the task's chain is known. If so, the record has all the words that unwinding needs. */
static __always_inline bool add_chain(struct workspace *work, const void *regs, bool with_top)
{
	struct filter_record *record = &work->record;
	int walk = WALK_ON;

	record->ip = USER_IP(regs);
	record->sp = USER_SP(regs);
	record->fp = USER_FP(regs);
	record->link = USER_LINK(regs);
	record->count = record->top_count = with_top ? FILTER_TOP_WORDS : 0;
	work->key = filter_root_key(record->ip, record->link);
	work->window_at = 0;
	if (with_top && bpf_probe_read_user(record->words, FILTER_TOP_WORDS * sizeof(__u64),
					    (void *)record->sp))
		return false;
	for (int steps = 0; steps <= FILTER_MAX_STEPS && walk == WALK_ON; steps++)
		walk = take_step(work);
	return walk == WALK_KNOWN;
}

/* By the time that splat could read it from the task, it would be gone from the stack. */
__noinline int add_pointee(struct workspace *work, __u64 address)
{
	__u64 word;

	if (!work)
		return false;

	__u64 offset = address - work->record.sp;

	return offset >= stack_bytes || (add_word(work, offset / sizeof(word), &word) &&
					 add_word(work, offset / sizeof(word) + 1, &word));
}

static __always_inline long output(void *context, void *rings, struct workspace *work, __u64 size)
{
	return bpf_perf_event_output(context, rings, BPF_F_CURRENT_CPU, &work->record, size);
}

/* Returns false if a copy of the stack was needed, and there was no room for it. */
static __always_inline bool send(void *context, struct workspace *work, bool has_chain)
{
	__u64 count = work->record.count;

	work->record.head.has_chain = has_chain;
	if (!has_chain || count > FILTER_MAX_WORDS)
		return !output(context, &splat_copies, work, sizeof(struct filter_head));
	output(context, &splat_records, work,
	       __builtin_offsetof(struct filter_record, words) + count * sizeof(__u64));
	return true;
}

static __always_inline __u64 start_timing(struct workspace *work)
{
	return ++work->costs.records % TIMED_EVERY ? 0 : bpf_ktime_get_ns();
}

static __always_inline void end_timing(struct workspace *work, __u64 start_ns)
{
	if (start_ns)
		work->costs.records_ns += (bpf_ktime_get_ns() - start_ns) * TIMED_EVERY;
}

/* NULL if the call is none that splat records. */
static __always_inline const struct filter_call *find_call(__u64 number, const void *regs)
{
	if (number >= FILTER_CALLS)
		return NULL;
	/* Without this the compiler checks one copy of the number, and uses another. */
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
	return (1ULL << FUTEX_WAIT | 1ULL << FUTEX_WAIT_BITSET | 1ULL << FUTEX_LOCK_PI |
		1ULL << COMMAND_LOCK_PI2) >>
		       (op % 64) &
	       1;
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

SEC("tp_btf/sys_enter")
int splat_enter(__u64 *context)
{
	const void *regs = (const void *)context[0];
	struct workspace *work = begin(FOR_ENTER);

	if (!work)
		return 0;
	work->costs.system_calls++;

	const struct filter_call *call = find_call(context[1], regs);

	if (!call ||
	    (call->kind == FILTER_FUTEX && !futex_matters(SYSCALL_ARG0(regs), SYSCALL_ARG1(regs))))
		return 0;

	struct filter_head *head = &work->record.head;
	__u64 start_ns = start_timing(work);
	bool has_chain = false;

	head->type = FILTER_SYS_ENTER;
	head->number = context[1];
	head->values[0] = SYSCALL_ARG0(regs);
	head->values[1] = SYSCALL_ARG1(regs);
	head->values[2] = SYSCALL_ARG2(regs);
	head->values[3] = SYSCALL_ARG3(regs);
	head->values[4] = SYSCALL_ARG4(regs);
	head->values[5] = SYSCALL_ARG5(regs);
	if (call->kind == FILTER_FUTEX2)
		has_seen_futex2 = true;
	else
		has_chain = add_chain(work, regs,
				      call->kind == FILTER_FUTEX && futex_sleeps(head->values[1]));
	if (has_chain && call->pointer)
		has_chain = add_pointee(work, head->values[call->pointer % 4]);
	if (!send(context, work, has_chain))
		output(context, &splat_records, work, sizeof(*head));
	end_timing(work, start_ns);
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

	struct workspace *work = begin(FOR_EXIT);

	if (!work)
		return 0;

	__u64 start_ns = start_timing(work);

	work->record.head.type = FILTER_SYS_EXIT;
	work->record.head.number = SYSCALL_NUMBER(regs);
	work->record.head.values[0] = context[1];
	output(context, &splat_records, work, __builtin_offsetof(struct filter_head, values[1]));
	end_timing(work, start_ns);
	return 0;
}

/* The stack of a target that leaves its CPU to sleep. */
SEC("tp_btf/sched_switch")
int splat_switch(__u64 *context)
{
	bool is_preempted = context[0];
	struct task_struct *task = (struct task_struct *)context[1];
	struct workspace *work =
		!is_preempted && task->__state && task->mm ? begin(FOR_SWITCH) : NULL;

	if (!work)
		return 0;

	__u64 start_ns = start_timing(work);

	work->record.head.type = FILTER_SWITCH;
	send(context, work,
	     add_chain(work, (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()), false));
	end_timing(work, start_ns);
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
