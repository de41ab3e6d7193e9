# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: compiles the filter's BPF programs, and embeds them through a header.

CLANG ?= clang
BPFTOOL ?= $(firstword $(shell PATH=$$PATH:/usr/sbin command -v bpftool) bpftool)

# The headers that it needs are the same for every CPU, so a cross build uses this machine's too.
BPF_FLAGS = -target bpf -mcpu=v3 -std=gnu11 -Isrc \
	-DBPF_FOR_$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))) \
	$(addprefix -idirafter ,$(shell $(CLANG) -E -v - </dev/null 2>&1 | grep '^ /[^ ]*$$'))
SPLAT_CPPFLAGS += -isystem $(O)/include

$(O)/obj/filter.bpf.o: src/source/filter/filter.bpf.c src/source/filter/protocol.h \
		src/arch/pt_regs.bpf.h | libraries
	$(call say,BPF,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_FLAGS) -Wall -Wextra $(if $(WERROR),-Werror) -O2 -g \
		-ffile-prefix-map=$(CURDIR)=. -c -o $@ $<

# Linking drops the DWARF, and keeps the BTF that was made from it.
$(O)/include/filter.skel.h: $(O)/obj/filter.bpf.o
	$(call say,GEN,$@)
	@mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen object $(O)/obj/filter.linked.o $<
	$(Q){ echo '/* NOLINTBEGIN */' && $(BPFTOOL) gen skeleton $(O)/obj/filter.linked.o name splat_bpf && \
		echo '/* NOLINTEND */'; } >$@.new
	$(Q)mv $@.new $@

$(O)/obj/src/source/filter/filter.o lint-tidy: $(O)/include/filter.skel.h
