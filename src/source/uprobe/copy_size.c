// SPDX-License-Identifier: GPL-2.0
#include "source/uprobe/copy_size.h"

#include "base/mem.h"
#include "probe/library.h"
#include "source/stream/mapped_files.h"

struct search {
	struct names *names;
	struct file_set seen;
	uint32_t bytes;
};

static void take_mapping(void *context, uint32_t tid, const struct mapping *mapping)
{
	struct search *search = context;
	AUTO_CLOSE int fd = file_set_open_new(&search->seen, tid, mapping);

	if (fd >= 0)
		search->bytes =
			spaces_wrapper_bytes(search->names, fd, mapping->path, search->bytes);
}

static void take_file(void *context, int fd, const char *path)
{
	struct search *search = context;

	search->bytes = spaces_wrapper_bytes(search->names, fd, path, search->bytes);
}

uint32_t copy_size_bytes(const struct recorder *recorder)
{
	const struct targets *targets = &recorder->targets;
	struct search search = { recorder->producer.stream->names };

	if (targets->is_system)
		return 0;
	search.bytes = definitions_user_stack_bytes(names_definitions(search.names));
	if (targets->command_pid)
		command_visit_files(recorder->config.target.command_argv, take_file, &search);
	for (size_t i = 0; i < targets->count; i++) {
		/* Until it runs its program, the command is a copy of splat. */
		if (targets->choices[i].pid != targets->command_pid)
			process_visit_code_files(targets->choices[i].pid, take_mapping, &search);
	}
	file_set_clear(&search.seen);
	log_debug("the probes copy %u bytes of stack", search.bytes);
	return search.bytes;
}
