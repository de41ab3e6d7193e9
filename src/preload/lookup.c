// SPDX-License-Identifier: GPL-2.0
#include "preload/lookup.h"

#include "preload/real.h"

#pragma weak _r_debug

#define VERSION_HIDDEN 0x8000

struct symbol_query {
	const char *name;
	bool is_old;
	const Elf64_Sym *symbols;
	const Elf64_Half *versions;
	const char *strings;
};

uintptr_t lookup_number(const struct link_map *object, long tag)
{
	for (const Elf64_Dyn *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

/* The loader relocates only some of the entries, and none in a read-only section. */
const void *lookup_table(const struct link_map *object, long tag)
{
	uintptr_t address = lookup_number(object, tag);

	return (void *)(address && address < object->l_addr ? address + object->l_addr : address);
}

static bool has_soname(const struct link_map *object, const char *soname)
{
	uintptr_t at = lookup_number(object, DT_SONAME);

	return at &&
	       text_begins((const char *)lookup_table(object, DT_STRTAB) + at, soname, SIZE_MAX);
}

bool lookup_is_glibc(const struct link_map *object)
{
	return has_soname(object, "libc.so.6") || has_soname(object, "libpthread.so.0");
}

bool lookup_is_own(const struct link_map *object)
{
	return object->l_ld == _DYNAMIC;
}

/* A symbol without a version serves every version that a program asks for. */
static bool is_answer(const struct symbol_query *query, uint32_t index)
{
	const Elf64_Sym *symbol = &query->symbols[index];
	Elf64_Half version = query->versions ? query->versions[index] : VER_NDX_GLOBAL;

	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       (version == VER_NDX_GLOBAL || (version >= VERSION_HIDDEN) == query->is_old) &&
	       text_begins(query->strings + symbol->st_name, query->name, SIZE_MAX);
}

/* These two return the symbol's index, or 0. */
static uint32_t search_gnu_hash(const struct symbol_query *query, const uint32_t *table)
{
	uint32_t bucket_count = table[0], first_symbol = table[1], filter_words = table[2];
	const uint32_t *buckets = table + 4 + 2 * (size_t)filter_words;
	uint32_t hash = 5381;

	for (const char *letter = query->name; *letter; letter++)
		hash = hash * 33 + (unsigned char)*letter;
	for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
		if (is_answer(query, index))
			return index;
		/* The lowest bit of a chain's word marks its end. */
		if (buckets[bucket_count + index - first_symbol] & 1)
			break;
	}
	return 0;
}

static uint32_t search_all(const struct symbol_query *query, uint32_t symbol_count)
{
	for (uint32_t index = 1; index < symbol_count; index++)
		if (is_answer(query, index))
			return index;
	return 0;
}

static void *find_in(const struct link_map *object, const char *name, bool is_old)
{
	struct symbol_query query = { name, is_old, lookup_table(object, DT_SYMTAB),
				      lookup_table(object, DT_VERSYM),
				      lookup_table(object, DT_STRTAB) };
	const uint32_t *gnu_hash = lookup_table(object, DT_GNU_HASH);
	const uint32_t *hash = lookup_table(object, DT_HASH);
	uint32_t index = gnu_hash ? search_gnu_hash(&query, gnu_hash)
				  : search_all(&query, hash ? hash[1] : 0);

	if (!index || !query.symbols)
		return NULL;

	void *address = (void *)(object->l_addr + query.symbols[index].st_value);

	if (ELF64_ST_TYPE(query.symbols[index].st_info) == STT_GNU_IFUNC)
		return ((void *(*)(uint64_t capabilities))address)(0);
	return address;
}

/* Before 2.34, libc has stubs for some of libpthread's functions. */
void *lookup_in_glibc(const char *name, bool is_old)
{
	void *in_libc = NULL;

	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
		void *address = lookup_is_glibc(object) ? find_in(object, name, is_old) : NULL;

		if (address && has_soname(object, "libpthread.so.0"))
			return address;
		in_libc = in_libc ?: address;
	}
	return in_libc;
}

bool lookup_is_only_in_glibc(const char *name)
{
	for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next)
		if (!lookup_is_glibc(object) &&
		    (find_in(object, name, false) || find_in(object, name, true)))
			return false;
	return true;
}

/* A preloaded library comes before the C library. One that was loaded later comes after all. */
static const struct link_map *find_first_behind(void)
{
	const struct link_map *object = _r_debug.r_map;

	while (object && !lookup_is_own(object) && !lookup_is_glibc(object))
		object = object->l_next;
	return object && lookup_is_own(object) ? object->l_next : _r_debug.r_map;
}

void *lookup_next(const char *name, bool is_old)
{
	for (const struct link_map *object = find_first_behind(); object; object = object->l_next) {
		void *address = lookup_is_own(object) ? NULL : find_in(object, name, is_old);

		if (address)
			return lookup_is_glibc(object) ? lookup_in_glibc(name, is_old) : address;
	}
	return NULL;
}

void *lookup_own(const char *name, bool is_old)
{
	static const struct link_map *own;

	for (const struct link_map *object = _r_debug.r_map; !own; object = object->l_next)
		if (lookup_is_own(object))
			own = object;
	return find_in(own, name, is_old);
}
