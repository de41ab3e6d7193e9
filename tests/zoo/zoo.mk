# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: a program for each library's locks, and the tests on those and on
# real servers.

.PHONY: zoo check-zoo check-servers check-servers-short

ZOO_MODULES_wrapped := libuv libcrypto apr-1 sqlite3
ZOO_MODULES_glib := glib-2.0
ZOO_MODULES_jemalloc := jemalloc
ZOO_MODULES_abseil := absl_synchronization
ZOO_MODULES_tbb := tbb
ZOO_MODULES_qt := Qt6Core
ZOO_NATIVE := system wrapped glib jemalloc abseil tbb qt cxx gomp llvm_omp

# $(1) is a list of programs.
zoo_modules = $(foreach name,$(1),$(ZOO_MODULES_$(name)))
zoo_config = $(if $(call zoo_modules,$(2)),$(shell $(PKG_CONFIG) $(1) $(call zoo_modules,$(2))))
zoo_includes = $(patsubst -I%,-isystem %,$(call zoo_config,--cflags-only-I,$(1)))
ZOO_BUILD = $(PROGRAM_FLAGS) -Wno-missing-field-initializers -fPIC $(call zoo_includes,$(@F)) \
	-o $@ $(filter-out %.h,$^) $(call zoo_config,--libs,$(@F))
ZOO_STAGE := $(O)/zoo/rounds.o tests/zoo/rounds.h

$(O)/zoo/rounds.o: tests/zoo/rounds.c tests/zoo/rounds.h sample/sample.h
	@mkdir -p $(@D)
	$(Q)$(CC) $(PROGRAM_FLAGS) -c -o $@ $<

$(O)/zoo/%: tests/zoo/%.c $(ZOO_STAGE)
	$(call say,CC,$<)
	$(Q)$(CC) $(ZOO_BUILD)

$(O)/zoo/%: tests/zoo/%.cc $(ZOO_STAGE)
	$(call say,CXX,$<)
	$(Q)$(CXX) -std=c++20 $(ZOO_BUILD) $(if $(filter cxx,$*),-lboost_thread)

$(O)/zoo/gomp $(O)/zoo/llvm_omp: tests/zoo/openmp.c $(ZOO_STAGE)
	$(call say,CC,$@)
	$(Q)$(if $(filter gomp,$(@F)),gcc,clang) -fopenmp $(ZOO_BUILD)

# Cargo writes beside its manifest, and takes parking_lot from Debian's packages.
$(O)/zoo/rust: tests/zoo/rust.rs tests/zoo/Cargo.toml
	$(call say,RUST,$<)
	@mkdir -p $@.d && cp $^ $@.d
	$(Q)cd $@.d && MAKEFLAGS= cargo build --quiet --offline --release \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"'
	@cp $@.d/target/release/rust $@

$(O)/zoo/Monitors.class: tests/zoo/Monitors.java
	$(call say,JAVAC,$<)
	$(Q)javac -d $(@D) $<

zoo: $(addprefix $(O)/zoo/,$(ZOO_NATIVE) rust Monitors.class)

check-zoo: all zoo
	$(Q)SPLAT_BUILD=$(O) tests/run zoo

$(O)/servers/memcached:
	$(call say,BUILD,$@)
	$(Q)tests/servers/build-memcached $(@D)

check-servers: packages all $(O)/bench/cache_client
	$(Q)$(MAKE) --no-print-directory $(O)/servers/memcached
	$(Q)SPLAT_BUILD=$(O) tests/run servers

check-servers-short: all
	$(Q)SPLAT_BUILD=$(O) tests/run servers-short
