// SPDX-License-Identifier: GPL-2.0
/* Hand-written mutex functions: where their probes go, and each thing that spoils the proof. */
#include <string.h>

#include "base/mem.h"
#include "probe/paths.h"
#include "toolchain.h"
#include "unit.h"

#define TRY "lock cmpxchg %edx, (%rdi);"
#define WON "5: xor %eax, %eax; ret;"
#define WAIT "2: call .Lwait; mark exit; jmp 5b;"
#define USUAL TRY "mark try; jne 2f;" WON WAIT
#define FAR ".fill 300, 1, 0xcc;"

static const char others[] = "hidden wait; ret; end_hidden;"
			     "hidden assertion; call .Lwait; end_hidden;"
			     "hidden other; ret; end_hidden;";

static const struct example {
	const char *rule;
	const char *body;
	/* "MARK ROLE FRAME_BYTES [ARG]" for each probe, by address; NULL if it must be refused. */
	const char *expected;
	const char *rest;
} examples[] = {
	{ "the least", USUAL, "try try 0, exit exit 0 0" },
	{ "the branch the other way", TRY "mark try; je 5f; call .Lwait; mark exit; jmp 5f;" WON,
	  "try try 0, exit exit 0 0" },
	{ "a frame",
	  "endbr64; push %rbx; sub $16, %rsp;" TRY
	  "mark try; jne 2f; 5: xor %eax, %eax; add $16, %rsp; pop %rbx; ret;" WAIT,
	  "try try 24, exit exit 24 0" },
	{ "a frame pointer",
	  "push %rbp; mov %rsp, %rbp; sub $8, %rsp;" TRY
	  "mark try; jne 2f; 5: xor %eax, %eax; leave; ret;" WAIT,
	  "try try 16, exit exit 16 0" },
	{ "one thread", "jne 1f; movl $1, (%rdi); mark got; jmp 5f; 1:" USUAL,
	  "got try 0 64, try try 0, exit exit 0 0" },
	{ "one thread, and no jump",
	  "je 3f;" TRY "mark try; jne 2f; 5: xor %eax, %eax; ret; 3: mark got; movl $1, (%rdi);"
	  "mov %eax, %ecx; xor %eax, %eax; ret;" WAIT,
	  "try try 0, got try 0 64, exit exit 0 0" },
	{ "tail jumps, one with the frame undone",
	  "jne 3f; push %rbx; je 4f;" TRY "mark try; jne 2f; 5: xor %eax, %eax; pop %rbx; ret;" WAIT
	  "4: pop %rbx; 3: mark tail; jmp .Lother",
	  "try try 8, exit exit 8 0, tail tail 0" },
	{ "a refusal",
	  "jne 3f;" TRY "mark try; jne 2f; 5: xor %eax, %eax; 6: ret;" WAIT
	  "3: mark call; mov $35, %eax; mark fail; jmp 6b",
	  "try try 0, exit exit 0 0, call call 0, fail exit 0 35" },
	{ "a relock is seen before it writes",
	  "jne 3f;" USUAL
	  "3: mov 4(%rdi), %eax; mark call; je 4f; 4: mov %eax, 4(%rdi); mark fail; jmp 5b",
	  "try try 0, exit exit 0 0, call call 0, fail exit 0 0" },
	{ "later tries are part of the wait",
	  TRY "mark try; jne 2f;" WON "2: pause;" TRY "jne 2b; mark exit; jmp 5b",
	  "try try 0, exit exit 0 0" },
	{ "failed assertions lead nowhere",
	  TRY
	  "mark try; jne 2f; 5: jne 3f; js .Lassertion; xor %eax, %eax; ret; 3: call .Lassertion;" WAIT,
	  "try try 0, exit exit 0 0" },
	{ "the mutex in another register, and a wait that runs into the free path",
	  "mov %rdi, %r8; mov $1, %edi; lock cmpxchg %edi, (%r8); mark try; je 5f; mov %r8, %rdi;"
	  "sub $128, %rsp; call .Lwait; mark exit; add $128, %rsp;" WON,
	  "try try 0, exit exit 128 0" },
	{ "a test of the old value", TRY "test %eax, %eax; mark try; jne 2f;" WON WAIT,
	  "try try 0, exit exit 0 0" },
	{ "an assertion in another library",
	  TRY "mark try; jne 2f; 5: js 3f; xor %eax, %eax; ret; 3: call __assert_fail@plt;" WAIT,
	  "try try 0, exit exit 0 0" },
	{ "a wait that returns for itself",
	  TRY "mark try; jne 2f;" WON "2: call .Lwait; mark exit; ret", "try try 0, exit exit 0" },

	{ "a start that the kernel refuses",
	  "mark call; jne 3f;" USUAL "3: .byte 0x2e; mov $35, %eax; mark fail; ret",
	  "call call 0, try try 0, exit exit 0 0, fail exit 0 35" },

	{ "such a start, beside a way that has a start of its own",
	  "jne 3f; js 4f;" USUAL "3: .byte 0x2e; mov $35, %eax; ret; 4: mov $11, %eax; ret" },
	{ "another library's function returns",
	  TRY "jne 2f; 5: js 3f; xor %eax, %eax; ret; 3: call puts@plt;" WAIT },
	{ "the mutex is in no register",
	  "mov %rdi, %rax; xor %edi, %edi; lock cmpxchg %edx, (%rax); jne 2f;" WON WAIT },
	{ "no try", "movl $1, (%rdi);" WON },
	{ "a try of another word", "lock cmpxchg %edx, 4(%rdi); jne 2f;" WON WAIT },
	{ "a try of 64 bits", "lock cmpxchg %rdx, (%rdi); jne 2f;" WON WAIT },
	{ "a try of another lock", "add $8, %rdi;" USUAL },
	{ "a call before the try", "call .Lwait;" USUAL },
	{ "flags change before the test", TRY "cmp %ecx, %edx; jne 2f;" WON WAIT },
	{ "another test", TRY "js 2f;" WON WAIT },
	{ "a test without a try", "jne 1f;" TRY "1: jne 2f;" WON WAIT },
	{ "a retry of the first try", "nop; 1:" TRY "jne 2f;" WON "2: call .Lwait; jmp 1b" },
	{ "a loop to the entry", "jne .Lf;" USUAL },
	{ "success returns an error", TRY "jne 2f; 5: mov $1, %eax; ret;" WAIT },
	{ "success may return one",
	  TRY "jne 2f; 5: mov $1, %eax; js 1f; xor %eax, %eax; 1: ret;" WAIT },
	{ "the result is not known", TRY "jne 2f; 5: xor %eax, %eax; mov %cl, %al; ret;" WAIT },
	{ "success calls on", TRY "jne 2f; 5: call .Lwait; xor %eax, %eax; ret;" WAIT },
	{ "success may spin", TRY "jne 2f; 5: js 5b; xor %eax, %eax; ret;" WAIT },
	{ "success jumps away", TRY "jne 2f; 5: jmp .Lother;" WAIT },
	{ "the wait jumps away", TRY "jne 2f;" WON "2: jmp .Lother" },
	{ "the wait runs into the free path", TRY "je 5f; call .Lwait;" WON },
	{ "the wait may go on after its exit", TRY "jne 2f;" WON "2: call .Lwait; je 5b; jmp 2b" },
	{ "the wait has two results",
	  TRY "jne 2f; xor %eax, %eax; 5: ret; 2: mov $1, %eax; je 3f; mov $2, %eax; 3: jmp 5b" },
	{ "a way past every probe", "jne 5f;" USUAL },
	{ "a way past the try into the wait",
	  "jne 3f;" TRY "jne 2f;" WON "2: nop; 3: call .Lwait; jmp 5b" },
	{ "two stack depths", "jne 1f; push %rbx; 1:" USUAL },
	{ "a frame that is not undone", "push %rbx;" USUAL },
	{ "a huge frame",
	  "sub $128, %rsp;" TRY "jne 2f; 5: xor %eax, %eax; add $128, %rsp; ret;" WAIT },
	{ "an aligned stack", "push %rbp; mov %rsp, %rbp; and $-32, %rsp;" TRY
			      "jne 2f; 5: xor %eax, %eax; leave; ret;" WAIT },
	{ "a lost frame pointer",
	  "push %rbp; mov %rdi, %rbp;" TRY "jne 2f; 5: xor %eax, %eax; pop %rbp; ret;" WAIT },
	{ "a branch to another function", "jne .Lother;" USUAL },
	{ "a computed jump", "jne 3f;" USUAL "3: jmp *%rax" },
	{ "a jump past the lock prefix",
	  "jne 1f; lock; 1: cmpxchg %edx, (%rdi); jne 2f;" WON WAIT },
	{ "a neighbour jumps in", USUAL, NULL, "hidden g; jmp 2b; end_hidden" },
	{ "far code jumps in", USUAL, NULL, FAR "hidden g; jmp 2b; end_hidden" },
};

