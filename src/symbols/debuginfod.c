// SPDX-License-Identifier: GPL-2.0
/* The client library is loaded only when it is needed, since it brings a whole HTTP stack. */
#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "base/standalone.h"

struct debuginfod_client;

typedef int progress_function(struct debuginfod_client *client, long done, long total);

static struct {
	struct debuginfod_client *(*begin)(void);
	void (*set_progressfn)(struct debuginfod_client *client, progress_function *progress);
	int (*find_debuginfo)(struct debuginfod_client *client, const unsigned char *id, int size,
			      char **path);
	void (*end)(struct debuginfod_client *client);
	/* It has failed in a way that another file would not change, and the user knows. */
	bool is_given_up;
} library;

static bool load_library(void)
{
	void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);

	if (!handle)
		return false;
	library.begin = dlsym(handle, "debuginfod_begin");
	library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
	library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
	library.end = dlsym(handle, "debuginfod_end");
	return library.begin && library.set_progressfn && library.find_debuginfo && library.end;
}

static int wants_to_stop(struct debuginfod_client *client, long done, long total)
{
	(void)client, (void)done, (void)total;
	return io_is_told_to_stop();
}

int debuginfod_open(const struct build_id *id)
{
	const char *servers = getenv("DEBUGINFOD_URLS");

	if (!id->size || !servers || !servers[strspn(servers, " ")] || library.is_given_up ||
	    io_is_told_to_stop())
		return -ENOENT;
	if (!library.begin && !load_library()) {
		library.is_given_up = true;
		log_notice(
			"DEBUGINFOD_URLS is ignored, since %s",
			IS_STANDALONE
				? "the static build cannot ask debuginfod; use --symfs, or the ordinary build"
				: "libdebuginfod.so.1 cannot be loaded; install libdebuginfod1");
		return -ENOENT;
	}

	struct debuginfod_client *client = library.begin();

	if (!client)
		return -ENOMEM;
	library.set_progressfn(client, wants_to_stop);

	int fd = library.find_debuginfo(client, id->bytes, id->size, NULL);

	library.end(client);
	library.is_given_up = fd < 0 && fd != -ENOENT;
	if (library.is_given_up)
		log_notice("no debug files from %s: %s; check DEBUGINFOD_URLS, or unset it",
			   servers, strerror(-fd));
	return fd;
}
