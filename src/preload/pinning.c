// SPDX-License-Identifier: GPL-2.0
/* Keeps the channel out of mlockall(), where it would use up the program's limit and its RAM. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "preload/tracer.h"

/* One line of /proc/self/maps, as far as it has been read. */
struct maps_line {
	uintptr_t bounds[2];
	size_t field;
};

static void maps_line_add(struct maps_line *line, char letter)
{
	if (line->field >= ARRAY_SIZE(line->bounds))
		return;
	if (letter == '-' || letter == ' ')
		line->field++;
	else
		line->bounds[line->field] = line->bounds[line->field] * 16 +
					    (letter <= '9' ? letter - '0' : letter - 'a' + 10);
}

static bool is_channel(uintptr_t start)
{
	for (unsigned int part = 0; part < CHANNEL_PARTS; part++)
		if ((uintptr_t)channel_part(part).iov_base == start)
			return true;
	return false;
}

/* Adds up the program's own mappings, and with MCL_CURRENT locks them. SIZE_MAX without /proc. */
static size_t walk_own_mappings(int flags)
{
	long fd = SYSCALL(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	struct maps_line line = { 0 };
	char text[512] = "";
	size_t total = 0;
	long length;

	if (fd < 0)
		return SIZE_MAX;
	while ((length = SYSCALL(SYS_read, fd, text, sizeof(text))) > 0) {
		for (long at = 0; at < length; at++) {
			maps_line_add(&line, text[at]);
			if (text[at] != '\n')
				continue;

			uintptr_t start = line.bounds[0];
			size_t size = is_channel(start) ? 0 : line.bounds[1] - start;

			/* mlockall() too passes over what cannot be brought in. */
			if (size && (flags & MCL_CURRENT))
				SYSCALL(SYS_mlock2, start, size,
					flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
			total += size;
			line = (struct maps_line){ 0 };
		}
	}
	SYSCALL(SYS_close, fd);
	return total;
}

/* The plain call would bring in all of the channel, most of which is never used. */
static int lock_own_mappings(int flags)
{
	size_t own_size = walk_own_mappings(0);
	struct rlimit limit;

	if (own_size == SIZE_MAX)
		return real.mlockall(flags);

	int saved = errno;

	if (real.mlockall(flags | MCL_ONFAULT)) {
		/* The kernel holds the whole address space against the limit. */
		if (errno != ENOMEM || getrlimit(RLIMIT_MEMLOCK, &limit) ||
		    own_size > limit.rlim_cur)
			return -1;
		errno = saved;
		SYSCALL(SYS_munlockall, 0);
	}
	if (flags & MCL_FUTURE)
		SYSCALL(SYS_mlockall, flags & ~MCL_CURRENT);
	walk_own_mappings(flags);
	return 0;
}

EXPORT int mlockall(int flags)
{
	tracer_start();
	if (!process.header || !(flags & MCL_CURRENT))
		return real.mlockall(flags);
	/* Here no other call is safe. The flag at least keeps the unused channel out of RAM. */
	if (process_is_sandboxed())
		return real.mlockall(flags | MCL_ONFAULT);

	int result = lock_own_mappings(flags);

	/* A part that is mapped later is locked only if the one before it is. */
	for (unsigned int part = 0; !result && part < CHANNEL_PARTS; part++)
		SYSCALL(SYS_munlock, channel_part(part).iov_base, channel_part(part).iov_len);
	return result;
}
