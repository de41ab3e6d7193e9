// SPDX-License-Identifier: GPL-2.0
/* Builds the live source and arms it. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/mem.h"
#include "probe/kernel.h"
#include "source/live/activity.h"
#include "source/live/calibration.h"
#include "source/live/libraries.h"
#include "source/live/lineage.h"
#include "source/live/load.h"
#include "source/live/locks.h"
#include "source/live/taps.h"
#include "source/live/targets.h"
#include "symbols/tasks.h"

#define KB ((size_t)1024)
#define MB (KB * KB)
/*
 * The most that one CPU's ring gets by default, on a machine of two CPUs. With more, the CPUs share
 * the same total, down to a sixteenth each. The main ring holds a quarter of a second of a thread
 * that does nothing but lock.
 */
#define MAIN_RING_BYTES (16 * MB)
#define SIDE_RING_BYTES (4 * MB)

#define IDLE_NS (20 * NS_PER_MS)
/* The instance's rings cannot wake splat, so they are read before they can fill. */
#define INSTANCE_BYTES_PER_MS (128 * KB)
#define MAPS_READING_NS (200 * NS_PER_MS)
#define BLOCKED_SEARCH_NS NS_PER_S

bool live_has_rights(void)
{
	return !kernel_tracefs_obstacle() && !kernel_perf_obstacle();
}

/* Events carry the kernel's own clock and splat's own PIDs, and both must match what splat reads.
 */
static int check_namespaces(void)
{
	AUTO_FCLOSE FILE *offsets = fopen("/proc/self/timens_offsets", "re");
	char text[64] = "";

	if (offsets && fgets(text, sizeof(text), offsets) && strpbrk(text, "123456789"))
		return log_error(
			-ENOTSUP,
			"splat runs in a time namespace whose clock differs from the kernel's; run it outside, or use --engine preload");
	if (!tasks_proc_is_own())
		return log_error(
			-ENOTSUP,
			"/proc is not that of splat's PID namespace; mount one that is (unshare --mount-proc)");
	return 0;
}

static size_t ring_bytes(const struct live *live, size_t most)
{
	size_t bytes = most;

	for (size_t cpus = 2; cpus < live->perf.cpus.count && bytes > most / 16; cpus *= 2)
		bytes /= 2;
	return live->config.buffer_bytes ?: bytes;
}

static int create_instance(struct live *live)
{
	bool has_probes = live_instance_stream(live) == LOST_LOCKS;
	size_t bytes = ring_bytes(live, has_probes ? MAIN_RING_BYTES : SIDE_RING_BYTES);

	if (live->config.want_sched && !live->shares_tids)
		log_notice(
			"in a PID namespace the scheduler's events cannot be matched to tasks, so what holders do is unknown; run splat outside for that");
	if (!has_probes && !(live->config.want_sched && live->shares_tids))
		return 0;
	if (has_probes)
		live->idle_ns = MIN(IDLE_NS, MAX(bytes / INSTANCE_BYTES_PER_MS, 2) * NS_PER_MS);
	return instance_create(session_instance(live->session), &live->perf.cpus, bytes,
			       live_instance_stream(live), &live->merge, &live->instance);
}

static int map_merged_rings(struct live *live, enum ring_purpose purpose, size_t most,
			    size_t stack_bytes)
{
	const struct perf_rings *set = &live->perf.sets[purpose];
	int error = perf_map_rings(&live->perf, purpose, ring_bytes(live, most), stack_bytes);

	for (size_t i = 0; !error && i < set->count; i++)
		merge_add(&live->merge, &set->rings[i].reader);
	return error;
}

static int map_rings(struct live *live)
{
	bool has_stacks = false;
	int error =
		map_merged_rings(live, RINGS_LOCKS, MAIN_RING_BYTES, locks_ring_stack_bytes(live));

	for (size_t i = 0; i < live->spec_count; i++)
		has_stacks |= live->specs[i].rings == RINGS_STACKS;
	if (!error && has_stacks)
		error = map_merged_rings(live, RINGS_STACKS, MAIN_RING_BYTES,
					 locks_stack_bytes(live));
	return error;
}

static int start_anchors(struct live *live)
{
	if (live->engine != ENGINE_UPROBE || live->system_wide || live->perf.pins_contexts)
		return 0;

	int error = perf_map_rings(&live->perf, RINGS_BIRTHS, 64 * KB, 0);

	if (error)
		return error;
	error = anchors_create(&live->perf.sets[RINGS_BIRTHS], &live->anchors);
	if (error)
		return log_error(error,
				 "cannot start a thread: %s; check 'ulimit -u' and 'ulimit -n'",
				 strerror(-error));
	locks_add_spec(live, (struct perf_spec){ .rings = RINGS_BIRTHS });
	return 0;
}

static int define_events(struct live *live)
{
	int error = create_instance(live) ?: locks_add_futex(live) ?: start_anchors(live);

	if (!error && live->engine == ENGINE_UPROBE)
		error = libraries_probe(live);
	if (!error && live->instance && live->config.want_sched)
		activity_add_events(live);
	return error ?: map_rings(live);
}

