// SPDX-License-Identifier: GPL-2.0
#include "cli/printer.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/io.h"
#include "base/mem.h"

struct printer {
	int fd;
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t mutex;
	pthread_cond_t changed;
	char *queued;
	size_t size;
	size_t writing;
	bool closing;
	int error;
};

static void write_queued(struct printer *printer)
{
	AUTO_FREE char *text = printer->queued;
	size_t size = printer->size;

	printer->queued = NULL;
	printer->size = 0;
	printer->writing = size;
	pthread_mutex_unlock(&printer->mutex);

	int error = io_write_all(printer->fd, text, size);

	pthread_mutex_lock(&printer->mutex);
	printer->writing = 0;
	printer->error = printer->error ? printer->error : error;
}

static void *printer_main(void *context)
{
	struct printer *printer = context;
	sigset_t all;

	sigfillset(&all);
	sigdelset(&all, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	pthread_mutex_lock(&printer->mutex);
	while (printer->size || !printer->closing) {
		if (printer->size)
			write_queued(printer);
		else
			pthread_cond_wait(&printer->changed, &printer->mutex);
	}
	pthread_mutex_unlock(&printer->mutex);
	return NULL;
}

struct printer *printer_create(int fd)
{
	struct printer *printer = mem_alloc(1, sizeof(*printer));

	printer->fd = fd;
	pthread_mutex_init(&printer->mutex, NULL);
	pthread_cond_init(&printer->changed, NULL);
	printer->has_thread = !pthread_create(&printer->thread, NULL, printer_main, printer);
	return printer;
}

int printer_destroy(struct printer *printer)
{
	if (!printer)
		return 0;
	pthread_mutex_lock(&printer->mutex);
	printer->closing = true;
	pthread_cond_signal(&printer->changed);
	pthread_mutex_unlock(&printer->mutex);
	if (printer->has_thread)
		pthread_join(printer->thread, NULL);

	int error = printer->error;

	pthread_cond_destroy(&printer->changed);
	pthread_mutex_destroy(&printer->mutex);
	free(printer->queued);
	free(printer);
	return error;
}

size_t printer_backlog(struct printer *printer)
{
	pthread_mutex_lock(&printer->mutex);

	size_t backlog = printer->writing + printer->size;

	pthread_mutex_unlock(&printer->mutex);
	return backlog;
}

int printer_add(struct printer *printer, const char *text, size_t size)
{
	pthread_mutex_lock(&printer->mutex);
	if (size) {
		printer->queued = mem_resize(printer->queued, printer->size + size, 1);
		memcpy(printer->queued + printer->size, text, size);
		printer->size += size;
		pthread_cond_signal(&printer->changed);
	}
	if (!printer->has_thread)
		write_queued(printer);

	int error = printer->error;

	pthread_mutex_unlock(&printer->mutex);
	return error;
}
