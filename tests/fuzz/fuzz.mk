# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile. `make fuzz` fuzzes the trace readers for FUZZ_SECONDS, and the reader of
# definitions for a quarter of that. With FUZZ_SEED=0 it takes a new path each time. What it learns
# is kept in $(FUZZ)/corpus, and an input that fails in $(FUZZ)/crash-*: run the fuzzer that failed
# on that file to see the failure again.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 20
FUZZ_SEED ?= 1

FUZZ := $(O)/fuzz
FUZZ_FLAGS := -std=gnu11 -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
# Only what the input reaches is instrumented. The rest comes from the ordinary build.
FUZZ_SOURCES := src/probe/record.c src/symbols/names.c \
	$(wildcard src/base/*.c src/locks/*.c src/model/*.c src/tracefile/*.c)
FUZZ_OBJECTS := $(FUZZ_SOURCES:%.c=$(FUZZ)/%.o)
.SECONDARY: $(FUZZ_OBJECTS) $(patsubst %.c,$(FUZZ)/%.o,$(wildcard tests/fuzz/*.c))

# $(1) is the fuzzer, $(2) its seconds, $(3) its seeds.
define run_fuzzer
	@mkdir -p $(FUZZ)/corpus/$(1)
	$(Q)$(FUZZ)/fuzz_$(1) -max_total_time=$(2) -seed=$(FUZZ_SEED) -max_len=8192 -timeout=20 \
		-artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus/$(1) $(3) 2>$(FUZZ)/log || \
		{ tail -n 80 $(FUZZ)/log; exit 1; }
	@tail -n 1 $(FUZZ)/log
endef

.PHONY: fuzz
fuzz: $(FUZZ)/fuzz_trace $(FUZZ)/fuzz_definitions
	$(call run_fuzzer,trace,$(FUZZ_SECONDS),tests/fuzz/seeds)
	$(call run_fuzzer,definitions,$$(($(FUZZ_SECONDS) / 4 + 1)),src/locks/builtin)

$(FUZZ)/%.o: %.c
	$(call say,FUZZCC,$<)
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(SPLAT_CPPFLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ)/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZ_OBJECTS) $(O)/libsplat.a
	$(call say,LINK,$@)
	$(Q)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(SPLAT_LIBS)

-include $(wildcard $(FUZZ_OBJECTS:.o=.d) $(FUZZ)/tests/fuzz/*.d)
