// SPDX-License-Identifier: GPL-2.0
#include "tracefile/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/mem.h"

#define PIPE_BYTES (1 << 20)
#define COMPLAINT_BYTES 4096

/* --force: perf would refuse a file that another user recorded. */
static const char *const perf_script[] = {
	"perf",
	"script",
	"--input=/dev/stdin",
	"--force",
	"--header",
	"--ns",
	"--fields=comm,pid,tid,cpu,time,event,trace",
	"--hide-call-graph",
	"--show-task-events",
	"--show-mmap-events",
	"--show-lost-events",
	NULL,
};

static const char *const perf_build_ids[] = {
	"perf", "buildid-list", "--input=/dev/stdin", "--force", NULL,
};

/* -t: nanoseconds; -N: no plugins, so that events look as the kernel prints them. */
static const char *const trace_cmd_report[] = {
	"trace-cmd", "report", "-t", "-N", "-i", "/dev/stdin", NULL,
};

static const struct converter converters[] = {
	{ "PERFILE2", "linux-perf", perf_script, perf_build_ids },
	{ "2ELIFREP", "linux-perf", perf_script, perf_build_ids }, /* the other byte order */
	{ "\027\010\104tracing", "trace-cmd", trace_cmd_report, NULL },
};

const struct converter *converter_find(const struct input *input)
{
	for (size_t i = 0; i < ARRAY_SIZE(converters); i++) {
		if (input_starts_with(input, converters[i].magic, strlen(converters[i].magic)))
			return &converters[i];
	}
	return NULL;
}

/* In a group of its own, so that Ctrl-C reaches only splat; a closed pipe still ends it. */
static int spawn(pid_t *pid, const char *const *argv, const int streams[3])
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i < 3; i++)
		posix_spawn_file_actions_adddup2(&actions, streams[i], i);
	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);

	int error = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

int tool_start(struct tool *tool, const char *const *argv, int file)
{
	int ends[2];
	pid_t pid = 0;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);

	AUTO_CLOSE int output = ends[1];
	int complaints = memfd_create("stderr", MFD_CLOEXEC);
	int error =
		complaints < 0 ? -errno : spawn(&pid, argv, (int[]){ file, output, complaints });

	if (error) {
		cleanup_fd(&complaints);
		close(ends[0]);
		return error;
	}
	*tool = (struct tool){ pid, complaints, argv[0] };
	return ends[0];
}

/* Its first lines but for perf's remarks on the fields asked for, joined into one. */
static char *describe_failure(const struct tool *tool, int status)
{
	char text[COMPLAINT_BYTES] = { 0 };
	char joined[400] = "";
	char *rest = text;

	if (WIFSIGNALED(status))
		return mem_printf("%s was killed by signal %d", tool->program, WTERMSIG(status));
	if (pread(tool->complaints, text, sizeof(text) - 1, 0) < 0)
		text[0] = '\0';
	for (const char *line; (line = strsep(&rest, "\n"));) {
		size_t used = strlen(joined);

		line += strspn(line, " \t");
		if (*line && !strstr(line, "Ignoring."))
			snprintf(joined + used, sizeof(joined) - used, " %s", line);
	}
	if (!joined[0])
		return mem_printf("%s ended with status %d", tool->program, WEXITSTATUS(status));
	return mem_printf("%s says:%s", tool->program, joined);
}

char *tool_finish(struct tool *tool)
{
	int status = 0;

	if (!tool->pid)
		return NULL;
	while (waitpid(tool->pid, &status, 0) < 0 && errno == EINTR)
		;

	char *failure = status ? describe_failure(tool, status) : NULL;

	close(tool->complaints);
	*tool = (struct tool){ 0 };
	return failure;
}

void tool_stop(struct tool *tool)
{
	if (tool->pid)
		kill(tool->pid, SIGKILL);
	free(tool_finish(tool));
}
