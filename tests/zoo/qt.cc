// SPDX-License-Identifier: GPL-2.0
#include <QMutex>
#include <QReadWriteLock>
#include <QSemaphore>

#include "rounds.h"

// NOLINTNEXTLINE(cert-err58-cpp): its constructor is constexpr
static QMutex the_mutex;
static QReadWriteLock *rwlock;
static QSemaphore *jobs;

#define WITH_MUTEX(body) the_mutex.lock(), body, the_mutex.unlock()
#define WRITING(body) rwlock->lockForWrite(), body, rwlock->unlock()
#define READING(body) rwlock->lockForRead(), body, rwlock->unlock()
SIDES(mutex, WITH_MUTEX, WITH_MUTEX)
SIDES(rw, WRITING, READING)

int main(int argc, char **argv)
{
	static const kind kinds[] = { KIND(mutex), KIND(rw), {} };
	static const pool idlers = { [] { jobs->acquire(); }, [] { jobs->release(POOL_THREADS); } };

	rwlock = new QReadWriteLock;
	jobs = new QSemaphore;
	return play_rounds(argc, argv, kinds, &idlers);
}
