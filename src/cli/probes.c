// SPDX-License-Identifier: GPL-2.0
#include "cli/probes.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/text.h"
#include "probe/group.h"
#include "probe/kernel.h"
#include "probe/plan.h"

#define LASTING_GROUP "splat"

struct libraries {
	struct library **items;
	size_t count;
};

static void libraries_clear(struct libraries *libraries)
{
	for (size_t i = 0; i < libraries->count; i++)
		library_destroy(libraries->items[i]);
	free(libraries->items);
}

static void libraries_add(struct libraries *libraries, struct library *library)
{
	libraries->items = mem_grow(libraries->items, libraries->count, sizeof(struct library *));
	libraries->items[libraries->count++] = library;
}

static int open_named(struct libraries *libraries, const char *const *paths, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct library *library = library_open(paths[i]);

		if (!library)
			return log_error(-errno, "cannot open %s: %m; check --lib", paths[i]);
		libraries_add(libraries, library);
		if (library_kind(library) != LIBRARY_GLIBC)
			return library_kind_report(library_kind(library), paths[i]);
	}
	return 0;
}

static int open_default(struct libraries *libraries)
{
	struct library *library = library_open_default();

	if (!library)
		return log_error(-ENOENT,
				 "cannot find glibc's lock functions; name them with --lib");
	libraries_add(libraries, library);
	return 0;
}

static void cleanup_list(struct defined_probe **probes)
{
	group_list_free(*probes);
}

static int read_list(struct defined_probe **probes)
{
	const struct obstacle *obstacle = kernel_uprobe_obstacle();

	*probes = group_list(LASTING_GROUP);
	if (*probes)
		return 0;
	if (obstacle)
		return log_error(obstacle->error, "%s; %s", obstacle->cause, obstacle->fix);
	return log_error(-EIO, "cannot read the list of uprobes: %m; run 'splat doctor'");
}

/* Which operations are probed, and which of them with a return probe. */
struct usage {
	bool is_probed[OP_COUNT];
	bool has_return[OP_COUNT];
};

static void usage_add(struct usage *usage, enum op op, enum probe_role role)
{
	if (op >= OP_COUNT)
		return;
	usage->is_probed[op] |= role == ROLE_CALL || role == ROLE_RETURN;
	usage->has_return[op] |= role == ROLE_RETURN;
}

static void usage_add_library(struct usage *usage, const struct library *library,
			      const struct probe_request *request)
{
	CLEANUP(plan_clear) struct plan plan = { 0 };

	if (!plan_make(&plan, library, request->types, request->exit_probes))
		return;
	for (size_t i = 0; i < plan.count; i++)
		usage_add(usage, plan.sites[i].op, plan.sites[i].role);
}

static int check_unmixed(const struct defined_probe *probes, const struct probe_request *request)
{
	struct usage defined = { 0 }, wanted = { 0 };

	for (; probes->place; probes++)
		usage_add(&defined, probe_op(probes->id), probe_role(probes->id));
	for (size_t i = 0; i < request->library_count; i++)
		usage_add_library(&wanted, request->libraries[i], request);
	for (enum op op = OP_NONE; op < OP_COUNT; op++) {
		if (defined.is_probed[op] && wanted.is_probed[op] &&
		    defined.has_return[op] != wanted.has_return[op])
			return log_error(
				-EEXIST,
				"the group '" LASTING_GROUP
				"' has %s probes, and with both kinds each return would come twice; run 'splat probes remove' first",
				defined.has_return[op] ? "return" : "exit");
	}
	return 0;
}

static void print_next_steps(void)
{
	printf("The probes are in the group '" LASTING_GROUP
	       "', and cost nothing until they are recorded:\n"
	       "  perf record -e '" LASTING_GROUP ":*' -- COMMAND\n"
	       "  trace-cmd record -e " LASTING_GROUP
	       " COMMAND     (slows every process that uses the library)\n"
	       "To tell exactly which calls had to wait, add to either:\n"
	       "  -e syscalls:sys_enter_futex -e syscalls:sys_exit_futex\n"
	       "Then run 'splat report' on the file, and at last 'splat probes remove'.\n");
}

static int define(const struct probe_request *request)
{
	CLEANUP(cleanup_list) struct defined_probe *before = NULL;
	struct probe_group group = { LASTING_GROUP };
	int error = session_mount_tracefs() ?: read_list(&before) ?: check_unmixed(before, request);

	if (error)
		return error;
	error = group_define(&group, request);
	if (error && !before->place)
		group_remove(LASTING_GROUP);
	return error;
}

int probes_add(const char *const *libs, size_t lib_count, unsigned int types,
	       enum exit_probes exit_probes)
{
	CLEANUP(libraries_clear) struct libraries libraries = { 0 };
	int error = lib_count ? open_named(&libraries, libs, lib_count) : open_default(&libraries);

	if (error)
		return error;
	error = define(&(struct probe_request){
		.libraries = libraries.items,
		.library_count = libraries.count,
		.types = types,
		.exit_probes = group_limit_returns(exit_probes),
		.is_lasting = true,
	});
	if (!error)
		print_next_steps();
	return error;
}

static void print_probe(FILE *out, const struct defined_probe *probe)
{
	static const char *const role_names[] = {
		[ROLE_CALL] = "call",	 [ROLE_RETURN] = "return",	     [ROLE_EXIT] = "exit",
		[ROLE_SPIN_TRY] = "try", [ROLE_SHARED_EXIT] = "shared exit",
	};
	enum op op = probe_op(probe->id);
	enum probe_role role = probe_role(probe->id);
	char place[4096];

	fprintf(out, "%-20s %-12s %s\n", op != OP_NONE && op < OP_COUNT ? op_table[op].name : "-",
		role < ARRAY_SIZE(role_names) ? role_names[role] : "-",
		text_printable(place, sizeof(place), probe->place));
}

int probes_list(FILE *out)
{
	CLEANUP(cleanup_list) struct defined_probe *probes = NULL;
	int error = session_mount_tracefs() ?: read_list(&probes);

	if (error)
		return error;
	if (!probes->place)
		log_notice("there are no lasting probes; 'splat probes add' defines them");
	for (const struct defined_probe *probe = probes; probe->place; probe++)
		print_probe(out, probe);
	return 0;
}

int probes_remove(void)
{
	int error = session_mount_tracefs();

	if (error)
		return error;
	error = group_remove(LASTING_GROUP);
	if (error == -EBUSY)
		return log_error(error, "the probes in the group '" LASTING_GROUP
					"' are being recorded; stop perf or trace-cmd first");
	if (error)
		return log_error(error,
				 "cannot remove the group '" LASTING_GROUP
				 "': %s; run 'splat doctor'",
				 strerror(-error));
	return 0;
}
