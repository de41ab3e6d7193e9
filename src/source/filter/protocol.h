/* SPDX-License-Identifier: GPL-2.0 */
/* What the filter's BPF programs and splat share: the layout of the maps and of the records. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* The targets: one byte for each task id that a kernel can give out, in blocks. */
#define FILTER_IDS (4 << 20)
#define FILTER_BLOCK_IDS 64

enum filter_target {
	/* Every thread of the process with this id, and the processes that it starts. */
	FILTER_PROCESS = 1,
	FILTER_THREAD = 2,
};

struct filter_block {
	__u8 targets[FILTER_BLOCK_IDS];
};

/* The system calls, by number. */
#define FILTER_CALLS 512
#define FILTER_COMMANDS 4

enum filter_call_kind {
	FILTER_IGNORED,
	FILTER_FUTEX,
	/* One of the newer futex calls, which may keep their words in a vector. */
	FILTER_FUTEX2,
	FILTER_SEMAPHORE,
	FILTER_FILE_LOCK,
};

/* A file lock's call has no use for these arguments, so they say which file its descriptor is. */
#define FILTER_DEVICE_ARGUMENT 4
#define FILTER_INODE_ARGUMENT 5

struct filter_call {
	__u8 kind;
	/* Which argument, from 0, points to a few bytes that splat reads; or 0. */
	__u8 pointer;
	/* Unless the first is 0, only these values of the second argument matter. */
	__u8 commands[FILTER_COMMANDS];
};

/* One flag for each class of futex words: whether a target has slept on such a word. */
#define FILTER_WORD_BITS 16

#define FILTER_MULTIPLIER 0x9e3779b97f4a7c15ULL

/* Processes map a shared word at different addresses, but at the same place in a page. */
static inline __u32 filter_word_class(__u64 address, bool is_private)
{
	return ((is_private ? address : address % 4096) * FILTER_MULTIPLIER) >>
	       (64 - FILTER_WORD_BITS);
}

/*
 * The known call chains form a tree. A node's key is a hash of the registers and the stack words
 * that lead to it, and its step says which word the unwinder would look at next. A node is one
 * word, the top of its key and its step, so that splat can change it while the filter reads.
 */
#define FILTER_BUCKETS 16384
#define FILTER_BUCKET_NODES 4
#define FILTER_STEP_MASK 0xffffULL
#define FILTER_MAX_STEPS 192

enum filter_step {
	/* The number of the word, counted from the stack pointer. */
	FILTER_STEP_INDEX = 0x1fff,
	/* The word points into the stack. With FILTER_STEP_REGISTER, it is the frame pointer. */
	FILTER_STEP_POINTER = 0x2000,
	FILTER_STEP_REGISTER = 0x4000,
	FILTER_STEP_END = 0x8000,
};

struct filter_bucket {
	__u64 nodes[FILTER_BUCKET_NODES];
};

static inline __u64 filter_mix(__u64 key, __u64 word)
{
	key = (key ^ word) * FILTER_MULTIPLIER;
	return key ^ key >> 32;
}

static inline __u64 filter_root_key(__u64 ip, __u64 link)
{
	return filter_mix(filter_mix(0, ip), link);
}

/* A pointer counts by its place in the stack, so that all threads share their chains. */
static inline __u64 filter_next_key(__u64 key, __u32 step, __u64 word, __u64 sp)
{
	if (step & FILTER_STEP_POINTER)
		word = (word - sp) / sizeof(word) <= FILTER_STEP_INDEX ? word - sp : ~0ULL;
	return filter_mix(key, word);
}

/* The records. Their types are above those that the kernel gives to its own events. */
enum filter_event {
	FILTER_SYS_ENTER = 0xfff0,
	FILTER_SYS_EXIT,
	FILTER_SWITCH,
	FILTER_WAKEUP,
};

enum filter_stack {
	/* Only the words that decide how it unwinds. */
	FILTER_STACK_KNOWN,
	FILTER_STACK_COPIED,
	/* There was room for only the innermost frames, or for none. */
	FILTER_STACK_CUT,
	FILTER_STACK_NONE,
};

/* A sleep also sends the innermost frames whole, since they show what it sleeps on. */
#define FILTER_TOP_WORDS 40
/* Two words more hold what an argument points to. */
#define FILTER_MAX_WORDS (FILTER_TOP_WORDS + 2 * (FILTER_MAX_STEPS + 2))

struct filter_task {
	__u64 comm[2];
	__u32 tid;
	__s32 prio;
};

/* One without a stack ends before `ip`, and an exit after values[0], its result. */
struct filter_record {
	__u16 type;
	__u16 stack;
	__u32 tid;
	__u32 pid;
	/* In bytes, a multiple of eight. */
	__u32 size;
	__u64 time_ns;
	/* The ring's count of lost records at that time. */
	__u32 lost;
	/* Of a system call. At a switch the task's state, and at a wake-up the other one's CPU. */
	__u32 number;
	union {
		__u64 values[6];
		struct {
			struct filter_task own, other;
		};
	};

	__u64 ip, sp, fp, link;
	/* The first top_count words are the top of the stack. Pairs of index and word follow. */
	__u32 top_count;
	__u32 count;
	/* A copy may be longer. */
	__u64 words[FILTER_MAX_WORDS];
};

#define FILTER_HEAD_BYTES __builtin_offsetof(struct filter_record, words)
#define FILTER_PLAIN_BYTES __builtin_offsetof(struct filter_record, ip)
#define FILTER_EXIT_BYTES __builtin_offsetof(struct filter_record, values[1])

/*
 * Each CPU has rings of its own, which cost less than half of what perf's or BPF's do for a record.
 * A ring is made of chunks, each with room after its end for the longest record, so that a
 * record lies whole in the chunk in which it begins.
 */
#define FILTER_CHUNK_BYTES (512 << 10)
/* A copy may write a page beyond its end. */
#define FILTER_PAGE_BYTES 4096
#define FILTER_WINDOW_WORDS 64

/* The scheduler's events are the whole machine's, and must not crowd out the targets' calls. */
enum filter_ring_kind {
	FILTER_RING_CALLS,
	FILTER_RING_SCHED,
	FILTER_RING_KINDS,
};

struct filter_ring {
	/* These three are splat's to write. Positions count the bytes since the start. */
	__u64 tail;
	/* A power of two, and at least one chunk; 0 if there is no such ring. */
	__u64 bytes;
	__u64 first_chunk;
	__u64 other_line[5];

	__u64 head;
	/* Where the latest record with a whole copy of a stack begins. */
	__u64 last_copy;
	__u32 lost;
	/* A program is writing. Only one that has preempted it can see that. */
	__u32 is_busy;

	/* The targets' system calls or scheduler events here, recorded or not. */
	__u64 events;
	__u64 records;
	/* Spent on the targets' records; an estimate from some of them. */
	__u64 records_ns;

	/* How far the walk along the chain has got. */
	__u64 key;
	/* The piece of the stack that was read last, from this address on; or 0. */
	__u64 window_at;
	__u64 window[FILTER_WINDOW_WORDS];
};
