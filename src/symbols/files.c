// SPDX-License-Identifier: GPL-2.0
#include "symbols/files.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

int files_open(const char *format, ...)
{
	char path[PATH_MAX], handle_path[32];
	struct stat status;
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);

	va_end(args);
	if (length < 0 || length >= (int)sizeof(path))
		return -ENAMETOOLONG;

	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle < 0 || fstat(handle, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	snprintf(handle_path, sizeof(handle_path), "/proc/self/fd/%d", handle);

	/* O_NONBLOCK: do not wait for another process to give up a lease. */
	int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
	int fd = open(handle_path, flags);

	/* A saved trace may be read where no /proc is mounted. */
	if (fd < 0 && errno == ENOENT)
		fd = open(path, flags);
	return fd < 0 ? -errno : fd;
}

size_t files_path_length(const char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strlen(path), kept = sub_or_zero(length, strlen(mark));

	return strcmp(path + kept, mark) ? length : kept;
}

Elf *files_elf(int fd)
{
	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

Elf_Scn *files_section(Elf *elf, const char *name)
{
	size_t strings;
	GElf_Shdr header;

	if (!elf || elf_getshdrstrndx(elf, &strings))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;

		const char *found = elf_strptr(elf, strings, header.sh_name);

		if (found && !strcmp(found, name))
			return section;
	}
	return NULL;
}

struct build_id files_make_build_id(const void *bytes, size_t size)
{
	struct build_id id = { .size = (uint8_t)MIN(size, BUILD_ID_MAX) };

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

struct build_id files_build_id(int fd)
{
	AUTO_ELF Elf *elf = files_elf(fd);
	const void *bytes = NULL;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	return files_make_build_id(bytes, size > 0 ? (size_t)size : 0);
}

bool files_same_build_id(const struct build_id *a, const struct build_id *b)
{
	return a->size && b->size && !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

/* On these, stat() and the kernel's record of a mapping give different devices for one file. */
static bool has_two_devices(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && (system.f_type == OVERLAYFS_SUPER_MAGIC ||
					 (uint32_t)system.f_type == BTRFS_SUPER_MAGIC);
}

static bool has_inode(int fd, const struct mapping *mapping)
{
	struct stat status;

	return !fstat(fd, &status) && status.st_ino == mapping->inode &&
	       (!mapping->device || status.st_dev == mapping->device || has_two_devices(fd));
}

/* Passes `fd` on if it is the mapping's file, and closes it if not. */
static int verified(int fd, const struct mapping *mapping, bool check_inode)
{
	bool right = true;

	if (fd < 0)
		return fd;
	if (mapping->build_id_size) {
		struct build_id found = files_build_id(fd);
		struct build_id wanted =
			files_make_build_id(mapping->build_id, mapping->build_id_size);

		right = files_same_build_id(&found, &wanted);
	} else if (check_inode && mapping->inode) {
		right = has_inode(fd, mapping);
	}
	if (right)
		return fd;
	close(fd);
	return -ESTALE;
}

int files_open_saved(const char *symfs, const struct mapping *mapping)
{
	int length = (int)files_path_length(mapping->path);

	/* What lies under symfs is a copy, with an inode of its own. */
	return verified(files_open("%s%.*s", symfs ? symfs : "", length, mapping->path), mapping,
			!symfs);
}

/* The range may hold another file by now; that one would have another path or inode. */
static int open_map_file(uint32_t pid, const struct mapping *mapping)
{
	char link[80], target[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		 mapping->end);

	int fd = files_open("%s", link);

	if (fd < 0 || !mapping->inode || has_inode(fd, mapping) || !has_two_devices(fd))
		return verified(fd, mapping, true);

	/* An overlay of several file systems renumbers inodes too. */
	ssize_t length = readlink(link, target, sizeof(target) - 1);

	target[MAX(length, 0)] = '\0';
	return verified(fd, mapping, strcmp(target, mapping->path) != 0);
}

int spaces_open_mapping(uint32_t pid, const struct mapping *mapping)
{
	int length = (int)files_path_length(mapping->path);
	int fd = open_map_file(pid, mapping);

	if (fd < 0)
		fd = verified(files_open("/proc/%u/root%.*s", pid, length, mapping->path), mapping,
			      true);
	/* Unlike map_files, this reaches a deleted program without any capability. */
	if (fd < 0 && (mapping->inode || mapping->build_id_size))
		fd = verified(files_open("/proc/%u/exe", pid), mapping, true);
	return fd < 0 ? files_open_saved(NULL, mapping) : fd;
}

int files_open_vdso(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!image || image->e_ident[EI_CLASS] != ELFCLASS64)
		return -ENOENT;

	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	if (write(fd, image, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -EIO;
}
