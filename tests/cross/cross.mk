# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile. "make ARCH=arm64" builds into build/arm64 with Debian's cross compiler,
# against Debian's libraries for that CPU, which it unpacks into build/arm64/sysroot.

cross_fact = $(shell tests/cross/fact '$(ARCH)' $(1))
TRIPLET := $(if $(ARCH),$(call cross_fact,triplet))
ifneq ($(filter-out 0,$(if $(ARCH),$(.SHELLSTATUS))),)
$(error cannot build for ARCH=$(ARCH))
endif

# It stays empty if ARCH is this machine's own CPU.
CROSS := $(filter-out $(shell uname -m)-% $(subst ppc,powerpc,$(shell uname -m))-%,$(TRIPLET))
ifneq ($(CROSS),)
O ?= build/$(ARCH)
SYSROOT := $(abspath build/$(ARCH)/sysroot)
CC := $(CROSS)-gcc --sysroot=$(SYSROOT)
CXX := $(CROSS)-g++ --sysroot=$(SYSROOT)
AR := $(CROSS)-ar
PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(CROSS)/pkgconfig:$(SYSROOT)/usr/share/pkgconfig pkg-config
SYSROOT_PACKAGES := libc6-dev libiberty-dev libbz2-dev check \
	$(shell sed -n 's/^LIBRARIES += .*://p' Makefile)

# The list is a makefile, so make unpacks the sysroot before it looks at any goal.
ifneq ($(MAKECMDGOALS),clean)
-include $(SYSROOT).mk
ifneq ($(UNPACKED_PACKAGES),$(SYSROOT_PACKAGES))
$(SYSROOT).mk: cross-compiler
	@printf '  %-6s %s\n' UNPACK $(SYSROOT)
	@tests/cross/unpack $(call cross_fact,debian) $(SYSROOT) $(SYSROOT_PACKAGES)
	@echo 'UNPACKED_PACKAGES := $(SYSROOT_PACKAGES)' >$@
include $(SYSROOT).mk
endif
endif

.PHONY: cross-compiler
cross-compiler: $(if $(filter deps,$(MAKECMDGOALS)),packages)
	@command -v $(CROSS)-g++ >/dev/null || \
		{ echo "$(CROSS)-g++ is missing: install g++-$(CROSS), or run 'make deps'" >&2; exit 1; }
endif
