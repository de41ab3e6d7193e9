// SPDX-License-Identifier: GPL-2.0
/* The preload producer: what it does in each round of the stream, and at its start and end. */
#include "source/preload/reader.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/mem.h"
#include "probe/library.h"
#include "source/preload/descendants.h"
#include "source/preload/reach.h"

#define IDLE_NS (10 * NS_PER_MS)
#define WATCH_PERIOD_NS NS_PER_MS
#define VISIT_PERIOD_NS (20 * NS_PER_MS)
#define SWEEP_SLICE_NS (5 * NS_PER_MS)
#define SWEEP_PERIOD_NS (200 * NS_PER_MS)
/* With very many locks the table gets slower rather than the program. */
#define SWEEP_PAUSE_PER_COST 50
#define SWEEP_PERIOD_MAX_NS NS_PER_S
#define DEFAULT_STACK_BYTES 16384

static const struct {
	enum channel_refusal flag;
	const char *notice;
} refusals[] = {
	{ REFUSAL_OLD_LIBC,
	  "a program with a glibc older than 2.28 runs untraced; use --engine uprobe for it" },
	{ REFUSAL_NO_CLOCK,
	  "a program has given up its right to read the clock, and runs on untraced; use --engine uprobe for it" },
};

static struct preload *preload_of(struct producer *producer)
{
	return container_of(producer, struct preload, producer);
}

static void watch(struct preload *preload)
{
	if (clock_now_ns() < preload->next_watch_ns)
		return;
	for (uint32_t at = 0; at < preload->slots_used; at++) {
		struct writer *writer = preload_writer(preload, at);

		if (writer && !writer->is_retired)
			watch_holds(preload, writer, false);
	}
	preload->next_watch_ns = clock_now_ns() + WATCH_PERIOD_NS;
}

static void send_cost(struct preload *preload)
{
	struct stream *stream = preload->producer.stream;
	struct event event = { stream_now_ns(stream), .kind = EVENT_SUMMARY,
			       .lock.cost_ns = preload->untold_cost_ns };

	preload->untold_cost_ns = 0;
	if (event.lock.cost_ns)
		stream_emit(stream, &event);
}

/* Goes on where it stopped, one thread at least. True when all threads are done. */
static bool sweep(struct preload *preload)
{
	bool is_last = preload->producer.stream->is_drained;
	uint64_t start_ns = clock_now_ns(), now_ns = start_ns;

	if (start_ns < preload->next_sweep_ns)
		return true;
	while (preload->sweep_at < preload->slots_used && now_ns < start_ns + SWEEP_SLICE_NS) {
		struct writer *writer = preload_writer(preload, preload->sweep_at++);

		if (writer && sums_sweep(preload, writer, is_last))
			now_ns = clock_now_ns();
	}
	preload->sweep_cost_ns += now_ns - start_ns;
	if (preload->sweep_at < preload->slots_used)
		return false;

	uint64_t pause_ns = MAX(preload->sweep_cost_ns * SWEEP_PAUSE_PER_COST, SWEEP_PERIOD_NS);

	preload->next_sweep_ns = is_last ? UNKNOWN : now_ns + MIN(pause_ns, SWEEP_PERIOD_MAX_NS);
	preload->sweep_at = 0;
	preload->sweep_cost_ns = 0;
	lives_update_cpu_time(preload);
	send_cost(preload);
	return true;
}

static void tell_refusals(struct preload *preload)
{
	uint32_t news = LOAD(preload->memory.header->refusals) & ~preload->told_refusals;

	preload->told_refusals |= news;
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (news & refusals[i].flag)
			stream_notice_missed(preload->producer.stream, "%s", refusals[i].notice);
}

/* A recorder's rings wake the run loop through an epoll descriptor, which takes one more. */
static void preload_start(struct producer *producer)
{
	struct source *source = &producer->stream->source;
	int fd = requests_hurry_fd(preload_of(producer)->requests);

	STORE(preload_of(producer)->memory.header->is_early, false);
	if (source->fd < 0)
		source->fd = fd;
	else
		epoll_ctl(source->fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ EPOLLIN });
}

static uint64_t preload_begin_round(struct producer *producer, uint64_t now_ns, bool is_hurried)
{
	struct preload *preload = preload_of(producer);
	struct channel_header *header = preload->memory.header;

	(void)now_ns;
	eventfd_read(requests_hurry_fd(preload->requests), &(eventfd_t){ 0 });
	STORE(header->hurry, 0);
	STORE(header->stalled, 0);
	ticker_update(&preload->ticker, &preload->settings);
	tell_refusals(preload);
	return ticker_ns(&preload->ticker, slots_scan(preload, is_hurried));
}

/* Without a recorder, nobody else sees that the last target has gone. */
static void follow_descendant_or_stop(struct preload *preload)
{
	struct stream *stream = preload->producer.stream;

	if (stream->has_side_band || stream->stop_ns || stream->tasks.tasks.count ||
	    !preload->has_targets)
		return;

	uint32_t pid = descendants_find(preload->settings.nonce);

	if (pid)
		lives_follow(preload, pid);
	else
		stream_stop(stream);
}

/* In a visit the kernel marks no slot when its thread ends, and exec leaves the library behind. */
static void tend_visits(struct preload *preload)
{
	bool has_execed;

	if (clock_now_ns() < preload->next_visit_ns)
		return;
	preload->next_visit_ns = clock_now_ns() + VISIT_PERIOD_NS;
	for (uint32_t pid; (pid = visits_next_ended(&preload->visits, &has_execed));) {
		for (uint32_t at = 0; at < preload->slots_used; at++)
			if (preload_writer(preload, at) && preload->writers[at]->pid == pid)
				preload->writers[at]->is_dead = true;
		if (has_execed)
			stream_notice_missed(
				preload->producer.stream,
				"process %u has started another program, whose lock calls are not counted; trace it again",
				pid);
	}
}

