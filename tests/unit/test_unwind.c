// SPDX-License-Identifier: GPL-2.0
/* Unwinds this program's own stacks. */
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <threads.h>
#include <ucontext.h>

#include "base/mem.h"
#include "symbols/spaces.h"
#include "unit.h"

#define REAL_FRAME __attribute__((noinline, no_sanitize("address", "undefined")))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#define LOW_BYTE(number) ((number)&0xff)

static struct names *names;
static struct spaces *spaces;
static uint32_t self;
static struct stack_sample sample;
static uint64_t copy[4096];
static char chain[4096];
static int inlined_line;

static void create(void)
{
	self = (uint32_t)getpid();
	names = names_create();
	spaces = spaces_create(names, &(struct spaces_config){ .live = true });
}

static void destroy(void)
{
	spaces_destroy(spaces);
	names_destroy(names);
}

/* Through the kernel, which stops at the stack's end and which no sanitizer watches. */
static void copy_stack(uint64_t ip, uint64_t sp, uint64_t bp)
{
	AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY);
	ssize_t size = pread(fd, copy, sizeof(copy), (off_t)sp);

	ck_assert_int_gt(size, 0);
	sample = (struct stack_sample){ ip, sp, bp, copy, (size_t)size };
}

static REAL_FRAME void capture(void)
{
	uint64_t ip, sp, bp;

	__asm__ volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
			 : "=a"(ip), "=c"(sp), "=d"(bp));
	copy_stack(ip, sp, bp);
	NO_TAIL_CALL();
}

/* "inner<outer", and "<..." if it is cut. */
static const char *chain_of(stack_id id)
{
	struct stack stack = names_stack(names, id);
	FILE *text = fmemopen(chain, sizeof(chain), "w");

	for (size_t i = 0; i < stack.count; i++) {
		const char *function = names_frame(names, stack.places[i])->function;

		fprintf(text, "%s%s", i ? "<" : "", function ? function : "?");
	}
	fputs(stack.cut ? "<..." : "", text);
	fclose(text);
	return chain;
}

static const char *unwound(void)
{
	return chain_of(spaces_unwind(spaces, self, &sample, false, NULL));
}

static void assert_whole(const char *beginning)
{
	const char *found = unwound();

	ck_assert_msg(!strncmp(found, beginning, strlen(beginning)), "%s", found);
	ck_assert_pstr_eq(strrchr(found, '<'), "<main");
}

static inline __attribute__((always_inline)) void inlined(void)
{
	inlined_line = __LINE__ + 1;
	capture();
}

static uint64_t outer_return;

static REAL_FRAME void outer(void)
{
	outer_return = (uintptr_t)__builtin_return_address(0);
	inlined();
	NO_TAIL_CALL();
}

START_TEST(a_stack_is_whole_with_inlined_frames)
{
	const struct frame *frames;

	outer();
	assert_whole("capture<inlined<a_stack_is_whole");

	struct stack stack = names_stack(names, spaces_unwind(spaces, self, &sample, false, NULL));

	ck_assert_uint_eq(names_frames(names, stack.places[1], &frames), 2);
	ck_assert(frames[0].inlined && !frames[1].inlined);
	ck_assert_uint_eq(frames[0].line, inlined_line);
	ck_assert_ptr_nonnull(strstr(frames[0].file, "test_unwind.c"));
	ck_assert_str_eq(frames[1].function, "outer");
	ck_assert_uint_gt(frames[1].line, inlined_line);
}
END_TEST

static size_t slot_of(uint64_t word)
{
	size_t slot = 0;

	while (copy[slot] != word)
		ck_assert_uint_lt(++slot, ARRAY_SIZE(copy));
	return slot;
}

START_TEST(a_short_copy_is_cut)
{
	outer();
	sample.size = slot_of(outer_return) * 8 + 7;
	ck_assert_str_eq(unwound(), "capture<inlined<...");
	sample.size = 0;
	ck_assert_str_eq(unwound(), "capture<...");
}
END_TEST

START_TEST(a_trampoline_is_mended_or_ends_the_stack)
{
	outer();

	size_t slot = slot_of(outer_return);

	copy[slot] = 0x7fffffffe000;
	ck_assert_str_eq(unwound(), "capture<inlined<...");
	sample.patched_sp = sample.sp + slot * 8;
	sample.patched_return = outer_return;
	assert_whole("capture<inlined<a_trampoline");
}
END_TEST

static void handler(int number)
{
	(void)number;
	capture();
	NO_TAIL_CALL();
}

START_TEST(a_signal_frame_is_crossed)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	assert_whole("capture<handler<<signal handler called><");
	ck_assert_ptr_nonnull(strstr(chain, "<raise<a_signal_frame"));
}
END_TEST

static REAL_FRAME void realigned(size_t size)
{
	_Alignas(256) char aligned[256];

	__asm__ volatile("" : : "r"(aligned), "r"(alloca(size)) : "memory");
	capture();
	NO_TAIL_CALL();
}

START_TEST(a_realigned_frame_is_crossed)
{
	realigned(LOW_BYTE(self));
	assert_whole("capture<realigned<a_realigned");
}
END_TEST

/* Frames of known shapes, each of which calls its argument. */
void without_cfi(void (*callee)(void));
void with_frame_pointer(void (*callee)(void));
__asm__(".pushsection .text\n"
	".type without_cfi, @function\n"
	"without_cfi: push %rbp; push %rbx; sub $40, %rsp; xor %ebp, %ebp; call *%rdi\n"
	"	test %ebp, %ebp; jz 1f; call abort@PLT; ret\n"
	"1:	add $40, %rsp; pop %rbx; pop %rbp; ret\n"
	".size without_cfi, . - without_cfi\n"
	".type with_frame_pointer, @function\n"
	"with_frame_pointer: .cfi_startproc\n"
	"	push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"	mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"	push %rbx; sub $72, %rsp; call *%rdi\n"
	"	leave; .cfi_def_cfa %rsp, 8\n"
	"	ret; .cfi_endproc\n"
	".size with_frame_pointer, . - with_frame_pointer\n"
	".popsection");

