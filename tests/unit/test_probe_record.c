// SPDX-License-Identifier: GPL-2.0
/* Decodes what a probe would read from real locks of this C library, in each of their states. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "base/mem.h"
#include "probe/record.h"
#include "unit.h"

/* Carries out one field's fetch argument, as the kernel would. */
static uint32_t fetch(const char *format, const char *field, const void *first, const void *second)
{
	AUTO_FREE char *key = mem_printf(" %s=", field);
	const char *text = strstr(format, key) + strlen(key);
	uint32_t value = 0;
	char *base;

	if (*text == '+') {
		long offset = strtol(text, &base, 10);
		const char *lock = strncmp(base, "(%di)", 5) ? second : first;

		ck_assert(lock);
		memcpy(&value, lock + offset, sizeof(value));
	}
	return value;
}

static struct event call(enum op op, const void *lock, const void *mutex)
{
	AUTO_FREE char *format =
		probe_record_format(PROBE_ID(op, ROLE_CALL), (struct probe_context){ 0 });
	struct probe_record record = {
		.probe = PROBE_ID(op, ROLE_CALL),
		.lock = (uintptr_t)lock,
		.arg = (uintptr_t)mutex,
		.sp = 0x7000,
		.word = fetch(format, "word", lock, mutex),
		.owner = fetch(format, "owner", lock, mutex),
		.kind = fetch(format, "kind", lock, mutex),
	};
	struct event event = { 0 };

	ck_assert(probe_record_decode(&record, &event));
	ck_assert(event.kind == EVENT_CALL && event.op == op && event.lock.sp == 0x7000);
	ck_assert(event.lock.address == record.lock && event.lock.mutex == record.arg);
	return event;
}

static void expect(struct event event, unsigned int flags, pid_t owner)
{
	ck_assert_uint_eq(event.flags, flags);
	ck_assert_int_eq(event.lock.owner, owner);
}

static const struct mutex_example {
	int type, robustness, protocol;
	unsigned int flags;
} mutexes[] = {
	{ PTHREAD_MUTEX_NORMAL },
	{ PTHREAD_MUTEX_RECURSIVE, .flags = EVENT_MUTEX_RECURSIVE | EVENT_MUTEX_CHECKED },
	{ PTHREAD_MUTEX_ERRORCHECK, .flags = EVENT_MUTEX_CHECKED },
	{ PTHREAD_MUTEX_ADAPTIVE_NP, .flags = EVENT_MUTEX_ADAPTIVE },
	{ .robustness = PTHREAD_MUTEX_ROBUST, .flags = EVENT_MUTEX_CHECKED },
	{ .protocol = PTHREAD_PRIO_INHERIT, .flags = EVENT_MUTEX_CHECKED },
};

static void init_mutex(pthread_mutex_t *mutex, const struct mutex_example *example)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, example->type);
	pthread_mutexattr_setrobust(&attributes, example->robustness);
	pthread_mutexattr_setprotocol(&attributes, example->protocol);
	ck_assert_int_eq(pthread_mutex_init(mutex, &attributes), 0);
}

START_TEST(mutex_states)
{
	unsigned int flags = mutexes[_i].flags;
	pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	pthread_mutex_t mutex;

	init_mutex(&mutex, &mutexes[_i]);
	expect(call(OP_MUTEX_LOCK, &mutex, NULL), flags, 0);
	ck_assert_int_eq(!!pthread_mutex_unlock(&mutex), !!(flags & EVENT_MUTEX_CHECKED));
	init_mutex(&mutex, &mutexes[_i]);
	pthread_mutex_lock(&mutex);
	expect(call(OP_MUTEX_UNLOCK, &mutex, NULL), flags | EVENT_LOCK_TAKEN, gettid());
	expect(call(OP_COND_WAIT, &condition, &mutex), flags | EVENT_LOCK_TAKEN, gettid());
	pthread_mutex_unlock(&mutex);
	pthread_mutex_destroy(&mutex);
	expect(call(OP_MUTEX_LOCK, &mutex, NULL), 0, 0);
}
END_TEST

static void *lock_and_die(void *mutex)
{
	pthread_mutex_lock(mutex);
	return NULL;
}

START_TEST(dead_owner)
{
	pthread_mutex_t mutex;
	pthread_t thread;

	init_mutex(&mutex, &(struct mutex_example){ .robustness = PTHREAD_MUTEX_ROBUST });
	pthread_create(&thread, NULL, lock_and_die, &mutex);
	pthread_join(thread, NULL);
	expect(call(OP_MUTEX_LOCK, &mutex, NULL), EVENT_MUTEX_CHECKED, 0);
	ck_assert_int_eq(pthread_mutex_lock(&mutex), EOWNERDEAD);
	/* Until it is made consistent it names no owner, and unlocked so, it is lost for good. */
	expect(call(OP_MUTEX_UNLOCK, &mutex, NULL), EVENT_MUTEX_CHECKED | EVENT_LOCK_TAKEN, 0);
	pthread_mutex_unlock(&mutex);
	expect(call(OP_MUTEX_UNLOCK, &mutex, NULL), EVENT_MUTEX_CHECKED, 0);
}
END_TEST

