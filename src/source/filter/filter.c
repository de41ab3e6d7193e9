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

#define TARGETS_BYTES FILTER_IDS
#define CHAINS_BYTES (FILTER_BUCKETS * sizeof(struct filter_bucket))
#define TIMED_CALLS 50
#define TIMED_ROUNDS 8

struct filter {
	struct splat_bpf *bpf;
	uint8_t *targets;
	struct chains chains;
	/* What it adds to a system call that it does not record. */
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

static void *map_memory(const struct bpf_map *map, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int load(struct filter *filter, const struct filter_config *config)
{
	libbpf_set_print(log_libbpf);

	struct splat_bpf *bpf = filter->bpf = splat_bpf__open();

	if (!bpf)
		return -errno;
	bpf->rodata->stack_bytes = config->stack_bytes;
	bpf->rodata->only_outsider = config->is_system ? (uint32_t)getpid() : 0;
	bpf_program__set_autoattach(bpf->progs.splat_switch, false);

	int error = splat_bpf__load(bpf);

	if (error)
		return error;
	filter->targets = map_memory(bpf->maps.splat_targets, TARGETS_BYTES);
	chains_init(&filter->chains, map_memory(bpf->maps.splat_chains, CHAINS_BYTES),
		    config->stack_bytes);
	if (!filter->targets || !filter->chains.buckets)
		return -ENOMEM;

	uint64_t before_ns = time_system_call();

	error = splat_bpf__attach(bpf);
	filter->call_ns = sub_or_zero(time_system_call(), before_ns);
	return error;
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
	*refusal = error == -EPERM
			   ? "no rights to load BPF programs (CAP_BPF and CAP_PERFMON)"
			   : "the kernel refuses it; it needs Linux 5.15 with CONFIG_BPF_EVENTS";
	return NULL;
}

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;
	if (filter->targets)
		munmap(filter->targets, TARGETS_BYTES);
	if (filter->chains.buckets)
		munmap(filter->chains.buckets, CHAINS_BYTES);
	chains_clear(&filter->chains);
	splat_bpf__destroy(filter->bpf);
	free(filter);
}

char *filter_format(enum filter_event event)
{
	const char *values = "";

	if (event == FILTER_SYS_ENTER)
		values = "\tfield:unsigned long args[6];\toffset:16;\tsize:48;\tsigned:0;\n";
	else if (event == FILTER_SYS_EXIT)
		values = "\tfield:long ret;\toffset:16;\tsize:8;\tsigned:1;\n";
	return mem_printf("name: filter_%d\nID: %d\nformat:\n"
			  "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
			  "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
			  "\tfield:long id;\toffset:8;\tsize:8;\tsigned:1;\n%s\nprint fmt: \"\"\n",
			  event, event, values);
}

void filter_watch_call(struct filter *filter, int number, struct filter_call call)
{
	filter->bpf->bss->calls[number] = call;
}

int filter_watch_switches(struct filter *filter)
{
	struct splat_bpf *bpf = filter->bpf;

	bpf->links.splat_switch = bpf_program__attach(bpf->progs.splat_switch);
	return bpf->links.splat_switch ? 0 : -errno;
}

int filter_set_output(struct filter *filter, bool is_for_copies, uint32_t cpu, int fd)
{
	const struct splat_bpf *bpf = filter->bpf;

	return bpf_map__update_elem(is_for_copies ? bpf->maps.splat_copies
						  : bpf->maps.splat_records,
				    &cpu, sizeof(cpu), &fd, sizeof(fd), BPF_ANY);
}

struct chains *filter_chains(struct filter *filter)
{
	return &filter->chains;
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
	const struct bpf_map *map = filter->bpf->maps.splat_work;
	size_t cpus = (size_t)MAX(libbpf_num_possible_cpus(), 0), size = bpf_map__value_size(map);
	AUTO_FREE char *all = mem_alloc(cpus, size);
	uint64_t cost_ns = 0;

	for (uint32_t key = 0; key < bpf_map__max_entries(map); key++) {
		if (bpf_map__lookup_elem(map, &key, sizeof(key), all, cpus * size, 0))
			continue;
		for (size_t cpu = 0; cpu < cpus; cpu++) {
			struct filter_costs costs;

			memcpy(&costs, all + cpu * size, sizeof(costs));
			cost_ns += costs.system_calls * filter->call_ns + costs.records_ns;
		}
	}
	return cost_ns;
}
