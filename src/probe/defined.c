// SPDX-License-Identifier: GPL-2.0
#include "probe/defined.h"

#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/site.h"
#include "symbols/demangle.h"

/* A pattern that matches more than this in one file was hardly meant for all of them. */
#define MAX_FUNCTIONS 256

struct planner {
	struct defined_plan *plan;
	struct image *image;
	/* Made at first need: most files have no such function. */
	struct code *code;
	const char *path;
	struct definitions *definitions;
	unsigned int types;
	/* The entries that have been dealt with. A function may have several names. */
	struct addresses entries;
	/* The sections with an acquire or a release that cannot be probed. */
	struct addresses spoilt;
};

static void add_site(struct planner *planner, uint64_t address, const struct definition *definition,
		     bool is_exit)
{
	struct defined_plan *plan = planner->plan;
	struct defined_site site = { image_file_offset(planner->image, address),
				     is_exit ? NULL : definition, definition };

	for (size_t i = 0; i < plan->count; i++) {
		if (plan->sites[i].file_offset == site.file_offset &&
		    !plan->sites[i].definition == is_exit) {
			/* An exit that functions share stays, whatever becomes of one of them. */
			if (is_exit && plan->sites[i].owner != definition)
				plan->sites[i].owner = NULL;
			return;
		}
	}
	plan->sites = mem_grow(plan->sites, plan->count, sizeof(site));
	plan->sites[plan->count++] = site;
}

/* The compiler's copies of a function end in ".isra.0" and the like. These two keep its arguments.
 */
static bool keeps_arguments(const char *symbol)
{
	const char *suffix = strrchr(symbol, '$') ? NULL : strchr(symbol, '.');

	return !suffix || suffix[1] == '.' || !strncmp(suffix, ".llvm.", strlen(".llvm.")) ||
	       !strncmp(suffix, ".lto_priv.", strlen(".lto_priv."));
}

/* Moves `entry` to the one other function that this one jumps to. */
static const char *follow_jump(struct code *code, uint64_t *entry)
{
	CLEANUP(walk_clear) struct walk walk = { 0 };

	code_walk(code, *entry, &walk);
	for (size_t i = 0; !walk.doubt && walk.functions.count == 2 && i < walk.targets.count;
	     i++) {
		uint64_t into = walk.targets.items[i] - walk.functions.items[1];

		/* A local entry is two instructions in. */
		if (!into || (code_arch(code)->local_entry && into == 2 * sizeof(uint32_t))) {
			*entry = walk.targets.items[i];
			return NULL;
		}
	}
	return "does not leave by a jump to one other function";
}

/* Returns why the function cannot be probed, in words to follow its name; or NULL. */
static const char *plan_function(struct planner *planner, const struct definition *definition,
				 uint64_t entry)
{
	CLEANUP(walk_clear) struct walk walk = { 0 };
	bool needs_exits = definition->kind != DEFINE_RELEASE;
	const char *problem =
		definition->is_behind_jump ? follow_jump(planner->code, &entry) : NULL;
	unsigned int last_argument = MAX(definition->argument, definition->unless_argument);
	uint64_t site;

	if (problem)
		return problem;
	code_walk(planner->code, entry, &walk);
	if (needs_exits && (walk.doubt || !walk.exits.count))
		return walk.doubt ?: "never returns";
	problem = site_for_call(planner->code, &walk, MAX(last_argument, 1U), &site);
	if (problem)
		return problem;
	if (needs_exits && addresses_have(&walk.exits, site))
		return "does nothing but return";
	add_site(planner, site, definition, false);
	for (size_t i = 0; needs_exits && i < walk.exits.count; i++)
		add_site(planner, walk.exits.items[i], definition, true);
	return NULL;
}

static const char *plan_symbol(struct planner *planner, const struct image_symbol *symbol,
			       const struct definition *definition)
{
	if (!keeps_arguments(symbol->name))
		return "has a copy whose arguments the compiler has changed";
	if (image_has_section(planner->image, ".gopclntab"))
		return "is in a Go program, whose stacks move";
	if (planner->entries.count > MAX_FUNCTIONS)
		return "comes after too many others that match";
	planner->code = planner->code ?: code_create(planner->image);
	if (!planner->code)
		return "cannot be read";
	code_follow_own_stubs(planner->code);
	return plan_function(planner, definition, symbol->entry);
}

static void take_symbol(void *context, const struct image_symbol *symbol)
{
	struct planner *planner = context;

	/* A ".cold" symbol is a part of a function, and no call begins there. */
	if (!definitions_may_match(planner->definitions, DEFINED_PROBES, symbol->name,
				   planner->path) ||
	    strstr(symbol->name, ".cold") || addresses_have(&planner->entries, symbol->entry) ||
	    planner->entries.count > MAX_FUNCTIONS)
		return;

	AUTO_FREE char *name = demangle_symbol(symbol->name);
	const struct definition *definition =
		definitions_find(planner->definitions, DEFINED_PROBES, name, planner->path);

	if (!definition || !(planner->types & LOCK_TYPE_BIT(definition->type)))
		return;
	addresses_add(&planner->entries, symbol->entry);

	const char *problem = plan_symbol(planner, symbol, definition);

	if (problem && definition->kind != DEFINE_SLOW)
		addresses_add(&planner->spoilt, (uintptr_t)definition->section);
	if (problem)
		log_notice(
			"%s: %s %s, so it is left alone, and %s", planner->path, name, problem,
			definition->kind == DEFINE_SLOW
				? "its waits are seen only while they sleep"
				: "its lock is not counted as such; name a function that it calls, or that calls it");
}

/* Half of a lock's functions would give releases with no acquisition, or holds that never end. */
static void drop_spoilt_locks(const struct planner *planner)
{
	struct defined_plan *plan = planner->plan;
	size_t kept = 0;

	for (size_t i = 0; i < plan->count; i++) {
		const struct definition *owner = plan->sites[i].owner;

		if (!owner || owner->kind == DEFINE_SLOW ||
		    !addresses_have(&planner->spoilt, (uintptr_t)owner->section))
			plan->sites[kept++] = plan->sites[i];
	}
	plan->count = kept;
}

void defined_plan_make(struct defined_plan *plan, int fd, const char *path,
		       struct definitions *definitions, unsigned int types)
{
	struct planner planner = { plan, image_create(fd), .path = path, .definitions = definitions,
				   .types = types };

	*plan = (struct defined_plan){ .fd = -1 };
	if (planner.image && !planner.image->is_foreign)
		image_visit_symbols(planner.image, take_symbol, &planner);
	drop_spoilt_locks(&planner);
	plan->has_matches = planner.entries.count;
	if (plan->count) {
		plan->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		plan->path = mem_strdup(path);
	}
	free(planner.entries.items);
	free(planner.spoilt.items);
	code_destroy(planner.code);
	image_destroy(planner.image);
}

void defined_plan_clear(struct defined_plan *plan)
{
	cleanup_fd(&plan->fd);
	free(plan->path);
	free(plan->sites);
	*plan = (struct defined_plan){ .fd = -1 };
}

char *defined_site_format(const struct defined_site *site, uint32_t number)
{
	const struct definition *definition = site->definition;
	const char *const *arguments = arch_host->fetch.arguments;
	unsigned int lock = definition ? definition->argument : 0;
	unsigned int unless = definition ? definition->unless_argument : 0;

	return mem_printf("site=\\%u:u32 value=%s:x64 sp=%s:x64 unless=%s:x64", number,
			  lock ? arguments[lock - 1] : arch_host->fetch.result, arch_host->fetch.sp,
			  unless ? arguments[unless - 1] : "\\0");
}
