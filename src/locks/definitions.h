/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What functions mean for locking, by patterns over their demangled names. The format is in
 * splat-definitions(5), and the built-in definitions are the files in locks/builtin/.
 */
#pragma once

#include "base/op.h"

#define DEFINITION_MAX_ARGUMENT 6
/* Enough for the few small frames that wrappers usually have. */
#define DEFINITION_STACK_BYTES 512

enum definition_kind {
	DEFINE_ACQUIRE,
	DEFINE_RELEASE,
	DEFINE_SLOW,  /* called only when the lock is taken; returns with it */
	DEFINE_RETRY, /* the failed trylocks that it repeats are part of one wait */
	DEFINE_WAIT,  /* a sleep under it is a wait for the lock */
	DEFINE_WAKE,  /* a wake under it is the lock's release */
	DEFINE_OTHER, /* a sleep under it is an other wait */
	DEFINE_IDLE,
	DEFINE_WRAPPER,
	DEFINE_UNSEEN,
	DEFINITION_KINDS,
};

/* Sets of kinds are bit masks. */
#define DEFINED(kind) (1U << (kind))
#define DEFINED_PROBES (DEFINED(DEFINE_ACQUIRE) | DEFINED(DEFINE_RELEASE) | DEFINED(DEFINE_SLOW))
#define DEFINED_SLEEPS (DEFINED(DEFINE_WAIT) | DEFINED(DEFINE_OTHER) | DEFINED(DEFINE_IDLE))
/* A lock's own functions are no more its callers than its wrappers are. */
#define DEFINED_WRAPPERS                                                                        \
	(DEFINED_PROBES | DEFINED(DEFINE_RETRY) | DEFINED(DEFINE_WAIT) | DEFINED(DEFINE_WAKE) | \
	 DEFINED(DEFINE_WRAPPER))

/* What an acquire function returns when it has got the lock. */
enum success {
	SUCCESS_ALWAYS,
	SUCCESS_ZERO,
	SUCCESS_TRUE,
};

/* One line. It and its strings last as long as its set. */
struct definition {
	enum definition_kind kind;
	/* The name of its section. The lines about one kind of lock share this very pointer. */
	const char *section;
	/* False if the line names only a file, and so matches all code in it. */
	bool has_function;
	/* A pattern for the mapped file, or NULL for any. */
	const char *object;
	/* Of the lock; for DEFINE_OTHER, of the wait. */
	enum lock_type type;
	/* Which argument is the lock, from 1; or 0 if none is. */
	unsigned int argument;
	/* A call in which this argument is not null waits for something else; or 0. */
	unsigned int unless_argument;
	enum success success;
	/* The slow path is not this function, but the one that it leaves by a jump to. */
	bool is_behind_jump;
	bool is_read;
	/* It holds only for sleeps on this value of the futex word. */
	bool has_value;
	uint32_t value;
	/* Of the futex word within the lock. */
	uint32_t offset;
	/* The futex word belongs to the waiter, so its address says nothing about the lock. */
	bool is_waiters_word;
	/* Of a lock that a process has only one of, or NULL. */
	const char *name;
	/* For DEFINE_WRAPPER: how much stack a probe must copy to see past it. */
	uint32_t stack_bytes;
	/* For DEFINE_UNSEEN: what to tell the user. */
	const char *note;
	bool is_builtin;
};

/* The user's definitions. Look-ups go on to the built-in ones, and take NULL for those alone. */
struct definitions;

struct definitions *definitions_create(void);
/* Takes NULL. */
void definitions_destroy(struct definitions *definitions);

/* These return 0, or a negative errno after reporting the file or option, the line and the cause.
 */
int definitions_add_file(struct definitions *definitions, const char *path);
int definitions_add_text(struct definitions *definitions, const char *origin, const char *text,
			 size_t size);
int definitions_add_wrapper(struct definitions *definitions, const char *pattern);
/* ACQUIRE[:N][,RELEASE[:N]] */
int definitions_add_lock_function(struct definitions *definitions, const char *text);

/*
 * Stores up to `max` definitions of these kinds that match a function, and returns how many. The
 * user's come first, then each file's in the order of its lines. `function` is demangled, or NULL
 * for code with no name; `object` is the mapped file's path, or NULL. The cost grows with the
 * name's length and not with the number of definitions, but is too high for the event path.
 */
size_t definitions_find_all(struct definitions *definitions, unsigned int kinds,
			    const char *function, const char *object,
			    const struct definition **found, size_t max);
/* The first of those, or NULL. */
const struct definition *definitions_find(struct definitions *definitions, unsigned int kinds,
					  const char *function, const char *object);
/* False if the symbol cannot match once it is demangled. It spares a scan nearly all demangling. */
bool definitions_may_match(struct definitions *definitions, unsigned int kinds, const char *mangled,
			   const char *object);
/* Whether a line under the same heading says where this lock is released. */
bool definitions_has_release(const struct definitions *definitions,
			     const struct definition *definition);
/* Whether the user has defined any function as one of these kinds. */
bool definitions_user_has(const struct definitions *definitions, unsigned int kinds);
/* The most that any of the user's wrappers needs, or 0 if there is none. */
uint32_t definitions_user_stack_bytes(const struct definitions *definitions);
/* Gives a notice for each of the user's patterns that no look-up has matched. */
void definitions_report_unmatched(const struct definitions *definitions);

static inline bool definition_takes_value(const struct definition *definition, uint32_t value)
{
	return !definition->has_value || definition->value == value;
}
