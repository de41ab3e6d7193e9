# SPDX-License-Identifier: GPL-2.0
# Included by the Makefile: compiles the web page's files in, as the strings of page_files.h.

PAGE := src/view/html/page
# They become one script, in this order.
PAGE_SCRIPTS := $(addprefix $(PAGE)/,data.js elements.js table.js flame.js timeline.js detail.js main.js)
OBJECTS += $(O)/obj/page_files.o

# $(1) is the string's name, $(2) its files.
page_string = echo 'const char $(1)[] = ""'; sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $(2); echo ';'

$(O)/page_files.c: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_SCRIPTS) src/view/html/html.mk
	$(call say,GEN,$@)
	@mkdir -p $(@D)
	$(Q){ echo '#include "view/html/page_files.h"'; \
		$(call page_string,html_template,$(PAGE)/page.html); \
		$(call page_string,html_style,$(PAGE)/page.css); \
		$(call page_string,html_script,$(PAGE_SCRIPTS)); } >$@

$(O)/obj/page_files.o: $(O)/page_files.c src/view/html/page_files.h
	@mkdir -p $(@D)
	$(Q)$(CC) $(SPLAT_CPPFLAGS) $(CPPFLAGS) $(SPLAT_CFLAGS) $(CFLAGS) -c -o $@ $<

.PHONY: lint-script
lint: lint-script
lint-script:
	$(call say,TSC,'')
	$(Q)tsc --allowJs --checkJs --noEmit --strict --noUnusedLocals --target es2020 \
		--lib es2020,dom,dom.iterable --typeRoots $(PAGE) $(PAGE_SCRIPTS)
