// SPDX-License-Identifier: GPL-2.0
/* One hand-written function for each rule of the site chooser and the exit finder. */
#include <string.h>

#include "base/mem.h"
#include "probe/site.h"
#include "toolchain.h"
#include "unit.h"

/* `body` is the function f, and `rest` follows it. Marks in them give the right answer. */
struct example {
	const char *rule;
	const char *body;
	const char *rest;
	/* A part of the refusal or the doubt that is expected, if any. */
	const char *problem;
	bool needs_second_argument;
};

#define FAR ".fill 300, 1, 0xcc;"
#define SWITCH \
	"cmp $1, %eax; ja 9f; lea 8f(%rip), %rdx; movslq (%rdx,%rax,4), %rax; add %rdx, %rax;"
#define TABLE(first, second) \
	".pushsection .rodata; 8: .long " first " - 8b, " second " - 8b, 0x7fff; .popsection;"

/* The site is at the mark, or at the entry if there is none. */
static const struct example calls[] = {
	{ "a push at the entry", "push %rbx; pop %rbx; ret" },
	{ "a push after endbr64", "endbr64; mark site; push %r15; pop %r15; ret" },
	{ "a short branch", "mov 16(%rdi), %eax; and $124, %eax; mark site; jne 1f; 1: ret" },
	{ "a long branch", "cmpl $0, (%rdi); mark site; jne 1f; ret;" FAR "1: ret" },
	{ "a tail jump", "mov $1, %esi; mark site; jmp .Lg", "hidden g; ret; end_hidden" },
	{ "the short nop", "mov %fs:16, %rax; mark site; nop; ret" },
	{ "a long nop is stepped", "nopl 0(%rax); mark site; push %rbx; pop %rbx; ret" },
	{ "pause is no nop", "mov %eax, %edx; pause; ret" },
	{ "a push of memory is stepped", "mov %eax, %edx; pushq (%rdi); pop %rax; ret" },
	{ "a push of a number is stepped", "mov %eax, %edx; push $1; pop %rax; ret" },
	{ "a branch with a hint is refused", "test %eax, %eax; .byte 0x3e; jne 1f; 1: ret" },
	{ "jrcxz is stepped", "mov %eax, %ecx; jrcxz 1f; 1: push %rbx; pop %rbx; ret" },
	{ "a call ends the search", "mov %eax, %edx; call .Lg; nop; ret",
	  "hidden g; ret; end_hidden" },
	{ "nothing is emulated", "xor %eax, %eax; ret", "hidden g; push %rbx; ud2; end_hidden" },
	{ "rdi changes", "add $8, %rdi; nop; ret" },
	{ "edi changes", "mov %eax, %edi; nop; ret" },
	{ "dil changes", "or $1, %dil; nop; ret" },
	{ "rdi is exchanged", "xchg %rdi, %rax; nop; ret" },
	{ "rdi changes unnamed", "scasb; nop; ret" },
	{ "rdi is only read", "mov %rdi, %r8; test %rdi, %rdi; mark site; nop; ret" },
	{ "rsi changes", "xor %esi, %esi; nop; ret", .needs_second_argument = true },
	{ "rsi changes, unneeded", "xor %esi, %esi; mark site; nop; ret" },
	{ "rsp changes", "sub $8, %rsp; nop; add $8, %rsp; ret" },
	{ "rbp changes", "mov %rsp, %rbp; nop; ret" },
	{ "the lock is written", "movl $1, (%rdi); nop; ret" },
	{ "memory is added to", "addl $1, 12(%rdi); nop; ret" },
	{ "the red zone is written", "mov %rdi, -8(%rsp); nop; ret" },
	{ "a system call", "mov $202, %eax; syscall; nop; ret" },
	{ "a loop onto the site", "mov %eax, %edx; 1: nop; dec %edx; jne 1b; ret" },
	{ "a loop into skipped code", "mov (%rdi), %eax; 1: test %eax, %eax; jne 1b; ret" },
	{ "a loop behind the site", "mov %eax, %edx; mark site; nop; 1: dec %edx; jne 1b; ret" },
	{ "a neighbour jumps in", "mov %eax, %edx; 1: nop; ret", "hidden g; jmp 1b; end_hidden" },
	{ "code without bounds jumps in", "mov %eax, %edx; 1: nop; ret", "jmp 1b" },
	{ "far code jumps in", "mov %eax, %edx; 1: nop; ret", FAR "hidden g; jmp 1b; end_hidden" },
	{ "far code branches in", "mov %eax, %edx; 1: mov %eax, %ecx; nop; ret",
	  FAR "hidden g; jne 1b; ret; end_hidden" },
	{ "far code calls in", "mov %eax, %edx; 1: nop; ret", FAR "hidden g; call 1b; end_hidden" },
	{ "others may jump to the entry", "mov %eax, %edx; mark site; nop; ret",
	  "hidden g; jmp .Lf; end_hidden" },
	{ "bytes only look like a short jump in", "mov %eax, %edx; mark site; 1: nop; ret",
	  "hidden g; .byte 0x66, 0xb8, 0xeb, 1b - 2f; 2: ret; end_hidden" },
	{ "bytes only look like a call in", "mov %eax, %edx; mark site; 1: nop; ret",
	  FAR
	  "hidden g; .byte 0x48, 0xb8, 0xe8; .long 1b - 2f; 2: .byte 0, 0, 0; ret; end_hidden" },
	{ "a switch leads onto the site",
	  "mov %eax, %edx; 1: nop;" SWITCH "jmp *%rax; 9: ret;" TABLE("1b", "9b") },
	{ "a switch leads elsewhere",
	  "mov %eax, %edx; mark site; nop;" SWITCH "jmp *%rax; 9: ret;" TABLE("9b", "9b") },
	{ "a computed jump may lead anywhere", "mov %eax, %edx; nop; jmp *%rcx" },
	{ "undecodable code may too", "mov %eax, %edx; nop; .byte 0x06" },
	{ "a refused entry is passed", ".byte 0x2e; nopl (%rax); mark site; nop; ret" },
	{ "a lock prefix", "lock incl (%rdi); nop; ret", .problem = "cannot probe" },
	{ "a lock prefix after another", ".byte 0x66, 0xf0, 0xff, 0x07; ret", .problem = "cannot" },
	{ "a segment prefix", ".byte 0x2e; nopl (%rax); ret", .problem = "cannot probe" },
	{ "notrack", "notrack jmp *%rax", .problem = "cannot probe" },
	{ "AVX", "vzeroupper; ret", .problem = "cannot probe" },
	{ "a breakpoint", "int3; ret", .problem = "cannot probe" },
	{ "no instruction", ".byte 0x06", .problem = "cannot probe" },
	{ "a loop to the entry", "push %rbx; pop %rbx; jne .Lf; ret", .problem = "loops back" },
};

