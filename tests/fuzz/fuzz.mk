# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile. `make fuzz` fuzzes the trace readers for FUZZ_SECONDS; with FUZZ_SEED=0
# it takes a new path each time. What it learns is kept in $(FUZZ)/corpus, and an input that fails
# in $(FUZZ)/crash-*: run $(FUZZ)/fuzz_trace on that file to see the failure again.
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 20
FUZZ_SEED ?= 1

FUZZ := $(O)/fuzz
FUZZ_FLAGS := -std=gnu11 -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
# Only what a trace's bytes reach is instrumented. The rest comes from the ordinary build.
FUZZ_SOURCES := tests/fuzz/fuzz_trace.c src/probe/record.c src/symbols/names.c \
	$(wildcard src/base/*.c src/model/*.c src/tracefile/*.c)
FUZZ_OBJECTS := $(FUZZ_SOURCES:%.c=$(FUZZ)/%.o)

.PHONY: fuzz
fuzz: $(FUZZ)/fuzz_trace
	@mkdir -p $(FUZZ)/corpus
	$(Q)$< -max_total_time=$(FUZZ_SECONDS) -seed=$(FUZZ_SEED) -max_len=8192 -timeout=20 \
		-artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus tests/fuzz/seeds 2>$(FUZZ)/log || \
		{ tail -n 80 $(FUZZ)/log; exit 1; }
	@tail -n 1 $(FUZZ)/log

$(FUZZ)/%.o: %.c
	$(call say,FUZZCC,$<)
	@mkdir -p $(@D)
	$(Q)$(FUZZ_CC) $(SPLAT_CPPFLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(FUZZ)/fuzz_trace: $(FUZZ_OBJECTS) $(O)/libsplat.a
	$(call say,LINK,$@)
	$(Q)$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(SPLAT_LIBS)

-include $(wildcard $(FUZZ_OBJECTS:.o=.d))
