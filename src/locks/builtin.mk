# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: compiles the built-in definitions in, each file as one string.

DEFINITION_FILES := $(sort $(wildcard src/locks/builtin/*.locks))
OBJECTS += $(O)/obj/builtin_files.o

# The directory changes when a file is removed.
$(O)/builtin_files.c: $(DEFINITION_FILES) src/locks/builtin src/locks/builtin.mk
	$(call say,GEN,$@)
	@mkdir -p $(@D)
	$(Q){ echo '#include "locks/definition_set.h"'; \
		echo 'const struct builtin_file builtin_files[] = {'; \
		for file in $(DEFINITION_FILES); do \
			echo "{ \"$$file\", \"\""; sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$file; echo '},'; \
		done; \
		echo '{ 0 } };'; } >$@

$(O)/obj/builtin_files.o: $(O)/builtin_files.c src/locks/definition_set.h
	@mkdir -p $(@D)
	$(Q)$(CC) $(SPLAT_CPPFLAGS) $(CPPFLAGS) $(SPLAT_CFLAGS) $(CFLAGS) -c -o $@ $<
