// SPDX-License-Identifier: GPL-2.0
#include "probe/plan.h"

#include "base/mem.h"
#include "probe/paths.h"
#include "probe/site.h"

struct planner {
	struct plan *plan;
	struct image *image;
	struct code *code;
	const struct lock_function *functions;
	size_t function_count;
	unsigned int types;
	/* Of the round under way. */
	bool may_use_returns;
	/* For each function, whether a round has dealt with it. */
	bool *is_done;
};

void plan_add(struct plan *plan, uint64_t file_offset, enum op op, enum probe_role role)
{
	plan->sites = mem_grow(plan->sites, plan->count, sizeof(*plan->sites));
	plan->sites[plan->count++] = (struct probe_site){ file_offset, op, role };
}

void plan_clear(struct plan *plan)
{
	free(plan->sites);
	*plan = (struct plan){ 0 };
}

static void add_site(struct planner *planner, uint64_t address, enum op op, enum probe_role role)
{
	plan_add(planner->plan, image_file_offset(planner->image, address), op, role);
}

static void add_site_with(struct planner *planner, uint64_t address, enum op op,
			  enum probe_role role, struct probe_context context)
{
	add_site(planner, address, op, role);
	planner->plan->sites[planner->plan->count - 1].context = context;
}

static unsigned int arguments_read(enum op op)
{
	return op_takes_mutex(op) ? 2 : 1;
}

static bool is_wanted(const struct planner *planner, const struct lock_function *function)
{
	return function->named_op != OP_JOIN && op_is_needed(function->named_op, planner->types);
}

static struct probe_site *find_exit(const struct planner *planner, uint64_t address)
{
	uint64_t file_offset = image_file_offset(planner->image, address);

	for (size_t i = 0; i < planner->plan->count; i++) {
		struct probe_site *site = &planner->plan->sites[i];

		if (site->file_offset == file_offset &&
		    (site->role == ROLE_EXIT || site->role == ROLE_SHARED_EXIT))
			return site;
	}
	return NULL;
}

/* Nothing shows who else runs code that a tail jump leads to, so its exits count as shared. */
static void add_exits(struct planner *planner, const struct walk *walk, enum op op)
{
	const struct extent *own = image_function_at(planner->image, walk->entry);

	for (size_t i = 0; i < walk->exits.count; i++) {
		uint64_t address = walk->exits.items[i];
		struct probe_site *twin = find_exit(planner, address);

		if (twin) {
			twin->role = ROLE_SHARED_EXIT;
			twin->op = twin->op == op ? op : OP_NONE;
		} else {
			add_site(planner, address, op,
				 extent_has(own, address) ? ROLE_EXIT : ROLE_SHARED_EXIT);
		}
	}
}

static bool meets_exit_probe(const struct planner *planner, const struct walk *walk)
{
	for (size_t i = 0; i < walk->exits.count; i++) {
		if (find_exit(planner, walk->exits.items[i]))
			return true;
	}
	return false;
}

/* A probed function that this one runs on the same lock, so that one call would count twice. */
static const struct lock_function *find_nested(const struct planner *planner,
					       const struct lock_function *outer,
					       const struct walk *walk)
{
	enum lock_type type = op_table[outer->op].type;

	for (size_t i = 0; i < planner->function_count; i++) {
		const struct lock_function *inner = &planner->functions[i];
		enum lock_type inner_type = op_table[inner->op].type;

		if (inner == outer || !is_wanted(planner, inner))
			continue;
		if (addresses_have(&walk->targets, inner->address))
			return inner;
		if (addresses_have(&walk->callees, inner->address) &&
		    (inner_type == type || (op_takes_mutex(outer->op) && inner_type == LOCK_MUTEX)))
			return inner;
	}
	return NULL;
}

/* Adds the probes for a call that is seen at `site` and can then run all of `walk`. */
static const char *add_call_at(struct planner *planner, enum op op, uint64_t site,
			       const struct walk *walk)
{
	bool is_acquire = op_table[op].action == ACTION_ACQUIRE;
	/* A return probe leaves a frame that cannot be unwound, and must not repeat an exit. */
	bool by_exits = is_acquire && (!planner->may_use_returns || op_is_cancellation_point(op) ||
				       meets_exit_probe(planner, walk));
	struct probe_context context = { 0 };

	if (by_exits && walk->doubt)
		return walk->doubt;
	if (by_exits || !is_acquire)
		site_move_into_frame(planner->code, walk, arguments_read(op), &site, &context);
	add_site_with(planner, site, op, ROLE_CALL, context);
	if (by_exits)
		add_exits(planner, walk, op);
	else if (is_acquire)
		add_site(planner, site, op, ROLE_RETURN);
	return NULL;
}

