// SPDX-License-Identifier: GPL-2.0
#include "symbols/wrappers.h"

#include <string.h>

#include "base/mem.h"
#include "locks/functions.h"
#include "locks/roles.h"
#include "symbols/demangle.h"
#include "symbols/symtab.h"

/* Room for a try, a timed wait and an error message, without optimisation. */
#define MAX_WRAPPER_BYTES 320
/* Of a callee, which is read only to learn that it never returns. */
#define MAX_CALLEE_BYTES 1024
#define MAX_FOLLOWED_BYTES 16384
#define MAX_DEPTH 4
#define MAX_FUNCTIONS 32

enum code_effect {
	CODE_ACQUIRES = 1 << 0,
	CODE_RELEASES = 1 << 1,
	/* Any other operation, such as making a lock or waiting for a condition. */
	CODE_HANDLES = 1 << 2,
	/* Work of the program's own, or a call that cannot be followed. */
	CODE_WORKS = 1 << 3,
	CODE_RETURNS = 1 << 4,
};

struct survey {
	struct object *object;
	/* The starts of the functions whose effects are counted already. */
	uint64_t seen[MAX_FUNCTIONS];
	size_t count;
	unsigned int depth;
	/* If it has any, only these of the surveyed code's own instructions count. (address, 0) */
	struct map reached;
};

/* Shell patterns for the functions that a wrapper may call, without leading underscores. */
static const char harmless[] =
	"pthread_self pthread_equal pthread_*attr_* gettid getpid errno_location tls_get_addr "
	"pthread_mutex_consistent* pthread_sigmask sigprocmask sig*set pthread_setcancel* "
	"std::system_category std::generic_category std::_V2::*_category std::exception::* "
	"clock_gettime gettimeofday time std::chrono::*::now stack_chk_fail mcount fentry__ "
	"abort exit assert* perror strerror* *printf *printf_chk puts fputs fputc putchar fwrite "
	"fflush syslog* cxa_* Unwind_Resume std::__throw_* std::__1::__throw_* std::terminate "
	"std::*_error::* std::*string<* core::panicking::* std::panicking::* core::*_failed sched_yield "
	"malloc calloc free memset *memalign aligned_alloc operator?new operator?delete ";
/* And for the program's own functions, which are too large to read, that report errors. */
static const char reporting[] = "*abort* *assert* *fatal* *Fatal* *panic* *Panic* die *_die log_* "
				"*_log *error* *Error* *warn* ";

static unsigned int effect_of_op(enum op op)
{
	const struct op_info *info = &op_table[op];

	if (!lock_type_has_holder(info->type))
		return CODE_HANDLES;
	if (info->action == ACTION_ACQUIRE)
		return CODE_ACQUIRES;
	return info->action == ACTION_RELEASE ? CODE_RELEASES : CODE_HANDLES;
}

