/* SPDX-License-Identifier: GPL-2.0 */
/* The lock functions in one ELF file, and where to probe them. */
#pragma once

#include "base/op.h"

enum library_kind {
	LIBRARY_NO_LOCKS, /* no ELF file, a damaged one, or one that defines no lock function */
	LIBRARY_GLIBC,	  /* libc, libpthread before 2.34, or a static program with symbols */
	LIBRARY_MUSL,	  /* uprobes would give wrong numbers: for the futex engine */
	LIBRARY_STRIPPED_STATIC, /* may have lock functions, but nothing says where: likewise */
	LIBRARY_FOREIGN,	 /* for another CPU, or 32-bit */
};

struct library;

/* Reads the file through its own copy of `fd`. `path` is for messages. Never NULL; prints nothing.
 */
struct library *library_create(int fd, const char *path);
/* The same for a file by name. NULL, with errno set, if it cannot be opened. */
struct library *library_open(const char *path);
void library_destroy(struct library *library);
enum library_kind library_kind(const struct library *library);
const char *library_path(const struct library *library);

/*
 * Which lock function the code at a file offset belongs to, counting code that it reaches by tail
 * jumps; OP_NONE for none. Knows pthread_join (OP_JOIN) too, and musl's functions.
 */
enum op library_op_at(struct library *library, uint64_t file_offset);

/* One for each address: aliases come once. */
struct lock_function {
	const char *name;
	/* OP_NONE if the code serves functions that mean different things. */
	enum op op;
	/* What `name` alone would mean. */
	enum op named_op;
	uint64_t address;
};

struct image;

/* For the rest of this folder. The image is NULL unless the library has lock functions. */
const struct lock_function *library_functions(const struct library *library, size_t *count);
struct image *library_image(const struct library *library);
/* Of glibc's free(), or 0 if the file has none. */
uint64_t library_free_address(const struct library *library);

/* For any kind but LIBRARY_GLIBC: why it cannot be probed, in words to follow the path. */
const char *library_kind_reason(enum library_kind kind);
/* Reports that as an error, with the next step. Returns -ENOEXEC. */
int library_kind_report(enum library_kind kind, const char *path);

/*
 * The files that a command may get its lock functions from, found without running it: the default C
 * library, and for each word that names a program (inside a shell's -c string too) the program
 * itself and the libraries that its interpreter, run path and LD_LIBRARY_PATH lead to. It errs
 * towards too many. programs[0] is the first word's file. Each list ends with NULL.
 */
struct command_files {
	char **programs;
	char **libraries;
};

void command_files_find(struct command_files *files, char *const *argv);
void command_files_clear(struct command_files *files);
/*
 * Visits those files, and all the libraries that they ask for as far as the usual folders have
 * them. The path has no symbolic link, like one that the kernel shows.
 */
void command_visit_files(char *const *argv, void (*visit)(void *context, int fd, const char *path),
			 void *context);
/* The string of "sh -c STRING", or NULL for any other command. */
const char *command_shell_string(char *const *argv);

/* The file with the lock functions of the glibc that splat itself runs on, or NULL. */
struct library *library_open_default(void);