static const struct example exits[] = {
	{ "both ways of a branch", "jne 1f; mark exit0; ret; 1: mark exit1; rep ret" },
	{ "dead code", "jmp 1f; ret; 1: mark exit0; ret" },
	{ "a ret byte inside an instruction", "mov $0xc3c3c3c3, %eax; mark exit0; ret" },
	{ "tail jumps", "jne .Lg; mark exit0; ret",
	  "hidden g; jmp .Lh; end_hidden; hidden h; mark exit1; ret; end_hidden" },
	{ "a callee's return", "call .Lg; mark exit0; ret", "hidden g; ret; end_hidden" },
	{ "a computed call", "call *%rax; mark exit0; ret" },
	{ "a last call never returns", "jne 1f; mark exit0; ret; 1: call .Lg",
	  "hidden g; ret; end_hidden" },
	{ "nor does one in a cold part", "jne .Lcold; mark exit0; ret",
	  "hidden cold; call .Lg; end_hidden; hidden g; ret; end_hidden" },
	{ "a trap", "jne 1f; ud2; ret; 1: mark exit0; ret" },
	{ "an aborted transaction", "xbegin 1f; mark exit0; ret; 1: mark exit1; ret" },
	{ "the loop instruction", "loop 1f; mark exit0; ret; 1: mark exit1; ret" },
	{ "a jump past a lock prefix", "jne 1f; lock; 1: cmpxchg %edx, (%rdi); mark exit0; ret" },
	{ "a switch",
	  SWITCH
	  "notrack jmp *%rax; 9: mark exit0; ret; 1: mark exit1; ret; ret;" TABLE("1b", ".Lg"),
	  "hidden g; mark exit2; ret; end_hidden" },
	{ "a switch with two tests",
	  "cmp $1, %eax; jg 9f; ja 9f; lea 8f(%rip), %rdx; movslq (%rdx,%rax,4), %rax;"
	  "add %rdx, %rax; jmp *%rax; 9: mark exit0; ret; 1: mark exit1; ret;" TABLE("1b", "9b") },
	{ "a switch with no bound",
	  "lea 8f(%rip), %rdx; movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax; 9: ret;" TABLE(
		  "9b", "9b"),
	  .problem = "computed" },
	{ "a switch whose index changes",
	  "cmp $1, %eax; ja 9f; add $1, %eax; lea 8f(%rip), %rdx; movslq (%rdx,%rax,4), %rax;"
	  "add %rdx, %rax; jmp *%rax; 9: ret;" TABLE("9b", "9b"),
	  .problem = "computed" },
	{ "a jump through a pointer", "jmp *8(%rdi)", .problem = "computed" },
	{ "a return thunk", "jmp .Lg",
	  "hidden g; call 2f; 1: pause; jmp 1b; 2: lea 8(%rsp), %rsp; ret; end_hidden",
	  .problem = "own middle" },
	{ "a return that pops", "ret $8", .problem = "computed" },
	{ "code without bounds", "jmp 1f", "1: ret", .problem = "no symbol" },
	{ "no end", "mov %eax, %edx", "hidden g; ret; end_hidden", .problem = "past its end" },
	{ "a ret inside an instruction", "jne 1f + 1; 1: mov $0xc3, %al; ret",
	  .problem = "middle" },
	{ "a refused ret", ".byte 0x2e; ret", .problem = "cannot probe" },
};

