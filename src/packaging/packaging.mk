# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: the manual, installation, the tarball and the Debian package.

RST2MAN ?= rst2man

.PHONY: doc install uninstall dist deb

# Each page says which section it is in, as in man1/splat.1.
PAGES := $(shell awk '/^:Manual section:/ { name = FILENAME; gsub(/^.*\/|\.rst$$/, "", name); \
	print "man" $$3 "/" name "." $$3 }' Documentation/*.rst)
PAGE_PARTS := $(wildcard Documentation/*.txt) Documentation/man.sed

doc: $(PAGES:%=$(O)/man/%)

define page_rule
$(O)/man/$(1): Documentation/$(basename $(notdir $(1))).rst $(PAGE_PARTS)
endef
$(foreach page,$(PAGES),$(eval $(call page_rule,$(page))))

$(PAGES:%=$(O)/man/%):
	$(call say,MAN,$<)
	@command -v $(firstword $(RST2MAN)) >/dev/null || \
		{ echo "rst2man is missing: install python3-docutils, or run 'make deps'" >&2; false; }
	@mkdir -p $(@D)
	$(Q)$(RST2MAN) --halt=warning $< $@.new
	$(Q)sed -i -E -e '/^\.TH /s/"" ""$$/"" "splat $(VERSION)"/' -f Documentation/man.sed $@.new
	@mv $@.new $@

# The program looks for the library in ../lib/splat, so PREFIX is the only directory to choose.
DEST = $(DESTDIR)$(PREFIX)
COMPLETION := share/bash-completion/completions/splat
INSTALL_INPUTS := $(O)/splat $(O)/libsplat-preload.so doc

# $(1) is the directory that gets bin, lib and share.
define install_into
	$(Q)install -D -m 755 $(O)/splat "$(1)/bin/splat"
	$(Q)install -D -m 644 $(O)/libsplat-preload.so "$(1)/lib/splat/libsplat-preload.so"
	$(Q)install -D -m 644 src/packaging/completion.bash "$(1)/$(COMPLETION)"
	$(Q)for page in $(PAGES); do \
		install -D -m 644 $(O)/man/$$page "$(1)/share/man/$$page" || exit; \
	done
endef

install: $(INSTALL_INPUTS)
	$(call say,INSTALL,"$(DEST)")
	$(call install_into,$(DEST))

uninstall:
	$(call say,REMOVE,"$(DEST)")
	$(Q)rm -f "$(DEST)/bin/splat" "$(DEST)/lib/splat/libsplat-preload.so" "$(DEST)/$(COMPLETION)" \
		$(PAGES:%="$(DEST)/share/man/%")
	$(Q)[ ! -d "$(DEST)/lib/splat" ] || rmdir --ignore-fail-on-non-empty "$(DEST)/lib/splat"

DIST_FILES = $(wildcard .ci .clang-format .clang-tidy .gitignore Documentation LICENSE Makefile \
	README.md sample src tests)

dist:
	$(call say,TAR,$(O)/splat-$(VERSION).tar.gz)
	@mkdir -p $(O)
	$(Q)tar -czf $(O)/splat-$(VERSION).tar.gz --transform 's,^,splat-$(VERSION)/,S' --sort=name \
		--owner=0 --group=0 --numeric-owner --mode=go-w,a+rX --exclude-backups $(DIST_FILES)

deb: $(INSTALL_INPUTS)
	@rm -rf $(O)/deb
	$(call install_into,$(O)/deb/debian/splat/usr)
	$(call say,DEB,$(O)/splat_$(VERSION)_$$(dpkg --print-architecture).deb)
	$(Q)src/packaging/make-deb $(O)/deb $(VERSION) $(O)
