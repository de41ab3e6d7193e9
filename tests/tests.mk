# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: everything that runs or checks splat.

# Programs that only tests need, and samples built in other ways: $(O)/programs/NAME[.VARIANT].
PROGRAM_DIRS := tests/system/programs sample
PROGRAM_HEADERS := $(wildcard $(PROGRAM_DIRS:%=%/*.h))
PROGRAM_FLAGS = -D_GNU_SOURCE -Isample -pthread -Wall -Wextra $(if $(WERROR),-Werror) -O2 -g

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
$(call program_rule,,rs,rustc -O -g)
$(call program_rule,,go,GOCACHE=$$(abspath $$(O))/go-cache go build)
$(call program_rule,.so,c,$$(CC) $$(PROGRAM_FLAGS) -shared -fPIC)
$(call program_rule,.static,c,$$(CC) $$(PROGRAM_FLAGS) -static)
$(call program_rule,.cet,c,$$(CC) $$(PROGRAM_FLAGS) -fcf-protection=full)
$(call program_rule,.m32,c,$$(CC) $$(PROGRAM_FLAGS) -m32 -Wno-psabi)
$(call program_rule,.musl,c,musl-gcc $$(PROGRAM_FLAGS))
endef

$(foreach dir,$(PROGRAM_DIRS),$(eval $(program_rules)))