struct subject {
	struct image *image;
	struct code *code;
	struct walk walk;
};

static struct subject subject_create(const struct example *example)
{
	AUTO_FREE char *source =
		mem_printf("function f; %s\nend f; %s", example->body, example->rest ?: "");
	AUTO_CLOSE int fd = toolchain_assemble("example.so", source);
	struct subject subject = { image_create(fd) };

	ck_assert_ptr_nonnull(subject.image);
	subject.code = code_create(subject.image);
	code_walk(subject.code, toolchain_address(subject.image, "f"), &subject.walk);
	return subject;
}

static void subject_clear(struct subject *subject)
{
	walk_clear(&subject->walk);
	code_destroy(subject->code);
	image_destroy(subject->image);
}

static void check_problem(const struct example *example, const char *problem)
{
	ck_assert_msg(example->problem ? problem && strstr(problem, example->problem) : !problem,
		      "%s: got \"%s\"", example->rule, problem ?: "no problem");
}

static void check_site(const struct example *example, const struct subject *subject, uint64_t site)
{
	uint64_t entry = subject->walk.entry;
	uint64_t expected = toolchain_address(subject->image, "site") ?: entry;

	ck_assert_msg(example->problem || site == expected, "%s: chose +%d, not +%d", example->rule,
		      (int)(site - entry), (int)(expected - entry));
}

START_TEST(call_site)
{
	CLEANUP(subject_clear) struct subject subject = subject_create(&calls[_i]);
	uint64_t site = 0;

	check_problem(&calls[_i], site_for_call(subject.code, &subject.walk,
						1U + calls[_i].needs_second_argument, &site));
	check_site(&calls[_i], &subject, site);
}
END_TEST

START_TEST(exit_sites)
{
	CLEANUP(subject_clear) struct subject subject = subject_create(&exits[_i]);
	const struct addresses *found = &subject.walk.exits;

	check_problem(&exits[_i], subject.walk.doubt);
	for (size_t i = 0; !exits[_i].problem && i <= found->count; i++) {
		AUTO_FREE char *name = mem_printf("exit%zu", i);
		uint64_t address = toolchain_address(subject.image, name);

		ck_assert_msg(i < found->count ? addresses_have(found, address) : !address,
			      "%s: wrong at %s of %zu found", exits[_i].rule, name, found->count);
	}
}
END_TEST

/* Code that is not position-independent has tables of whole addresses. */
START_TEST(absolute_switch)
{
	AUTO_CLOSE int fd = toolchain_build(
		"cc -static -nostdlib -Wl,-e,f,-z,noexecstack -x assembler",
		".globl f; .type f, @function; f: cmp $1, %edi; ja 1f; mov %edi, %eax;"
		"jmp *8f(,%rax,8); 1: ret; 2: ret; 3: ret; 4: ret; .size f, . - f;"
		".section .rodata; 8: .quad 2b, 3b, 4b\n");
	CLEANUP(subject_clear) struct subject subject = { image_create(fd) };

	subject.code = code_create(subject.image);
	code_walk(subject.code, toolchain_address(subject.image, "f"), &subject.walk);
	ck_assert_pstr_eq(subject.walk.doubt, NULL);
	ck_assert_uint_eq(subject.walk.exits.count, 3);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, call_site, 0, ARRAY_SIZE(calls));
	tcase_add_loop_test(tests, exit_sites, 0, ARRAY_SIZE(exits));
	tcase_add_test(tests, absolute_switch);
}
