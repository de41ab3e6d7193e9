// SPDX-License-Identifier: GPL-2.0
/* confined CASE: a program that locks after giving up rights, or on a stack of its own making. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "sample.h"

#define ROUNDS 100
#define MANY_LOCKS 40000
#define STACK_BYTES ((size_t)4 << 16)
#define GUARD_BYTES ((size_t)1 << 16)
#define DEEP_FRAMES 40

#define ALLOW(name) \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static pthread_mutex_t box_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t many_locks[MANY_LOCKS];
static atomic_bool is_wanted, is_held;
static volatile int depth_sink;

static SITE void take(pthread_mutex_t *mutex, int times)
{
	while (times--) {
		pthread_mutex_lock(mutex);
		pthread_mutex_unlock(mutex);
	}
}

/* The only way out that the strict mode leaves. */
static void survive(void)
{
	static const char text[] = "survived=1\n";

	syscall(SYS_exit, write(STDOUT_FILENO, text, sizeof(text) - 1) < 0);
}

/* Free locks need no system call, so not even futex() is allowed. */
static void allow_nothing(bool by_prctl)
{
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write),
				       ALLOW(exit), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS) };
	struct sock_fprog filter = { sizeof(rules) / sizeof(*rules), rules };
	pthread_spinlock_t *spin =
		mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	report("all", ROUNDS + MANY_LOCKS + 1);
	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(by_prctl ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
		      : (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
	take(&box_lock, ROUNDS);
	/* More than a ring holds. */
	for (int i = 0; i < MANY_LOCKS; i++)
		take(&many_locks[i], 1);
	pthread_spin_init(spin, PTHREAD_PROCESS_SHARED);
	pthread_spin_lock(spin);
	survive();
}

static void lose_clock(int option, int value)
{
	take(&box_lock, ROUNDS);
	report("box_lock.acquisitions", ROUNDS + 1);
	pthread_mutex_lock(&box_lock);
	must(prctl(option, value, 0, 0, 0));
	pthread_mutex_unlock(&box_lock);
	take(&box_lock, ROUNDS);
	survive();
}

/* The C library knows nothing of this child, and the kernel of no robust mutex in it. */
static void raw_child(void)
{
	take(&box_lock, ROUNDS);

	long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	take(&box_lock, ROUNDS);
	if (!child)
		syscall(SYS_exit, 0);
	waitpid((pid_t)child, NULL, 0);
	report("box_lock.acquisitions", 3 * (uint64_t)ROUNDS);
}

static struct thread waiter;

static void hold_when_wanted(struct thread *self)
{
	(void)self;
	for (;; is_wanted = false) {
		await(is_wanted);
		pthread_mutex_lock(&box_lock);
		is_held = true;
		await(is_blocked(&waiter));
		sleep_for(5 * MS);
		waiter.asked_ns = 0;
		is_held = false;
		pthread_mutex_unlock(&box_lock);
	}
}

static SITE void wait_for_box(void)
{
	await(!is_wanted);
	is_wanted = true;
	await(is_held);
	timed(&waiter, pthread_mutex_lock(&box_lock));
	pthread_mutex_unlock(&box_lock);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static SITE void descend(int frames)
{
	volatile char filler[1000] = "";

	if (frames)
		descend(frames - 1);
	else
		wait_for_box();
	depth_sink += filler[0];
}

static SITE void coroutine(int frames)
{
	descend(frames);
	depth_sink++;
}

static void run_on(char *stack, int frames)
{
	ucontext_t back, context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
	context.uc_link = &back;
	makecontext(&context, (void (*)(void))coroutine, 1, frames);
	swapcontext(&back, &context);
}

/* Each time there is memory above the stack at first, and then there is none. */
static void coroutines(struct thread *self)
{
	char *mapped = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char room[STACK_BYTES + 2 * GUARD_BYTES];
	char *carved = room + -(uintptr_t)room % GUARD_BYTES;

	(void)self;
	run_on(mapped, 0);
	must(munmap(mapped + STACK_BYTES, STACK_BYTES));
	run_on(mapped, 0);
	run_on(mapped, 8);
	run_on(carved, 0);
	must(mprotect(carved + STACK_BYTES, GUARD_BYTES, PROT_NONE));
	run_on(carved, 0);
	must(mprotect(carved + STACK_BYTES, GUARD_BYTES, PROT_READ | PROT_WRITE));
	report("box_lock.contended", 5);
}

static SITE void deep(struct thread *self)
{
	(void)self;
	coroutine(DEEP_FRAMES);
	depth_sink++;
}

static void run_waiter(void (*run)(struct thread *self))
{
	static struct thread holder;

	thread_start(&holder, "holder", hold_when_wanted);
	thread_start(&waiter, "waiter", run);
	threads_join(&waiter, 1);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	if (!strcmp(name, "prctl") || !strcmp(name, "seccomp"))
		allow_nothing(!strcmp(name, "prctl"));
	else if (!strcmp(name, "strict"))
		lose_clock(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
	else if (!strcmp(name, "no_counter"))
		lose_clock(PR_SET_TSC, PR_TSC_SIGSEGV);
	else if (!strcmp(name, "raw_child"))
		raw_child();
	else
		run_waiter(strcmp(name, "deep") ? coroutines : deep);
	return 0;
}
