// SPDX-License-Identifier: GPL-2.0
/* Descriptions of the common terminals, for a machine that has none. */
#include <curses.h>
#include <string.h>

#include "base/mem.h"
#include "standalone/wrap.h"

WRAP(newterm);

static const struct built_in_terminal {
	const char *name;
	/* In the form that ncurses takes from $TERMINFO. */
	const char *description;
} terminals[] = {
#include <built_in_terminals.inc>
};

/* The one with this name, or else the first of its family, as xterm-256color is for xterm-kitty. */
static const struct built_in_terminal *find_terminal(const char *name)
{
	const struct built_in_terminal *relative = NULL;
	size_t length = strcspn(name, "-.");

	for (const struct built_in_terminal *at = terminals; at < terminals + ARRAY_SIZE(terminals);
	     at++) {
		if (!strcmp(at->name, name))
			return at;
		if (!relative && strcspn(at->name, "-") == length &&
		    !strncmp(at->name, name, length))
			relative = at;
	}
	return relative;
}

SCREEN *wrap_newterm(const char *name, FILE *out, FILE *in)
{
	SCREEN *screen = real_newterm(name, out, in);
	const struct built_in_terminal *terminal = find_terminal(name ?: getenv("TERM") ?: "");

	if (screen || !terminal)
		return screen;

	/* Actions inherit the environment, so it is put back. */
	AUTO_FREE char *saved = getenv("TERMINFO") ? mem_strdup(getenv("TERMINFO")) : NULL;

	setenv("TERMINFO", terminal->description, 1);
	screen = real_newterm(terminal->name, out, in);
	if (saved)
		setenv("TERMINFO", saved, 1);
	else
		unsetenv("TERMINFO");
	return screen;
}
