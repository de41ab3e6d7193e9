// SPDX-License-Identifier: GPL-2.0
/* The preload engine as a source: what one round of reading does, and when. */
#include "source/preload/reader.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/library.h"
#include "source/preload/descendants.h"
#include "source/preload/reach.h"

#define ROUND_NS (8 * NS_PER_MS)
#define NAP_NS (10 * NS_PER_MS)
#define WATCH_PERIOD_NS NS_PER_MS
#define SWEEP_PERIOD_NS (200 * NS_PER_MS)
/* With very many locks the table gets slower rather than the program. */
#define SWEEP_PAUSE_PER_COST 50
#define SWEEP_PERIOD_MAX_NS NS_PER_S

static struct reader *reader_of(struct source *source)
{
	return container_of(source, struct reader, source);
}

static void watch(struct reader *reader)
{
	if (reader->ticker.last.ns < reader->next_watch_ns)
		return;
	for (uint32_t at = 0; at < reader->slots_used; at++)
		if (reader->writers[at])
			watch_holds(reader, reader->writers[at], false);
	lives_tend(reader);
	reader->next_watch_ns = clock_now_ns() + WATCH_PERIOD_NS;
}

/* Goes on where it stopped, one thread at least. True when all threads are done. */
static bool sweep(struct reader *reader, uint64_t deadline_ns)
{
	uint64_t start_ns = clock_now_ns(), now_ns = start_ns;

	if (start_ns < reader->next_sweep_ns)
		return true;
	while (reader->sweep_at < reader->slots_used &&
	       (now_ns == start_ns || now_ns < deadline_ns)) {
		struct writer *writer = reader->writers[reader->sweep_at++];

		if (writer && sums_sweep(reader, writer))
			now_ns = clock_now_ns();
	}
	reader->sweep_cost_ns += now_ns - start_ns;
	if (reader->sweep_at < reader->slots_used)
		return false;

	uint64_t pause_ns = MAX(reader->sweep_cost_ns * SWEEP_PAUSE_PER_COST, SWEEP_PERIOD_NS);

	reader->next_sweep_ns = now_ns + MIN(pause_ns, SWEEP_PERIOD_MAX_NS);
	reader->sweep_at = 0;
	reader->sweep_cost_ns = 0;
	lives_update_cpu_time(reader);
	return true;
}

static void reader_stop(struct source *source)
{
	struct reader *reader = reader_of(source);

	if (reader->stop_ticks || !reader->memory.header)
		return;
	STORE(reader->memory.header->closed, 1);
	reader->stop_ticks = channel_ordered_ticks(&reader->settings);
}

/* The last records are delivered; one whole sweep remains. */
static void finish_records(struct reader *reader)
{
	reader->is_drained = true;
	reader->next_watch_ns = 0;
	reader->next_sweep_ns = 0;
	reader->sweep_at = 0;
	watch(reader);
	if (reader->has_begun && !reader->has_heard)
		log_notice(
			"no process loaded the preload library, so nothing was traced; if the command ran, use --engine uprobe or --engine futex");
	if (reader->misses_some || (reader->has_begun && !reader->has_heard))
		reader_deliver(reader, &(struct event){ .time_ns = reader->source.now_ns,
							.kind = EVENT_LOST });
}

/* The library keeps no descriptor to wake a poll() with, so the sleep is here, on a futex. */
static void nap(struct reader *reader)
{
	struct timespec limit = { .tv_nsec = reader->stop_ticks ? NAP_NS / 20 : NAP_NS };

	syscall(SYS_futex, &reader->memory.header->doorbell, FUTEX_WAIT, 0, &limit);
}

static void follow_descendant_or_stop(struct reader *reader)
{
	uint32_t pid = reader->stop_ticks ? 0 : descendants_find(reader->settings.nonce);

	if (pid)
		lives_process(reader, pid);
	else
		reader_stop(&reader->source);
}

static enum source_state read_round(struct reader *reader)
{
	struct channel_header *header = reader->memory.header;
	bool hurry = __atomic_exchange_n(&header->doorbell, 0, __ATOMIC_ACQ_REL);

	STORE(header->stalled, 0);
	ticker_update(&reader->ticker, &reader->settings);

	uint64_t deadline_ns = reader->ticker.last.ns + ROUND_NS;
	uint64_t until = merge_scan(reader, hurry || reader->stop_ticks);
	bool is_last = reader->stop_ticks && until >= reader->stop_ticks;
	bool is_level = merge_deliver(reader, is_last ? reader->stop_ticks : until, deadline_ns);

