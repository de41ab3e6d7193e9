// SPDX-License-Identifier: GPL-2.0
#include "source/stream/stream.h"

#include "base/mem.h"

/* The longest that one round spends on entries, and then on the events that it held back. */
#define ROUND_NS (10 * NS_PER_MS)
#define IDLE_NS (20 * NS_PER_MS)
#define HURRIED_IDLE_NS (500 * NS_PER_US)

/* A mapping that was learnt between two reads. It owns its path. */
struct held_mapping {
	uint32_t pid;
	struct mapping mapping;
};

static struct stream *stream_of(struct source *source)
{
	return container_of(source, struct stream, source);
}

static void pass_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	struct stream *stream = context;
	struct held_mapping held = { pid, *mapping };

	if (stream->sink) {
		if (stream->sink->mapping)
			stream->sink->mapping(stream->sink->context, pid, mapping);
		return;
	}
	held.mapping.path = mem_strdup(mapping->path);
	stream->held_mappings =
		mem_grow(stream->held_mappings, stream->held_mapping_count, sizeof(held));
	stream->held_mappings[stream->held_mapping_count++] = held;
}

/* Frees them, after passing them on if there is a sink. */
static void release_mappings(struct stream *stream)
{
	for (size_t i = 0; i < stream->held_mapping_count; i++) {
		const struct held_mapping *held = &stream->held_mappings[i];

		if (stream->sink)
			pass_mapping(stream, held->pid, &held->mapping);
		free((void *)held->mapping.path);
	}
	free(stream->held_mappings);
	stream->held_mappings = NULL;
	stream->held_mapping_count = 0;
}

void stream_lose(struct stream *stream, enum lost_stream lost, uint64_t count, uint64_t until_ns)
{
	struct event event = { .time_ns = stream_now_ns(stream),
			       .kind = EVENT_LOST,
			       .lost = { .stream = lost, .count = count } };

	/* Nothing from that time would have counted. */
	event.lost.count = count = stream->is_distorted ? 0 : count;
	stream->lost[lost] += count;
	if (until_ns) {
		event.lost.until_ns = MAX(until_ns, event.time_ns);
		stream->gaps[lost]++;
		stream_notify(stream, on_gap, &event);
	}
	if (count || until_ns)
		stream_emit(stream, &event);
}

bool stream_catch_up(struct stream *stream)
{
	uint64_t now_ns = clock_now_ns();

	return merge_round(&stream->merge, now_ns, now_ns + ROUND_NS);
}

static uint64_t find_watermark(struct stream *stream, uint64_t now_ns, bool is_hurried)
{
	uint64_t watermark_ns = stream->stop_ns ?: now_ns;

	for (size_t i = 0; i < stream->producer_count; i++) {
		struct producer *producer = stream->producers[i];

		if (producer->ops->begin_round) {
			uint64_t own_ns = producer->ops->begin_round(producer, now_ns, is_hurried);

			watermark_ns = MIN(watermark_ns, own_ns);
		}
	}
	return watermark_ns;
}

/* Returns whether it got to the watermark. */
static bool handle_entries(struct stream *stream)
{
	uint64_t now_ns = clock_now_ns();

	/* A cut that is not seen here is later than now_ns. */
	if (stream->cut_ns)
		stream_stop(stream);

	bool is_hurried = merge_is_pressed(&stream->merge) || stream->stop_ns;
	uint64_t watermark_ns = find_watermark(stream, now_ns, is_hurried);
	bool is_level = merge_round(&stream->merge, watermark_ns, clock_now_ns() + ROUND_NS);

	stream->source.idle_ns = MIN(stream->idle_ns, is_hurried ? HURRIED_IDLE_NS : IDLE_NS);
	stream_expire_tasks(stream);
	if (is_level && stream->stop_ns && watermark_ns == stream->stop_ns) {
		stream->is_drained = true;
		stream_notify(stream, finish);
	}
	return is_level;
}

static enum source_state read_round(struct stream *stream)
{
	bool is_busy = false;

	if (!stream->is_drained)
		is_busy =
			holdback_count(&stream->holdback) > HOLDBACK_MAX || !handle_entries(stream);
	for (size_t i = 0; i < stream->producer_count; i++) {
		struct producer *producer = stream->producers[i];

		is_busy |= producer->ops->end_round && producer->ops->end_round(producer);
	}
	if (stream->is_incomplete && !stream->has_told_incomplete) {
		stream->has_told_incomplete = true;
		stream_emit(stream, &(struct event){ stream_now_ns(stream), .kind = EVENT_LOST });
	}
	is_busy |= !holdback_deliver(&stream->holdback,
				     stream->is_drained ? UNKNOWN : stream_now_ns(stream),
				     clock_now_ns() + ROUND_NS, stream->sink);
	stream->source.now_ns =
		MAX(stream->source.now_ns,
		    MIN(stream_now_ns(stream), holdback_first_ns(&stream->holdback)));
	stream->source.may_be_over =
		stream->tasks.is_stale || stream->tasks.expiry_ns || stream->stop_ns;
	if (is_busy)
		return SOURCE_BUSY;
	stream->has_ended = stream->is_drained;
	return stream->has_ended ? SOURCE_END : SOURCE_IDLE;
}

