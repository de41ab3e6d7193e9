// SPDX-License-Identifier: GPL-2.0
#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/mem.h"
#include "cli/family.h"

struct command {
	pid_t pid;
	const char *program;
	const struct identity *identity;
	/* A byte on it starts the child, which answers only if it fails. */
	int line;
	int status;
};

struct failure {
	bool at_exec;
	int error;
};

int identity_find(struct identity *identity, const char *name)
{
	const struct passwd *user = getpwnam(name);

	if (!user && strspn(name, "0123456789") == strlen(name))
		user = getpwuid((uid_t)strtoul(name, NULL, 10));
	if (!user)
		return log_error(-ENOENT,
				 "--user: there is no user '%s'; 'getent passwd' lists them", name);
	if (geteuid() && user->pw_uid != geteuid())
		return log_error(
			-EPERM,
			"--user: only root can run a command as '%s'; use sudo, or leave the option out",
			name);
	*identity = (struct identity){ mem_strdup(user->pw_name), mem_strdup(user->pw_dir),
				       user->pw_uid, user->pw_gid };
	do
		identity->groups =
			mem_resize(identity->groups, (size_t)identity->group_count, sizeof(gid_t));
	while (getgrouplist(identity->name, identity->gid, identity->groups,
			    &identity->group_count) < 0);
	return 0;
}

void identity_clear(struct identity *identity)
{
	free(identity->name);
	free(identity->home);
	free(identity->groups);
	*identity = (struct identity){ 0 };
}

static int report_exec(const char *program, int error)
{
	const char *next = "check the file";

	if (error == ENOENT)
		next = strchr(program, '/') ? "check the path, and the file's interpreter"
					    : "install it, or give its path";
	else if (error == EACCES)
		next = "check that it is a program, and its permissions";
	return log_error(-error, "cannot run '%s': %s; %s", program, strerror(error), next);
}

static int why_not_runnable(const char *path)
{
	struct stat file;

	if (stat(path, &file) || access(path, X_OK))
		return errno;
	return S_ISREG(file.st_mode) ? 0 : EACCES;
}

int command_check(const char *program)
{
	const char *search = getenv("PATH");
	AUTO_FREE char *copy = mem_strdup(search ? search : "/bin:/usr/bin");
	int error = strchr(program, '/') ? why_not_runnable(program) : ENOENT;

	for (char *rest = strchr(program, '/') ? NULL : copy; rest && error;) {
		const char *directory = strsep(&rest, ":");
		AUTO_FREE char *path = mem_printf("%s/%s", *directory ? directory : ".", program);

		error = why_not_runnable(path) ? ENOENT : 0;
	}
	return error ? report_exec(program, error) : 0;
}

static int become(const struct identity *identity)
{
	if (!identity->name)
		return 0;
	setenv("HOME", identity->home, 1);
	setenv("USER", identity->name, 1);
	setenv("LOGNAME", identity->name, 1);
	if (geteuid())
		return 0;
	return setgroups((size_t)identity->group_count, identity->groups) ||
	       setgid(identity->gid) || setuid(identity->uid);
}

static _Noreturn void run_child(const struct command_config *config, int line)
{
	struct failure failure = { 0 };
	char go;

	for (int fd = 0; fd < 3; fd++) {
		if (config->streams[fd] >= 0)
			dup2(config->streams[fd], fd);
	}
	for (char *const *entry = config->environment; entry && *entry; entry++)
		putenv(*entry);
	if (read(line, &go, 1) != 1)
		_exit(127);
	if (!become(config->identity)) {
		signals_restore(config->signals);
		execvp(config->argv[0], config->argv);
		failure.at_exec = true;
	}
	failure.error = errno;
	send(line, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(127);
}

int command_create(const struct command_config *config, struct command **command)
{
	int line[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, line))
		return log_error(-errno,
				 "cannot start '%s': %m; check the limit on open files (ulimit -n)",
				 config->argv[0]);

	pid_t pid = fork();

	if (!pid) {
		close(line[0]);
		run_child(config, line[1]);
	}

	int error =
		pid < 0 ? log_error(
				  -errno,
				  "cannot start '%s': %m; check the limit on processes (ulimit -u)",
				  config->argv[0])
			: 0;

	close(line[1]);
	if (error) {
		close(line[0]);
		return error;
	}
	*command = mem_alloc(1, sizeof(**command));
	**command = (struct command){ pid, config->argv[0], config->identity, line[0], -1 };
	return 0;
}

uint32_t command_pid(const struct command *command)
{
	return (uint32_t)command->pid;
}

int command_start(struct command *command)
{
	struct failure failure;

	if (send(command->line, "", 1, MSG_NOSIGNAL) != 1)
		return log_error(-ESRCH, "'%s' was killed before it could start; run splat again",
				 command->program);

	ssize_t size =
		TEMP_FAILURE_RETRY(recv(command->line, &failure, sizeof(failure), MSG_WAITALL));

	if (size != sizeof(failure))
		return 0;
	if (failure.at_exec)
		return report_exec(command->program, failure.error);
	return log_error(-failure.error, "cannot become user '%s': %s; run splat as root",
			 command->identity->name, strerror(failure.error));
}

int command_poll(struct command *command)
{
	int status;

	if (command->status < 0 && waitpid(command->pid, &status, WNOHANG) == command->pid)
		command->status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return command->status;
}

void command_destroy(struct command *command)
{
	if (!command)
		return;
	/* A child that was never started ends on seeing this. */
	shutdown(command->line, SHUT_RDWR);
	close(command->line);
	if (command_poll(command) < 0)
		family_end(command->pid);
	free(command);
}
