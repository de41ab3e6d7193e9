// SPDX-License-Identifier: GPL-2.0
#include "source/preload/descendants.h"

#include <dirent.h>
#include <string.h>

#include "base/mem.h"
#include "symbols/tasks.h"

#define EXEC_PAUSE_US 1000
#define EXEC_PAUSES_MAX 100

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	FIELD_STATE = 3,
	FIELD_PARENT = 4,
	FIELD_START_TIME = 22,
	FIELD_VIRTUAL_SIZE = 23,
	FIELD_START_CODE = 26,
	FIELD_COUNT
};

static FILE *open_in_proc(uint32_t pid, const char *name)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/%s", pid, name);

	return fopen(path, "re");
}

static bool read_stat(uint32_t pid, uint64_t fields[FIELD_COUNT])
{
	AUTO_FCLOSE FILE *file = open_in_proc(pid, "stat");
	char line[1024] = "";
	char *at = file && fread(line, 1, sizeof(line) - 1, file) ? strrchr(line, ')') : NULL;

	for (int i = FIELD_STATE; at && i < FIELD_COUNT; i++) {
		at = strchr(at + 1, ' ');
		fields[i] = at ? strtoull(at, NULL, 10) : 0;
	}
	return at;
}

static bool file_has_nonce(uint32_t pid, const char *name, int separator, const char *nonce)
{
	AUTO_FCLOSE FILE *file = open_in_proc(pid, name);
	AUTO_FREE char *item = NULL;
	size_t room = 0;

	for (ssize_t length; file && (length = getdelim(&item, &room, separator, file)) > 0;)
		if (memmem(item, (size_t)length, nonce, CHANNEL_NONCE_LENGTH))
			return true;
	return false;
}

static bool has_inherited(uint32_t pid, uint64_t since_ticks, const char *nonce)
{
	uint64_t fields[FIELD_COUNT];

	for (int pauses = 0; pauses < EXEC_PAUSES_MAX; pauses++) {
		/* The other files wait for a lock of the process, so older ones are left alone. */
		if (!read_stat(pid, fields) || fields[FIELD_START_TIME] < since_ticks ||
		    pid == (uint32_t)getpid() || fields[FIELD_PARENT] == (uint64_t)getpid())
			return false;
		/* Servers write their title over the environment, and exec drops the mapping. */
		if (file_has_nonce(pid, "environ", '\0', nonce) ||
		    file_has_nonce(pid, "maps", '\n', nonce))
			return true;
		/* Halfway through exec a process has neither, and its code has no address yet. */
		if (!read_stat(pid, fields) || !fields[FIELD_VIRTUAL_SIZE])
			return false;
		if (fields[FIELD_START_CODE])
			return file_has_nonce(pid, "environ", '\0', nonce);
		usleep(EXEC_PAUSE_US);
	}
	return false;
}

uint32_t descendants_find(const char nonce[CHANNEL_NONCE_LENGTH])
{
	uint64_t own[FIELD_COUNT];
	uint32_t found = 0;

	if (!tasks_proc_is_own() || !read_stat((uint32_t)getpid(), own))
		return 0;

	DIR *proc = opendir("/proc");

	/* A process that forks and exits meanwhile leaves a child further down the list. */
	for (const struct dirent *entry; proc && !found && (entry = readdir(proc));) {
		uint32_t pid = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (pid && has_inherited(pid, own[FIELD_START_TIME], nonce))
			found = pid;
	}
	if (proc)
		closedir(proc);
	return found;
}
