// SPDX-License-Identifier: GPL-2.0
#include "toolchain.h"

#include <check.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/mem.h"

static const char macros[] = ".macro mark name\n"
			     ".globl \\name; .type \\name, @function; \\name: .L\\name:\n"
			     ".endm\n"
			     ".macro function name; mark \\name; .endm\n"
			     ".macro end name; .size \\name, . - \\name; .endm\n"
			     ".macro hidden name; .L\\name: .cfi_startproc; .endm\n"
			     ".macro end_hidden; .cfi_endproc; .endm\n"
			     ".section .note.GNU-stack, \"\", @progbits\n"
			     ".text\n";

static void run_with_input(const char *command, const char *input)
{
	FILE *pipe = popen(command, "w"); /* NOLINT(cert-env33-c): the tests' own commands */

	ck_assert_ptr_nonnull(pipe);
	fputs(input, pipe);
	ck_assert_msg(!pclose(pipe), "failed: %s", command);
}

void toolchain_run(const char *format, ...)
{
	char command[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	run_with_input(command, "");
}

int toolchain_build(const char *compiler, const char *source)
{
	char path[] = "/tmp/splat-unit-XXXXXX";

	close(mkstemp(path));

	AUTO_FREE char *command = mem_printf("%s -o %s -", compiler, path);

	run_with_input(command, source);

	int fd = open(path, O_RDWR);

	unlink(path);
	ck_assert_int_ge(fd, 0);
	return fd;
}

int toolchain_assemble(const char *soname, const char *assembly)
{
	AUTO_FREE char *compiler =
		mem_printf("cc -shared -nostdlib -s -Wl,-soname,%s -x assembler", soname);
	AUTO_FREE char *source = mem_printf("%s%s\n", macros, assembly);

	return toolchain_build(compiler, source);
}

static void match_name(void *context, const struct image_symbol *symbol)
{
	struct image_symbol *wanted = context;

	if (symbol->is_default && !strcmp(symbol->name, wanted->name))
		wanted->extent = symbol->extent;
}

uint64_t toolchain_address(const struct image *image, const char *name)
{
	struct image_symbol wanted = { name };

	image_visit_symbols(image, match_name, &wanted);
	return wanted.extent.start;
}
