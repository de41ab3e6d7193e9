// SPDX-License-Identifier: GPL-2.0
#include "probe/image.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/mem.h"
#include "symbols/elf_symbols.h"

/* The data of the first section with this name or, if that is NULL, this type. */
static Elf_Data *find_section(const struct image *image, GElf_Word type, const char *name,
			      GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, header))
			continue;

		const char *found = elf_strptr(image->elf, names, header->sh_name);

		if (name ? found && !strcmp(found, name) : header->sh_type == type)
			return elf_getdata(section, NULL);
	}
	return NULL;
}

bool image_has_section(const struct image *image, const char *name)
{
	GElf_Shdr header;

	return find_section(image, SHT_NULL, name, &header);
}

uint64_t image_section_address(const struct image *image, const char *name)
{
	GElf_Shdr header;

	return find_section(image, SHT_NULL, name, &header) ? header.sh_addr : 0;
}

bool image_is_data(const struct image *image, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    header.sh_flags & SHF_ALLOC && address - header.sh_addr < header.sh_size)
			return !(header.sh_flags & SHF_EXECINSTR);
	}
	return false;
}

void image_visit_sections(const struct image *image, void (*visit)(void *context, const char *name),
			  void *context)
{
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(image->elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (gelf_getshdr(section, &header))
			visit(context, elf_strptr(image->elf, names, header.sh_name) ?: "");
	}
}

static bool read_at(int fd, void *out, size_t size, uint64_t offset)
{
	return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

static void read_interpreter(struct image *image, const GElf_Phdr *header)
{
	char path[PATH_MAX] = "";

	if (!image->interpreter && header->p_filesz < sizeof(path) &&
	    read_at(image->fd, path, header->p_filesz, header->p_offset))
		image->interpreter = mem_strdup(path);
}

static bool add_segment(struct image *image, const GElf_Phdr *header, uint64_t file_size)
{
	struct extent extent = { header->p_vaddr, header->p_vaddr + header->p_filesz };

	if (header->p_offset > file_size || header->p_filesz > file_size - header->p_offset ||
	    extent.end < extent.start)
		return false;
	/* They must ascend, so that an address has one file offset. */
	if (image->segment_count &&
	    extent.start < image->segments[image->segment_count - 1].extent.end)
		return false;
	image->segments = mem_grow(image->segments, image->segment_count, sizeof(struct segment));
	image->segments[image->segment_count++] =
		(struct segment){ extent, header->p_offset, header->p_flags & PF_X };
	return true;
}

static bool read_segments(struct image *image, uint64_t file_size)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(image->elf, i, &header); i++) {
		if (header.p_type == PT_INTERP)
			read_interpreter(image, &header);
		if (header.p_type == PT_LOAD && header.p_filesz &&
		    !add_segment(image, &header, file_size))
			return false;
	}
	return image->segment_count;
}

static void add_needed(struct image *image, const char *name)
{
	image->needed = mem_grow(image->needed, image->needed_count, sizeof(name));
	image->needed[image->needed_count++] = name ?: "";
}

/* Returns whether the file calls itself a position-independent program. */
static bool read_dynamic(struct image *image)
{
	GElf_Shdr header;
	Elf_Data *data = find_section(image, SHT_DYNAMIC, NULL, &header);
	bool is_pie = false;
	GElf_Dyn entry;

	for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
		if (entry.d_tag == DT_NEEDED)
			add_needed(image, elf_strptr(image->elf, header.sh_link, entry.d_un.d_val));
		else if (entry.d_tag == DT_SONAME)
			image->soname = elf_strptr(image->elf, header.sh_link, entry.d_un.d_val);
		else if (entry.d_tag == DT_RUNPATH || (entry.d_tag == DT_RPATH && !image->run_path))
			image->run_path = elf_strptr(image->elf, header.sh_link, entry.d_un.d_val);
		else if (entry.d_tag == DT_FLAGS_1)
			is_pie = entry.d_un.d_val & DF_1_PIE;
	}
	return is_pie;
}

static bool has_symtab(const struct image *image)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			return true;
	}
	return false;
}

