// SPDX-License-Identifier: GPL-2.0
#include "symbols/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <libproc2/pids.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/mem.h"

#define PF_EXITING 0x00000004
#define PF_FORKNOEXEC 0x00000040
#define PF_KTHREAD 0x00200000
/* A busy machine never stands still, so the scans are merged and their number is bounded. */
#define MAX_SCANS 6

enum item {
	ITEM_PID,
	ITEM_TID,
	ITEM_STATE,
	ITEM_FLAGS,
	ITEM_COUNT
};

struct task_list {
	struct task_entry *tasks;
	size_t count;
};

static int compare_tids(const void *a, const void *b)
{
	const struct task_entry *left = a, *right = b;

	return (left->tid > right->tid) - (left->tid < right->tid);
}

/* libproc2 replaces the bytes of a name that it finds unprintable, so read it directly. */
static bool read_comm(struct task_entry *task)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u/comm", task->pid, task->tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, task->comm, sizeof(task->comm));

	if (length <= 0)
		return false;
	task->comm[length - 1] = '\0'; /* the newline, or where a kernel thread's name is cut */
	return true;
}

/* Adds the tasks that the list lacks, and keeps it sorted. Returns how many those were. */
static size_t merge(struct task_list *list, const struct pids_fetch *fetch)
{
	size_t known = list->count;

	for (int i = 0; i < fetch->counts->total; i++) {
		const struct pids_result *row = fetch->stacks[i]->head;
		struct task_entry task = {
			.pid = (uint32_t)row[ITEM_PID].result.s_int,
			.tid = (uint32_t)row[ITEM_TID].result.s_int,
			.state = row[ITEM_STATE].result.s_ch,
			.is_kernel = row[ITEM_FLAGS].result.ul_int & PF_KTHREAD,
		};

		if (known && bsearch(&task, list->tasks, known, sizeof(task), compare_tids))
			continue;
		if (!read_comm(&task))
			continue;
		list->tasks = mem_grow(list->tasks, list->count, sizeof(task));
		list->tasks[list->count++] = task;
	}
	if (list->count)
		qsort(list->tasks, list->count, sizeof(*list->tasks), compare_tids);
	return list->count - known;
}

static int scan(struct pids_info *info, unsigned int tid, struct task_list *list)
{
	if (tid) {
		/* Selecting threads by the id of one of them would report that id as the process.
		 */
		struct pids_fetch *one = procps_pids_select(info, &tid, 1, PIDS_SELECT_PID);

		if (!one || !one->counts->total)
			return one ? 0 : -EIO;
		tid = (unsigned int)one->stacks[0]->head[ITEM_PID].result.s_int;
	}
	/* A thread that exits during a scan ends the listing of its process early. */
	for (int round = 0; round < MAX_SCANS; round++) {
		struct pids_fetch *fetch =
			tid ? procps_pids_select(info, &tid, 1, PIDS_SELECT_PID_THREADS)
			    : procps_pids_reap(info, PIDS_FETCH_THREADS_TOO);

		if (!fetch)
			return -EIO;
		if (!merge(list, fetch) && round)
			break;
	}
	return 0;
}

/* To libproc2 a process that it cannot read is one that has gone, so ask the kernel. */
static int scan_surely(struct pids_info *info, unsigned int tid, struct task_list *list)
{
	for (int tries = 0; tries < 2; tries++) {
		int error = scan(info, tid, list);

		if (error || list->count || !tid || kill((pid_t)tid, 0))
			return error;
	}
	return -EIO;
}

ssize_t tasks_list(uint32_t tid, struct task_entry **tasks)
{
	enum pids_item items[] = { [ITEM_PID] = PIDS_ID_TGID,
				   [ITEM_TID] = PIDS_ID_TID,
				   [ITEM_STATE] = PIDS_STATE,
				   [ITEM_FLAGS] = PIDS_FLAGS };
	struct pids_info *info = NULL;
	struct task_list list = { 0 };

	*tasks = NULL;
	if (tid > INT32_MAX)
		return 0;

	int error = procps_pids_new(&info, items, ITEM_COUNT);

	if (error < 0)
		return error;
	error = scan_surely(info, tid, &list);
	procps_pids_unref(&info);
	if (error) {
		free(list.tasks);
		return error;
	}
	*tasks = list.tasks;
	return (ssize_t)list.count;
}

size_t tasks_list_processes(struct process_entry **processes)
{
	enum pids_item items[] = { PIDS_ID_TGID, PIDS_ID_PPID, PIDS_STATE, PIDS_NLWP };
	struct pids_info *info = NULL;
	size_t count = 0;

	*processes = NULL;
	if (procps_pids_new(&info, items, ARRAY_SIZE(items)) < 0)
		return 0;

	const struct pids_fetch *all = procps_pids_reap(info, PIDS_FETCH_TASKS_ONLY);

	for (int i = 0; all && i < all->counts->total; i++) {
		const struct pids_result *row = all->stacks[i]->head;

		/* A process whose main thread has ended shows as a zombie too. */
		if (row[2].result.s_ch == 'Z' && row[3].result.s_int <= 1)
			continue;
		*processes = mem_grow(*processes, count, sizeof(**processes));
		(*processes)[count++] = (struct process_entry){ (uint32_t)row[0].result.s_int,
								(uint32_t)row[1].result.s_int };
	}
	procps_pids_unref(&info);
	return count;
}

