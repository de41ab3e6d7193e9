// SPDX-License-Identifier: GPL-2.0
/* Reads any bytes as a file of definitions and as both options, and looks names up in the result.
 */
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "locks/definitions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct definitions *definitions = definitions_create();
	AUTO_FREE char *text = mem_or_exit(strndup((const char *)data, MIN(size, 200)));
	const char *const functions[] = { NULL, "std::mutex::lock", "g_mutex_lock", text };
	unsigned int kinds = DEFINED(DEFINITION_KINDS) - 1;

	log_set_level(LOG_SILENT);
	definitions_add_text(definitions, "input", (const char *)data, size);
	definitions_add_wrapper(definitions, text);
	definitions_add_lock_function(definitions, text);
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		/* A C function's name is not mangled, so the filter must let it through. */
		if (definitions_find(definitions, kinds, functions[i], "/lib/a.so") &&
		    !definitions_may_match(definitions, kinds, functions[i] ?: "", "/lib/a.so"))
			abort();
	}
	definitions_report_unmatched(definitions);
	definitions_destroy(definitions);
	return 0;
}