#define SPIN_WAIT "2: pause; cmpl $0, (%rdi); jg 1b; jmp 2b"
#define DECREMENT "1: lock decl (%rdi);"

static const struct example spins[] = {
	{ "glibc's", DECREMENT "mark try; jne 2f;" WON SPIN_WAIT, "try try 0" },
	{ "with endbr64", "endbr64;" DECREMENT "mark try; jne 2f;" WON SPIN_WAIT, "try try 0" },
	{ "with sub", "1: lock subl $1, (%rdi); mark try; jne 2f;" WON SPIN_WAIT, "try try 0" },
	{ "two tries, as in glibc 2.41",
	  "xor %eax, %eax;" DECREMENT "mark try; jne 2f; ret; 2: pause; cmp %eax, (%rdi); jle 2b;"
	  "lock decl (%rdi); mark got; jne 2b; ret",
	  "try try 0, got try 0" },
	{ "another word", "1: lock decl 4(%rdi); jne 2f;" WON SPIN_WAIT },
	{ "another test", DECREMENT "js 2f;" WON SPIN_WAIT },
	{ "a test without a try", "lock decl (%rdi); 1: jne 2f;" WON SPIN_WAIT },
	{ "a second way out", DECREMENT "jne 2f;" WON "2: ret" },
	{ "an exchange", "mov $1, %eax; xchg %eax, (%rdi); jne .Lf; ret" },
};

