// SPDX-License-Identifier: GPL-2.0
/* scan_definitions PID: times what an attach does for the built-in definitions. */
#include <stdlib.h>

#include "source/uprobe/defined_files.h"

int main(int argc, char **argv)
{
	struct defined_files files = { NULL, LOCK_TYPES_DEFAULT };
	uint64_t began_ns = clock_now_ns();

	if (argc != 2)
		return EXIT_FAILURE;
	defined_files_consider_mapping(&files, (uint32_t)strtoul(argv[1], NULL, 10), NULL);
	printf("ms=%.1f\n", (double)(clock_now_ns() - began_ns) / NS_PER_MS);

	bool has_scanned = files.seen.mappings.count;

	defined_files_clear(&files);
	return has_scanned ? EXIT_SUCCESS : EXIT_FAILURE;
}
