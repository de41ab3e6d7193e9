// SPDX-License-Identifier: GPL-2.0
#include "cli/actions.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "cli/shell.h"

/* Whom a signal action means, fixed at the start: by the hit, the number may be a stranger's. */
struct recipient {
	pid_t pid;
	/* -1 where the kernel gives none: then only the number is left to go by. */
	int pidfd;
	bool is_gone;
};

struct actions {
	const struct options *options;
	/* One for each action. */
	struct recipient *recipients;
	struct shell shell;
	/* While the shell runs: the action that follows it. */
	size_t next;
};

static int check_file(const struct options *options, const char *path, const char *input)
{
	if (options->subcommand != RUN_TRACE && options->output && !strcmp(options->output, path))
		return log_error(
			-EEXIST,
			"%s cannot take both the output and the trace; give -o another file", path);
	return outfile_check(path, input);
}

int actions_check(const struct options *options, const char *input)
{
	int error = options->trace_file ? check_file(options, options->trace_file, input) : 0;

	for (size_t i = 0; !error && i < options->action_count; i++) {
		if (options->actions[i].kind == DO_TRACE)
			error = check_file(options, options->actions[i].text, input);
	}
	return error;
}

static struct recipient recipient_of(const struct action *action)
{
	struct recipient recipient = { .pidfd = -1 };

	if (action->kind != DO_SIGNAL)
		return recipient;
	recipient.pid = action->pid ? (pid_t)action->pid : getppid();
	recipient.pidfd = (int)syscall(SYS_pidfd_open, recipient.pid, 0);
	/* 0 would be the whole process group: the parent is outside this PID namespace. */
	recipient.is_gone = !recipient.pid || (recipient.pidfd < 0 && errno == ESRCH);
	return recipient;
}

struct actions *actions_create(const struct options *options)
{
	struct actions *actions = mem_alloc(1, sizeof(*actions));

	actions->options = options;
	actions->recipients = mem_alloc(options->action_count, sizeof(*actions->recipients));
	for (size_t i = 0; i < options->action_count; i++)
		actions->recipients[i] = recipient_of(&options->actions[i]);
	return actions;
}

void actions_destroy(struct actions *actions)
{
	if (!actions)
		return;
	shell_clear(&actions->shell);
	for (size_t i = 0; i < actions->options->action_count; i++)
		cleanup_fd(&actions->recipients[i].pidfd);
	free(actions->recipients);
	free(actions);
}

static int send_signal(const struct recipient *recipient, int signal)
{
	errno = ESRCH;
	if (recipient->pidfd >= 0
		    ? !syscall(SYS_pidfd_send_signal, recipient->pidfd, signal, NULL, 0)
		    : !recipient->is_gone && !kill(recipient->pid, signal))
		return 0;
	return log_error(-ESRCH,
			 "--on-threshold: cannot send signal %d to process %d: %m; check the pid",
			 signal, recipient->pid);
}

/* A pipe or a terminal, whose reader is given up on at a signal or at the deadline. */
struct slow_file {
	int fd;
	uint64_t deadline_ns;
};

static int send_to_slow_file(void *context, const char *bytes, size_t size)
{
	const struct slow_file *file = context;

	while (size) {
		int ready = io_wait(file->fd, POLLOUT, file->deadline_ns);
		size_t part = ready > 0 ? MIN(size, PIPE_BUF) : 0;
		int error = ready < 0 ? -EPIPE : io_write_all(file->fd, bytes, part);

		if (error)
			return error;
		bytes += part;
		size -= part;
	}
	return 0;
}

/* Opening a named pipe waits for a reader. Returns -EPIPE if none comes. */
static int open_trace(struct outfile *output, const char *path, uint64_t deadline_ns)
{
	AUTO_CLOSE int pipe_fd = -1;
	struct stat file;

	while (!stat(path, &file) && S_ISFIFO(file.st_mode)) {
		pipe_fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
		if (pipe_fd >= 0 || errno != ENXIO)
			break;
		if (io_wait(-1, 0, deadline_ns))
			return -EPIPE;
	}

	int error = outfile_open(output, path, NULL);

	return error ? error : outfile_begin(output);
}

static int write_history(const struct options *options, const struct action_context *context,
			 const struct outfile *output)
{
	struct slow_file slow = { fileno(output->file), context->deadline_ns };
	struct writer_config config = {
		slow.fd,
		output->path,
		context->stream,
		options->argv,
	};

	if (!output->is_regular)
		config.relay = (struct relay){ send_to_slow_file, &slow };
	return history_save(context->history, &config, context->names, context->now_ns);
}

void actions_tell_of_bystanders(const struct stream_info *stream, const char *path)
{
	if (stream->has_sched)
		log_notice(
			"%s has the scheduler's events, and so the names of unrelated processes; look through it before you share it",
			strcmp(path, "-") != 0 ? path : "the trace");
}

static int save_trace(const struct options *options, const struct action_context *context,
		      const char *path)
{
	struct outfile output = { 0 };

	/* That file has these events already, and all before them. */
	if (outfile_is(context->whole_trace, path))
		return 0;

	int error = open_trace(&output, path, context->deadline_ns);

	if (!error)
		error = write_history(options, context, &output);

	int closed = outfile_close(&output);

	if (error == -EPIPE)
		log_notice("the reader of %s did not take all the events before the stop", path);
	else if (!error && !closed)
		log_notice("saved the events before the stop; read them with 'splat report %s'",
			   path);
	if (!error && !closed)
		actions_tell_of_bystanders(context->stream, path);
	return error && error != -EPIPE ? error : closed;
}

static int start_action(struct actions *actions, const struct action_context *context, size_t index)
{
	const struct action *action = &actions->options->actions[index];

	switch (action->kind) {
	case DO_TRACE:
		return save_trace(actions->options, context, action->text);
	case DO_SIGNAL:
		return send_signal(&actions->recipients[index], action->signal);
	case DO_SHELL:
		return shell_start(&actions->shell, action->text, context->signals,
				   context->stdout_fd);
	default:
		return 0;
	}
}

static int run_from_next(struct actions *actions, const struct action_context *context)
{
	int error = 0;

	for (;;) {
		int waited =
			actions->shell.pid ? shell_wait(&actions->shell, context->deadline_ns) : 0;

		if (waited == -EINTR)
			shell_clear(&actions->shell);
		if (waited || actions->next == actions->options->action_count)
			return error;

		int failed = start_action(actions, context, actions->next++);

		error = error ? error : failed;
	}
}

int actions_run(struct actions *actions, const struct action_context *context,
		const struct explanation *hit)
{
	const struct options *options = actions->options;
	int error = options->trace_file ? save_trace(options, context, options->trace_file) : 0;

	if (!hit)
		return error;
	shell_set_hit(&actions->shell, context->names, hit);
	actions->next = 0;

	int failed = run_from_next(actions, context);

	return error ? error : failed;
}

int actions_resume(struct actions *actions, const struct action_context *context)
{
	return actions->shell.pid ? run_from_next(actions, context) : 0;
}
