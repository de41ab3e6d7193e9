/* SPDX-License-Identifier: GPL-2.0 */
/* Which programs the preload library can get into. */
#pragma once

#include "source/preload.h"

/*
 * Returns 0, or a negative errno after naming the program that the command is about and the engine
 * to use for it. Other programs out of reach that the command mentions only get a notice, and
 * set *misses_some.
 */
int reach_check_command(const struct preload_config *config, bool *misses_some);
/* Whether the permission bits along an absolute path let this user read the file. */
bool reach_can_read(const char *path, uid_t uid, gid_t gid);
/*
 * The library asks for libpthread and libdl for the sake of glibc before 2.34. Since then they are
 * empty, so a container may leave them out. This makes a copy of it ask for libc instead.
 */
void reach_need_only_libc(char *image, size_t size);