static bool read_headers(struct image *image)
{
	struct stat status;
	GElf_Ehdr header;

	if (fstat(image->fd, &status) || !S_ISREG(status.st_mode))
		return false;
	elf_version(EV_CURRENT);
	/* Not mapped: a file that is cut short meanwhile would raise SIGBUS. */
	image->elf = elf_begin(image->fd, ELF_C_READ, NULL);
	if (!image->elf || !gelf_getehdr(image->elf, &header) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return false;
	image->arch = arch_of_elf(header.e_ident, header.e_machine);
	image->is_foreign = image->arch != arch_host;
	if (!image->arch)
		return true;
	if (!read_segments(image, (uint64_t)status.st_size))
		return false;

	bool is_program = read_dynamic(image) || header.e_type == ET_EXEC;

	image->is_static = is_program && !image->interpreter && !image->needed_count;
	image->has_symtab = has_symtab(image);
	return true;
}

struct image *image_create(int fd)
{
	struct image *image = mem_alloc(1, sizeof(*image));

	image->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (read_headers(image))
		return image;
	image_destroy(image);
	return NULL;
}

void image_destroy(struct image *image)
{
	if (!image)
		return;
	elf_end(image->elf);
	cleanup_fd(&image->fd);
	free(image->interpreter);
	free(image->needed);
	free(image->segments);
	free(image->functions);
	free(image);
}

static bool is_code(const struct image *image, const struct extent *extent)
{
	const struct segment *segment = image_segment_at(image, extent->start);

	return segment && segment->is_code && extent->start <= extent->end &&
	       extent->end <= segment->extent.end;
}

struct function_search {
	const struct image *image;
	GElf_Word table;
	void (*visit)(void *context, const struct image_symbol *symbol);
	void *context;
};

static void visit_if_function(void *context, const struct elf_symbol *found)
{
	const struct function_search *search = context;
	const struct image *image = search->image;
	const GElf_Sym *entry = &found->entry;
	struct image_symbol symbol = {
		.name = found->name,
		.extent = { entry->st_value, entry->st_value + entry->st_size },
		.entry = entry->st_value,
		/* A library's .symtab has the old versions too, with no mark on them. */
		.is_default =
			search->table == SHT_DYNSYM ? !found->is_hidden : !image->needed_count,
	};

	if (GELF_ST_TYPE(entry->st_info) != STT_FUNC || !is_code(image, &symbol.extent))
		return;
	if (image->arch->local_entry)
		symbol.entry += image->arch->local_entry(entry->st_other);
	search->visit(search->context, &symbol);
}

void image_visit_symbols(const struct image *image,
			 void (*visit)(void *context, const struct image_symbol *symbol),
			 void *context)
{
	static const GElf_Word tables[] = { SHT_DYNSYM, SHT_SYMTAB };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		elf_visit_symbols(image->elf, tables[i], visit_if_function,
				  &(struct function_search){ image, tables[i], visit, context });
}

const char *image_import_at(const struct image *image, uint64_t slot)
{
	return elf_import_at(image->elf, slot);
}

static void add_function(struct image *image, struct extent extent)
{
	if (extent.start == extent.end || !is_code(image, &extent))
		return;
	image->functions = mem_grow(image->functions, image->function_count, sizeof(extent));
	image->functions[image->function_count++] = extent;
}

static void add_symbol_bounds(void *image, const struct image_symbol *symbol)
{
	add_function(image, symbol->extent);
}

/*
 * Whether its FDEs start with two 32-bit words, a relative address and a size, as all toolchains
 * write them. A signal frame ("zRS") does not count: it starts a byte before its code.
 */
static bool cie_is_usual(const Dwarf_CIE *cie)
{
	size_t length = strlen(cie->augmentation);

	return length && cie->augmentation[length - 1] == 'R' && cie->augmentation_data_size &&
	       cie->augmentation_data[cie->augmentation_data_size - 1] ==
		       (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
}

static void add_fde_bounds(struct image *image, const Dwarf_FDE *fde, uint64_t address)
{
	int32_t words[2];

	if (fde->end - fde->start < (ptrdiff_t)sizeof(words))
		return;
	memcpy(words, fde->start, sizeof(words));

	uint64_t start = address + (uint64_t)words[0];

	add_function(image, (struct extent){ start, start + (uint32_t)words[1] });
}

static void add_unwind_bounds(struct image *image)
{
	GElf_Shdr header;
	Elf_Data *data = find_section(image, SHT_NULL, ".eh_frame", &header);

	if (!data || !data->d_buf)
		return;

	const unsigned char *ident = (const unsigned char *)elf_getident(image->elf, NULL);
	struct map usual_cies = { 0 };
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next; !dwarf_next_cfi(ident, data, true, at, &next, &entry);
	     at = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			if (cie_is_usual(&entry.cie))
				map_put(&usual_cies, at, 0, image);
		} else if (map_get(&usual_cies, entry.fde.CIE_pointer, 0)) {
			ptrdiff_t into = entry.fde.start - (const uint8_t *)data->d_buf;

			add_fde_bounds(image, &entry.fde, header.sh_addr + (uint64_t)into);
		}
	}
	map_clear(&usual_cies, NULL);
}

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->end > b->end) - (a->end < b->end);
}

const struct extent *image_function_at(struct image *image, uint64_t address)
{
	if (!image->functions) {
		image->functions = mem_grow(NULL, 0, sizeof(struct extent));
		image_visit_symbols(image, add_symbol_bounds, image);
		add_unwind_bounds(image);
		qsort(image->functions, image->function_count, sizeof(struct extent),
		      compare_extents);
	}

	size_t low = 0;

	for (size_t high = image->function_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (image->functions[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low || !extent_has(&image->functions[low - 1], address))
		return NULL;
	return &image->functions[low - 1];
}

const struct segment *image_segment_at(const struct image *image, uint64_t address)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		if (extent_has(&image->segments[i].extent, address))
			return &image->segments[i];
	}
	return NULL;
}

uint64_t image_file_offset(const struct image *image, uint64_t address)
{
	const struct segment *segment = image_segment_at(image, address);

	return segment ? address - segment->extent.start + segment->file_offset : UNKNOWN;
}

uint64_t image_address(const struct image *image, uint64_t file_offset)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const struct segment *segment = &image->segments[i];
		uint64_t address = file_offset - segment->file_offset + segment->extent.start;

		if (extent_has(&segment->extent, address))
			return address;
	}
	return UNKNOWN;
}

bool image_read(const struct image *image, uint64_t address, void *out, size_t size)
{
	const struct segment *segment = image_segment_at(image, address);

	return segment && size <= segment->extent.end - address &&
	       read_at(image->fd, out, size, image_file_offset(image, address));
}
