# SPDX-License-Identifier: GPL-2.0
VERSION := 1.1.0

include tests/cross/cross.mk

PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
CXXFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# Everything that is built goes here.
O ?= build
Q := $(if $(filter 1,$(V)),,@)
say = $(if $(Q),@printf '  %-6s %s\n' $(1) $(2))

# Each is MODULE:VERSION:PACKAGE: its name for pkg-config, the oldest version that will do, and its
# package in Debian. tests/deps reads these lines.
LIBRARIES += libtracefs:1.6:libtracefs-dev
LIBRARIES += libtraceevent:1.7:libtraceevent-dev
LIBRARIES += libproc2:4.0.2:libproc2-dev
LIBRARIES += libdw:0.188:libdw-dev
LIBRARIES += libelf:0.188:libelf-dev
LIBRARIES += capstone:4.0:libcapstone-dev
LIBRARIES += ncursesw:6.1:libncurses-dev
LIBRARIES += libzstd:1.4:libzstd-dev
LIBRARIES += zlib:1.2:zlib1g-dev
LIBRARIES += json-c:0.15:libjson-c-dev
LIBRARIES += libbpf:1.1:libbpf-dev
MODULES := $(foreach library,$(LIBRARIES),$(firstword $(subst :, ,$(library))))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef \
	-Wvla -Wwrite-strings -Wno-missing-field-initializers $(if $(WERROR),-Werror)
SPLAT_CPPFLAGS = -D_GNU_SOURCE -DSPLAT_VERSION='"$(VERSION)"' -Isrc \
	$(patsubst -I%,-isystem %,$(filter -I%,$(shell $(PKG_CONFIG) --cflags $(MODULES) 2>/dev/null)))
SPLAT_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(SANITIZE)
SPLAT_LIBS = $(shell $(PKG_CONFIG) --libs $(MODULES)) -liberty -lm

SOURCES := $(filter-out src/preload/% src/standalone/% src/cli/main.c %.bpf.c,$(wildcard src/*/*.c src/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(O)/obj/%.o)
PRELOAD_OBJECTS := $(patsubst %.c,$(O)/obj/%.o,$(wildcard src/preload/*.c))
SAMPLES := $(patsubst %,$(O)/%,$(basename $(wildcard sample/*.c sample/*.cc)))
UNITS := $(patsubst tests/unit/%.c,$(O)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(patsubst %.c,$(O)/obj/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

.DEFAULT_GOAL := all
include src/locks/builtin.mk
include src/source/filter/filter.mk
include src/view/html/html.mk

.PHONY: all samples units clean
.SECONDARY: $(UNITS:$(O)/unit/%=$(O)/obj/tests/unit/%.o)

all: $(O)/splat $(O)/libsplat-preload.so samples
samples: $(SAMPLES)
units: $(UNITS)

$(O)/obj/%.o: %.c
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SPLAT_CPPFLAGS) $(CPPFLAGS) $(SPLAT_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(O)/libsplat.a: $(OBJECTS)
$(O)/libunit.a: $(UNIT_HELPERS)
$(O)/%.a:
	@rm -f $@
	$(Q)$(AR) qcs $@ $^

$(O)/splat: $(O)/obj/src/cli/main.o $(OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(CC) $(SPLAT_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SPLAT_LIBS) $(LDLIBS)

# The library runs inside other programs: no sanitizer, it must unwind for cancellation, and its
# functions pass their own frames down, so none may leave by a jump.
$(PRELOAD_OBJECTS): SPLAT_CFLAGS = -std=gnu11 $(WARNINGS) -fPIC -fvisibility=hidden \
	-fasynchronous-unwind-tables -fno-tree-vectorize -fno-optimize-sibling-calls
# Except syscall(), which has to: a raw clone() or vfork() returns on another stack, or twice.
$(O)/obj/src/preload/sandbox.o: SPLAT_CFLAGS += -foptimize-sibling-calls
# Not being linked to libc itself, it asks for no symbol version, and so loads beside any release.
$(O)/libsplat-preload.so: $(PRELOAD_OBJECTS) src/preload/versions.map
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,now,--version-script=src/preload/versions.map \
		-Wl,-Bsymbolic-functions,--entry=visit_entry \
		-o $@ $(PRELOAD_OBJECTS) -nostdlib -Wl,--no-as-needed -l:libpthread.so.0 -l:libdl.so.2 -lgcc

$(O)/sample/%: sample/%.c $(wildcard sample/*.h)
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) -D_GNU_SOURCE -std=gnu11 -pthread $(WARNINGS) -O2 -g -o $@ $<

$(O)/sample/%: sample/%.cc $(wildcard sample/*.h)
	$(call say,CXX,$<)
	@mkdir -p $(@D)
	$(Q)$(CXX) -std=c++17 -pthread -Wall -Wextra -O2 -g -o $@ $<

$(O)/unit/%: $(O)/obj/tests/unit/%.o $(O)/libunit.a $(O)/libsplat.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SPLAT_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SPLAT_LIBS) \
		$(shell $(PKG_CONFIG) --libs check) $(LDLIBS)

clean:
	$(Q)rm -rf $(O)

include src/packaging/packaging.mk
include src/standalone/standalone.mk
include tests/tests.mk
include tests/fuzz/fuzz.mk
include tests/zoo/zoo.mk
include tests/bench/bench.mk

-include $(wildcard $(O)/obj/*/*/*.d $(O)/obj/*/*/*/*.d)
