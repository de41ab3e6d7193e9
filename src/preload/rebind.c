// SPDX-License-Identifier: GPL-2.0
#include "preload/rebind.h"

#include <sys/syscall.h>

#include "preload/frees.h"
#include "preload/lookup.h"
#include "preload/tracer.h"

#pragma weak _r_debug
#pragma weak dladdr1

struct object {
	const struct link_map *map;
	const Elf64_Sym *symbols;
	const char *strings;
	struct address_range whole;
	/* What the loader made read-only after relocating it. */
	struct address_range relro;
	uintptr_t writable_page;
	bool is_undoing;
	bool binds_free;
	unsigned int faults;
};

/* The page that is writable for a moment, which a child forked in that moment has to close. */
static uintptr_t open_page;

static void close_page(void)
{
	if (open_page)
		SYSCALL(SYS_mprotect, open_page, getpagesize(), PROT_READ);
	open_page = 0;
}

/* The kernel adds 0 to the word, or fails where a store would fault. */
static bool is_writable(void **slot)
{
	return SYSCALL(SYS_futex, slot, FUTEX_WAKE_OP_PRIVATE, 0, 0, slot,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

/* The page stays so until close_page(). splat stops the thread at each system call: they are dear.
 */
static bool make_writable(struct object *object, void **slot)
{
	uintptr_t page = (uintptr_t)slot & -(uintptr_t)getpagesize();

	if (page == object->writable_page)
		return true;
	close_page();
	object->writable_page = 0;
	if (!is_writable(slot)) {
		if (!range_has(object->relro, (uintptr_t)slot))
			return false;
		open_page = page;
		if (SYSCALL(SYS_mprotect, page, getpagesize(), PROT_READ | PROT_WRITE))
			return false;
	}
	object->writable_page = page;
	return true;
}

/* Other threads call through the slot meanwhile, and the program may store a pointer of its own. */
static bool replace(struct object *object, void **slot, void *old, void *new)
{
	return make_writable(object, slot) &&
	       __atomic_compare_exchange_n(slot, &old, new, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_RELAXED);
}

#ifdef ARCH_NEW_COND_VERSION
/* The name of the version in which the object asks for a symbol, or "". */
static const char *needed_version(const struct object *object, size_t symbol)
{
	const Elf64_Half *versions = lookup_table(object->map, DT_VERSYM);
	const Elf64_Verneed *file = lookup_table(object->map, DT_VERNEED);

	for (size_t files = versions ? lookup_number(object->map, DT_VERNEEDNUM) : 0; files--;) {
		const Elf64_Vernaux *version = (const void *)((const char *)file + file->vn_aux);

		for (size_t left = file->vn_cnt; left--;) {
			if (version->vna_other == versions[symbol])
				return object->strings + version->vna_name;
			version = (const void *)((const char *)version + version->vna_next);
		}
		file = (const void *)((const char *)file + file->vn_next);
	}
	return "";
}
#endif

/* The loader gives the oldest version to an object that names none. */
static bool wants_old(const struct object *object, size_t symbol, const char *name)
{
#ifdef ARCH_NEW_COND_VERSION
	return lookup_own(name, true) != lookup_own(name, false) &&
	       !text_begins(needed_version(object, symbol), ARCH_NEW_COND_VERSION, SIZE_MAX);
#else
	(void)object, (void)symbol, (void)name;
	return false;
#endif
}

/*
 * Whatever the relocation's type, a word that holds the function's address is a slot for it. So is
 * one of the PLT's that still leads into the object itself, where the first call would resolve it.
 * Returns false for a slot that should lead to the library and does not.
 */
static bool rebind_slot(struct object *object, void **slot, void *own, void *next, bool is_plt)
{
	void *now = LOAD(*slot);
	bool is_unbound = now == next || (is_plt && range_has(object->whole, (uintptr_t)now));

	if (object->is_undoing && now == own)
		replace(object, slot, own, next);
	if (object->is_undoing || !is_unbound)
		return !is_unbound;
	/* A first call may have resolved it just now. */
	return replace(object, slot, now, own) || replace(object, slot, next, own);
}

static void rebind_relocation(struct object *object, const Elf64_Rela *relocation, bool is_plt)
{
	size_t index = ELF64_R_SYM(relocation->r_info);
	const Elf64_Sym *symbol = &object->symbols[index];
	const char *name = object->strings + symbol->st_name;
	void **slot = (void **)(object->map->l_addr + relocation->r_offset);

	if (!index || symbol->st_shndx != SHN_UNDEF || (uintptr_t)slot % sizeof(*slot))
		return;
	/* Only its calls, since programs do compare pointers with it. */
	if (object->binds_free && is_plt && text_begins(name, "free", SIZE_MAX))
		rebind_slot(object, slot, frees_hook, libc.free, true);
	if (!process.is_visited || !lookup_own(name, false) || !lookup_in_glibc(name, false))
		return;

	bool is_old = wants_old(object, index, name);

	object->faults += !rebind_slot(object, slot, lookup_own(name, is_old),
				       lookup_next(name, is_old), is_plt);
}

static void rebind_table(struct object *object, long table_tag, long size_tag)
{
	const Elf64_Rela *table = lookup_table(object->map, table_tag);
	size_t count = table ? lookup_number(object->map, size_tag) / sizeof(*table) : 0;

	for (size_t at = 0; at < count; at++)
		rebind_relocation(object, &table[at], table_tag == DT_JMPREL);
}

/* dl_iterate_phdr() would take a lock that a child forked meanwhile could never get. */
static void find_segments(struct object *object)
{
	Dl_info info;

	if (!dladdr(object->map->l_ld, &info) || !text_begins(info.dli_fbase, ELFMAG, SELFMAG))
		return;

	const Elf64_Ehdr *header = info.dli_fbase;
	const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);

	object->whole.start = (uintptr_t)header;
	for (size_t at = 0; at < header->e_phnum; at++) {
		uintptr_t start = object->map->l_addr + segments[at].p_vaddr;
		uintptr_t end = start + segments[at].p_memsz;

		if (segments[at].p_type == PT_LOAD)
			object->whole.end = end;
		if (segments[at].p_type == PT_GNU_RELRO)
			object->relro = (struct address_range){ start, end };
	}
}

/* With an `address`, only the object that has it. */
static unsigned int rebind(const void *address, bool is_undoing)
{
	bool binds_free = is_undoing || frees_can_be_watched();
	unsigned int faults = 0;
	Dl_info info = { 0 };
	struct link_map *only = NULL;

	if (address && !dladdr1(address, &info, (void **)&only, RTLD_DL_LINKMAP))
		return 0;
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		if ((only && map != only) || lookup_is_own(map) || lookup_is_glibc(map))
			continue;

		struct object object = { map, lookup_table(map, DT_SYMTAB),
					 lookup_table(map, DT_STRTAB), .is_undoing = is_undoing,
					 .binds_free = binds_free };

		find_segments(&object);
		rebind_table(&object, DT_RELA, DT_RELASZ);
		rebind_table(&object, DT_JMPREL, DT_PLTRELSZ);
		close_page();
		faults += object.faults;
	}
	return faults;
}

unsigned int rebind_all(void)
{
	return rebind(NULL, false);
}

unsigned int rebind_object_at(const void *address)
{
	return rebind(address, false);
}

unsigned int rebind_undo(void)
{
	close_page();
	return rebind(NULL, true);
}
