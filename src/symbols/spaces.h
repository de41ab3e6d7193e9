/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The address spaces of traced processes: which file is mapped where. Turns addresses into places
 * and stack copies into stacks. Tell it of changes in time order, with the events that use them. A
 * file that is missing or damaged costs only names.
 */
#pragma once

#include "arch/arch.h"
#include "symbols/names.h"

#define BUILD_ID_MAX 20

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	/* As the kernel shows it, in the process's own mount namespace. "" or "//anon" if
	 * anonymous. */
	const char *path;
	uint64_t device; /* makedev(); 0 if not known */
	uint64_t inode;
	uint8_t build_id[BUILD_ID_MAX];
	uint8_t build_id_size; /* 0 if not known */
	bool executable;
	bool shared;
};

/* Reads one line of /proc/PID/maps, which it changes: the path points into it. */
bool mapping_parse(char *line, struct mapping *mapping);

/* The run of frames in the C library with which a stack began, innermost first. */
struct library_frames {
	/* The library, open for reading; it stays the spaces'. -1 if count is 0. */
	int fd;
	size_t count;
	struct {
		uint64_t file_offset; /* of the instruction, or of the last byte of the call */
		place_id place;
	} frames[8];
};

struct spaces_config {
	/* The processes run here and now, so /proc may be asked and files are found through it. */
	bool live;
	/* Otherwise files are looked for under this directory; NULL for "/". */
	const char *symfs;
	/* Told of each executable file mapping when it is first learnt, build id filled in. May be
	 * NULL. */
	void (*on_mapping)(void *context, uint32_t pid, const struct mapping *mapping);
	void *context;
};

struct spaces;

/* `names` looks places up through the spaces: destroy these only when no more names are needed. */
struct spaces *spaces_create(struct names *names, const struct spaces_config *config);
void spaces_destroy(struct spaces *spaces);

/* Replaces whatever was mapped in that range. Live, the file is opened now, before it can vanish.
 */
void spaces_map(struct spaces *spaces, uint32_t pid, const struct mapping *mapping);
/* Replaces all of a process's mappings with those in /proc. Returns 0 or a negative errno. */
int spaces_read_proc(struct spaces *spaces, uint32_t pid);
/* The same from the text of a maps file that was saved earlier. */
void spaces_read_maps(struct spaces *spaces, uint32_t pid, const char *text, size_t size);
void spaces_fork(struct spaces *spaces, uint32_t parent_pid, uint32_t pid);
void spaces_exec(struct spaces *spaces, uint32_t pid);
void spaces_exit(struct spaces *spaces, uint32_t pid);
/* Changes may have been lost: each live process is read from /proc again when next used. */
void spaces_doubt(struct spaces *spaces);
/* Opens the file behind a mapping of a live process, even a deleted one. An fd or a negative errno.
 */
int spaces_open_mapping(uint32_t pid, const struct mapping *mapping);

/*
 * The functions below are for the event path: after the first time for an address they cost a table
 * look-up or two. Live, a process that was never heard of is read from /proc first.
 */

/* Fills in lock_event.name and lock_event.shared for a lock's address. */
void spaces_lock(struct spaces *spaces, uint32_t pid, uint64_t address, place_id *name,
		 uint64_t *shared);

/* Says that this memory is part of a thread's stack. */
void spaces_note_stack(struct spaces *spaces, uint32_t pid, uint64_t start, uint64_t end);
/* The name of every lock on a stack. */
place_id spaces_stack_name(struct spaces *spaces);

struct lock_sighting {
	uint64_t address;
	/* From spaces_lock(). */
	place_id name;
	/* From spaces_add_entry(); or if that is 0, from spaces_caller(). */
	stack_id stack;
	place_id site;
};

/* A better name if the C library or the loader takes this lock for itself, or else lock->name. */
place_id spaces_own_lock(struct spaces *spaces, uint32_t pid, const struct lock_sighting *lock);

/*
 * The site of a lock call. `returned` is the state in which it will return: ip is its return
 * address. While the caller is a lock wrapper or the C library, and the bytes
 * reach further, takes that one's caller instead.
 */
place_id spaces_caller(struct spaces *spaces, uint32_t pid, const struct stack_sample *returned);
/* The same without a stack. `caller2` is what the smallest frame has as its return address, or 0.
 */
place_id spaces_caller_by_words(struct spaces *spaces, uint32_t pid, uint64_t caller,
				uint64_t caller2);
/* Whether the code at a return address is such a wrapper. */
bool spaces_is_wrapper(struct spaces *spaces, uint32_t pid, uint64_t return_address);
/*
 * Makes a sample whose ip is a return address that of the next frame up, and tells where on the
 * stack the new ip was. False, with the sample unchanged, if that frame cannot be found.
 */
bool spaces_step(struct spaces *spaces, uint32_t pid, struct stack_sample *sample,
		 uint64_t *return_slot);

/*
 * Unwinds a sample. Frames of the C library at its start go to `library` (which may be NULL) and
 * not into the stack, but for the outermost of them if `keep_entry` is set: "fsync" says where a
 * holder blocked, "pthread_mutex_lock" says nothing.
 */
stack_id spaces_unwind(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample,
		       bool keep_entry, struct library_frames *library);
/* The same with every frame, the C library's and the thread's start included. */
stack_id spaces_unwind_all(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample);
/* Puts back the function by which the library was entered: "malloc" says what the lock is. */
stack_id spaces_add_entry(struct spaces *spaces, uint32_t pid, stack_id id,
			  const struct library_frames *library);

#define STACK_READS_MAX 256

struct stack_reads {
	/* The walk got to the outermost frame. */
	bool is_whole;
	size_t count;
	struct stack_read {
		/* The word's address, which may lie beyond the copy; 0 for the register bp. */
		uint64_t slot;
		/* It points into the stack, and is no return address. */
		bool is_pointer;
	} words[STACK_READS_MAX];
};

/*
 * Lists the words that decide how a sample unwinds, in the order in which they do. A sample with
 * the same ip, link register and words unwinds in the same way, whatever else it holds.
 */
void spaces_unwind_reads(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample,
			 struct stack_reads *reads);

/* A call into the C library that has not returned. */
struct library_call {
	/* In the function that was called. */
	place_id entry;
	/* The thread is in it now, and not in a callback or a signal handler above it. */
	bool is_innermost;
	bool is_interrupted;
};

/* Stores up to `max` of a sample's, innermost first, and returns how many. */
size_t spaces_library_calls(struct spaces *spaces, uint32_t pid, const struct stack_sample *sample,
			    struct library_call *calls, size_t max);
/* The place of a return address. */
place_id spaces_return_place(struct spaces *spaces, uint32_t pid, uint64_t address);

struct function_span {
	uint64_t start;
	size_t size;
};

/* The mangled name of the function around an address, or NULL. Valid until the next call here. */
const char *spaces_function(struct spaces *spaces, uint32_t pid, uint64_t address,
			    struct function_span *span);
/* As names_stack_site(). */
place_id spaces_stack_site(struct spaces *spaces, stack_id stack);

/* The function that a place's code was compiled into, or NULL. Loads no DWARF. */
const char *spaces_symbol(struct names *names, place_id place);
/* Likewise the path of the file that it is in. */
const char *spaces_object(struct names *names, place_id place);

/* How much stack a probe must copy to see past an ELF file's wrappers, but no less than `least`. */
uint32_t spaces_wrapper_bytes(struct names *names, int fd, const char *path, uint32_t least);
