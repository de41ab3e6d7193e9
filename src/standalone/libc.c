// SPDX-License-Identifier: GPL-2.0
/*
 * A static glibc still loads code at run time: for users and groups, for character sets, and for
 * whoever calls dlopen(). That code belongs to the machine's own glibc, and crashes under another
 * version. The linker sends such calls here instead.
 */
#include <dlfcn.h>
#include <errno.h>
#include <grp.h>
#include <langinfo.h>
#include <locale.h>
#include <pwd.h>
#include <string.h>

#include "base/log.h"
#include "base/standalone.h"
#include "standalone/wrap.h"

WRAP(dlopen);
WRAP(getpwnam);
WRAP(getpwuid);
WRAP(getgrgid);
WRAP(getgrouplist);
WRAP(setlocale);

const char *standalone_library_path(void)
{
	return "/lib/" MULTIARCH ":/usr/lib/" MULTIARCH ":/lib64:/usr/lib64";
}

/* Every caller does without what it cannot load. */
void *wrap_dlopen(const char *file, int mode)
{
	(void)file, (void)mode;
	return NULL;
}

/* By name, or by number if that is NULL. */
static struct passwd *find_user(const char *name, uid_t uid)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");

	for (struct passwd *user; file && (user = fgetpwent(file));) {
		if (name ? !strcmp(user->pw_name, name) : user->pw_uid == uid)
			return user;
	}
	return NULL;
}

struct passwd *wrap_getpwnam(const char *name)
{
	struct passwd *user = find_user(name, 0);

	if (!user && strspn(name, "0123456789") != strlen(name))
		log_notice("the static build knows only the users in /etc/passwd");
	return user;
}

struct passwd *wrap_getpwuid(uid_t uid)
{
	return find_user(NULL, uid);
}

/* Only libproc2 calls it, for a column that splat never asks for. */
struct group *wrap_getgrgid(gid_t gid)
{
	(void)gid;
	return NULL;
}

static bool has_member(const struct group *group, const char *user)
{
	for (char *const *member = group->gr_mem; *member; member++) {
		if (!strcmp(*member, user))
			return true;
	}
	return false;
}

int wrap_getgrouplist(const char *user, gid_t first, gid_t *groups, int *count)
{
	AUTO_FCLOSE FILE *file = fopen("/etc/group", "re");
	int room = *count;

	if (room)
		groups[0] = first;
	*count = 1;
	for (const struct group *group; file && (group = fgetgrent(file));) {
		if (group->gr_gid == first || !has_member(group, user))
			continue;
		if (*count < room)
			groups[*count] = group->gr_gid;
		++*count;
	}
	return *count <= room ? *count : -1;
}

/* Only ASCII and UTF-8 are built in. */
char *wrap_setlocale(int category, const char *locale)
{
	char *name = real_setlocale(category, locale);

	if (locale && strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		return real_setlocale(category, "C");
	return name;
}

/* Debian has no static libsystemd. libproc2 wants it for more columns that splat never asks for. */
int lack_systemd(void);

int lack_systemd(void)
{
	return -ENOSYS;
}
