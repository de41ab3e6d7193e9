// SPDX-License-Identifier: GPL-2.0
/* Which probes a C library gets: made-up ones with one oddity each, and the real one. */
#include <string.h>

#include "base/mem.h"
#include "probe/plan.h"
#include "toolchain.h"
#include "unit.h"

#define DEFINE(name, body) "function " name ";" body "; end " name ";"
#define PLAIN(name) DEFINE(name, "push %rbx; pop %rbx; ret")
#define PREFERRED EXIT_PROBES_PREFERRED
#define ONLY EXIT_PROBES_ONLY
#define FEWEST EXIT_PROBES_FEWEST
#define TYPE(name) LOCK_TYPE_BIT(LOCK_##name)

static const struct example {
	const char *rule;
	/* Besides a plain pthread_mutex_trylock, which makes it glibc and is left out below. */
	const char *assembly;
	unsigned int types;
	enum exit_probes exit_probes;
	/* "OP ROLE" for each probe, or the refusal. */
	const char *expected;
} examples[] = {
	{ "only acquisitions have returns",
	  PLAIN("pthread_mutex_lock") PLAIN("pthread_mutex_unlock") PLAIN("pthread_mutex_init"),
	  TYPE(MUTEX), FEWEST,
	  "mutex_lock call, mutex_lock return, mutex_unlock call, mutex_init call" },
	{ "exit probes", DEFINE("pthread_mutex_lock", "jne 1f; ret; 1: ret"), TYPE(MUTEX), ONLY,
	  "mutex_lock call, mutex_lock exit, mutex_lock exit" },
	{ "cancellation points never have return probes", PLAIN("sem_wait") PLAIN("sem_trywait"),
	  TYPE(SEM), FEWEST, "sem_wait call, sem_wait exit, sem_trywait call, sem_trywait return" },
	{ "mutexes need condition waits, and nothing else",
	  PLAIN("pthread_cond_wait") PLAIN("pthread_cond_signal") PLAIN("sem_post"), TYPE(MUTEX),
	  FEWEST, "cond_wait call, cond_wait exit" },
	{ "joins are not probed", PLAIN("pthread_join"), LOCK_TYPES_ALL, FEWEST, "" },
	{ "aliases come once", "mark __pthread_mutex_unlock;" PLAIN("pthread_mutex_unlock"),
	  TYPE(MUTEX), FEWEST, "mutex_unlock call" },
	{ "a wrapper with the public name is passed over",
	  DEFINE("pthread_mutex_lock", "lock incl (%rdi); ret") PLAIN("__pthread_mutex_lock"),
	  TYPE(MUTEX), FEWEST, "mutex_lock call, mutex_lock return" },
	{ "a spinlock",
	  DEFINE("pthread_spin_lock", "1: lock decl (%rdi); jne 1b; xor %eax, %eax; ret") "mark pthread_spin_init;" PLAIN(
		  "pthread_spin_unlock"),
	  TYPE(SPIN), ONLY, "spin_lock try, spin_unlock_or_init call" },
	{ "a spinlock written in C", PLAIN("pthread_spin_lock") PLAIN("pthread_spin_init"),
	  TYPE(SPIN), FEWEST, "spin_lock call, spin_lock return, spin_init call" },
	{ "destroy functions folded together", "mark sem_destroy;" PLAIN("pthread_rwlock_destroy"),
	  LOCK_TYPES_ALL, FEWEST, "" },
	{ "one folded with a stranger", "mark pthread_attr_destroy;" PLAIN("sem_destroy"),
	  TYPE(SEM), FEWEST, "" },
	{ "an init that cannot be probed", DEFINE("sem_init", "lock incl (%rdi); ret"), TYPE(SEM),
	  FEWEST, "" },
	{ "locks folded together", "mark pthread_rwlock_wrlock;" PLAIN("pthread_rwlock_rdlock"),
	  TYPE(RWLOCK), FEWEST,
	  "pthread_rwlock_rdlock shares its code with a function that means something else" },
	{ "a shared tail has one probe",
	  DEFINE("pthread_cond_wait", "jmp .Ltail")
		  DEFINE("pthread_cond_timedwait", "jmp .Ltail") "hidden tail; ret; end_hidden",
	  TYPE(COND), FEWEST, "cond_wait call, none shared, cond_timedwait call" },
	{ "no return probe on top of an exit probe",
	  DEFINE("sem_wait", "jmp .Ltail")
		  DEFINE("sem_trywait", "jmp .Ltail") "hidden tail; ret; end_hidden",
	  TYPE(SEM), FEWEST, "sem_wait call, none shared, sem_trywait call" },
	{ "a function that only forwards",
	  DEFINE("pthread_mutex_timedlock", "xor %esi, %esi; jmp .Lpthread_mutex_clocklock")
		  PLAIN("pthread_mutex_clocklock"),
	  TYPE(MUTEX), FEWEST, "mutex_timedlock call, mutex_timedlock return" },
	{ "a jump to another operation",
	  DEFINE("pthread_mutex_lock", "jne .Lpthread_mutex_trylock; ret"), TYPE(MUTEX), FEWEST,
	  "pthread_mutex_lock runs another lock function, so its calls would count twice" },
	{ "a condition wait that calls a mutex function",
	  DEFINE("pthread_cond_wait", "push %rbx; call .Lpthread_mutex_trylock; pop %rbx; ret"),
	  TYPE(MUTEX), FEWEST,
	  "pthread_cond_wait runs another lock function, so its calls would count twice" },
	{ "doubt does not hinder a return probe", DEFINE("pthread_mutex_lock", "jmp *%rax"),
	  TYPE(MUTEX), FEWEST, "mutex_lock call, mutex_lock return" },
	{ "but it does exit probes", DEFINE("pthread_mutex_lock", "jmp *%rax"), TYPE(MUTEX), ONLY,
	  "pthread_mutex_lock jumps to a computed address" },
	{ "by default only the function in doubt gets a return probe",
	  DEFINE("pthread_mutex_lock", "jmp *%rax") PLAIN("pthread_mutex_timedlock"), TYPE(MUTEX),
	  PREFERRED,
	  "mutex_timedlock call, mutex_timedlock exit, mutex_lock call, mutex_lock return; 1 fell back" },
	{ "unless it is a cancellation point", DEFINE("sem_wait", "jmp *%rax"), TYPE(SEM),
	  PREFERRED, "sem_wait jumps to a computed address" },
	{ "or leaves through a later function's exit",
	  DEFINE("pthread_mutex_lock", "je 1f; jmp *%rax; 1: jmp .Ltail")
		  DEFINE("pthread_mutex_timedlock", "jmp .Ltail") "hidden tail; ret; end_hidden",
	  TYPE(MUTEX), PREFERRED, "pthread_mutex_lock jumps to a computed address" },
};