/* A definition says only that a function is a wrapper. Its name may say of what. */
static unsigned int effect_of_wrapper(const char *name)
{
	/* The first row with a match counts. */
	static const struct {
		const char *patterns;
		unsigned int effect;
	} verbs[] = {
		{ "*nlock* *release* *leave *::~* *drop*Guard<* ", CODE_RELEASES },
		{ "*init* *new *create *destroy *free *[Ww]ait* *[Ss]ignal* *notify* *broadcast *post ",
		  CODE_HANDLES },
		{ "*[Ll]ock *[Ll]ock_shared *enter *::lock_guard *::Q*Locker ", CODE_ACQUIRES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		if (roles_matches(verbs[i].patterns, name))
			return verbs[i].effect;
	}
	return 0;
}

/* False if the name does not tell. */
static bool effect_by_name(const struct object *object, const char *name, unsigned int *effects)
{
	struct definitions *definitions = names_definitions(object->objects->names);
	const char *plain = name + strspn(name, "_");

	*effects = 0;
	if (roles_matches(harmless, plain))
		return true;
	for (size_t i = 0; i < libc_function_count; i++) {
		if (!strcmp(plain, libc_functions[i].name)) {
			*effects = effect_of_op(libc_functions[i].op);
			return true;
		}
	}

	const struct definition *found = definitions_find(
		definitions, DEFINED_WRAPPERS & ~DEFINED(DEFINE_WRAPPER), name, NULL);

	if (found && (found->kind == DEFINE_RELEASE || found->kind == DEFINE_WAKE))
		*effects = CODE_RELEASES;
	/* A release that is only a store would go unseen, and make every user look like a wrapper.
	 */
	else if (found)
		*effects = definitions_has_release(definitions, found) ? CODE_ACQUIRES : CODE_WORKS;
	else if (definitions_find(definitions, DEFINED(DEFINE_WRAPPER), name, NULL))
		*effects = effect_of_wrapper(name);
	return *effects;
}

static unsigned int survey_function(struct survey *survey, uint64_t address);

static unsigned int survey_callee(struct survey *survey, struct callee callee)
{
	AUTO_FREE char *name = callee.symbol ? demangle_symbol(callee.symbol) : NULL;
	unsigned int effects;

	if (name && effect_by_name(survey->object, name, &effects))
		return effects;
	effects = callee.address ? survey_function(survey, callee.address) : CODE_WORKS;
	if (effects == CODE_WORKS && name && roles_matches(reporting, name))
		return 0;
	return effects;
}

static bool is_within(const struct code_range *ranges, size_t count, uint64_t address)
{
	for (size_t i = 0; i < count; i++) {
		if (address >= ranges[i].start && address < ranges[i].end)
			return true;
	}
	return false;
}

/* The effects of one of the ranges of some code. Jumps between them are its own. */
static unsigned int survey_range(struct survey *survey, const struct code_range *ranges,
				 size_t count, struct code_range range)
{
	uint8_t bytes[MAX_CALLEE_BYTES];
	struct code_bytes code = { bytes, range.end - range.start, range.start };
	unsigned int effects = 0;
	struct insn insn;

	if (code.size > sizeof(bytes) ||
	    object_read(survey->object, code.address, bytes, code.size) != code.size)
		return CODE_WORKS | CODE_RETURNS;
	while (code.size && !(effects & CODE_WORKS && effects & CODE_RETURNS)) {
		if (!callees_decode(survey->object, &code, &insn))
			return CODE_WORKS | CODE_RETURNS;

		if (!survey->depth && survey->reached.count &&
		    !map_get(&survey->reached, insn.address, 0))
			continue;

		bool leaves = insn.flow == FLOW_COMPUTED_JUMP ||
			      ((insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH) &&
			       !is_within(ranges, count, insn.target));

		if (leaves || insn.flow == FLOW_RETURN)
			effects |= CODE_RETURNS;
		if (leaves || insn.flow == FLOW_CALL)
			effects |= survey_callee(survey, callees_resolve(survey->object, &insn));
	}
	return effects;
}

/* False if it had been seen before. */
static bool mark_seen(struct survey *survey, uint64_t start)
{
	for (size_t i = 0; i < survey->count; i++) {
		if (survey->seen[i] == start)
			return false;
	}
	survey->seen[survey->count++] = start;
	return true;
}

/* Of a function that is called. Whatever it does on the way to an abort is no work. */
static unsigned int survey_function(struct survey *survey, uint64_t address)
{
	struct code_range function = callees_function_at(survey->object, address);

	if (!function.end || survey->count == MAX_FUNCTIONS)
		return CODE_WORKS;
	if (!mark_seen(survey, function.start))
		return 0;
	if (survey->depth == MAX_DEPTH)
		return CODE_WORKS;
	survey->depth++;

	unsigned int effects = survey_range(survey, &function, 1, function);

	survey->depth--;
	if (!(effects & CODE_RETURNS))
		return effects & ~CODE_WORKS;
	if (function.end - function.start > MAX_WRAPPER_BYTES)
		effects |= CODE_WORKS;
	return effects & ~CODE_RETURNS;
}

/*
 * cache_new() and my_mutex_new() can be the same instructions, and so can wait_for_work() and
 * my_cond_wait(). Only their names tell them apart.
 */
static bool is_wrapper(unsigned int effects, const char *name)
{
	effects &= ~CODE_RETURNS;
	if (effects == CODE_HANDLES)
		return name && roles_mentions_lock(name);
	/* A lock may be made when it is first taken. */
	return (effects & ~CODE_HANDLES) == CODE_ACQUIRES || effects == CODE_RELEASES;
}

static bool judge_function(struct object *object, struct code_range function)
{
	struct survey survey = { object, { function.start }, 1 };
	unsigned int effects = survey_range(&survey, &function, 1, function);
	const struct symbol *symbol = object_symbol(object, function.start);
	AUTO_FREE char *name = symbol ? demangle_symbol(symbol->name) : NULL;

	return effects & CODE_RETURNS && is_wrapper(effects, name);
}

bool wrappers_is_function(struct object *object, uint64_t address)
{
	static const bool no_yes[] = { false, true };
	struct code_range function = callees_function_at(object, address);

	if (!function.end || function.end - function.start > MAX_WRAPPER_BYTES)
		return false;

	const bool *verdict = map_get(&object->wrappers, function.start, 0);

	if (!verdict) {
		verdict = &no_yes[judge_function(object, function)];
		map_put(&object->wrappers, function.start, 0, (void *)verdict);
	}
	return *verdict;
}

/* Finds what a function runs unless it is being unwound. False if a jump cannot be followed. */
static bool find_reached(struct object *object, struct code_range function, struct map *reached)
{
	size_t size = MIN(function.end - function.start, MAX_FOLLOWED_BYTES + 1), count = 0;
	AUTO_FREE uint8_t *bytes = mem_alloc(size + 1, 1);
	AUTO_FREE uint64_t *pending = mem_alloc(size + 2, sizeof(*pending));
	struct insn insn;

	if (size > MAX_FOLLOWED_BYTES || object_read(object, function.start, bytes, size) != size)
		return false;
	for (pending[count++] = function.start; count;) {
		uint64_t address = pending[--count], at = address - function.start;

		if (at >= size || map_get(reached, address, 0))
			continue;
		if (!callees_decode(object, &(struct code_bytes){ bytes + at, size - at, address },
				    &insn) ||
		    (insn.flow == FLOW_COMPUTED_JUMP && !insn.slot))
			return false;
		map_put(reached, address, 0, object);
		if (insn.flow == FLOW_JUMP || insn.flow == FLOW_BRANCH)
			pending[count++] = insn.target;
		if (insn.flow == FLOW_NEXT || insn.flow == FLOW_BRANCH || insn.flow == FLOW_CALL)
			pending[count++] = address + insn.size;
	}
	return true;
}

static unsigned int survey_inlined(struct survey *survey, const struct code_range *ranges,
				   size_t count)
{
	unsigned int effects = 0;

	/* A jump to the rest of the function that it lies in, or of its cold part, is no call. */
	survey->count = 0;
	for (size_t i = 0; i < count && survey->count < MAX_FUNCTIONS; i++)
		mark_seen(survey, callees_function_at(survey->object, ranges[i].start).start);
	for (size_t i = 0; i < count; i++)
		effects |= survey_range(survey, ranges, count, ranges[i]);
	return effects;
}

bool wrappers_is_inlined(struct object *object, const char *name, const struct code_range *ranges,
			 size_t count)
{
	struct survey survey = { object };
	struct code_range function = callees_function_at(object, count ? ranges->start : 0);
	bool is_split = false;
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++) {
		size += MIN(ranges[i].end - ranges[i].start, MAX_WRAPPER_BYTES + 1);
		is_split |= !is_within(&function, 1, ranges[i].start);
	}
	if (size > MAX_WRAPPER_BYTES)
		return false;

	unsigned int effects = survey_inlined(&survey, ranges, count);

	/* The release may be only a guard's, for when an exception or a panic passes. */
	if ((effects & ~CODE_RETURNS) == (CODE_ACQUIRES | CODE_RELEASES) && !is_split &&
	    find_reached(object, function, &survey.reached))
		effects = survey_inlined(&survey, ranges, count);
	map_clear(&survey.reached, NULL);
	return is_wrapper(effects, name);
}
