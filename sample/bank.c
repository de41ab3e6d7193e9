// SPDX-License-Identifier: GPL-2.0
/*
 * bank [SECONDS [fixed]]: tellers book deposits while an auditor writes the ledger to disk without
 * letting go of ledger_lock. With "fixed" it copies the ledger under the lock and writes it after.
 */
#include "sample.h"

#define TELLERS 4
#define ACCOUNTS 4096

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static long ledger[ACCOUNTS];
static uint64_t deposits, audits;

static pthread_mutex_t ticket_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned int tickets;

static atomic_bool is_closed;
static bool is_fixed;

static SITE unsigned int next_ticket(void)
{
	must(pthread_mutex_lock(&ticket_lock));
	unsigned int ticket = tickets++;

	must(pthread_mutex_unlock(&ticket_lock));
	return ticket;
}

static SITE void deposit(unsigned int account, long amount)
{
	must(pthread_mutex_lock(&ledger_lock));
	ledger[account] += amount;
	deposits++;
	must(pthread_mutex_unlock(&ledger_lock));
}

static void teller_main(struct thread *self)
{
	while (!is_closed) {
		deposit(next_ticket() % ACCOUNTS, 10 + self->index);
		sleep_for(100 * US);
	}
}

/* Each page must be on the disk before the next is written. */
static SITE void save(int fd, const long *accounts)
{
	const size_t page = 4096;

	for (size_t done = 0; done < sizeof(ledger); done += page) {
		must(pwrite(fd, (const char *)accounts + done, page, (off_t)done) < 0 ? -1 : 0);
		must(fsync(fd));
	}
}

static SITE void write_audit(int fd)
{
	must(pthread_mutex_lock(&ledger_lock));
	save(fd, ledger);
	audits++;
	must(pthread_mutex_unlock(&ledger_lock));
}

static SITE void write_audit_from_copy(int fd)
{
	static long copy[ACCOUNTS];

	must(pthread_mutex_lock(&ledger_lock));
	memcpy(copy, ledger, sizeof(copy));
	audits++;
	must(pthread_mutex_unlock(&ledger_lock));
	save(fd, copy);
}

static void auditor_main(struct thread *self)
{
	int fd = open_scratch_file();

	(void)self;
	while (!is_closed) {
		sleep_for(5 * MS);
		if (is_fixed)
			write_audit_from_copy(fd);
		else
			write_audit(fd);
	}
	close(fd);
}

int main(int argc, char **argv)
{
	static struct thread tellers[TELLERS], auditor;
	long seconds = argument(argc, argv, 1, 2);

	is_fixed = argc > 2 && !strcmp(argv[2], "fixed");
	pass_gate();
	threads_start(tellers, TELLERS, "teller", teller_main);
	thread_start(&auditor, "auditor", auditor_main);
	sleep_for(seconds * SECOND);
	is_closed = true;
	threads_join(tellers, TELLERS);
	threads_join(&auditor, 1);
	report("deposits", deposits);
	report("audits", audits);
	report("ledger_lock.acquisitions", deposits + audits);
	report("ticket_lock.acquisitions", tickets);
	return 0;
}
