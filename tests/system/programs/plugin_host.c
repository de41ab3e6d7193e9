// SPDX-License-Identifier: GPL-2.0
/* plugin_host ARG...: runs the main() of $PLUGIN, so that only loading it shows what it does. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	const char *path = getenv("PLUGIN");
	void *plugin = path ? dlopen(path, RTLD_NOW) : NULL;
	int (*plugin_main)(int, char **) = plugin ? dlsym(plugin, "main") : NULL;

	return plugin_main ? plugin_main(argc, argv) : EXIT_FAILURE;
}
