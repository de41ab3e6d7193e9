// SPDX-License-Identifier: GPL-2.0
#include "source/inject/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>

#include "arch/borrow.h"
#include "base/log.h"
#include "base/mem.h"
#include "locks/roles.h"
#include "source/stream/mapped_files.h"
#include "symbols/elf_symbols.h"
#include "symbols/tasks.h"

#define PTRACE_SCOPE "/proc/sys/kernel/yama/ptrace_scope"
#define CODE_BYTES_MAX (64 << 20)
/* A visit takes up to four for a moment, and the program must not run out meanwhile. */
#define SPARE_DESCRIPTORS 8

/* glibc 2.34 moved dlopen() into libc, and dropped the private one. */
static const struct wanted_symbol {
	const char *files;
	const char *name;
	size_t field;
} wanted_symbols[] = {
#define LIBC "libc.so.6* libc-2.*.so* "
#define LIBPTHREAD "libpthread.so.0* libpthread-2.*.so* "
#define LOADER "ld-linux*.so* ld-2.*.so* ld64.so* "
#define FIELD(name) offsetof(struct libc_addresses, name)
	{ LIBC, "dlopen", FIELD(dlopen) },
	{ LIBC, "__libc_dlopen_mode", FIELD(dlopen) },
	{ LIBC, "dlerror", FIELD(dlerror) },
	{ LIBC, "memfd_create", FIELD(memfd_create) },
	{ LIBC, "syscall", FIELD(syscall) },
	{ LIBC LIBPTHREAD, "pthread_mutex_trylock", FIELD(mutex_trylock) },
	{ LIBC LIBPTHREAD, "pthread_mutex_unlock", FIELD(mutex_unlock) },
};

/* What a look through the process's files has found. */
struct survey {
	struct live_process *process;
	bool has_glibc;
	bool has_musl;
	bool is_foreign;
	bool is_unreadable;

	/* The file that is being read, and what to add to its addresses. */
	const char *name;
	Elf *elf;
	uint64_t bias;
};

int live_process_refuse(const struct live_process *process, int error, const char *format, ...)
{
	char reason[512];
	va_list list;

	va_start(list, format);
	vsnprintf(reason, sizeof(reason), format, list);
	va_end(list);
	return log_error(
		error,
		"cannot load the preload library into process %u: %s; use --engine futex or uprobe",
		process->pid, reason);
}

bool live_process_read(const struct live_process *process, uint64_t address, void *bytes,
		       size_t size)
{
	return pread(process->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

bool live_process_write(const struct live_process *process, uint64_t address, const void *bytes,
			size_t size)
{
	return pwrite(process->memory_fd, bytes, size, (off_t)address) == (ssize_t)size;
}

/* What follows the key on its line, or NULL. The caller frees it. */
static char *read_status(const struct live_process *process, uint32_t tid, const char *key)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u/status", process->pid, tid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t room = 0, length = strlen(key);

	while (file && getline(&line, &room, file) > 0)
		if (!strncmp(line, key, length) && line[length] == ':')
			return mem_strdup(line + length + 1 + strspn(line + length + 1, " \t"));
	return NULL;
}

uint64_t live_process_status(const struct live_process *process, uint32_t tid, const char *key)
{
	AUTO_FREE char *value = read_status(process, tid, key);

	return value ? strtoull(value, NULL, 10) : 0;
}

const char *live_process_obstacle(const struct live_process *process, uint32_t tid)
{
	AUTO_FREE char *state = read_status(process, tid, "State");
	AUTO_FREE char *features = read_status(process, tid, "x86_Thread_features");

	if (live_process_status(process, tid, "TracerPid"))
		return "is being debugged or traced";
	if (live_process_status(process, tid, "Seccomp"))
		return "has a seccomp filter, which might kill it for the library's system calls";
	if (features && strstr(features, "shstk"))
		return "has a shadow stack, which allows no call from outside";
	return state && *state == 'T' ? "is stopped" : NULL;
}

static FILE *open_maps(const struct live_process *process)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/maps", process_living_thread(process->pid));

	return fopen(path, "re");
}

