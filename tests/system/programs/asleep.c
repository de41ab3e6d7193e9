// SPDX-License-Identifier: GPL-2.0
/*
 * One thread, asleep in the way that its argument names until SIGUSR1 comes. It fails if the sleep
 * ends otherwise, or if anything about the thread has changed meanwhile.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/select.h>
#include <termios.h>
#include <ucontext.h>

#include "sample.h"

#define LONG_S 600
#define MARK 0x5a17

static volatile sig_atomic_t is_woken;
static int pipe_fds[2], epoll_fd;
static char signal_stack[65536];
static sem_t sem;

static void on_signal(int number)
{
	(void)number;
	is_woken = true;
}

static void pause_in_handler(int number)
{
	(void)number;
	pause();
}

static int pause_in_loader(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)object, (void)size, (void)context;
	return pause();
}

static void pause_in_coroutine(void)
{
	pause();
	exit(EXIT_SUCCESS);
}

static void start_coroutine(void)
{
	static char stack[1 << 20];
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	makecontext(&context, pause_in_coroutine, 0);
	setcontext(&context);
}

static void allow_everything(void)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
}

/* As from a serial line: it waits for eight bytes, of which three have come. */
static void read_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);
	struct termios mode;
	char bytes[8];

	must(unlockpt(master));

	int line = open(ptsname(master), O_RDWR | O_NOCTTY);

	must(tcgetattr(line, &mode));
	cfmakeraw(&mode);
	mode.c_cc[VMIN] = sizeof(bytes);
	must(tcsetattr(line, TCSANOW, &mode) || write(master, "abc", 3) != 3);
	must(read(line, bytes, sizeof(bytes)) < 0 || !is_woken);
}

/* Where splat must leave it alone. */
static void sleep_unsafely(const char *how)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	if (!strcmp(how, "handler")) {
		signal(SIGUSR2, pause_in_handler);
		raise(SIGUSR2);
	} else if (!strcmp(how, "loader")) {
		dl_iterate_phdr(pause_in_loader, NULL);
	} else if (!strcmp(how, "stdio")) {
		fgetc(fdopen(pipe_fds[0], "r"));
	} else if (!strcmp(how, "terminal")) {
		read_terminal();
	} else if (!strcmp(how, "coroutine")) {
		start_coroutine();
	} else if (!strcmp(how, "timeout")) {
		epoll_wait(epoll_fd, &(struct epoll_event){ 0 }, 1, LONG_S * 1000);
	} else if (!strcmp(how, "mutex")) {
		signal(SIGUSR1, _exit);
		pthread_mutex_lock(&mutex);
		pthread_mutex_lock(&mutex);
	}
	while (!is_woken)
		;
}

/* Each of these must fail with EINTR, and only for the signal. */
static int sleep_safely(const char *how)
{
	struct epoll_event event;
	sigset_t none;
	char byte;

	sigemptyset(&none);
	if (!strcmp(how, "read"))
		return (int)read(pipe_fds[0], &byte, 1);
	if (!strcmp(how, "nanosleep"))
		return nanosleep(&(struct timespec){ LONG_S, 0 }, NULL);
	if (!strcmp(how, "poll"))
		return poll(NULL, 0, LONG_S * 1000);
	if (!strcmp(how, "select"))
		return select(0, NULL, NULL, NULL, &(struct timeval){ LONG_S, 0 });
	if (!strcmp(how, "epoll"))
		return epoll_wait(epoll_fd, &event, 1, -1);
	if (!strcmp(how, "eventfd"))
		return (int)read(eventfd(0, 0), &event, sizeof(uint64_t));
	if (!strcmp(how, "sigsuspend"))
		return sigsuspend(&none);
	if (!strcmp(how, "sem"))
		return sem_wait(&sem);
	if (!strcmp(how, "timed-sem"))
		return sem_timedwait(&sem, &(struct timespec){ time(NULL) + LONG_S, 0 });
	if (!strcmp(how, "ticks")) {
		while (!is_woken && !epoll_wait(epoll_fd, &event, 1, 50))
			;
		errno = is_woken ? EINTR : 0;
		return -1;
	}
	if (strcmp(how, "pause") != 0 && strcmp(how, "seccomp") != 0 &&
	    strcmp(how, "debugged") != 0) {
		sleep_unsafely(how);
		exit(EXIT_SUCCESS);
	}
	return pause();
}

/* Nothing between these two uses the register, but the loader's string functions would. */
static void mark_vector(void)
{
#ifdef __x86_64__
	__asm__ volatile("movd %0, %%xmm1; ldmxcsr %1"
			 :
			 : "r"(MARK), "m"((unsigned int){ 0x7f80 }));
#endif
}

static bool has_vector_mark(void)
{
	unsigned int word = MARK, control = 0x7f80;

#ifdef __x86_64__
	__asm__ volatile("movd %%xmm1, %0; stmxcsr %1" : "=r"(word), "=m"(control));
#endif
	return word == MARK && control == 0x7f80;
}

/* The vector register is set only here, as strcmp() changes it. */
static bool keeps_registers(void)
{
	char byte;

	errno = MARK;
	mark_vector();

	ssize_t got = read(pipe_fds[0], &byte, 1);

	return has_vector_mark() && got == 1 && errno == MARK && !dlerror();
}

static void on_signal_write(int number)
{
	on_signal(number);
	must(write(pipe_fds[1], "", 1) != 1);
}

/* A relative sleep must end on time, however far it had got when it was interrupted. */
static void sleep_and_time(void)
{
	uint64_t start_ns = now_ns();

	must(nanosleep(&(struct timespec){ 3, 0 }, NULL));
	report("slept_ms", (now_ns() - start_ns) / MS);
	exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "pause";
	bool is_registers = !strcmp(how, "registers");
	struct sigaction action = { .sa_handler = is_registers ? on_signal_write : on_signal,
				    .sa_flags = is_registers ? SA_RESTART : 0 };
	sigset_t blocked, after;
	stack_t stack = { .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) };

	must(pipe(pipe_fds));
	must(sem_init(&sem, 0, 0));
	epoll_fd = epoll_create1(0);
	sigemptyset(&blocked);
	sigemptyset(&after);
	sigaddset(&blocked, SIGWINCH);
	must(sigprocmask(SIG_SETMASK, &blocked, NULL));
	must(sigaction(SIGUSR1, &action, NULL));
	must(sigaltstack(&stack, NULL));
	if (!strcmp(how, "seccomp"))
		allow_everything();
	if (!strcmp(how, "debugged") && fork()) {
		signal(SIGUSR1, _exit);
		pause();
	}
	if (!strcmp(how, "debugged"))
		must(prctl(PR_SET_PDEATHSIG, SIGKILL) || ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	report("ready", getpid());
	if (!strcmp(how, "timed"))
		sleep_and_time();
	if (is_registers)
		must(!keeps_registers());
	else
		must(sleep_safely(how) != -1 || errno != EINTR);
	must(!is_woken);
	must(sigprocmask(SIG_SETMASK, NULL, &after) || sigaltstack(NULL, &stack));
	for (int number = 1; number < SIGRTMIN; number++)
		must(sigismember(&after, number) != sigismember(&blocked, number));
	must(stack.ss_sp != signal_stack || stack.ss_flags);
	return 0;
}
