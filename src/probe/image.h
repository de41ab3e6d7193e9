/* SPDX-License-Identifier: GPL-2.0 */
/* What probing needs from an ELF file. The file is untrusted. Addresses are the file's own. */
#pragma once

#include "arch/arch.h"

struct extent {
	uint64_t start;
	uint64_t end;
};

static inline bool extent_has(const struct extent *extent, uint64_t address)
{
	return address >= extent->start && address < extent->end;
}

/* The part of a loadable segment that the file holds. */
struct segment {
	struct extent extent;
	uint64_t file_offset;
	bool is_code;
};

struct image {
	int fd;
	/* NULL for an unknown CPU or word size; then nothing below is read. */
	const struct arch *arch;
	/* Not for the CPU that splat runs on. */
	bool is_foreign;
	/* A program that needs no dynamic linker. */
	bool is_static;
	bool has_symtab;
	/* Each may be NULL. */
	const char *soname;
	const char *run_path;
	char *interpreter;
	/* The names of the libraries that it asks for. */
	const char **needed;
	size_t needed_count;
	struct segment *segments;
	size_t segment_count;

	/* Private. */
	struct Elf *elf;
	struct extent *functions;
	size_t function_count;
};

/* Keeps its own copy of `fd`. NULL for anything but a whole ELF program or library. */
struct image *image_create(int fd);
void image_destroy(struct image *image);

struct image_symbol {
	/* Lives as long as the image. */
	const char *name;
	struct extent extent;
	/* The first instruction that every call runs: on POWER, the local entry. */
	uint64_t entry;
	/* False for a version that only old programs get. */
	bool is_default;
};

/* Visits the functions that .dynsym and .symtab define; one that both have comes twice. */
void image_visit_symbols(const struct image *image,
			 void (*visit)(void *context, const struct image_symbol *symbol),
			 void *context);

void image_visit_sections(const struct image *image, void (*visit)(void *context, const char *name),
			  void *context);
bool image_has_section(const struct image *image, const char *name);
/* 0 if there is none. */
uint64_t image_section_address(const struct image *image, const char *name);
/* Whether a section says that the address is not code, though its segment may be executable. */
bool image_is_data(const struct image *image, uint64_t address);

/* The bounds of the function at an address, from symbols and unwind data; or NULL. */
const struct extent *image_function_at(struct image *image, uint64_t address);
const struct segment *image_segment_at(const struct image *image, uint64_t address);
/* The symbol whose address the dynamic linker stores at `slot`, or NULL. */
const char *image_import_at(const struct image *image, uint64_t slot);
/* Both give UNKNOWN where nothing is loaded. */
uint64_t image_file_offset(const struct image *image, uint64_t address);
uint64_t image_address(const struct image *image, uint64_t file_offset);
bool image_read(const struct image *image, uint64_t address, void *out, size_t size);