static void print_probe(FILE *out, const struct image *image, const struct path_probe *probe)
{
	static const char *const marks[] = { "try", "got", "exit", "call", "fail", "tail" };
	static const char *const roles[] = { "call", "return", "exit", "shared", "try" };

	fputs(ftell(out) ? ", " : "", out);
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		fputs(toolchain_address(image, marks[i]) == probe->address ? marks[i] : "", out);
	fprintf(out, " %s %u", probe->is_tail ? "tail" : roles[probe->role],
		probe->context.frame_bytes);
	if (probe->context.has_arg)
		fprintf(out, " %u", probe->context.arg);
}

static char *describe(struct image *image, enum lock_type type)
{
	struct code *code = code_create(image);
	const struct extent *function = image_function_at(image, toolchain_address(image, "f"));
	CLEANUP(paths_clear) struct paths paths = { 0 };
	bool is_proven = paths_place(&paths, code, function, type);
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (uint64_t address = function->start; is_proven && address < function->end; address++) {
		for (size_t i = 0; i < paths.count; i++) {
			if (paths.probes[i].address == address)
				print_probe(out, image, &paths.probes[i]);
		}
	}
	fclose(out);
	code_destroy(code);
	return text;
}

static void check_example(const struct example *example, enum lock_type type)
{
	AUTO_FREE char *source = mem_printf("%s function f; %s\nend f; %s", others, example->body,
					    example->rest ?: "");
	AUTO_CLOSE int fd = toolchain_assemble("example.so", source);
	struct image *image = image_create(fd);
	AUTO_FREE char *found = describe(image, type);

	ck_assert_msg(!strcmp(found, example->expected ?: ""), "%s: got \"%s\"", example->rule,
		      found);
	image_destroy(image);
}

START_TEST(placement)
{
	check_example(&examples[_i], LOCK_MUTEX);
}
END_TEST

START_TEST(spinlock)
{
	check_example(&spins[_i], LOCK_SPIN);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, placement, 0, ARRAY_SIZE(examples));
	tcase_add_loop_test(tests, spinlock, 0, ARRAY_SIZE(spins));
}