uint64_t live_process_stack_room(const struct live_process *process, uint64_t sp)
{
	AUTO_FCLOSE FILE *maps = open_maps(process);
	AUTO_FREE char *line = NULL;
	struct mapping mapping;
	struct rlimit limit;
	size_t room = 0;

	while (maps && getline(&line, &room, maps) > 0) {
		if (!mapping_parse(line, &mapping) || sp < mapping.start || sp >= mapping.end)
			continue;
		/* The first thread's grows. One that was cut from the heap has no known end. */
		if (!strcmp(mapping.path, "[stack]") &&
		    !prlimit((pid_t)process->pid, RLIMIT_STACK, NULL, &limit))
			return sub_or_zero(limit.rlim_cur, mapping.end - sp);
		return strcmp(mapping.path, "[heap]") != 0 ? sp - mapping.start : 0;
	}
	return 0;
}

int live_process_find_library(struct live_process *process)
{
	AUTO_FCLOSE FILE *maps = open_maps(process);
	AUTO_FREE char *line = NULL;
	struct mapping mapping;
	size_t room = 0;
	int error = -ENOENT;

	while (maps && getline(&line, &room, maps) > 0) {
		struct visit_entry entry;
		Elf64_Ehdr header;

		if (!mapping_parse(line, &mapping) || mapping.file_offset ||
		    !strstr(basename(mapping.path), CHANNEL_LIBRARY) ||
		    !live_process_read(process, mapping.start, &header, sizeof(header)))
			continue;
		error = -EPROTO;
		/* In a file that is only mapped, the function's address is not relocated. */
		if (live_process_read(process, mapping.start + header.e_entry, &entry,
				      sizeof(entry)) &&
		    entry.magic == CHANNEL_MAGIC &&
		    (uintptr_t)entry.serve - mapping.start < header.e_entry) {
			process->entry = mapping.start + header.e_entry;
			return 0;
		}
	}
	return error;
}

/* The loader's locks have no names. They are the only recursive mutexes in a row in its state. */
static void find_load_lock(struct survey *survey, const GElf_Sym *state)
{
	static const pthread_mutex_t locks[] = { PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
						 PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
	Elf_Scn *section = elf_getscn(survey->elf, state->st_shndx);
	Elf_Data *data = elf_rawdata(section, NULL);
	GElf_Shdr header;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header) ||
	    state->st_size > data->d_size ||
	    state->st_value - header.sh_addr > data->d_size - state->st_size)
		return;

	const char *start = (const char *)data->d_buf + (state->st_value - header.sh_addr);
	const char *found = memmem(start, state->st_size, locks, sizeof(locks));

	if (found)
		survey->process->libc.load_lock =
			survey->bias + state->st_value + (uint64_t)(found - start);
}

static void note_symbol(void *context, const struct elf_symbol *symbol)
{
	struct survey *survey = context;

	if (!strcmp(symbol->name, "_rtld_global") && !survey->process->libc.load_lock)
		find_load_lock(survey, &symbol->entry);
	for (size_t i = 0; !symbol->is_hidden && i < ARRAY_SIZE(wanted_symbols); i++) {
		const struct wanted_symbol *wanted = &wanted_symbols[i];
		uint64_t *address = (uint64_t *)((char *)&survey->process->libc + wanted->field);

		/* The C library that was loaded first has the highest address, and comes last. */
		if (!strcmp(symbol->name, wanted->name) &&
		    roles_matches(wanted->files, survey->name))
			*address = survey->bias + symbol->entry.st_value;
	}
}

static void find_trampoline(struct live_process *process, const struct mapping *mapping)
{
	size_t size = MIN(mapping->end - mapping->start, CODE_BYTES_MAX);
	AUTO_FREE char *code = mem_alloc(size, 1);
	const char *found =
		live_process_read(process, mapping->start, code, size)
			? memmem(code, size, arch_borrow->trampoline, arch_borrow->trampoline_bytes)
			: NULL;

	if (found)
		process->libc.trampoline = mapping->start + (uint64_t)(found - code);
}

static bool find_bias(struct survey *survey, const struct mapping *mapping)
{
	GElf_Phdr segment;

	for (int at = 0; gelf_getphdr(survey->elf, at, &segment); at++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
			survey->bias = mapping->start - mapping->file_offset + segment.p_offset -
				       segment.p_vaddr;
			return true;
		}
	}
	return false;
}