static char *describe(const struct plan *plan, bool is_whole)
{
	static const char *const roles[] = { "call", "return", "exit", "shared", "try" };
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!is_whole)
		fprintf(out, "%s %s", plan->function, plan->problem);
	for (size_t i = 0; is_whole && i < plan->count; i++) {
		const struct probe_site *site = &plan->sites[i];

		if (site->op != OP_MUTEX_TRYLOCK)
			fprintf(out, "%s%s %s", ftell(out) ? ", " : "", op_table[site->op].name,
				roles[site->role]);
	}
	if (is_whole && plan->fallbacks)
		fprintf(out, "; %zu fell back", plan->fallbacks);
	fclose(out);
	return text;
}

START_TEST(made_up_library)
{
	const struct example *example = &examples[_i];
	AUTO_FREE char *source =
		mem_printf("%s%s", PLAIN("pthread_mutex_trylock"), example->assembly);
	AUTO_CLOSE int fd = toolchain_assemble("libc.so.6", source);
	struct library *library = library_create(fd, "libc.so.6");
	CLEANUP(plan_clear) struct plan plan = { 0 };
	bool is_whole = plan_make(&plan, library, example->types, example->exit_probes);
	AUTO_FREE char *found = describe(&plan, is_whole);

	ck_assert_msg(!strcmp(found, example->expected), "%s: got \"%s\"", example->rule, found);
	library_destroy(library);
}
END_TEST

static size_t count_sites(const struct plan *plan, enum op op, enum probe_role role)
{
	size_t count = 0;

	for (size_t i = 0; i < plan->count; i++)
		count += plan->sites[i].op == op && plan->sites[i].role == role;
	return count;
}

START_TEST(real_library)
{
	enum exit_probes exit_probes = _i;
	struct library *library = library_open_default();
	CLEANUP(plan_clear) struct plan plan = { 0 };

	ck_assert(plan_make(&plan, library, LOCK_TYPES_ALL, exit_probes));
	ck_assert_uint_ge(count_sites(&plan, OP_SPIN_LOCK, ROLE_SPIN_TRY), 1);
	ck_assert_uint_eq(count_sites(&plan, OP_SPIN_LOCK, ROLE_CALL), 0);
	ck_assert(exit_probes == FEWEST || !count_sites(&plan, OP_MUTEX_LOCK, ROLE_RETURN));
	/* A free mutex costs one trap, in a program with threads and in one without. */
	ck_assert_uint_ge(count_sites(&plan, OP_MUTEX_LOCK, ROLE_SPIN_TRY), 2);
	for (enum op op = 0; op < OP_COUNT; op++) {
		if (op_table[op].action != ACTION_ACQUIRE || op == OP_SPIN_LOCK ||
		    op == OP_MUTEX_LOCK || LOCK_TYPES_UNCOUNTED & LOCK_TYPE_BIT(op_table[op].type))
			continue;

		size_t calls = count_sites(&plan, op, ROLE_CALL);
		bool by_exits = exit_probes != FEWEST || op_is_cancellation_point(op);

		ck_assert_uint_eq(calls, op_table[op].is_timed ? 2 : 1);
		ck_assert_uint_eq(count_sites(&plan, op, ROLE_RETURN), by_exits ? 0 : calls);
	}
	/* Each exit has one probe, and a return probe shares its call's trap. */
	for (size_t i = 0; i < plan.count; i++) {
		size_t earlier = 0;

		for (size_t j = 0; j < i; j++)
			earlier += plan.sites[j].file_offset == plan.sites[i].file_offset;
		ck_assert_uint_eq(earlier, plan.sites[i].role == ROLE_RETURN);
	}
	library_destroy(library);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, made_up_library, 0, ARRAY_SIZE(examples));
	tcase_add_loop_test(tests, real_library, PREFERRED, FEWEST + 1);
}
