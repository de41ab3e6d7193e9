// SPDX-License-Identifier: GPL-2.0
#include "source/preload/reach.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/library.h"

#define SHELL_SYNTAX ";&|()`\n"

struct barrier {
	const char *what;
	const char *engine;
};

static const struct barrier is_static = { "linked statically", "uprobe or --engine futex" };
static const struct barrier is_privileged = { "setuid, setgid or has file capabilities", "uprobe" };
static const struct barrier is_foreign = { "32-bit or for another CPU", "futex" };
static const struct barrier is_musl = { "linked with musl", "futex" };

/* The dynamic linker ignores LD_PRELOAD when a program gains rights. */
static bool gains_rights(int fd, const struct preload_config *config)
{
	uid_t uid = config->uid == (uid_t)-1 ? getuid() : config->uid;
	gid_t gid = config->gid == (gid_t)-1 ? getgid() : config->gid;
	struct statvfs mount;
	struct stat file;

	if (fstat(fd, &file) || (!fstatvfs(fd, &mount) && mount.f_flag & ST_NOSUID))
		return false;
	return (file.st_mode & S_ISUID && file.st_uid != uid) ||
	       (file.st_mode & S_ISGID && file.st_gid != gid) ||
	       (uid && fgetxattr(fd, "security.capability", NULL, 0) > 0);
}

static bool is_native(Elf *elf)
{
	AUTO_CLOSE int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	GElf_Ehdr header;
	Elf64_Ehdr own;

	if (!gelf_getehdr(elf, &header) || read(fd, &own, sizeof(own)) != sizeof(own))
		return true;
	return header.e_ident[EI_CLASS] == own.e_ident[EI_CLASS] &&
	       header.e_machine == own.e_machine;
}

/* Not a library or the dynamic linker, which have no interpreter either. */
static bool is_program(Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	GElf_Dyn entry;

	for (int at = 0; gelf_getphdr(elf, at, &segment); at++) {
		if (segment.p_type != PT_DYNAMIC)
			continue;

		Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
						      segment.p_filesz, ELF_T_DYN);

		for (int i = 0; gelf_getdyn(data, i, &entry); i++) {
			if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
				return true;
		}
	}
	return gelf_getehdr(elf, &header) && header.e_type == ET_EXEC;
}

static const struct barrier *judge_interpreter(Elf *elf, int fd)
{
	GElf_Phdr segment;
	int at = 0;

	while (gelf_getphdr(elf, at++, &segment)) {
		char name[256] = "";

		if (segment.p_type == PT_INTERP &&
		    pread(fd, name, sizeof(name) - 1, (off_t)segment.p_offset) > 0)
			return strstr(name, "ld-musl") ? &is_musl : NULL;
	}
	return is_program(elf) ? &is_static : NULL;
}

static const struct barrier *find_barrier(const char *path, const struct preload_config *config)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const struct barrier *barrier = NULL;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (elf_kind(elf) == ELF_K_ELF) {
		if (!is_native(elf))
			barrier = &is_foreign;
		else if (gains_rights(fd, config))
			barrier = &is_privileged;
		else
			barrier = judge_interpreter(elf, fd);
	}
	elf_end(elf);
	return barrier;
}

/* The word that names what runs: the first, or the first of a shell's one simple command. */
static char *find_main_word(char *const *argv)
{
	const char *string = command_shell_string(argv);

	if (!string || strpbrk(string, SHELL_SYNTAX))
		return mem_strdup(argv[0]);

	char *word = mem_strdup(string + strspn(string, " \t'\""));

	word[strcspn(word, " \t'\"")] = '\0';
	return word;
}

static int check_main_program(const struct preload_config *config)
{
	AUTO_FREE char *word = find_main_word(config->command_argv);
	CLEANUP(command_files_clear) struct command_files files = { 0 };

	command_files_find(&files, (char *[]){ word, NULL });

	const char *path = files.programs[0];
	const struct barrier *barrier = path ? find_barrier(path, config) : NULL;

	if (!barrier)
		return 0;
	return log_error(-ENOEXEC,
			 "%s is %s, so the preload engine cannot reach it; use --engine %s", path,
			 barrier->what, barrier->engine);
}

int reach_check_command(const struct preload_config *config, bool *misses_some)
{
	CLEANUP(command_files_clear) struct command_files files = { 0 };

	if (!config->command_argv || !config->command_argv[0])
		return 0;

	int error = check_main_program(config);

	if (error)
		return error;
	/* These are only words that name a program; the command may never run them. */
	command_files_find(&files, config->command_argv);
	for (char **path = files.programs; *path; path++) {
		const struct barrier *barrier = find_barrier(*path, config);

		*misses_some = *misses_some || barrier;
		if (barrier)
			log_notice(
				"%s is %s, so the preload engine cannot reach it; to trace it too, use --engine %s",
				*path, barrier->what, barrier->engine);
	}
	return 0;
}

static bool permits(const char *path, uid_t uid, gid_t gid, mode_t others_bit)
{
	struct stat file;

	if (stat(path, &file))
		return false;
	if (file.st_uid == uid)
		return file.st_mode & others_bit << 6;
	return file.st_mode & (file.st_gid == gid ? others_bit << 3 : others_bit);
}

bool reach_can_read(const char *path, uid_t uid, gid_t gid)
{
	AUTO_FREE char *folder = mem_strdup(path);

	for (char *slash; (slash = strrchr(folder, '/')) && slash != folder;) {
		*slash = '\0';
		if (!permits(folder, uid, gid, S_IXOTH))
			return false;
	}
	return permits(path, uid, gid, S_IROTH);
}

void reach_need_only_libc(char *image, size_t size)
{
	static const char *const needs[] = { "libpthread.so.0", "libdl.so.2" };
	static const char libc[] = "libc.so.6";

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
		/* The dynamic linker's strings come before the program's own. */
		char *name = memmem(image, size, needs[i], strlen(needs[i]) + 1);

		if (name)
			memcpy(name, libc, sizeof(libc));
	}
}
