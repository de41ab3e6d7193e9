// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/instance.h"

#include <errno.h>
#include <fcntl.h>
#include <kbuffer.h>
#include <string.h>
#include <tracefs.h>

#include "base/log.h"
#include "base/mem.h"

/* In the word that gives a page's length: the pages before it were overwritten. */
#define PAGE_FOLLOWS_LOSS (1U << 31)

struct page_header {
	uint64_t time_ns;
	unsigned long commit;
};

struct page_reader {
	struct ring_entry entry;
	struct instance *instance;
	int fd;
	struct page_header *page;
	struct kbuffer *kbuffer;
	/* The page's first event has not been an entry yet. */
	bool is_fresh;
	bool is_spent;
	uint64_t told_lost;
	size_t round_bytes;
};

struct instance {
	struct tracefs_instance *tracefs;
	size_t page_bytes;
	size_t ring_bytes;
	size_t count;
	struct page_reader readers[];
};

static uint64_t stats_value(const char *stats, const char *key)
{
	const char *at = strstr(stats, key);

	return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

/* A page has room for the count only if it is not full, so the statistics are asked. */
static uint64_t take_lost_count(struct page_reader *pages)
{
	AUTO_FREE char *path = mem_printf("per_cpu/cpu%u/stats", pages->entry.cpu);
	AUTO_FREE char *stats = tracefs_instance_file_read(pages->instance->tracefs, path, NULL);

	if (!stats)
		return 0;

	uint64_t total = stats_value(stats, "\noverrun:") + stats_value(stats, "commit overrun:") +
			 stats_value(stats, "dropped events:");
	uint64_t count = sub_or_zero(total, pages->told_lost);

	pages->told_lost += count;
	return count;
}

static bool load_page(struct page_reader *pages)
{
	if (read(pages->fd, pages->page, pages->instance->page_bytes) <= 0 ||
	    kbuffer_load_subbuffer(pages->kbuffer, pages->page))
		return false;
	pages->round_bytes += (size_t)kbuffer_subbuffer_size(pages->kbuffer);
	pages->is_fresh = true;
	pages->is_spent = false;
	return true;
}

static bool take_event(struct page_reader *pages)
{
	struct ring_entry *entry = &pages->entry;
	unsigned long long time_ns;
	const void *data = pages->is_fresh ? kbuffer_read_event(pages->kbuffer, &time_ns)
					   : kbuffer_next_event(pages->kbuffer, &time_ns);

	pages->is_fresh = false;
	pages->is_spent = !data;
	if (!data)
		return false;
	entry->kind = ENTRY_TRACE;
	entry->input.time_ns = time_ns;
	entry->data = data;
	entry->size = (size_t)kbuffer_event_size(pages->kbuffer);
	return true;
}

static bool pages_step(struct merge_input *input)
{
	struct page_reader *pages = container_of(input, struct page_reader, entry.input);

	while (pages->is_spent || !take_event(pages)) {
		if (!load_page(pages))
			return false;
		if (pages->page->commit & PAGE_FOLLOWS_LOSS) {
			/* The entry keeps the time of the last event before the gap. */
			pages->entry.kind = ENTRY_LOSS;
			pages->entry.lost_count = take_lost_count(pages);
			pages->entry.lost_until_ns = kbuffer_timestamp(pages->kbuffer);
			return true;
		}
	}
	return true;
}

/* The ring's level costs a file read, so judge by how much the last round took out. */
static bool pages_are_pressed(struct merge_input *input)
{
	struct page_reader *pages = container_of(input, struct page_reader, entry.input);
	bool pressed = pages->round_bytes > pages->instance->ring_bytes / RING_PRESSED_SHARE;

	pages->round_bytes /= 2;
	return pressed;
}

static const struct merge_input_ops page_ops = {
	.step = pages_step,
	.is_pressed = pages_are_pressed,
};

static int write_setting(struct instance *instance, const char *file, const char *value)
{
	AUTO_CLOSE int fd =
		tracefs_instance_file_open(instance->tracefs, file, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, value, strlen(value)) < 0 ? -errno : 0;
}

static int set_size(struct instance *instance, size_t bytes)
{
	for (;; bytes /= 2) {
		AUTO_FREE char *kilobytes = mem_printf("%zu", bytes / 1024);
		int error = write_setting(instance, "buffer_size_kb", kilobytes);

		instance->ring_bytes = bytes;
		if (error != -ENOMEM || bytes <= 4 * instance->page_bytes)
			return error;
	}
}

/* Only a ring that overwrites marks its losses in the stream. */
static int configure(struct instance *instance, size_t ring_bytes)
{
	int error = write_setting(instance, "trace_clock", "mono");

	if (!error)
		error = write_setting(instance, "options/overwrite", "1");
	if (!error)
		error = set_size(instance, MAX(ring_bytes, 4 * instance->page_bytes));
	if (error)
		return log_error(error,
				 "cannot set up the trace buffers: %s; try a smaller --buffer-size",
				 strerror(-error));
	return 0;
}

static int open_reader(struct instance *instance, uint16_t cpu, enum lost_stream stream)
{
	AUTO_FREE char *path = mem_printf("per_cpu/cpu%u/trace_pipe_raw", cpu);
	int fd = tracefs_instance_file_open(instance->tracefs, path,
					    O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return log_error(-errno,
				 "cannot open the trace buffer of CPU %u: %m; run 'splat doctor'",
				 cpu);

	struct page_reader *pages = &instance->readers[instance->count++];

	*pages = (struct page_reader){
		.entry = { .input.ops = &page_ops, .cpu = cpu, .stream = stream },
		.instance = instance,
		.fd = fd,
		.page = mem_alloc(1, instance->page_bytes),
		.kbuffer = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST),
		.is_spent = true,
	};
	return pages->kbuffer ? 0 : log_error(-ENOMEM, "out of memory");
}

int instance_create(struct tracefs_instance *tracefs, const struct cpu_list *cpus,
		    size_t ring_bytes, enum lost_stream stream, struct instance **instance)
{
	struct instance *made = mem_alloc(1, sizeof(*made) + cpus->count * sizeof(*made->readers));

	made->tracefs = tracefs;
	made->page_bytes = (size_t)getpagesize();

	int error = configure(made, ring_bytes);

	for (size_t i = 0; !error && i < cpus->count; i++)
		error = open_reader(made, cpus->ids[i], stream);
	if (error) {
		instance_destroy(made);
		return error;
	}
	*instance = made;
	return 0;
}

void instance_join_merge(struct instance *instance, struct merge *merge, merge_handler *handle,
			 void *context)
{
	for (size_t i = 0; i < instance->count; i++)
		merge_add(merge, &instance->readers[i].entry.input, handle, context);
}

void instance_destroy(struct instance *instance)
{
	for (size_t i = 0; instance && i < instance->count; i++) {
		close(instance->readers[i].fd);
		free(instance->readers[i].page);
		kbuffer_free(instance->readers[i].kbuffer);
	}
	free(instance);
}

int instance_enable(struct instance *instance, const char *system, const char *name)
{
	AUTO_FREE char *path = mem_printf("events/%s/%s/enable", system, name);

	return write_setting(instance, path, "1");
}

void instance_disable_system(struct instance *instance, const char *system)
{
	AUTO_FREE char *path = mem_printf("events/%s/enable", system);

	write_setting(instance, path, "0");
}

int instance_record(struct instance *instance, bool on)
{
	return write_setting(instance, "tracing_on", on ? "1" : "0");
}

uint64_t instance_untold_loss(struct instance *instance)
{
	uint64_t count = 0;

	for (size_t i = 0; i < instance->count; i++)
		count += take_lost_count(&instance->readers[i]);
	return count;
}
