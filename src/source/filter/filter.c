// SPDX-License-Identifier: GPL-2.0
#include "source/filter/filter.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/mem.h"
#include "filter.skel.h"
#include "probe/kernel.h"
#include "source/filter/cpu_ring.h"

#define MAX_RINGS_BYTES (UINT64_C(1) << 30)
#define LOOK_AHEAD_NS (5 * NS_PER_MS)
/* splat stays at least 10 ms behind, so this share of a ring is what so much time brings. */
#define FLOODED_SHARE 64
#define TIMED_CALLS 50
#define TIMED_ROUNDS 8

struct filter {
	struct splat_bpf *bpf;
	/* The maps' memory. */
	uint8_t *targets;
	struct filter_ring *controls;
	char *chunks;

	struct cpu_ring *rings;
	size_t ring_count;
	struct ring_buffer *bell;
	struct known_chains chains;
	/* What it adds to a system call that it does not record. A scheduler event costs about
	 * that. */
	uint64_t call_ns;
};

static PRINTF_LIKE(2, 0) int log_libbpf(enum libbpf_print_level level, const char *format,
					va_list args)
{
	AUTO_FREE char *text = NULL;

	if (level == LIBBPF_DEBUG || vasprintf(&text, format, args) < 0)
		return 0;
	for (char *rest = text, *line; (line = strtok_r(rest, "\n", &rest));)
		log_debug("%s", line);
	return 0;
}

static uint64_t time_system_call(void)
{
	uint64_t best_ns = UNKNOWN;

	for (int round = 0; round < TIMED_ROUNDS; round++) {
		uint64_t start_ns = clock_now_ns();

		for (int i = 0; i < TIMED_CALLS; i++)
			syscall(SYS_getppid);
		best_ns = MIN(best_ns, (clock_now_ns() - start_ns) / TIMED_CALLS);
	}
	return best_ns;
}

