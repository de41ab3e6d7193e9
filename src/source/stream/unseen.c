// SPDX-License-Identifier: GPL-2.0
#include "source/stream/unseen.h"

#include <string.h>

#include "base/mem.h"
#include "probe/image.h"
#include "source/stream/mapped_files.h"

struct unseen {
	struct producer producer;
	struct file_set files;
	/* The definitions whose notes have been sent. */
	struct map told;
	/* The file that is being looked at. */
	const char *path;
};

static struct unseen *unseen_of(struct producer *producer)
{
	return container_of(producer, struct unseen, producer);
}

static void take_section(void *context, const char *name)
{
	struct unseen *unseen = context;
	struct stream *stream = unseen->producer.stream;
	const struct definition *definition = definitions_find(
		names_definitions(stream->names), DEFINED(DEFINE_UNSEEN), name, unseen->path);

	if (!definition || map_get(&unseen->told, (uintptr_t)definition, 0))
		return;
	map_put(&unseen->told, (uintptr_t)definition, 0, unseen);

	const char *note = definition->note ?: definition->section;

	stream_emit(stream,
		    &(struct event){ stream_now_ns(stream), .kind = EVENT_UNSEEN,
				     .note = names_add_text(stream->names, note, strlen(note)) });
}

static void take_file(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct unseen *unseen = context;
	AUTO_CLOSE int fd = file_set_open_new(&unseen->files, pid, mapping);
	struct image *image = fd < 0 ? NULL : image_create(fd);

	unseen->path = mapping->path;
	if (image)
		image_visit_sections(image, take_section, unseen);
	image_destroy(image);
}

static void unseen_on_mapping(struct producer *producer, uint32_t pid,
			      const struct mapping *mapping)
{
	if (!stream_has_started(producer->stream))
		return;
	if (!mapping)
		process_visit_code_files(pid, take_file, unseen_of(producer));
	else if (mapping_is_code_file(mapping))
		take_file(unseen_of(producer), pid, mapping);
}

static void unseen_start(struct producer *producer)
{
	map_for_each(slot, &producer->stream->tasks.processes) {
		const struct stream_process *process = slot->value;

		unseen_on_mapping(producer, process->pid, NULL);
	}
}

static void unseen_destroy(struct producer *producer)
{
	struct unseen *unseen = unseen_of(producer);

	file_set_clear(&unseen->files);
	map_clear(&unseen->told, NULL);
	free(unseen);
}

static const struct producer_ops unseen_ops = {
	.start = unseen_start,
	.on_mapping = unseen_on_mapping,
	.destroy = unseen_destroy,
};

void unseen_producer_add(struct stream *stream)
{
	struct unseen *unseen = mem_alloc(1, sizeof(*unseen));

	stream_add_producer(stream, &unseen->producer, &unseen_ops);
}