size_t tasks_list_ids(uint32_t pid, uint32_t **tids)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task", pid);
	AUTO_CLOSEDIR DIR *threads = opendir(path);
	size_t count = 0;

	*tids = NULL;
	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		*tids = mem_grow(*tids, count, sizeof(**tids));
		(*tids)[count] = (uint32_t)strtoul(entry->d_name, NULL, 10);
		count += (*tids)[count] != 0;
	}
	return count;
}

/*
 * libproc2 reaches a single thread only through /proc/TID/stat, which adds up all the threads of
 * its process. An attach, which looks at each of them, would take quadratic time.
 */
bool tasks_peek(uint32_t pid, uint32_t tid, struct task_entry *task)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u/stat", pid, tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char stat[256] = "";

	if (fd < 0 || read(fd, stat, sizeof(stat) - 1) <= 0)
		return false;

	const char *name = strchr(stat, '(');
	const char *name_end = strrchr(stat, ')');
	const char *field = name_end;

	for (int skipped = 0; field && skipped < 7; skipped++)
		field = strchr(field + 1, ' ');
	if (!name || !field)
		return false;

	unsigned long flags = strtoul(field, NULL, 10);

	*task = (struct task_entry){ .pid = pid,
				     .tid = tid,
				     .state = name_end[2],
				     .is_kernel = flags & PF_KTHREAD,
				     .is_fork = flags & PF_FORKNOEXEC };
	memcpy(task->comm, name + 1, MIN((size_t)(name_end - name - 1), sizeof(task->comm) - 1));
	return !(flags & PF_EXITING);
}

/* A directory has two links, and one for each directory in it. */
size_t tasks_count(uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task", pid);
	struct stat status;

	return stat(path, &status) ? 0 : sub_or_zero(status.st_nlink, 2);
}

bool tasks_exists(uint32_t pid, uint32_t tid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u", pid, tid);

	return !access(path, F_OK);
}

/* The kernel escapes a newline and a backslash there. */
static void unescape_comm(const char *text, char comm[TASK_COMM_BYTES])
{
	for (size_t i = 0; i < TASK_COMM_BYTES - 1 && *text && *text != '\n'; i++, text++) {
		bool is_escape = *text == '\\' && text[1];

		text += is_escape;
		comm[i] = is_escape && *text == 'n' ? '\n' : *text;
	}
}

/* A kernel without PID namespaces has no "NS" lines. Their last number is the innermost. */
static void take_status_line(const char *key, const char *value, struct task_status *status)
{
	uint64_t number = strtoull(strrchr(value - 1, '\t'), NULL, 10);

	if (!strcmp(key, "Name"))
		unescape_comm(value, status->comm);
	else if (!strcmp(key, "State"))
		status->state = *value;
	else if (!strcmp(key, "Tgid"))
		status->pid = status->inner_pid = (uint32_t)number;
	else if (!strcmp(key, "PPid"))
		status->parent_pid = (uint32_t)number;
	else if (!strcmp(key, "NStgid"))
		status->inner_pid = (uint32_t)number;
	else if (!strcmp(key, "Pid") || !strcmp(key, "NSpid"))
		status->inner_tid = (uint32_t)number;
	else if (strstr(key, "_ctxt_switches"))
		status->switches += number;
}

bool tasks_read_status(uint32_t pid, uint32_t tid, struct task_status *status)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/task/%u/status", pid, tid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	*status = (struct task_status){ 0 };
	while (file && getline(&line, &size, file) > 0) {
		char *colon = strstr(line, ":\t");

		if (!colon)
			continue;
		*colon = '\0';
		take_status_line(line, colon + 2, status);
	}
	return status->state && status->state != 'Z' && status->state != 'X';
}

uint32_t tasks_inner_tid(uint32_t pid, uint32_t tid)
{
	struct task_status status;

	tasks_read_status(pid, tid, &status);
	return status.inner_tid;
}

/* libproc2 gives only the averages from this file. The caller is one of those that run. */
double tasks_fair_share(void)
{
	AUTO_FCLOSE FILE *load = fopen("/proc/loadavg", "re");
	double cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
	char running[16] = "";

	if (!load || fscanf(load, "%*s %*s %*s %15[0-9]", running) != 1)
		return 1;

	double others = strtod(running, NULL) - 1;

	return others > cpus ? cpus / others : 1;
}

uint64_t tasks_cpu_time_ns(uint32_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (!pid || clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
		return UNKNOWN;
	return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

bool tasks_proc_is_own(void)
{
	AUTO_FCLOSE FILE *status = fopen("/proc/self/status", "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	/* This line has a number for each namespace from /proc's down. They can agree by chance. */
	while (status && getline(&line, &size, status) > 0) {
		if (!strncmp(line, "NSpid:", strlen("NSpid:")))
			return strchr(line, '\t') == strrchr(line, '\t');
	}
	return status;
}
