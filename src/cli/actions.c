// SPDX-License-Identifier: GPL-2.0
#include "cli/actions.h"

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/outfile.h"
#include "view/verdict.h"

int actions_check(const struct options *options, const char *input)
{
	int error = options->trace_file ? outfile_check(options->trace_file, input) : 0;

	for (size_t i = 0; !error && i < options->action_count; i++) {
		if (options->actions[i].kind == DO_TRACE)
			error = outfile_check(options->actions[i].text, input);
	}
	return error;
}

static int save_trace(const struct action_context *context, const char *path)
{
	struct outfile output;
	int error = outfile_open(&output, path, NULL);

	if (!error)
		error = outfile_begin(&output);
	if (!error) {
		struct writer_config config = { fileno(output.file), output.path, context->stream,
						context->options->argv,
						.from_file = context->options->input ||
							     context->options->subcommand ==
								     RUN_REPORT };

		error = history_save(context->history, &config, context->names, context->now_ns);
	}

	int closed = outfile_close(&output);

	if (!error && !closed)
		log_notice("saved the events before the stop; read them with 'splat report %s'",
			   path);
	return error ? error : closed;
}

static int send_signal(const struct action *action)
{
	pid_t pid = action->pid ? (pid_t)action->pid : getppid();

	/* 0 would be the whole process group: the parent is outside this PID namespace. */
	if (pid > 0 && !kill(pid, action->signal))
		return 0;
	return log_error(-ESRCH,
			 "--on-threshold: cannot send signal %d to process %d: %s; check the pid",
			 action->signal, pid, strerror(pid > 0 ? errno : ESRCH));
}

struct environment {
	char **entries;
	size_t count;
};

static void add_entry(struct environment *environment, char *entry)
{
	environment->entries = mem_grow(environment->entries, environment->count, sizeof(char *));
	environment->entries[environment->count++] = entry;
}

static void add_name(struct environment *environment, const char *variable, const char *name)
{
	char safe[1024];

	add_entry(environment, mem_printf("%s=%s", variable,
					  text_printable(safe, sizeof(safe), name ? name : "")));
}

/* An id that is not known is an empty string, so that `kill $SPLAT_HOLDER_PID` never means "kill
 * 0". */
static void add_id(struct environment *environment, const char *variable, uint32_t id)
{
	add_entry(environment,
		  id ? mem_printf("%s=%" PRIu32, variable, id) : mem_printf("%s=", variable));
}

static void describe_hit(struct environment *environment, struct names *names,
			 const struct explanation *hit)
{
	const struct record *record = hit->record;
	struct actor holder =
		record->holding_count ? record->holdings[0].task : (struct actor){ 0 };
	AUTO_FREE char *lock = label_lock(names, &record->lock);

	add_name(environment, "SPLAT_TRIGGER", verdict_trigger_name(hit->trigger));
	add_name(environment, "SPLAT_LOCK", lock);
	add_entry(environment, mem_printf("SPLAT_LOCK_ADDRESS=0x%" PRIx64, record->lock.address));
	add_entry(environment, mem_printf("SPLAT_WAIT_NS=%" PRIu64, record->duration_ns));
	add_id(environment, "SPLAT_PID", record->task.pid);
	add_id(environment, "SPLAT_TID", record->task.tid);
	add_name(environment, "SPLAT_COMM", names_text(names, record->task.comm));
	add_id(environment, "SPLAT_HOLDER_PID", holder.pid);
	add_id(environment, "SPLAT_HOLDER_TID", holder.tid);
	add_name(environment, "SPLAT_HOLDER_COMM", names_text(names, holder.comm));
}

static bool is_set(const struct environment *environment, size_t count, const char *entry)
{
	for (size_t i = 0; i < count; i++) {
		if (!strncmp(environment->entries[i], entry,
			     strcspn(environment->entries[i], "=") + 1))
			return true;
	}
	return false;
}

static int spawn_shell(const struct action_context *context, const char *command,
		       char *const *entries, pid_t *pid)
{
	const char *words[] = { "sh", "-c", command, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &context->signals->old_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	if (context->stdout_fd >= 0)
		posix_spawn_file_actions_adddup2(&files, context->stdout_fd, STDOUT_FILENO);

	int error = posix_spawn(pid, "/bin/sh", &files, &attributes, (char *const *)words, entries);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static int run_shell(const struct action_context *context, const char *command,
		     const struct explanation *hit)
{
	struct environment environment = { 0 };
	int status = 0;
	pid_t pid;

	describe_hit(&environment, context->names, hit);

	size_t own = environment.count;

	for (char **entry = environ; *entry; entry++) {
		if (!is_set(&environment, own, *entry))
			add_entry(&environment, *entry);
	}
	add_entry(&environment, NULL);

	int error = spawn_shell(context, command, environment.entries, &pid);

	while (own)
		free(environment.entries[--own]);
	free(environment.entries);
	if (error)
		return log_error(
			-error,
			"--on-threshold: cannot run /bin/sh: %s; check the limit on processes",
			strerror(error));
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (status)
		log_notice("--on-threshold: '%s' ended with status %d", command,
			   WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	return 0;
}

static int run_action(const struct action_context *context, const struct action *action,
		      const struct explanation *hit)
{
	switch (action->kind) {
	case DO_TRACE:
		return save_trace(context, action->text);
	case DO_SIGNAL:
		return send_signal(action);
	case DO_SHELL:
		return run_shell(context, action->text, hit);
	default:
		return 0;
	}
}

int actions_run(const struct action_context *context, const struct explanation *hit)
{
	const struct options *options = context->options;
	bool saves = options->trace_file && (hit || !options_has_threshold(options));
	int error = saves ? save_trace(context, options->trace_file) : 0;

	for (size_t i = 0; hit && i < options->action_count; i++) {
		int failed = run_action(context, &options->actions[i], hit);

		error = error ? error : failed;
	}
	return error;
}