static bool preload_end_round(struct producer *producer)
{
	struct preload *preload = preload_of(producer);

	if (!producer->stream->is_drained) {
		watch(preload);
		tend_visits(preload);
		lives_tend(preload);
		follow_descendant_or_stop(preload);
	}
	return !sweep(preload);
}

static void preload_cut(struct producer *producer)
{
	STORE(preload_of(producer)->memory.header->recording, CHANNEL_CLOSED);
}

/* The last records are handled; one whole sweep remains. */
static void preload_finish(struct producer *producer)
{
	struct preload *preload = preload_of(producer);

	preload->next_watch_ns = 0;
	preload->next_sweep_ns = 0;
	preload->sweep_at = 0;
	watch(preload);
	if (!visits_end(&preload->visits))
		producer->stream->is_incomplete = true;
	if (*preload->command && !preload->has_heard && !preload->told_refusals)
		stream_notice_missed(
			producer->stream,
			"no process loaded the preload library, so nothing was counted; if the command ran, use --engine uprobe or --engine futex");
}

static void preload_detach(struct producer *producer)
{
	struct preload *preload = preload_of(producer);

	requests_end(preload->requests);
	preload->requests = NULL;
	slots_clear(preload);
	map_clear(&preload->sums, NULL);
	map_clear(&preload->processes, lives_put_process);
	memory_destroy(&preload->memory);
	visits_end(&preload->visits);
}

static void preload_destroy(struct producer *producer)
{
	free(preload_of(producer));
}

static const struct producer_ops preload_ops = {
	.start = preload_start,
	.begin_round = preload_begin_round,
	.end_round = preload_end_round,
	.cut = preload_cut,
	.finish = preload_finish,
	.on_exit = lives_on_exit,
	.on_exec = lives_on_exec,
	.blocked_stack = watch_blocked_stack,
	.detach = preload_detach,
	.destroy = preload_destroy,
};

static void choose_settings(struct preload *preload, const struct preload_config *config)
{
	struct channel_settings *settings = &preload->settings;
	size_t stack_bytes = MIN(config->stack_bytes ?: DEFAULT_STACK_BYTES, CHANNEL_STACK_MAX);

	*settings = (struct channel_settings){
		.address_mask = arch_host->address_mask,
		.pid_namespace =
			tasks_proc_is_own() ? requests_pid_namespace((uint32_t)getpid()) : 0,
		.stack_bytes = config->want_stacks ? roundup(stack_bytes, sizeof(uint64_t)) : 0,
		.types = config->types & CHANNEL_TYPES,
		.send_all = config->send_all,
		.check_order = config->check_order,
		.knows_mappings = config->has_recorder,
	};
	ticker_start(&preload->ticker, settings, &preload->producer.stream->source.info.cost);
	settings->hold_threshold_ticks = config->hold_threshold_ns
						 ? preload_ticks(preload, config->hold_threshold_ns)
						 : UINT64_MAX;
}

int preload_create(struct stream *stream, const struct preload_config *config,
		   struct preload **result)
{
	char *const *argv = config->command_argv;
	struct stream_info *info = &stream->source.info;
	int error = reach_check_command(config, &stream->is_incomplete);

	if (error)
		return error;

	struct preload *preload = *result = mem_alloc(1, sizeof(*preload));

	stream_add_producer(stream, &preload->producer, &preload_ops);
	stream->idle_ns = MIN(stream->idle_ns, IDLE_NS);
	info->types = config->has_recorder ? config->types : config->types & CHANNEL_TYPES;
	info->has_counts = true;
	info->has_blocks = config->send_all;
	info->has_stacks = config->want_stacks;
	if (argv && argv[0])
		snprintf(preload->command, sizeof(preload->command), "%s",
			 command_shell_string(argv) ?: argv[0]);
	lives_begin(preload);
	choose_settings(preload, config);
	return memory_create(&preload->memory, config, &preload->settings);
}

char *const *preload_environment(const struct preload *preload)
{
	return preload->memory.environment;
}

int preload_follow_command(struct preload *preload, uint32_t pid)
{
	struct stream *stream = preload->producer.stream;
	struct stream_info *info = &stream->source.info;

	if (pid && !preload->settings.knows_mappings) {
		snprintf(info->target, sizeof(info->target), "%s (%u)", preload->command, pid);
		lives_follow(preload, pid);
		preload->has_targets = true;
	}
	return requests_start(preload->memory.header, preload->settings.slot_count,
			      &preload->requests);
}

int preload_attach(struct preload *preload, const struct preload_config *config)
{
	struct stream_info *info = &preload->producer.stream->source.info;
	CLEANUP(targets_clear) struct targets targets = { 0 };
	int error = targets_find(&targets, config->target);

	targets_notice_left_out(&targets);
	for (size_t at = 0; !error && at < targets.count; at++)
		error = visits_add(&preload->visits, targets.choices[at].pid);
	STORE(preload->memory.header->is_early, true);
	error = error ?: preload_follow_command(preload, 0)
		      ?: visits_begin(&preload->visits, preload->memory.library, preload->memory.fd);
	if (error || config->has_recorder)
		return error;
	snprintf(info->target, sizeof(info->target), "%s", targets.heading);
	for (size_t at = 0; at < targets.count; at++)
		lives_follow(preload, targets.choices[at].pid);
	preload->has_targets = true;
	return 0;
}