START_TEST(ceiling_is_no_holder)
{
	pthread_mutex_t mutex;

	init_mutex(&mutex, &(struct mutex_example){ .protocol = PTHREAD_PRIO_PROTECT });
	expect(call(OP_MUTEX_LOCK, &mutex, NULL), 0, 0);
}
END_TEST

START_TEST(rwlock_states)
{
	pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

	pthread_rwlock_rdlock(&lock);
	expect(call(OP_RWLOCK_WRLOCK, &lock, NULL), EVENT_LOCK_TAKEN, 0);
	pthread_rwlock_unlock(&lock);
	pthread_rwlock_wrlock(&lock);
	expect(call(OP_RWLOCK_UNLOCK, &lock, NULL), EVENT_LOCK_TAKEN, gettid());
	pthread_rwlock_unlock(&lock);
	/* It stays in its write phase, so the word is not 0. */
	expect(call(OP_RWLOCK_RDLOCK, &lock, NULL), 0, 0);
}
END_TEST

START_TEST(spinlock_and_semaphore_states)
{
	pthread_spinlock_t lock;
	sem_t semaphore;

	pthread_spin_init(&lock, false);
	sem_init(&semaphore, false, 1);
	expect(call(OP_SPIN_TRYLOCK, (const void *)&lock, NULL), 0, 0);
	expect(call(OP_SEM_WAIT, &semaphore, NULL), 0, 0);
	pthread_spin_lock(&lock);
	sem_wait(&semaphore);
	expect(call(OP_SPIN_UNLOCK_OR_INIT, (const void *)&lock, NULL), EVENT_LOCK_TAKEN, 0);
	expect(call(OP_SEM_WAIT, &semaphore, NULL), EVENT_LOCK_TAKEN, 0);
}
END_TEST

static struct event decode(uint16_t probe, uint64_t arg)
{
	struct event event = { 0 };

	ck_assert(probe_record_decode(&(struct probe_record){ probe, 0, arg, 0x7008 }, &event));
	return event;
}

START_TEST(spin_tries)
{
	expect(decode(PROBE_ID(OP_SPIN_LOCK, ROLE_SPIN_TRY), 0x246), EVENT_SPIN_TRY, 0);
	expect(decode(PROBE_ID(OP_SPIN_LOCK, ROLE_SPIN_TRY), 0x296),
	       EVENT_SPIN_TRY | EVENT_LOCK_TAKEN, 0);
}
END_TEST

START_TEST(probes_inside_a_frame)
{
	uint16_t try = PROBE_ID(OP_MUTEX_LOCK, ROLE_SPIN_TRY);
	AUTO_FREE char *format = probe_record_format(try, (struct probe_context){ 24, true, 64 });
	struct probe_record record = { try | PROBE_FRAME(24), .sp = 0x7000, .owner = 42 };
	struct event event = { 0 };

	ck_assert_uint_eq(strtoul(format + strlen("probe=\\"), NULL, 10), record.probe);
	ck_assert(strstr(format, " arg=\\64:") && strstr(format, " caller=$stack3:") &&
		  strstr(format, " caller2=$stack5:"));
	ck_assert(probe_record_decode(&record, &event));
	ck_assert_uint_eq(event.lock.sp, 0x7018);
	expect(event, EVENT_SPIN_TRY | EVENT_LOCK_TAKEN, 42);
	expect(decode(try, PROBE_TRY_SUCCEEDED), EVENT_SPIN_TRY, 0);
}
END_TEST

START_TEST(returns)
{
	struct event event = decode(PROBE_ID(OP_MUTEX_LOCK, ROLE_RETURN) | PROBE_CALIBRATION,
				    0xabcd00000000 | EBUSY);

	ck_assert(event.kind == EVENT_RETURN && event.lock.sp == 0x7000 &&
		  event.lock.result == EBUSY);
	event = decode(PROBE_ID(OP_SEM_WAIT, ROLE_EXIT), 0xffffffff);
	ck_assert(event.kind == EVENT_RETURN && event.lock.sp == 0x7008 && event.lock.result == -1);
	expect(decode(PROBE_ID(OP_NONE, ROLE_SHARED_EXIT), 0), EVENT_SHARED_EXIT, 0);
}
END_TEST

START_TEST(unknown_records)
{
	const uint16_t ids[] = {
		0,
		PROBE_ID(OP_JOIN, ROLE_CALL),
		0xff | ROLE_EXIT << 8,
		PROBE_ID(OP_MUTEX_UNLOCK, ROLE_RETURN),
		PROBE_ID(OP_RWLOCK_RDLOCK, ROLE_SPIN_TRY),
		PROBE_ID(OP_MUTEX_LOCK, 0x7f),
	};
	struct event event;

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ck_assert(!probe_record_decode(&(struct probe_record){ ids[i] }, &event));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, mutex_states, 0, ARRAY_SIZE(mutexes));
	tcase_add_test(tests, dead_owner);
	tcase_add_test(tests, ceiling_is_no_holder);
	tcase_add_test(tests, rwlock_states);
	tcase_add_test(tests, spinlock_and_semaphore_states);
	tcase_add_test(tests, spin_tries);
	tcase_add_test(tests, probes_inside_a_frame);
	tcase_add_test(tests, returns);
	tcase_add_test(tests, unknown_records);
}
