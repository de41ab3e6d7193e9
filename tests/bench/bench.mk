# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: make bench [BENCH="SECTION..."] [BENCH_SCALE=0.1]

.PHONY: bench bench-programs

BENCH_PROGRAMS := $(patsubst tests/bench/programs/%.c,$(O)/bench/%,$(wildcard tests/bench/programs/*.c))

$(O)/bench/%: tests/bench/programs/%.c sample/sample.h
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(CC) $(PROGRAM_FLAGS) -o $@ $<

$(O)/bench/clock_only: PROGRAM_FLAGS += -Isrc -shared -fPIC

# These call splat's own code, built as it is for splat.
$(O)/bench/drive_model $(O)/bench/scan_definitions: $(O)/bench/%: \
		$(O)/obj/tests/bench/programs/%.o $(O)/libsplat.a
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(CC) $(SPLAT_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SPLAT_LIBS) $(LDLIBS)

bench-programs: $(BENCH_PROGRAMS) $(O)/programs/stuck

bench: all bench-programs zoo
	$(Q)SPLAT_BUILD=$(O) BENCH_SCALE=$(BENCH_SCALE) tests/bench/run $(BENCH)

-include $(wildcard $(O)/obj/tests/bench/programs/*.d)
