// SPDX-License-Identifier: GPL-2.0
#include "source/preload/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/standalone.h"
#include "source/preload/reach.h"
#include "symbols/tasks.h"

#define RING_DEFAULT (1U << 20)
#define RING_DEFAULT_BUSY (4U << 20)
#define RING_MAX (1U << 30)
#define SLOTS_MIN 4

char *preload_find_library(void)
{
	static const char *const places[] = { ".", "../lib/splat" };

	if (IS_STANDALONE)
		return standalone_unpack_library(CHANNEL_LIBRARY);

	AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);

	if (!folder)
		return NULL;
	*strrchr(folder, '/') = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *path = mem_printf("%s/%s/" CHANNEL_LIBRARY, folder, places[i]);

		if (!access(path, R_OK))
			return realpath(path, NULL);
	}
	return NULL;
}

static uint32_t choose_ring_bytes(const struct preload_config *config)
{
	uint32_t bytes = CHANNEL_RING_MIN;

	/* The longest copy of a stack has to fit behind whatever is left at the ring's end. */
	if (config->stack_bytes > CHANNEL_RING_MIN / 8)
		bytes = 4 * CHANNEL_RING_MIN;
	if (!config->buffer_bytes)
		/* A visit can use the addresses of the last one only for rings of the same size. */
		return config->send_all || config->want_stacks || config->target ? RING_DEFAULT_BUSY
										 : RING_DEFAULT;
	while (bytes < config->buffer_bytes && bytes < RING_MAX)
		bytes *= 2;
	return bytes;
}

static void choose_nonce(struct channel_settings *settings)
{
	uint64_t random = clock_now_ns();
	char text[CHANNEL_NONCE_LENGTH + 1];

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random ^= (uint64_t)getpid() << 40;
	snprintf(text, sizeof(text), "%016" PRIx64, random);
	memcpy(settings->nonce, text, CHANNEL_NONCE_LENGTH);
}

static bool is_other_user(const struct preload_config *config)
{
	return config->uid != (uid_t)-1 && config->uid != geteuid();
}

/* Opening another process's descriptors takes the same user and group, and a /proc that is ours. */
static bool can_reach_descriptors(const struct preload_config *config)
{
	return !is_other_user(config) && (config->gid == (gid_t)-1 || config->gid == getegid()) &&
	       prctl(PR_GET_DUMPABLE) == 1 && tasks_proc_is_own();
}

static char *descriptor_path(int fd)
{
	return mem_printf("/proc/%d/fd/%d", getpid(), fd);
}

/* Each of these two returns where the library finds the memory, or NULL with errno set. */
static char *create_file(struct memory *memory, const char *nonce)
{
	AUTO_FREE char *name = mem_printf(CHANNEL_NAME "%.*s", CHANNEL_NONCE_LENGTH, nonce);
	struct rlimit limit;

	/* Going past this limit would raise SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < memory->size)
		return NULL;

	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *start = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, (off_t)memory->size) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		start = mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (start == MAP_FAILED) {
		cleanup_fd(&fd);
		return NULL;
	}
	memory->header = start;
	memory->fd = fd;
	return descriptor_path(memory->fd);
}

static char *create_segment(struct memory *memory, const struct preload_config *config)
{
	int id = shmget(IPC_PRIVATE, memory->size, SHM_NORESERVE | 0600);
	struct shmid_ds status;

	if (id < 0)
		return NULL;

	void *start = shmat(id, NULL, 0);
	int error = errno;

	/* Linux lets others attach a removed segment for as long as somebody has it. */
	shmctl(id, IPC_RMID, NULL);
	errno = error;
	if (start == MAP_FAILED)
		return NULL;
	if (is_other_user(config) && !shmctl(id, IPC_STAT, &status)) {
		status.shm_perm.uid = config->uid;
		shmctl(id, IPC_SET, &status);
	}
	memory->header = start;
	return mem_printf("%d", id);
}

/* Only what is used costs memory, but limits on address space may allow fewer slots. */
static char *create_largest(struct memory *memory, const struct preload_config *config,
			    struct channel_settings *settings)
{
	for (uint32_t slots = CHANNEL_SLOTS - 1; slots >= SLOTS_MIN; slots /= 2) {
		settings->slot_count = slots;
		memory->size = channel_body_offset(settings, slots);

		char *where = config->target || can_reach_descriptors(config)
				      ? create_file(memory, settings->nonce)
				      : NULL;

		if (!where && !config->target)
			where = create_segment(memory, config);
		if (where)
			return where;
	}
	return NULL;
}

/* What to put into LD_PRELOAD, which has no quoting. NULL after reporting why there is nothing. */
static char *name_library(struct memory *memory, const struct preload_config *config)
{
	AUTO_FREE char *path =
		config->library ? realpath(config->library, NULL) : preload_find_library();

	if (!path) {
		log_error(
			0, CHANNEL_LIBRARY
			" is neither beside splat nor in ../lib/splat from it; run 'make' or reinstall splat");
		return NULL;
	}
	if (is_other_user(config) && !reach_can_read(path, config->uid, config->gid)) {
		log_error(
			0,
			"%s: the command's user cannot read it; install splat, or use --engine uprobe",
			path);
		return NULL;
	}
	if (config->target || !strpbrk(path, " :$"))
		return mem_strdup(path);
	if (can_reach_descriptors(config))
		memory->library_fd = open(path, O_RDONLY | O_CLOEXEC);
	if (memory->library_fd >= 0)
		return descriptor_path(memory->library_fd);
	log_error(
		0,
		"%s: LD_PRELOAD cannot hold a space, a colon or a dollar sign; move splat to a plainer path",
		path);
	return NULL;
}

/* The user's own setting stays, after ours. */
static char *put_first(const char *name, const char *value)
{
	const char *old = getenv(name);

	return old && *old ? mem_printf("%s=%s:%s", name, value, old)
			   : mem_printf("%s=%s", name, value);
}

int memory_create(struct memory *memory, const struct preload_config *config,
		  struct channel_settings *settings)
{
	*memory = (struct memory){ .fd = -1, .library_fd = -1 };
	memory->library = name_library(memory, config);
	if (!memory->library)
		return -ENOENT;
	settings->magic = CHANNEL_MAGIC;
	settings->ring_bytes = choose_ring_bytes(config);
	choose_nonce(settings);

	AUTO_FREE char *where = create_largest(memory, config, settings);

	if (!where)
		return log_error(
			-errno,
			"cannot create memory to share with the command: %m; raise 'ulimit -v' or lower --buffer-size");
	madvise(memory->header, memory->size, MADV_DONTDUMP);
	memory->header->settings = *settings;
	memory->environment[0] = mem_printf(CHANNEL_VARIABLE "=%.*s:%s", CHANNEL_NONCE_LENGTH,
					    settings->nonce, where);
	memory->environment[1] = put_first("LD_PRELOAD", memory->library);
	/* A program built with AddressSanitizer would refuse to start behind any other library. */
	memory->environment[2] = put_first("ASAN_OPTIONS", "verify_asan_link_order=0");
	return 0;
}

void memory_destroy(struct memory *memory)
{
	if (memory->header) {
		STORE(memory->header->recording, CHANNEL_CLOSED);
		munmap(memory->header, memory->size);
	}
	cleanup_fd(&memory->fd);
	cleanup_fd(&memory->library_fd);
	free(memory->library);
	for (size_t i = 0; i < ARRAY_SIZE(memory->environment); i++)
		free(memory->environment[i]);
	*memory = (struct memory){ .fd = -1, .library_fd = -1 };
}
