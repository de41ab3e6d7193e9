// SPDX-License-Identifier: GPL-2.0
#include "source/futex/proc_locks.h"

#include <inttypes.h>

/*
 * A holder's line is "3: FLOCK  ADVISORY  WRITE 812 fe:01:4711 0 EOF", and a waiter's has "->"
 * after the number. The device is not compared: on an overlay or btrfs, stat() gives another.
 */
bool proc_locks_find(uint64_t inode, uint32_t except_pid, uint32_t *pid)
{
	AUTO_FCLOSE FILE *locks = fopen("/proc/locks", "re");
	bool is_locked = false;

	*pid = 0;
	for (char line[256]; locks && !*pid && fgets(line, sizeof(line), locks);) {
		uint64_t locked_inode;
		int holder;

		/* NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers */
		if (sscanf(line, "%*u: %*[A-Z] %*s %*s %d %*x:%*x:%" SCNu64, &holder,
			   &locked_inode) != 2 ||
		    locked_inode != inode)
			continue;
		is_locked = true;
		*pid = holder > 0 && (uint32_t)holder != except_pid ? (uint32_t)holder : 0;
	}
	return is_locked;
}
