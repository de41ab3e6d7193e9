// SPDX-License-Identifier: GPL-2.0
#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#include "symbols/debuginfod.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define BY_ID "/.build-id/%.2s/%s.debug"

struct wanted {
	const char *path;
	const char *link; /* may be NULL */
	struct build_id id;
	GElf_Word crc;
};

static bool has_crc(int fd, GElf_Word wanted)
{
	unsigned char block[1 << 16];
	uLong crc = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(fd, block, sizeof(block), at)) > 0; at += size)
		crc = crc32(crc, block, (uInt)size);
	return crc == wanted;
}

static bool is_wanted(int fd, const struct wanted *wanted)
{
	AUTO_ELF Elf *elf = files_elf(fd);

	/* The link may have the name of the stripped program itself. */
	if (!files_section(elf, ".symtab") && !files_section(elf, ".debug_info") &&
	    !files_section(elf, ".debug_str"))
		return false;

	struct build_id id = files_build_id(fd);

	return wanted->id.size ? files_same_build_id(&id, &wanted->id) : has_crc(fd, wanted->crc);
}

static int checked(int fd, const struct wanted *wanted)
{
	if (fd < 0 || is_wanted(fd, wanted))
		return fd;
	close(fd);
	return -ESTALE;
}

static int open_by_id(const char *root, const struct wanted *wanted)
{
	char hex[2 * BUILD_ID_MAX + 1];

	if (!wanted->id.size)
		return -ENOENT;
	for (size_t i = 0; i < wanted->id.size; i++)
		snprintf(hex + 2 * i, 3, "%02x", wanted->id.bytes[i]);

	int fd = checked(files_open("%s" DEBUG_DIRECTORY BY_ID, root, hex, hex + 2), wanted);

	/* A directory of debug files may be given as the root. */
	return fd < 0 && *root ? checked(files_open("%s" BY_ID, root, hex, hex + 2), wanted) : fd;
}

static int open_by_link(const char *root, const struct wanted *wanted)
{
	static const char *const around[][2] = { { "", "" },
						 { "", "/.debug" },
						 { DEBUG_DIRECTORY, "" } };
	const char *slash = strrchr(wanted->path, '/');
	int fd = -ENOENT;

	if (!wanted->link || !slash)
		return fd;
	if (wanted->link[0] == '/')
		return checked(files_open("%s%s", root, wanted->link), wanted);
	for (size_t i = 0; i < ARRAY_SIZE(around) && fd < 0; i++)
		fd = checked(files_open("%s%s%.*s%s/%s", root, around[i][0],
					(int)(slash - wanted->path), wanted->path, around[i][1],
					wanted->link),
			     wanted);
	return fd;
}

static int open_under(const char *root, const struct wanted *wanted)
{
	int fd = open_by_id(root, wanted);

	return fd < 0 ? open_by_link(root, wanted) : fd;
}

static int find(const struct debug_search *search, const struct wanted *wanted)
{
	int fd = search->root ? open_under(search->root, wanted) : -ENOENT;

	if (fd < 0)
		fd = open_under("", wanted);
	return fd < 0 && search->may_fetch ? checked(debuginfod_open(&wanted->id), wanted) : fd;
}

int debug_file_open(const struct debug_search *search, int fd)
{
	AUTO_ELF Elf *elf = files_elf(fd);
	struct wanted wanted = { .path = search->path, .id = files_build_id(fd) };

	if (!elf)
		return -ENOEXEC;
	wanted.link = dwelf_elf_gnu_debuglink(elf, &wanted.crc);
	return find(search, &wanted);
}

int debug_file_open_by_id(const struct debug_search *search, const char *name,
			  const struct build_id *id)
{
	return find(search, &(struct wanted){ .path = search->path, .link = name, .id = *id });
}