static void survey_file(void *context, uint32_t tid, const struct mapping *mapping)
{
	struct survey *survey = context;
	GElf_Ehdr header;

	survey->name = basename(mapping->path);
	survey->has_musl |= strstr(mapping->path, "musl") && roles_is_system_file(mapping->path);
	if (!roles_matches(LIBC LIBPTHREAD LOADER, survey->name))
		return;

	AUTO_CLOSE int fd = spaces_open_mapping(tid, mapping);

	survey->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (!gelf_getehdr(survey->elf, &header))
		survey->is_unreadable = true;
	else if (arch_of_elf(header.e_ident, header.e_machine) != arch_host)
		survey->is_foreign = true;
	else if (find_bias(survey, mapping))
		elf_visit_symbols(survey->elf, SHT_DYNSYM, note_symbol, survey);
	elf_end(survey->elf);
	if (roles_matches(LIBC, survey->name)) {
		survey->has_glibc = true;
		find_trampoline(survey->process, mapping);
	}
}

static const char *judge_survey(const struct survey *survey)
{
	const struct libc_addresses *libc = &survey->process->libc;

	if (!survey->has_glibc)
		return survey->has_musl ? "is linked with musl" : "is linked statically";
	if (survey->is_foreign)
		return "is 32-bit or for another CPU";
	if (survey->is_unreadable)
		return "runs a C library that has been replaced, which only root can still read";
	if (!libc->memfd_create)
		return "has a glibc older than 2.28";
	if (!libc->mutex_trylock)
		return "has not loaded libpthread, and so has no pthread locks";
	if (!libc->dlopen || !libc->syscall || !libc->mutex_unlock || !libc->trampoline ||
	    !libc->load_lock)
		return "has a C library that splat does not know";
	return NULL;
}

static bool lacks_descriptors(uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/fd", process_living_thread(pid));
	DIR *folder = opendir(path);
	struct rlimit limit = { RLIM_INFINITY };
	rlim_t used = 0;

	if (!folder)
		return false;
	prlimit((pid_t)pid, RLIMIT_NOFILE, NULL, &limit);
	for (const struct dirent *entry; (entry = readdir(folder));)
		used += *entry->d_name != '.' && strtoull(entry->d_name, NULL, 10) < limit.rlim_cur;
	closedir(folder);
	return limit.rlim_cur - used < SPARE_DESCRIPTORS;
}

static int refuse_access(const struct live_process *process, int error)
{
	AUTO_FCLOSE FILE *file = fopen(PTRACE_SCOPE, "re");
	int scope = file ? fgetc(file) : EOF;

	if (error != -EACCES && error != -EPERM)
		return live_process_refuse(process, error, "%s", strerror(-error));
	if (scope > '0')
		return log_error(error,
				 "cannot attach to process %u with ptrace: " PTRACE_SCOPE
				 " is %c; %s",
				 process->pid, scope,
				 scope < '3' ? "run splat as root, with CAP_SYS_PTRACE"
					     : "use --engine futex or uprobe");
	return log_error(
		error,
		"cannot attach to process %u with ptrace: it is another user's, or has changed its user or made itself undumpable; run splat as root, with CAP_SYS_PTRACE",
		process->pid);
}

int live_process_open(struct live_process *process, uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/mem", process_living_thread(pid));
	struct survey survey = { process };
	AUTO_FREE uint32_t *tids = NULL;
	const char *obstacle = NULL;

	*process = (struct live_process){ pid, -1 };
	if (!arch_borrow)
		return live_process_refuse(process, -ENOTSUP, "splat cannot do that on %s",
					   arch_host->name);
	process->memory_fd = open(path, O_RDWR | O_CLOEXEC);
	if (process->memory_fd < 0)
		return refuse_access(process, -errno);
	elf_version(EV_CURRENT);
	process_visit_code_files(pid, survey_file, &survey);
	process->has_merged_libc = process->libc.dlerror;
	obstacle = judge_survey(&survey);
	if (!obstacle && lacks_descriptors(pid))
		obstacle = "is at its limit of open files";
	for (size_t count = tasks_list_ids(pid, &tids); !obstacle && count--;)
		obstacle = live_process_obstacle(process, tids[count]);
	return obstacle ? live_process_refuse(process, -ENOTSUP, "it %s", obstacle) : 0;
}

void live_process_close(struct live_process *process)
{
	cleanup_fd(&process->memory_fd);
}
