// SPDX-License-Identifier: GPL-2.0
/*
 * reloaded LIBRARY...: loads, calls and unloads each in turn, which puts them all at one address.
 * Each is a copy of named.c as a shared library.
 */
#include <dlfcn.h>

#include "sample.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*entry)(void) = library ? dlsym(library, "library_entry") : NULL;

		if (!entry)
			return 1;
		printf("entry%d=%p\n", i, (void *)entry);
		for (int times = 0; times < i; times++)
			entry();
		usleep(50000);
		dlclose(library);
	}
	return 0;
}