static void post(struct outbox *outbox, const struct event *event)
{
	outbox->events = mem_grow(outbox->events, outbox->event_count, sizeof(*event));
	outbox->events[outbox->event_count++] = *event;
}

static void take_found(void *context, const struct event *event)
{
	struct live *live = context;
	struct live_task *task = roster_get(&live->roster, event->tid);

	if (task && !task->is_announced) {
		post(&live->outbox, &(struct event){ .time_ns = event->time_ns,
						     .pid = task->pid,
						     .tid = task->tid,
						     .kind = EVENT_COMM,
						     .task.comm = task->comm });
		task->is_announced = true;
	}
	if (task && event->kind == EVENT_WAIT)
		task->has_locked = task->is_blocked = true;

	struct event found = *event;

	if (live->engine == ENGINE_FUTEX || op_table[event->op].type == LOCK_FUTEX)
		found.flags |= EVENT_UNCOUNTED;
	post(&live->outbox, &found);
}

static bool may_have_events(struct live *live, uint32_t pid)
{
	if (!map_get(&live->roster.processes, pid, 0))
		return false;
	return !live->system_wide || live->engine == ENGINE_FUTEX || libraries_cover(live, pid);
}

/*
 * A process's mappings are read at its first event, by when it may be gone. So read as many as
 * time allows beforehand, the youngest first.
 */
static void read_maps_ahead(struct live *live)
{
	uint64_t end_ns = clock_now_ns() + MAPS_READING_NS;

	for (size_t i = live->targets->count; i-- > 0 && clock_now_ns() < end_ns;) {
		if (may_have_events(live, live->targets->choices[i].pid))
			spaces_read_proc(live->spaces, live->targets->choices[i].pid);
	}
}

/* This comes after the start, so that the end of each wait that it finds is recorded. */
static void find_blocked(struct live *live)
{
	const struct event_sink sink = { .deliver = take_found, .context = live };
	uint64_t start_ns = live->source.info.start_ns;

	for (size_t i = 0; i < live->targets->count; i++) {
		struct choice choice = live->targets->choices[i];

		if (clock_now_ns() > start_ns + BLOCKED_SEARCH_NS) {
			log_notice(
				"too many threads to check them all for waits that began before the start; name a process with -p");
			return;
		}
		if (may_have_events(live, choice.pid))
			futex_find_blocked(live->futex, choice.pid, choice.tid, start_ns, &sink);
	}
}

static int start(struct live *live)
{
	struct source *source = &live->source;
	int error = taps_connect(live);

	if (!error && live->instance)
		error = instance_record(live->instance, true);
	if (error)
		return log_error(error, "cannot start recording: %s; run 'splat doctor'",
				 strerror(-error));
	source->now_ns = source->info.start_ns = clock_now_ns();
	source->fd = live->perf.poll_fd;
	source->idle_ns = live->idle_ns;
	live->chores_ns = source->now_ns + NS_PER_S;
	load_start(live);
	find_blocked(live);
	return 0;
}

static int arm(struct live *live)
{
	struct perf_events own = { 0 };
	int error = live->engine == ENGINE_UPROBE ? calibration_run(live, &own) : 0;

	if (!error)
		error = targets_attach(live);
	perf_close(&live->perf, &own);
	if (!error && live->system_wide)
		read_maps_ahead(live);
	return error ?: start(live);
}

static struct live *live_create(const struct live_config *config, struct names *names)
{
	const struct target *target = &config->target;
	struct live *live = mem_alloc(1, sizeof(*live));

	*live = (struct live){
		.source = { .ops = &live_ops,
			    .fd = -1,
			    .target_cpu_ns = UNKNOWN,
			    .info = { .start_ns = UINT64_MAX, .types = config->types } },
		.config = *config,
		.names = names,
		.engine = config->engine,
		.own_pid = (uint32_t)getpid(),
		.system_wide = !target->command_pid && !target->pid_count && !target->tid_count &&
			       !target->comm && !target->cgroup,
		.shares_tids = kernel_in_first_pid_namespace(),
		.perf.poll_fd = -1,
		.idle_ns = IDLE_NS,
		.formats = formats_create(live),
		.taps = taps_create(),
		.lineage = lineage_create(),
	};
	live->spaces = spaces_create(
		names, &(struct spaces_config){
			       .live = true, .on_mapping = live_take_mapping, .context = live });
	live->futex = futex_engine_create(live->spaces, names, config->types);
	return live;
}

int live_source_create(const struct live_config *config, struct names *names,
		       struct source **source)
{
	struct live *live = live_create(config, names);
	int error = check_namespaces() ?: targets_find(live) ?: libraries_find(live);

	live->source.info.engine = live->engine;
	live->source.info.has_counts = live->engine == ENGINE_UPROBE;
	live->source.info.has_sleeps = live->engine == ENGINE_FUTEX;
	if (!error)
		error = session_create(&live->session) ?: perf_init(&live->perf);
	if (!error)
		error = define_events(live) ?: arm(live);
	if (error) {
		live_ops.destroy(&live->source);
		return error;
	}
	*source = &live->source;
	return 0;
}
