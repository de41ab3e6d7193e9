# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: everything that runs or checks splat.

.PHONY: deps libraries demo programs sanitized check check-guest lint lint-format lint-tidy lint-shell

.PHONY: packages
# Beside goals that only build or install splat, deps leaves out what the tests need.
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
MANUAL_GOALS := doc install deb
BUILD_GOALS := all demo samples static $(MANUAL_GOALS)
packages:
	$(Q)tests/deps install $(if $(OTHER_GOALS),$(if $(filter-out $(BUILD_GOALS),$(OTHER_GOALS)),, \
		$(if $(filter $(MANUAL_GOALS),$(OTHER_GOALS)),manual,build)))
deps: packages
	@:

# make updates its makefiles before it looks at any goal, so this puts deps first even with -j.
# It does so in a dry run too, hence the test for -n.
ifeq ($(filter deps,$(MAKECMDGOALS))$(findstring n,$(firstword -$(MAKEFLAGS))),deps)
tests/tests.mk: | packages
endif

libraries:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' tests/deps check
$(OBJECTS) $(O)/obj/src/cli/main.o: | libraries

demo: $(O)/splat $(O)/libsplat-preload.so $(O)/sample/bank
	$(O)/splat top --quiet --analyze -- $(O)/sample/bank

# Programs that only tests need, and samples built in other ways: $(O)/programs/NAME[.VARIANT].
PROGRAM_DIRS := tests/system/programs sample
PROGRAM_HEADERS := $(wildcard $(PROGRAM_DIRS:%=%/*.h))
PROGRAM_FLAGS = -D_GNU_SOURCE -Isample -pthread -Wall -Wextra $(if $(WERROR),-Werror) -O2 -g

# The package that links /usr/include/asm for -m32 cannot be installed beside a cross compiler.
M32_HEADERS := -idirafter /usr/include/x86_64-linux-gnu

PROTECT_BRANCHES = $(PROTECT_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))))
PROTECT_x86_64 := -fcf-protection=full
PROTECT_aarch64 := -mbranch-protection=standard

# $(1) is the variant, $(2) the source's ending, $(3) the compiler with its flags.
define program_rule
$(O)/programs/%$(1): $(dir)/%.$(2) $(PROGRAM_HEADERS)
	$$(call say,CC,$$@)
	@mkdir -p $$(@D)
	$$(Q)$(3) -o $$@ $$<

endef

define program_rules
$(call program_rule,,c,$$(CC) $$(PROGRAM_FLAGS))
$(call program_rule,,cc,$$(CXX) -std=c++17 $$(PROGRAM_FLAGS))
$(call program_rule,,rs,MAKEFLAGS= rustc -O -g)
$(call program_rule,,go,GOCACHE=$$(abspath $$(O))/go-cache go build)
$(call program_rule,.so,c,$$(CC) $$(PROGRAM_FLAGS) -shared -fPIC)
$(call program_rule,.static,c,$$(CC) $$(PROGRAM_FLAGS) -static)
$(call program_rule,.cet,c,$$(CC) $$(PROGRAM_FLAGS) $$(PROTECT_BRANCHES))
$(call program_rule,.nopie,c,$$(CC) $$(PROGRAM_FLAGS) -no-pie)
$(call program_rule,.noplt,c,$$(CC) $$(PROGRAM_FLAGS) -fno-plt -z now -z relro)
$(call program_rule,.bare,c,$$(CC) $$(PROGRAM_FLAGS) -g0 -fno-asynchronous-unwind-tables)
$(call program_rule,.stripped,c,$$(CC) $$(PROGRAM_FLAGS) -s -rdynamic)
$(call program_rule,.framed,c,$$(CC) $$(PROGRAM_FLAGS) -fno-omit-frame-pointer)
$(call program_rule,.plain,c,$$(CC) $$(PROGRAM_FLAGS) -O0)
$(call program_rule,.plain,cc,$$(CXX) -std=c++17 $$(PROGRAM_FLAGS) -O0)
$(call program_rule,.openmp,cc,$$(CXX) -std=c++20 $$(PROGRAM_FLAGS) -O1 -fopenmp)
$(call program_rule,.m32,c,$$(CC) $$(PROGRAM_FLAGS) -m32 -Wno-psabi $$(M32_HEADERS))
$(call program_rule,.musl,c,musl-gcc $$(PROGRAM_FLAGS))
endef

$(foreach dir,$(PROGRAM_DIRS),$(eval $(program_rules)))
$(O)/programs/cet_libpthread.so: PROGRAM_FLAGS += -fcf-protection=full -Wl,-soname,libpthread.so.0

# Guests have no compiler: they get every program, and each variant that a test asks for by name.
PROGRAM_SOURCES := $(wildcard $(addprefix tests/system/programs/*.,c cc rs go))
VARIANTS = $(shell grep -sohE '(program|check_paths) [a-z0-9_]+\.[a-z0-9]+' tests/*/*.bats | \
	cut -d' ' -f2)
PLAIN_PROGRAMS = $(basename $(notdir $(shell grep -lw main $(PROGRAM_SOURCES))))
# For another CPU there are only gcc and g++.
NATIVE_PROGRAMS = %.m32 %.musl cet_% $(basename $(notdir \
	$(filter %.rs %.go,$(PROGRAM_SOURCES))))
programs: $(addprefix $(O)/programs/,$(filter-out $(if $(CROSS),$(NATIVE_PROGRAMS)), \
	$(sort $(PLAIN_PROGRAMS) $(VARIANTS))))

sanitized:
	$(Q)$(MAKE) --no-print-directory O=$(O)/asan CFLAGS='-O1 -g' \
		SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all' \
		$(O)/asan/splat $(O)/asan/libsplat-preload.so units

check: all units programs
	$(Q)SPLAT_BUILD=$(O) tests/run units system

.PHONY: check-asan
check-asan: all programs sanitized
	$(Q)SPLAT_BUILD=$(O) tests/run asan

.PHONY: check-guest-short
check-guest-short: all programs
	$(Q)SPLAT_BUILD=$(O) tests/run guest-short

check-guest: all programs
	$(Q)SPLAT_BUILD=$(O) SPLAT_ARCH=$(if $(CROSS),$(ARCH)) tests/run guest

.PHONY: check-filter
check-filter: all programs
	$(Q)SPLAT_BUILD=$(O) tests/run unfiltered large

.PHONY: cross-builds check-cross check-libcs short-guest-programs
short-guest-programs: all $(addprefix $(O)/programs/,mutex_paths futex_kinds in_handler hold_sleep.cet)
cross-builds:
	$(Q)$(foreach arch,arm64 ppc64le,$(MAKE) --no-print-directory ARCH=$(arch) \
		short-guest-programs &&) true
check-cross: cross-builds
	$(Q)tests/run cross

check-libcs: all
	$(Q)SPLAT_BUILD=$(O) tests/run libcs

.PHONY: check-static check-elsewhere
check-static: all static
	$(Q)SPLAT_BUILD=$(O) tests/run static

check-elsewhere: all static
	$(Q)SPLAT_BUILD=$(O) tests/run static static-elsewhere build-elsewhere

LINT_FILES = $(shell find src sample tests -name '*.[ch]' -o -name '*.cc')
LINT_SCRIPTS = $(sort $(shell grep -rlE '^.!/bin/(ba)?sh' .ci src tests Documentation; \
	find src tests Documentation -name '*.bash' -o -name '*.bats' -o -name '*.sh'))
# How far the analyser follows each function. At its own default, 225000, the lint takes 5 times as long.
TIDY_NODES ?= 15000
# $(1) is a pattern for the files, $(2) the language and any flags, $(3) the files to leave out.
tidy = printf '%s\n' $(filter-out $(3),$(filter $(1),$(LINT_FILES))) | xargs -P "$$(nproc)" -I{} \
	clang-tidy --quiet {} -- -std=$(2) -fno-caret-diagnostics $(SPLAT_CPPFLAGS) -Isample \
	$(STANDALONE_CPPFLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

lint: lint-format lint-tidy lint-shell

lint-format:
	$(call say,FORMAT,'')
	$(Q)clang-format --dry-run --Werror $(LINT_FILES)

lint-tidy: libraries $(O)/built_in_terminals.inc
	$(call say,TIDY,'')
	$(Q)$(call tidy,%.c,gnu11,%.bpf.c tests/zoo/%)
	$(Q)$(call tidy,%.cc,c++17,tests/zoo/%)
	$(Q)$(call tidy,tests/zoo/%.c,gnu11 -fopenmp $(call zoo_includes,$(ZOO_NATIVE)))
	$(Q)$(call tidy,tests/zoo/%.cc,c++20 -fPIC $(call zoo_includes,$(ZOO_NATIVE)))
	$(Q)clang-tidy --quiet $(filter %.bpf.c,$(LINT_FILES)) -- $(BPF_FLAGS) -fno-caret-diagnostics

lint-shell:
	$(call say,SHELL,'')
	$(Q)shellcheck --external-sources --source-path=SCRIPTDIR $(LINT_SCRIPTS)
