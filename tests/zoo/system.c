// SPDX-License-Identifier: GPL-2.0
/* Locks that need no library but libc: its own, the kernel's, and home-made ones. */
#include <malloc.h>
#include <sys/file.h>
#include <sys/sem.h>

#include "rounds.h"
#include "sample.h"

static pthread_mutex_t the_mutex = PTHREAD_MUTEX_INITIALIZER;
#define WITH_MUTEX(body) pthread_mutex_lock(&the_mutex), body, pthread_mutex_unlock(&the_mutex)
SIDES(pthread, WITH_MUTEX, WITH_MUTEX)

/* Two descriptions of one file, so that their locks exclude each other. */
static int files[2];
#define WITH_FLOCK(fd, body) flock(fd, LOCK_EX), body, flock(fd, LOCK_UN)
#define HOLD_FLOCK(body) WITH_FLOCK(files[0], body)
#define WANT_FLOCK(body) WITH_FLOCK(files[1], body)
SIDES(flock, HOLD_FLOCK, WANT_FLOCK)

/* The descriptor is gone as soon as the lock is. */
#define WITH_NEW_FILE(body)                \
	int fd = open("the_file", O_RDWR); \
	WITH_FLOCK(fd, body), close(fd)
SIDES(reopen, WITH_NEW_FILE, WITH_NEW_FILE)

static struct flock whole_file = { .l_type = F_WRLCK }, no_part = { .l_type = F_UNLCK };
#define WITH_RANGE(fd, body) \
	fcntl(fd, F_OFD_SETLKW, &whole_file), body, fcntl(fd, F_OFD_SETLK, &no_part)
#define HOLD_RANGE(body) WITH_RANGE(files[0], body)
#define WANT_RANGE(body) WITH_RANGE(files[1], body)
SIDES(fcntl, HOLD_RANGE, WANT_RANGE)

static int semaphore;
static struct sembuf down = { .sem_op = -1 }, up = { .sem_op = 1 };
#define WITH_SEMAPHORE(body) semop(semaphore, &down, 1), body, semop(semaphore, &up, 1)
SIDES(sysv, WITH_SEMAPHORE, WITH_SEMAPHORE)

static atomic_flag the_flag = ATOMIC_FLAG_INIT;

SITE void flag_spin(atomic_flag *flag)
{
	while (atomic_flag_test_and_set(flag))
		;
}

SITE void flag_poll(atomic_flag *flag)
{
	await(!atomic_flag_test_and_set(flag));
}

SITE void flag_drop(atomic_flag *flag)
{
	atomic_flag_clear(flag);
}

#define BY_SPINNING(body) flag_spin(&the_flag), body, flag_drop(&the_flag)
#define BY_POLLING(body) flag_poll(&the_flag), body, flag_drop(&the_flag)
SIDES(spin, BY_SPINNING, BY_SPINNING)
SIDES(backoff, BY_POLLING, BY_POLLING)

/* malloc_stats() prints an arena's heading while it has that arena's lock. */
static ssize_t write_slowly(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	if (size >= strlen("Arena") && !memcmp(text, "Arena", strlen("Arena")))
		keep_lock();
	return (ssize_t)size;
}

static void *volatile block;
#define HOLD_ARENA(body) malloc_stats()
#define WANT_ARENA(body) block = malloc(1 << 14), body, free(block)
SIDES(malloc, HOLD_ARENA, WANT_ARENA)

int main(int argc, char **argv)
{
	static const struct kind kinds[] = { KIND(pthread), KIND(flock),  KIND(fcntl),
					     KIND(sysv),    KIND(spin),	  KIND(backoff),
					     KIND(malloc),  KIND(reopen), { NULL } };

	if (argc > 1 && !strcmp(argv[1], "malloc")) {
		mallopt(M_ARENA_MAX, 1);
		stderr = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_slowly });
		setbuf(stderr, NULL);
	}
	for (int i = 0; i < 2; i++)
		files[i] = open("the_file", O_RDWR | O_CREAT, 0600);
	semaphore = semget(IPC_PRIVATE, 1, 0600);
	must(semop(semaphore, &up, 1));

	int status = play_rounds(argc, argv, kinds, NULL);

	must(semctl(semaphore, 0, IPC_RMID));
	return status;
}
