// SPDX-License-Identifier: GPL-2.0
/* Maps the channel, and keeps no descriptor. */
#include <fcntl.h>
#include <sys/syscall.h>

#include "preload/tracer.h"

/*
 * Window n holds the 2^n bodies from number 2^n - 1 on. Mapping them only as needed spares programs
 * that limit their address space.
 */
#define WINDOWS (CHANNEL_PARTS - 1)
_Static_assert(CHANNEL_SLOTS < 1 << WINDOWS, "every slot has a window");

static char *windows[WINDOWS];

/* A program's preinit functions run before the C library sets `environ`. */
static const char *find_variable(void)
{
	static const char prefix[] = CHANNEL_VARIABLE "=";
	long *argc = __libc_stack_end;

	for (char **entry = environ ?: (char **)(argc + *argc + 2); *entry; entry++)
		if (text_begins(*entry, prefix, sizeof(prefix) - 1))
			return *entry + sizeof(prefix) - 1;
	return NULL;
}

static void *address_or_null(long result)
{
	return result < 0 ? NULL : (void *)result;
}

/* After splat's death its PID may be anyone's, and merely opening some files has effects. */
static bool leads_to_channel(const char *path, const char *nonce)
{
	static const char prefix[] = "/memfd:" CHANNEL_NAME;
	char target[64] = "";

	SYSCALL(SYS_readlinkat, AT_FDCWD, path, target, sizeof(target));
	return text_begins(target, prefix, sizeof(prefix) - 1) &&
	       text_begins(target + sizeof(prefix) - 1, nonce, CHANNEL_NONCE_LENGTH);
}

static void *map_file(const char *path, const char *nonce)
{
	if (!leads_to_channel(path, nonce))
		return NULL;

	long fd = SYSCALL(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);

	if (fd < 0)
		return NULL;

	long start = SYSCALL(SYS_mmap, NULL, sizeof(struct channel_header), PROT_READ | PROT_WRITE,
			     MAP_SHARED, fd, 0);

	SYSCALL(SYS_close, fd);
	return address_or_null(start);
}

static void *map_segment(const char *digits)
{
	struct shmid_ds status = { 0 };
	size_t size = sizeof(struct channel_header);
	long id = 0;

	while (*digits >= '0' && *digits <= '9' && id <= INT_MAX)
		id = id * 10 + (*digits++ - '0');
	if (SYSCALL(SYS_shmctl, id, IPC_STAT, &status) < 0 || status.shm_segsz <= size)
		return NULL;

	char *start = address_or_null(SYSCALL(SYS_shmat, id, NULL, 0));

	if (start)
		SYSCALL(SYS_munmap, start + size, status.shm_segsz - size);
	return start;
}

void channel_map_header(void)
{
	const char *nonce = real_is_glibc() ? find_variable() : NULL;

	if (!nonce || text_length(nonce, PATH_MAX) <= CHANNEL_NONCE_LENGTH + 1)
		return;

	const char *where = nonce + CHANNEL_NONCE_LENGTH + 1;
	struct channel_header *header = *where == '/' ? map_file(where, nonce) : map_segment(where);

	if (!header)
		return;
	if (header->settings.magic != CHANNEL_MAGIC ||
	    !text_begins(header->settings.nonce, nonce, CHANNEL_NONCE_LENGTH)) {
		SYSCALL(SYS_munmap, header, sizeof(*header));
		return;
	}
	SYSCALL(SYS_madvise, header, sizeof(*header), MADV_DONTDUMP);
	process.settings = header->settings;
	process.header = header;
	process.recording = &header->recording;
}

static size_t bodies_size(size_t count)
{
	return channel_body_offset(&process.settings, count) - sizeof(struct channel_header);
}

/* Each begins with the last page of the mapping before it. */
static size_t window_size(unsigned int window)
{
	return CHANNEL_PAGE + bodies_size((size_t)1 << window);
}

struct iovec channel_part(unsigned int part)
{
	if (!part)
		return (struct iovec){ process.header, sizeof(*process.header) };

	char *bodies = LOAD(windows[part - 1]);

	return bodies ? (struct iovec){ bodies - CHANNEL_PAGE, window_size(part - 1) }
		      : (struct iovec){ 0 };
}

/*
 * With an old size of 0, mremap() maps more of the same memory from a page that is mapped already.
 * That still works after the program has changed its user or its root.
 */
static char *map_window(unsigned int window, char *previous_end)
{
	if (process_is_sandboxed())
		return NULL;

	size_t size = window_size(window);
	char *start = address_or_null(
		SYSCALL(SYS_mremap, previous_end - CHANNEL_PAGE, 0, size, MREMAP_MAYMOVE));
	char *other = NULL;

	if (!start)
		return NULL;
	if (__atomic_compare_exchange_n(&windows[window], &other, start + CHANNEL_PAGE, false,
					__ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
		return start + CHANNEL_PAGE;
	SYSCALL(SYS_munmap, start, size);
	return other;
}

struct channel_body *channel_map_body(uint32_t slot)
{
	char *end = (char *)(process.header + 1);

	for (unsigned int window = 0; window < WINDOWS; window++) {
		char *start = LOAD(windows[window]) ?: map_window(window, end);
		uint32_t count = 1U << window;

		if (!start)
			break;
		if (slot < count)
			return (struct channel_body *)(start + bodies_size(slot));
		slot -= count;
		end = start + bodies_size(count);
	}
	return NULL;
}

/*
 * Maps a piece of the channel, or with an `fd` of -1 empty memory, and moves it over `old` if there
 * is one. So a thread that still uses that never faults, and mlockall() brings nothing in.
 */
static long map_over(void *old, size_t size, long fd, size_t offset)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
	long start = SYSCALL(SYS_mmap, NULL, size, PROT_NONE, flags, fd, fd < 0 ? 0 : offset);

	if (start < 0)
		return start;
	SYSCALL(SYS_munlock, start, size);
	SYSCALL(SYS_madvise, start, size, MADV_DONTDUMP);

	long result = SYSCALL(SYS_mprotect, start, size, PROT_READ | PROT_WRITE);

	if (!result && old)
		result = SYSCALL(SYS_mremap, start, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, old);
	if (result < 0)
		SYSCALL(SYS_munmap, start, size);
	return result ?: start;
}

static long map_over_windows(long fd)
{
	for (unsigned int window = 0; window < WINDOWS && windows[window]; window++) {
		size_t first = ((size_t)1 << window) - 1;
		long start = map_over(windows[window] - CHANNEL_PAGE, window_size(window), fd,
				      channel_body_offset(&process.settings, first) - CHANNEL_PAGE);

		if (start < 0)
			return start;
	}
	return 0;
}

long channel_adopt(long fd)
{
	long start = map_over(process.header, sizeof(*process.header), fd, 0);

	if (start < 0)
		return start;
	process.header = (struct channel_header *)start;
	/* Windows of another size stay as they are, empty. */
	if (process.header->settings.ring_bytes != process.settings.ring_bytes)
		for (unsigned int window = 0; window < WINDOWS; window++)
			STORE(windows[window], NULL);
	process.settings = process.header->settings;

	long error = map_over_windows(fd);

	if (error)
		channel_vacate();
	return error;
}

void channel_vacate(void)
{
	map_over(process.header, sizeof(*process.header), -1, 0);
	map_over_windows(-1);
}
