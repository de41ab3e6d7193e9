// SPDX-License-Identifier: GPL-2.0
/* Libraries whose locks are pthread locks behind functions of their own. */
#include <apr_thread_mutex.h>
#include <openssl/crypto.h>
#include <sqlite3.h>
#include <uv.h>

#include "rounds.h"

static uv_mutex_t the_uv_mutex;
#define WITH_UV(body) uv_mutex_lock(&the_uv_mutex), body, uv_mutex_unlock(&the_uv_mutex)
SIDES(uv, WITH_UV, WITH_UV)

static CRYPTO_RWLOCK *ssl_lock;
#define WITH_SSL(body) CRYPTO_THREAD_write_lock(ssl_lock), body, CRYPTO_THREAD_unlock(ssl_lock)
SIDES(openssl, WITH_SSL, WITH_SSL)

static apr_thread_mutex_t *apr_mutex;
#define WITH_APR(body) apr_thread_mutex_lock(apr_mutex), body, apr_thread_mutex_unlock(apr_mutex)
SIDES(apr, WITH_APR, WITH_APR)

static void linger(sqlite3_context *context, int count, sqlite3_value **values)
{
	(void)count, (void)values;
	keep_lock();
	sqlite3_result_int(context, 0);
}

static sqlite3 *connection;
#define HOLD_CONNECTION(body) sqlite3_exec(connection, "select linger()", NULL, NULL, NULL)
#define WANT_CONNECTION(body) sqlite3_exec(connection, "", NULL, NULL, NULL), body
SIDES(sqlite, HOLD_CONNECTION, WANT_CONNECTION)

static __attribute__((noinline)) void make_locks(void)
{
	apr_pool_t *memory;

	uv_mutex_init(&the_uv_mutex);
	ssl_lock = CRYPTO_THREAD_lock_new();
	apr_initialize();
	apr_pool_create(&memory, NULL);
	apr_thread_mutex_create(&apr_mutex, APR_THREAD_MUTEX_DEFAULT, memory);
	sqlite3_open_v2(":memory:", &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_FULLMUTEX,
			NULL);
	sqlite3_create_function(connection, "linger", 0, SQLITE_UTF8, NULL, linger, NULL, NULL);
}

int main(int argc, char **argv)
{
	static const struct kind kinds[] = {
		KIND(uv), KIND(openssl), KIND(apr), KIND(sqlite), { NULL }
	};

	make_locks();
	return play_rounds(argc, argv, kinds, NULL);
}
