# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: "make static" builds splat as one file that needs no other.

.PHONY: static
static: $(O)/splat-static

STANDALONE_SOURCES := $(wildcard src/standalone/*.c)
STANDALONE_OBJECTS := $(STANDALONE_SOURCES:%.c=$(O)/obj/%.o)
STANDALONE_CPPFLAGS = -I$(O) -DPRELOAD_FILE='"$(O)/libsplat-preload.so"' \
	-DMULTIARCH='"$(shell $(CC) -dumpmachine | sed 's/-.*//')-linux-gnu"'
# The first of each family also serves for its other members.
TERMINALS := xterm-256color xterm screen-256color screen tmux-256color linux vt100 vt220
WRAPPED = $(shell sed -n 's/^WRAP(\(.*\));/\1/p' $(STANDALONE_SOURCES))
SYSTEMD_FUNCTIONS := sd_session_get_seat \
	$(addprefix sd_pid_get_,machine_name owner_uid session slice unit user_unit)

$(O)/built_in_terminals.inc: src/standalone/standalone.mk
	$(call say,GEN,$@)
	@mkdir -p $(@D)
	$(Q)for name in $(TERMINALS); do \
		description=$$(infocmp -0 -q -Q2 $$name) || exit; \
		echo "{ \"$$name\", \"$$description\" },"; \
	done >$@.new
	@mv $@.new $@

$(STANDALONE_OBJECTS): SPLAT_CPPFLAGS += $(STANDALONE_CPPFLAGS)
$(STANDALONE_OBJECTS): | libraries
$(O)/obj/src/standalone/terminfo.o: $(O)/built_in_terminals.inc
$(O)/obj/src/standalone/preload_copy.o: $(O)/libsplat-preload.so

$(O)/splat-static: $(O)/obj/src/cli/main.o $(OBJECTS) $(STANDALONE_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(SPLAT_CFLAGS) $(CFLAGS) $(LDFLAGS) -static -s -o $@ $^ $(WRAPPED:%=-Wl,--wrap=%) \
		$(SYSTEMD_FUNCTIONS:%=-Wl,--defsym=%=lack_systemd) -Wl,--start-group \
		$(shell $(PKG_CONFIG) --static --libs $(MODULES)) $(SPLAT_LIBS) -Wl,--end-group $(LDLIBS)
