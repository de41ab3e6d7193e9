// SPDX-License-Identifier: GPL-2.0
/*
 * starved_writer [MILLISECONDS]: two readers pass table_lock hand over hand, so that it is never
 * free, and glibc lets each new reader go ahead of the writer that waits.
 */
#include "sample.h"

static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static struct thread readers[2], writer;
static atomic_long reads;
static atomic_bool must_stop;

static SITE void read_table(struct thread *self)
{
	for (long turn = self->index; !must_stop; turn += 2) {
		await(reads == turn || must_stop);
		must(pthread_rwlock_rdlock(&table_lock));
		sleep_for(2 * MS);
		reads++;
		await(reads > turn + 1 || must_stop);
		must(pthread_rwlock_unlock(&table_lock));
	}
}

static SITE void write_table(struct thread *self)
{
	await(reads);
	must(timed(self, pthread_rwlock_wrlock(&table_lock)));
	must(pthread_rwlock_unlock(&table_lock));
}

int main(int argc, char **argv)
{
	uint64_t starve_ns = argument(argc, argv, 1, 200) * MS;

	pass_gate();
	threads_start(readers, 2, "reader", read_table);
	thread_start(&writer, "writer", write_table);
	await(is_blocked(&writer));
	sleep_for(starve_ns);
	must_stop = true;
	threads_join(readers, 2);
	threads_join(&writer, 1);
	report_thread(&writer);
	return 0;
}