	if (is_level && is_last) {
		finish_records(reader);
		return SOURCE_BUSY;
	}
	watch(reader);
	if (!sweep(reader, deadline_ns) || !is_level)
		return SOURCE_BUSY;
	if (reader->has_begun && !reader->processes.count && !reader->heap_count)
		follow_descendant_or_stop(reader);
	return SOURCE_IDLE;
}

static int reader_read(struct source *source, const struct event_sink *sink)
{
	struct reader *reader = reader_of(source);

	reader->sink = sink;
	if (!reader->memory.header)
		return SOURCE_END;
	if (reader->is_drained)
		return sweep(reader, clock_now_ns() + ROUND_NS) ? SOURCE_END : SOURCE_BUSY;
	if (reader->is_idle)
		nap(reader);

	enum source_state state = read_round(reader);

	reader->is_idle = state == SOURCE_IDLE;
	return (int)state;
}

static stack_id reader_blocked_stack(struct source *source, uint32_t pid, uint32_t tid)
{
	reader_of(source)->sink = NULL;
	return watch_blocked_stack(reader_of(source), pid, tid);
}

static void reader_detach(struct source *source)
{
	struct reader *reader = reader_of(source);

	lives_clear(reader);
	memory_destroy(&reader->memory);
}

static void reader_destroy(struct source *source)
{
	reader_detach(source);
	spaces_destroy(reader_of(source)->spaces);
	free(reader_of(source));
}

static const struct source_ops reader_ops = {
	.read = reader_read,
	.stop = reader_stop,
	.blocked_stack = reader_blocked_stack,
	.detach = reader_detach,
	.destroy = reader_destroy,
};

static void pass_mapping(void *context, uint32_t pid, const struct mapping *mapping)
{
	const struct event_sink *sink = ((struct reader *)context)->sink;

	if (sink && sink->mapping)
		sink->mapping(sink->context, pid, mapping);
}

static void describe(struct reader *reader, const struct preload_config *config)
{
	char *const *argv = config->command_argv;
	struct stream_info *info = &reader->source.info;

	info->engine = ENGINE_PRELOAD;
	info->types = config->types & ~(LOCK_TYPE_BIT(LOCK_FUTEX) | LOCK_TYPE_BIT(LOCK_JOIN));
	info->has_counts = true;
	info->has_blocks = config->send_all;
	info->has_stacks = config->want_stacks;
	if (argv && argv[0])
		snprintf(reader->command, sizeof(reader->command), "%s",
			 command_shell_string(argv) ?: argv[0]);
}

static void start_clock(struct reader *reader)
{
	ticker_update(&reader->ticker, &reader->settings);
	reader->now_ticks = reader->ticker.last.ticks;
	reader->source.now_ns = reader->ticker.last.ns;
	reader->source.info.start_ns = reader->ticker.last.ns;
}

int preload_source_create(const struct preload_config *config, struct names *names,
			  struct source **source)
{
	bool misses_some = false;
	int error = reach_check_command(config, &misses_some);

	if (error)
		return error;

	struct reader *reader = mem_alloc(1, sizeof(*reader));
	struct channel_settings *settings = &reader->settings;

	reader->source =
		(struct source){ &reader_ops, .fd = -1, .idle_ns = 1, .target_cpu_ns = UNKNOWN };
	reader->names = names;
	reader->misses_some = misses_some;
	reader->spaces = spaces_create(names, &(struct spaces_config){ .live = true,
								       .on_mapping = pass_mapping,
								       .context = reader });
	describe(reader, config);
	settings->types = config->types;
	settings->send_all = config->send_all;
	settings->want_stacks = config->want_stacks;
	ticker_start(&reader->ticker, settings, &reader->source.info.cost);
	settings->hold_threshold_ticks = config->hold_threshold_ns
						 ? reader_ticks(reader, config->hold_threshold_ns)
						 : UINT64_MAX;
	error = memory_create(&reader->memory, config, settings);
	if (error) {
		reader_destroy(&reader->source);
		return error;
	}
	start_clock(reader);
	*source = &reader->source;
	return 0;
}

char *const *preload_source_environment(const struct source *source)
{
	return container_of(source, const struct reader, source)->memory.environment;
}

void preload_source_begin(struct source *source, uint32_t pid)
{
	struct reader *reader = reader_of(source);

	snprintf(source->info.target, sizeof(source->info.target), "%s (%u)", reader->command, pid);
	reader->has_begun = true;
	reader->children_cpu_ns = lives_children_cpu_ns();
	lives_process(reader, pid);
	start_clock(reader);
}
