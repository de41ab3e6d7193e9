// SPDX-License-Identifier: GPL-2.0
#include "cli/shell.h"

#include <inttypes.h>
#include <poll.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "cli/family.h"
#include "cli/housekeeping.h"
#include "view/verdict_text.h"

static void add_entry(struct shell *shell, char *entry)
{
	shell->environment = mem_grow(shell->environment, shell->count, sizeof(char *));
	shell->environment[shell->count++] = entry;
}

static void add_name(struct shell *shell, const char *variable, const char *name)
{
	char safe[1024];

	add_entry(shell, mem_printf("%s=%s", variable,
				    text_printable(safe, sizeof(safe), name ? name : "")));
}

/* An id that is not known is empty, so that `kill $SPLAT_PID` never means "kill 0". */
static void add_id(struct shell *shell, const char *variable, uint32_t id)
{
	add_entry(shell,
		  id ? mem_printf("%s=%" PRIu32, variable, id) : mem_printf("%s=", variable));
}

static void describe_hit(struct shell *shell, struct names *names, const struct explanation *hit)
{
	const struct record *record = hit->record;
	struct actor holder =
		record->holding_count ? record->holdings[0].task : (struct actor){ 0 };
	AUTO_FREE char *lock = label_lock(names, &record->lock);

	add_name(shell, "SPLAT_TRIGGER", verdict_trigger_name(hit->trigger));
	add_name(shell, "SPLAT_LOCK", lock);
	add_entry(shell, record->lock.address
				 ? mem_printf("SPLAT_LOCK_ADDRESS=0x%" PRIx64, record->lock.address)
				 : mem_strdup("SPLAT_LOCK_ADDRESS="));
	add_entry(shell, mem_printf("SPLAT_WAIT_NS=%" PRIu64, record->duration_ns));
	add_id(shell, "SPLAT_PID", record->task.pid);
	add_id(shell, "SPLAT_TID", record->task.tid);
	add_name(shell, "SPLAT_COMM", names_text(names, record->task.comm));
	add_id(shell, "SPLAT_HOLDER_PID", holder.pid);
	add_id(shell, "SPLAT_HOLDER_TID", holder.tid);
	add_name(shell, "SPLAT_HOLDER_COMM", names_text(names, holder.comm));
}

static bool is_set(const struct shell *shell, const char *entry)
{
	for (size_t i = 0; i < shell->own_count; i++) {
		if (!strncmp(shell->environment[i], entry, strcspn(shell->environment[i], "=") + 1))
			return true;
	}
	return false;
}

void shell_set_hit(struct shell *shell, struct names *names, const struct explanation *hit)
{
	shell_clear(shell);
	describe_hit(shell, names, hit);
	shell->own_count = shell->count;
	for (char **entry = environ; *entry; entry++) {
		if (!is_set(shell, *entry))
			add_entry(shell, *entry);
	}
	add_entry(shell, NULL);
}

int shell_start(struct shell *shell, const char *command, const struct signals *signals,
		int stdout_fd)
{
	const char *words[] = { "sh", "-c", command, NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	pid_t pid;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &signals->old_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	if (stdout_fd >= 0)
		posix_spawn_file_actions_adddup2(&files, stdout_fd, STDOUT_FILENO);
	housekeeping_pause();

	int error = posix_spawn(&pid, "/bin/sh", &files, &attributes, (char *const *)words,
				shell->environment);

	housekeeping_resume();
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	if (error)
		return log_error(
			-error,
			"--on-threshold: cannot run /bin/sh: %s; check the limit on processes",
			strerror(error));
	shell->pid = pid;
	shell->command = command;
	return 0;
}

int shell_wait(struct shell *shell, uint64_t deadline_ns)
{
	/* Without it, the end is seen a moment later. */
	AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, shell->pid, 0);
	int status = 0;

	while (!waitpid(shell->pid, &status, WNOHANG)) {
		int result = io_wait(pidfd, POLLIN, deadline_ns);

		if (result < 0)
			return result;
	}
	shell->pid = 0;
	if (status)
		log_notice("--on-threshold: '%s' ended with status %d", shell->command,
			   WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	return 0;
}

void shell_clear(struct shell *shell)
{
	if (shell->pid) {
		family_end(shell->pid);
		log_notice("--on-threshold: '%s' was interrupted", shell->command);
	}
	for (size_t i = 0; i < shell->own_count; i++)
		free(shell->environment[i]);
	free(shell->environment);
	*shell = (struct shell){ 0 };
}