static size_t map_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_memory(const struct bpf_map *map)
{
	void *memory =
		mmap(NULL, map_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void unmap_memory(const struct bpf_map *map, void *memory)
{
	if (memory)
		munmap(memory, map_bytes(map));
}

static size_t longest_record(const struct filter_config *config)
{
	return MAX(FILTER_HEAD_BYTES + config->stack_bytes + FILTER_PAGE_BYTES,
		   sizeof(struct filter_record));
}

static size_t chunks_in_ring(const struct filter_config *config, enum filter_ring_kind kind)
{
	size_t wanted = kind == FILTER_RING_CALLS ? config->ring_bytes : config->ring_bytes / 2;
	size_t bytes = FILTER_CHUNK_BYTES;

	if (kind == FILTER_RING_SCHED && !config->wants_sched)
		return 0;
	while (bytes < MAX(wanted, 8 * longest_record(config)) &&
	       2 * bytes * config->cpus->count <= MAX_RINGS_BYTES)
		bytes *= 2;
	return bytes / FILTER_CHUNK_BYTES;
}

static void configure(struct splat_bpf *bpf, const struct filter_config *config)
{
	const struct cpu_list *cpus = config->cpus;
	size_t chunks = chunks_in_ring(config, FILTER_RING_CALLS) +
			chunks_in_ring(config, FILTER_RING_SCHED);

	bpf->rodata->stack_bytes = config->stack_bytes;
	bpf->rodata->only_outsider = config->is_system ? (uint32_t)getpid() : 0;
	bpf_map__set_max_entries(bpf->maps.splat_rings,
				 (cpus->ids[cpus->count - 1] + 1U) * FILTER_RING_KINDS);
	bpf_map__set_value_size(bpf->maps.splat_chunks,
				(uint32_t)(FILTER_CHUNK_BYTES + longest_record(config)));
	bpf_map__set_max_entries(bpf->maps.splat_chunks, (uint32_t)(chunks * cpus->count));
	bpf_program__set_autoload(bpf->progs.splat_switch, config->wants_sched);
	bpf_program__set_autoload(bpf->progs.splat_wakeup, config->wants_sched);
}

static void add_rings(struct filter *filter, const struct filter_config *config)
{
	size_t stride = bpf_map__value_size(filter->bpf->maps.splat_chunks), first = 0;

	filter->rings = mem_alloc(config->cpus->count * FILTER_RING_KINDS, sizeof(*filter->rings));
	for (enum filter_ring_kind kind = 0; kind < FILTER_RING_KINDS; kind++) {
		size_t chunks = chunks_in_ring(config, kind);

		for (size_t i = 0; chunks && i < config->cpus->count; i++, first += chunks) {
			uint16_t cpu = config->cpus->ids[i];
			struct filter_ring *control =
				&filter->controls[cpu * FILTER_RING_KINDS + kind];
			struct cpu_ring *ring = &filter->rings[filter->ring_count++];

			control->first_chunk = first;
			control->bytes = chunks * FILTER_CHUNK_BYTES;
			cpu_ring_init(ring, control, filter->chunks + first * stride, stride);
			ring->entry.cpu = cpu;
			ring->entry.stream = kind == FILTER_RING_CALLS ? LOST_LOCKS : LOST_KERNEL;
		}
	}
}

static int hear_bell(void *context, void *data, size_t size)
{
	(void)context, (void)data, (void)size;
	return 0;
}

static int load(struct filter *filter, const struct filter_config *config)
{
	libbpf_set_print(log_libbpf);

	struct splat_bpf *bpf = filter->bpf = splat_bpf__open();

	if (!bpf)
		return -errno;
	configure(bpf, config);

	int error = splat_bpf__load(bpf);

	if (error)
		return error;
	filter->targets = map_memory(bpf->maps.splat_targets);
	filter->controls = map_memory(bpf->maps.splat_rings);
	filter->chunks = map_memory(bpf->maps.splat_chunks);
	known_chains_init(&filter->chains, map_memory(bpf->maps.splat_chains), config->stack_bytes);
	filter->bell = ring_buffer__new(bpf_map__fd(bpf->maps.splat_bell), hear_bell, NULL, NULL);
	if (!filter->bell || !filter->targets || !filter->controls || !filter->chunks ||
	    !filter->chains.buckets)
		return -ENOMEM;
	add_rings(filter, config);

	uint64_t before_ns = time_system_call();

	error = splat_bpf__attach(bpf);
	filter->call_ns = sub_or_zero(time_system_call(), before_ns);
	return error;
}

static const char *explain(int error)
{
	if (error == -EPERM)
		return "no rights to load BPF programs (CAP_BPF and CAP_PERFMON)";
	if (error == -ENOMEM)
		return "the kernel has no memory for it";
	return "the kernel refuses it; it needs Linux 5.15 with CONFIG_BPF_EVENTS";
}

static const char *find_obstacle(void)
{
	const char *is_off = getenv("SPLAT_NO_BPF");

	if (is_off && *is_off && strcmp(is_off, "0") != 0)
		return "SPLAT_NO_BPF is set";
	if (!kernel_in_first_pid_namespace())
		return "splat runs in a PID namespace";
	if (access("/sys/kernel/btf/vmlinux", F_OK))
		return "this kernel has no BTF (CONFIG_DEBUG_INFO_BTF)";
	return NULL;
}

struct filter *filter_create(const struct filter_config *config, const char **refusal)
{
	*refusal = find_obstacle();
	if (*refusal)
		return NULL;

	struct filter *filter = mem_alloc(1, sizeof(*filter));
	int error = load(filter, config);

	if (!error)
		return filter;
	filter_destroy(filter);
	*refusal = explain(error);
	return NULL;
}

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;
	if (filter->bpf) {
		unmap_memory(filter->bpf->maps.splat_targets, filter->targets);
		unmap_memory(filter->bpf->maps.splat_rings, filter->controls);
		unmap_memory(filter->bpf->maps.splat_chunks, filter->chunks);
		unmap_memory(filter->bpf->maps.splat_chains, filter->chains.buckets);
	}
	ring_buffer__free(filter->bell);
	free(filter->rings);
	known_chains_clear(&filter->chains);
	splat_bpf__destroy(filter->bpf);
	free(filter);
}

void filter_watch_call(struct filter *filter, int number, struct filter_call call)
{
	filter->bpf->bss->calls[number] = call;
}

void filter_add_switch_stacks(struct filter *filter)
{
	filter->bpf->bss->wants_switch_stacks = true;
}

int filter_join_merge(struct filter *filter, struct merge *merge, merge_handler *handle,
		      void *context)
{
	for (size_t i = 0; i < filter->ring_count; i++)
		merge_add(merge, &filter->rings[i].entry.input, handle, context);
	return bpf_map__fd(filter->bpf->maps.splat_bell);
}

struct known_chains *filter_chains(struct filter *filter)
{
	return &filter->chains;
}

static void learn_early(struct filter *filter, struct stream *stream,
			const struct filter_record *record)
{
	const struct stream_task *task = task_table_get(&stream->tasks, record->tid);
	bool is_system = filter->bpf->rodata->only_outsider;
	struct stack_sample sample;

	/* Of a whole machine's processes, many are of no interest. */
	if (map_get(&stream->tasks.processes, record->pid, 0) &&
	    (!is_system || (task && task->has_locked)) &&
	    known_chains_unpack(&filter->chains, record, &sample))
		known_chains_learn_early(&filter->chains, stream->spaces, record->pid, &sample);
}

void filter_look_ahead(struct filter *filter, struct stream *stream)
{
	uint64_t end_ns = clock_now_ns() + LOOK_AHEAD_NS;

	ring_buffer__consume(filter->bell);
	for (bool has_more = true; has_more && clock_now_ns() < end_ns;) {
		has_more = false;
		for (size_t i = 0; i < filter->ring_count; i++) {
			const struct filter_record *record =
				cpu_ring_preview_copy(&filter->rings[i]);

			if (record)
				learn_early(filter, stream, record);
			has_more |= record != NULL;
		}
	}
}

void filter_select(struct filter *filter, uint32_t pid, uint32_t tid)
{
	filter->targets[(tid ?: pid) % FILTER_IDS] |= tid ? FILTER_THREAD : FILTER_PROCESS;
}

void filter_start(struct filter *filter)
{
	__atomic_store_n(&filter->bpf->bss->is_recording, true, __ATOMIC_SEQ_CST);
}

void filter_keep_wakes(struct filter *filter, uint64_t address)
{
	filter->bpf->bss->slept_on[filter_word_class(address, true)] = true;
	filter->bpf->bss->slept_on[filter_word_class(address, false)] = true;
}

void filter_drop_wakes(struct filter *filter)
{
	__atomic_store_n(&filter->bpf->bss->drops_wakes, true, __ATOMIC_SEQ_CST);
}

static void detach(struct bpf_link **link)
{
	bpf_link__destroy(__atomic_exchange_n(link, NULL, __ATOMIC_SEQ_CST));
}

void filter_cut(struct filter *filter)
{
	detach(&filter->bpf->links.splat_enter);
	detach(&filter->bpf->links.splat_exit);
	detach(&filter->bpf->links.splat_switch);
	detach(&filter->bpf->links.splat_wakeup);
}

bool filter_is_flooded(const struct filter *filter)
{
	for (size_t i = 0; i < filter->ring_count; i++) {
		const struct cpu_ring *ring = &filter->rings[i];

		if (ring->entry.stream == LOST_LOCKS &&
		    cpu_ring_unread(ring) > ring->bytes / FLOODED_SHARE)
			return true;
	}
	return false;
}

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

uint64_t filter_misses(const struct filter *filter)
{
	return misses_of(filter->bpf->progs.splat_enter) + misses_of(filter->bpf->progs.splat_exit);
}

uint64_t filter_targets_cpu_ns(struct filter *filter)
{
	struct splat_bpf *bpf = filter->bpf;
	AUTO_CLOSE int tasks = bpf_iter_create(bpf_link__fd(bpf->links.splat_clock));
	char nothing;

	bpf->bss->living_cpu_ns = 0;
	if (tasks < 0 || read(tasks, &nothing, sizeof(nothing)))
		return UNKNOWN;
	return bpf->bss->living_cpu_ns + bpf->bss->ended_cpu_ns;
}

uint64_t filter_cost_ns(const struct filter *filter)
{
	uint64_t cost_ns = 0;

	for (size_t i = 0; i < filter->ring_count; i++) {
		const struct filter_ring *ring = filter->rings[i].control;

		cost_ns += ring->events * filter->call_ns + ring->records_ns;
	}
	return cost_ns;
}