START_TEST(code_without_cfi_is_followed_to_its_return)
{
	without_cfi(capture);
	assert_whole("capture<without_cfi<code_without_cfi");
}
END_TEST

static REAL_FRAME void capture_caller_without_bp(void)
{
	copy_stack((uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),
		   UNKNOWN);
	NO_TAIL_CALL();
}

START_TEST(a_missing_frame_pointer_is_worked_out)
{
	with_frame_pointer(capture_caller_without_bp);
	assert_whole("with_frame_pointer<a_missing_frame");
	/* What lies where the return address should be is code, but follows no call. */
	copy[11] = (uintptr_t)with_frame_pointer + 4;
	ck_assert_str_eq(unwound(), "with_frame_pointer<...");
}
END_TEST

static mtx_t mutex;
static int waiter_tid;

static REAL_FRAME void *waiter(void *unused)
{
	__atomic_store_n(&waiter_tid, gettid(), __ATOMIC_SEQ_CST);
	mtx_lock(&mutex);
	mtx_unlock(&mutex);
	NO_TAIL_CALL();
	return unused;
}

/* The file ends with the stack pointer and the address of a thread that is in a system call. */
static bool capture_waiter(void)
{
	AUTO_FREE char *path = mem_printf("/proc/self/task/%d/syscall",
					  __atomic_load_n(&waiter_tid, __ATOMIC_SEQ_CST));
	AUTO_FCLOSE FILE *file = fopen(path, "r");
	char line[256];

	if (!file || !fgets(line, sizeof(line), file) || strncmp(line, "202 ", 4) != 0)
		return false;

	char *ip = strrchr(line, ' ');

	if (strtoull(line + 4, NULL, 16) != (uintptr_t)&mutex)
		return false;
	*ip++ = '\0';
	copy_stack(strtoull(ip, NULL, 16), strtoull(strrchr(line, ' '), NULL, 16), UNKNOWN);
	return true;
}

START_TEST(a_blocked_thread_begins_after_the_c_library)
{
	struct library_frames library;
	pthread_t thread;
	uint8_t code[2];

	mtx_init(&mutex, mtx_plain);
	mtx_lock(&mutex);
	pthread_create(&thread, NULL, waiter, NULL);
	while (!capture_waiter())
		usleep(1000);
	mtx_unlock(&mutex);
	pthread_join(thread, NULL);

	stack_id stack = spaces_unwind(spaces, self, &sample, true, &library);

	ck_assert_uint_ge(library.count, 3);
	ck_assert_int_eq(pread(library.fd, code, 2, (off_t)library.frames[0].file_offset - 2), 2);
	ck_assert_mem_eq(code, "\x0f\x05", 2); /* syscall */
	ck_assert_str_eq(names_frame(names, spaces_stack_site(spaces, stack))->function, "waiter");
	ck_assert_ptr_eq(strstr(chain_of(stack), "mtx_lock<waiter"), chain);
	ck_assert_ptr_eq(strstr(unwound(), "waiter"), chain);
	ck_assert(!strstr(chain, "...") && !strstr(chain, "start_thread") &&
		  !strstr(chain, "clone"));

	/* What a probe at pthread_mutex_lock() fetches. */
	const place_id *places = names_stack(names, stack).places;
	uint64_t caller = names_frame(names, places[0])->address;
	uint64_t caller2 = names_frame(names, places[1])->address;

	ck_assert(spaces_is_wrapper(spaces, self, caller) &&
		  !spaces_is_wrapper(spaces, self, caller2));
	ck_assert_uint_eq(spaces_caller_by_words(spaces, self, caller, caller2), places[1]);
	ck_assert_uint_eq(spaces_caller_by_words(spaces, self, caller, 0), places[0]);
}
END_TEST

static void on_tick(int number, siginfo_t *info, void *context)
{
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

	(void)number;
	(void)info;
	if (!sample.ip)
		copy_stack(registers[REG_RIP], registers[REG_RSP], registers[REG_RBP]);
}

/* Most of this time goes to the vdso and some to the PLT, prologues and epilogues. */
static REAL_FRAME void read_clock_until_tick(void)
{
	sample.ip = 0;
	ualarm(200, 0);
	while (!__atomic_load_n(&sample.ip, __ATOMIC_RELAXED))
		clock_now_ns();
}

START_TEST(any_instruction_can_be_unwound)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO },
		  NULL);
	for (int i = 0; i < 500; i++) {
		read_clock_until_tick();
		assert_whole("");
		ck_assert_ptr_nonnull(strstr(chain, "any_instruction"));
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create, destroy);
	tcase_add_test(tests, a_stack_is_whole_with_inlined_frames);
	tcase_add_test(tests, a_short_copy_is_cut);
	tcase_add_test(tests, a_trampoline_is_mended_or_ends_the_stack);
	tcase_add_test(tests, a_signal_frame_is_crossed);
	tcase_add_test(tests, a_realigned_frame_is_crossed);
	tcase_add_test(tests, code_without_cfi_is_followed_to_its_return);
	tcase_add_test(tests, a_missing_frame_pointer_is_worked_out);
	tcase_add_test(tests, a_blocked_thread_begins_after_the_c_library);
	tcase_add_test(tests, any_instruction_can_be_unwound);
}