static bool add_path_probe(struct planner *planner, enum op op, const struct path_probe *probe)
{
	CLEANUP(walk_clear) struct walk tail = { 0 };

	if (probe->is_tail) {
		code_walk(planner->code, probe->address, &tail);
		return !add_call_at(planner, op, probe->address, &tail);
	}
	add_site_with(planner, probe->address, op, probe->role, probe->context);
	return true;
}

static bool add_paths(struct planner *planner, enum op op, const struct walk *walk)
{
	const struct extent *function = image_function_at(planner->image, walk->entry);
	CLEANUP(paths_clear) struct paths paths = { 0 };
	size_t count_before = planner->plan->count;

	if (walk->doubt ||
	    !paths_place(&paths, planner->code, &(struct extent){ walk->entry, function->end },
			 op_table[op].type))
		return false;
	for (size_t i = 0; i < paths.count; i++) {
		if (!add_path_probe(planner, op, &paths.probes[i])) {
			planner->plan->count = count_before;
			return false;
		}
	}
	return true;
}

static const char *add_walked(struct planner *planner, const struct lock_function *function,
			      const struct walk *walk)
{
	const struct lock_function *inner = find_nested(planner, function, walk);
	uint64_t site;

	if (inner && inner->op == function->op &&
	    site_only_forwards(planner->code, function->address, inner->address))
		return NULL;
	if (inner)
		return "runs another lock function, so its calls would count twice";
	if ((function->op == OP_MUTEX_LOCK || function->op == OP_SPIN_LOCK) &&
	    add_paths(planner, function->op, walk))
		return NULL;
	planner->plan->is_mutex_dear |= function->op == OP_MUTEX_LOCK;
	return site_for_call(planner->code, walk, arguments_read(function->op), &site)
		       ?: add_call_at(planner, function->op, site, walk);
}

static const char *add_function(struct planner *planner, const struct lock_function *function)
{
	if (function->op == OP_NONE)
		return "shares its code with a function that means something else";

	struct walk walk;

	code_walk(planner->code, function->address, &walk);

	const char *problem = add_walked(planner, function, &walk);

	walk_clear(&walk);
	return problem;
}

static void name_problem(struct plan *plan, const struct lock_function *function,
			 const char *problem)
{
	plan->function = function->name;
	plan->problem = problem;
}

/* Without an init or a destroy, two lives of a lock share a row; no count is off. */
static bool is_dispensable(const struct lock_function *function)
{
	enum op_action action = op_table[function->named_op].action;

	return action == ACTION_INIT || action == ACTION_DESTROY;
}

static bool add_by_exits(struct planner *planner, enum exit_probes exit_probes)
{
	for (size_t i = 0; i < planner->function_count; i++) {
		const struct lock_function *function = &planner->functions[i];

		if (!is_wanted(planner, function) ||
		    (exit_probes == EXIT_PROBES_FEWEST && !op_is_cancellation_point(function->op)))
			continue;

		const char *problem = add_function(planner, function);

		planner->is_done[i] = !problem || is_dispensable(function);
		if (planner->is_done[i])
			continue;
		if (!planner->plan->fallbacks)
			name_problem(planner->plan, function, problem);
		if (exit_probes != EXIT_PROBES_PREFERRED)
			return false;
		planner->plan->fallbacks++;
	}
	return true;
}

static bool add_the_rest(struct planner *planner)
{
	planner->may_use_returns = true;
	for (size_t i = 0; i < planner->function_count; i++) {
		const struct lock_function *function = &planner->functions[i];

		if (!is_wanted(planner, function) || planner->is_done[i])
			continue;

		const char *problem = add_function(planner, function);

		if (problem && !is_dispensable(function)) {
			name_problem(planner->plan, function, problem);
			return false;
		}
	}
	return true;
}

bool plan_make(struct plan *plan, const struct library *library, unsigned int types,
	       enum exit_probes exit_probes)
{
	struct planner planner = {
		.plan = plan,
		.image = library_image(library),
		.types = types,
	};

	*plan = (struct plan){ 0 };
	planner.functions = library_functions(library, &planner.function_count);
	planner.code = planner.image ? code_create(planner.image) : NULL;
	if (!planner.code) {
		plan->function = "its code";
		plan->problem = "cannot be read";
		return false;
	}
	planner.is_done = mem_alloc(planner.function_count, sizeof(bool));

	/* Exits first: a return probe has to know where they are. */
	bool is_whole = add_by_exits(&planner, exit_probes) && add_the_rest(&planner);

	free(planner.is_done);
	code_destroy(planner.code);
	return is_whole;
}

void plan_add_free(struct plan *plan, const struct library *library)
{
	struct planner planner = { .plan = plan, .image = library_image(library) };
	struct lock_function function = { GLIBC_FREE, OP_FREE, OP_FREE,
					  library_free_address(library) };

	if (!function.address)
		return;
	planner.code = code_create(planner.image);
	add_function(&planner, &function);
	code_destroy(planner.code);
}
