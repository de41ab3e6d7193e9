// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/defined_files.h"

#include "base/mem.h"
#include "probe/library.h"

bool defined_files_consider(struct defined_files *files, int fd, const char *path)
{
	struct defined_plan plan;

	if (fd < 0 || file_set_has(&files->seen, fd))
		return false;
	defined_plan_make(&plan, fd, path, files->definitions, files->types);
	if (!plan.has_matches)
		return false;
	/* Only these must never be taken twice, so the set stays small. */
	file_set_add(&files->seen, fd);
	if (plan.count) {
		files->plans = mem_grow(files->plans, files->plan_count, sizeof(plan));
		files->plans[files->plan_count++] = plan;
	} else {
		defined_plan_clear(&plan);
	}
	return true;
}

static void take_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct defined_files *files = context;
	AUTO_CLOSE int fd = file_set_open_new(&files->seen, pid, mapping);

	defined_files_consider(files, fd, mapping->path);
}

void defined_files_consider_mapping(struct defined_files *files, uint32_t pid,
				    const struct mapping *mapping)
{
	if (!mapping)
		process_visit_code_files(pid, take_mapping, files);
	else if (mapping_is_code_file(mapping))
		take_mapping(files, pid, mapping);
}

static void take_file(void *context, int fd, const char *path)
{
	struct defined_files *files = context;
	struct stat status;

	if (fstat(fd, &status))
		return;
	map_put(&files->seen.mappings, status.st_dev, status.st_ino, files);
	defined_files_consider(files, fd, path);
}

void defined_files_consider_command(struct defined_files *files, char *const *argv)
{
	command_visit_files(argv, take_file, files);
}

bool defined_files_plan_for_user(const struct defined_files *files)
{
	for (size_t i = 0; i < files->plan_count; i++) {
		for (size_t at = 0; at < files->plans[i].count; at++) {
			const struct definition *definition = files->plans[i].sites[at].definition;

			if (definition && !definition->is_builtin)
				return true;
		}
	}
	return false;
}

void defined_files_commit(struct defined_files *files)
{
	for (size_t i = 0; i < files->plan_count; i++) {
		for (size_t at = 0; at < files->plans[i].count; at++) {
			files->sites =
				mem_grow(files->sites, files->site_count, sizeof(*files->sites));
			files->sites[files->site_count++] = files->plans[i].sites[at];
		}
		defined_plan_clear(&files->plans[i]);
	}
	free(files->plans);
	files->plans = NULL;
	files->plan_count = 0;
}

void defined_files_clear(struct defined_files *files)
{
	defined_files_commit(files);
	free(files->sites);
	file_set_clear(&files->seen);
}