static int source_read(struct source *source, const struct event_sink *sink)
{
	struct stream *stream = stream_of(source);

	if (stream->has_ended)
		return SOURCE_END;
	stream->sink = sink;
	release_mappings(stream);

	enum source_state state = read_round(stream);

	stream->sink = NULL;
	return (int)state;
}

/* Last one first, so that the probes go before the recorder's own events. */
static void cut_producers(struct stream *stream)
{
	for (size_t i = stream->producer_count; i-- > 0;) {
		if (stream->producers[i]->ops->cut)
			stream->producers[i]->ops->cut(stream->producers[i]);
	}
}

void stream_stop_at(struct stream *stream, uint64_t stop_ns)
{
	if (stream->stop_ns || stream->has_ended)
		return;
	stream->stop_ns =
		MIN(stop_ns, stream->cut_ns ? MAX(stream->cut_ns, stream_now_ns(stream)) : UNKNOWN);
	cut_producers(stream);
	stream_notify(stream, stop);
}

void stream_stop(struct stream *stream)
{
	stream_stop_at(stream, clock_now_ns());
}

static void source_cut(struct source *source)
{
	struct stream *stream = stream_of(source);

	stream->cut_ns = clock_now_ns();
	cut_producers(stream);
}

static void source_stop(struct source *source)
{
	stream_stop(stream_of(source));
}

static stack_id source_blocked_stack(struct source *source, uint32_t pid, uint32_t tid)
{
	const struct stream *stream = stream_of(source);
	stack_id stack = 0;

	for (size_t i = stream->producer_count; !stack && i-- > 0;) {
		struct producer *producer = stream->producers[i];

		if (producer->ops->blocked_stack)
			stack = producer->ops->blocked_stack(producer, pid, tid);
	}
	return stack;
}

static void source_detach(struct source *source)
{
	struct stream *stream = stream_of(source);

	stream->has_ended = true;
	source->fd = -1;
	merge_clear(&stream->merge);
	for (size_t i = stream->producer_count; i-- > 0;) {
		if (stream->producers[i]->ops->detach)
			stream->producers[i]->ops->detach(stream->producers[i]);
	}
}

static void source_destroy(struct source *source)
{
	struct stream *stream = stream_of(source);

	source_detach(source);
	while (stream->producer_count) {
		struct producer *producer = stream->producers[--stream->producer_count];

		if (producer->ops->destroy)
			producer->ops->destroy(producer);
	}
	free(stream->producers);
	task_table_clear(&stream->tasks);
	map_clear(&stream->lock_names, free);
	spaces_destroy(stream->spaces);
	holdback_clear(&stream->holdback);
	release_mappings(stream);
	free(stream);
}

static const struct source_ops stream_source_ops = {
	.read = source_read,
	.stop = source_stop,
	.cut = source_cut,
	.blocked_stack = source_blocked_stack,
	.detach = source_detach,
	.destroy = source_destroy,
};

struct stream *stream_create(struct names *names, const struct proc_ops *proc, const char *symfs)
{
	struct stream *stream = mem_alloc(1, sizeof(*stream));
	struct spaces_config config = {
		.live = proc, .symfs = symfs, .on_mapping = pass_mapping, .context = stream
	};

	*stream = (struct stream){
		.source = { .ops = &stream_source_ops,
			    .info.start_ns = UINT64_MAX,
			    .fd = -1,
			    .target_cpu_ns = UNKNOWN },
		.names = names,
		.spaces = spaces_create(names, &config),
		.tasks.proc = proc,
		.idle_ns = IDLE_NS,
	};
	return stream;
}

void stream_add_producer(struct stream *stream, struct producer *producer,
			 const struct producer_ops *ops)
{
	*producer = (struct producer){ ops, stream };
	stream->producers =
		mem_grow(stream->producers, stream->producer_count, sizeof(struct producer *));
	stream->producers[stream->producer_count++] = producer;
}

void stream_start(struct stream *stream, uint64_t start_ns)
{
	stream->source.now_ns = stream->source.info.start_ns = start_ns;
	stream->source.started_ns = start_ns;
	stream->source.idle_ns = stream->idle_ns;
	stream_notify(stream, start);
}
