// SPDX-License-Identifier: GPL-2.0
#include "source/kernel/perf.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/log.h"
#include "base/mem.h"

/* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
#define FORMAT_LOST (1U << 4)
/* More than any record needs besides its path or stack copy. */
#define RECORD_OVERHEAD 256
/* Left for the files that names come from. */
#define SPARE_FDS 128
/* The kernel's own refusal of an instruction; no user-space header has it. */
#define ENOTSUPP 524

static struct perf_event_attr plain_attr(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = type,
		.config = config,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

/* The hard limit takes a right that root may lack in a container. */
static bool raise_fd_limit(struct rlimit limit)
{
	if (limit.rlim_cur == limit.rlim_max)
		limit.rlim_max += limit.rlim_max / 2;
	limit.rlim_cur = limit.rlim_max;
	return !setrlimit(RLIMIT_NOFILE, &limit);
}

static int open_event(struct perf_event_attr *attr, int tid, int cpu)
{
	struct rlimit limit;

	for (;;) {
		int fd =
			(int)syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

		if (fd < 0 && errno != EMFILE)
			return -errno;
		getrlimit(RLIMIT_NOFILE, &limit);
		if (fd >= 0 && (rlim_t)fd + MIN(SPARE_FDS, limit.rlim_cur / 4) < limit.rlim_cur)
			return fd;
		if (fd >= 0)
			close(fd);
		if (!raise_fd_limit(limit))
			return -EMFILE;
	}
}

static int try_attr(struct perf_event_attr attr)
{
	AUTO_CLOSE int fd = open_event(&attr, 0, -1);

	return MIN(fd, 0);
}

/*
 * At a switch between two tasks that inherited the same events, the kernel trades their events
 * instead of stopping and starting them. Each uprobe event still names its first task, so when one
 * of the two exits, the other's process may lose its breakpoints. An inherited event that samples
 * its own count forbids the trade; kernels before 6.12 refuse such an event.
 */
static void pin_context(struct perf_event_attr *attr)
{
	attr->inherit = 1;
	attr->sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
}

static int find_features(struct perf *perf)
{
	struct perf_event_attr attr = plain_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	int error = try_attr(attr);

	if (error)
		return perf_report(perf, error, "anything");
	attr.read_format = FORMAT_LOST;
	perf->counts_losses = !try_attr(attr);
	attr.read_format = 0;
	pin_context(&attr);
	perf->pins_contexts = !try_attr(attr);
	return 0;
}

int cpu_list_read(struct cpu_list *cpus)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	if (!file || getline(&line, &size, file) < 0)
		return log_error(-ENOENT, "cannot read %s: %m; mount sysfs", path);
	for (char *at = line;; at++) {
		unsigned long first = strtoul(at, &at, 10);
		unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;

		for (unsigned long cpu = first; cpu <= last; cpu++) {
			cpus->ids = mem_grow(cpus->ids, cpus->count, sizeof(*cpus->ids));
			cpus->ids[cpus->count++] = (uint16_t)cpu;
		}
		if (*at != ',')
			return 0;
	}
}

int perf_init(struct perf *perf)
{
	*perf = (struct perf){ .poll_fd = epoll_create1(EPOLL_CLOEXEC) };
	if (perf->poll_fd < 0)
		return perf_report(perf, -errno, "anything");
	return cpu_list_read(&perf->cpus) ?: find_features(perf);
}

int perf_report(const struct perf *perf, int error, const char *what)
{
	switch (-error) {
	case EACCES:
	case EPERM:
		return log_error(
			error,
			"no right to trace %s with perf events; run as root, or see 'splat doctor'",
			what);
	case EMFILE:
	case ENFILE:
		return log_error(
			error,
			"cannot trace %s: each thread needs several descriptors on each of %zu CPUs, and they ran out; raise 'ulimit -n', or trace the whole system",
			what, perf->cpus.count);
	case EINTR:
		return log_error(
			error,
			"cannot trace %s: a tracefs instance has enabled splat's probes; disable them there",
			what);
	case ENOTSUPP:
		return log_error(
			error,
			"cannot trace %s: the kernel refuses to probe an instruction; use --engine futex",
			what);
	default:
		return log_error(error, "cannot trace %s with perf events: %s; run 'splat doctor'",
				 what, strerror(-error));
	}
}

int perf_wake_for(const struct perf *perf, int fd)
{
	struct epoll_event readable = { EPOLLIN };

	return epoll_ctl(perf->poll_fd, EPOLL_CTL_ADD, fd, &readable) ? -errno : 0;
}

static int map_ring(struct perf *perf, enum ring_purpose purpose, size_t size)
{
	struct perf_rings *set = &perf->sets[purpose];
	uint16_t cpu = perf->cpus.ids[set->count];
	size_t page = (size_t)getpagesize();
	struct perf_event_attr attr = plain_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.watermark = 1;
	attr.wakeup_watermark = purpose == RINGS_BIRTHS ? 1 : (uint32_t)(size / RING_PRESSED_SHARE);

	int fd = open_event(&attr, 0, cpu);

	if (fd < 0)
		return fd;

	char *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED) {
		close(fd);
		return -ENOMEM;
	}

	struct ring *ring = &set->rings[set->count];

	ring_init(ring, (void *)memory, memory + page, size);
	ring->entry.cpu = cpu;
	ring->entry.stream = purpose == RINGS_STACKS ? LOST_STACKS : LOST_LOCKS;
	set->fds[set->count++] = fd;
	return purpose == RINGS_BIRTHS ? 0 : perf_wake_for(perf, fd);
}

static void unmap_rings(struct perf_rings *set)
{
	while (set->count) {
		struct ring *ring = &set->rings[--set->count];

		munmap(ring->control, (size_t)getpagesize() + ring->size);
		ring_clear(ring);
		close(set->fds[set->count]);
	}
}

static size_t power_of_two_from(size_t bytes)
{
	size_t size = (size_t)getpagesize();

	while (size < bytes && size < (size_t)1 << 30)
		size *= 2;
	return size;
}

int perf_map_rings(struct perf *perf, enum ring_purpose purpose, size_t bytes, size_t stack_bytes)
{
	struct perf_rings *set = &perf->sets[purpose];
	size_t largest = MAX(stack_bytes, PATH_MAX) + RECORD_OVERHEAD;
	size_t least = power_of_two_from(3 * largest);
	size_t wanted = MAX(power_of_two_from(bytes), least);
	size_t size = wanted;

	set->rings = mem_alloc(perf->cpus.count, sizeof(*set->rings));
	set->fds = mem_alloc(perf->cpus.count, sizeof(*set->fds));
	while (set->count < perf->cpus.count) {
		int error = map_ring(perf, purpose, size);

		if (error == -ENOMEM && size == least)
			return log_error(
				error,
				"the kernel refuses memory for the rings; raise 'ulimit -l' or kernel.perf_event_mlock_kb");
		if (error == -ENOMEM) {
			unmap_rings(set);
			size /= 2;
		} else if (error) {
			return perf_report(perf, error, "anything");
		}
	}
	for (size_t i = 0; i < set->count; i++)
		set->rings[i].largest = largest;
	if (size < wanted)
		log_notice(
			"the kernel grants rings of only %zu KB; if events are lost, raise 'ulimit -l'",
			size / 1024);
	return 0;
}

void perf_clear(struct perf *perf)
{
	for (size_t i = 0; i < RINGS_COUNT; i++) {
		unmap_rings(&perf->sets[i]);
		free(perf->sets[i].rings);
		free(perf->sets[i].fds);
	}
	cleanup_fd(&perf->poll_fd);
	free(perf->cpus.ids);
	*perf = (struct perf){ .poll_fd = -1 };
}

static struct perf_event_attr spec_attr(const struct perf_spec *spec, const struct perf_task *task)
{
	struct perf_event_attr attr = spec->id
					      ? plain_attr(PERF_TYPE_TRACEPOINT, (uint64_t)spec->id)
					      : plain_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.sample_period = 1;
	attr.sample_type = RING_SAMPLE_TYPE;
	attr.sample_id_all = 1;
	attr.inherit = task->follow;
	attr.disabled = attr.enable_on_exec = task->from_exec;
	attr.task = spec->side_band || spec->rings == RINGS_BIRTHS;
	attr.mmap = attr.mmap2 = attr.mmap_data = attr.comm = attr.comm_exec = spec->side_band;
	attr.context_switch = spec->has_switches;
	if (spec->stack_bytes) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr.sample_regs_user = arch_perf_mask(arch_host);
		attr.sample_stack_user = spec->stack_bytes;
	}
	return attr;
}

int perf_open(struct perf *perf, struct perf_events *events, const struct perf_spec *spec,
	      const struct perf_task *task)
{
	struct perf_event_attr attr = spec_attr(spec, task);

	attr.read_format = perf->counts_losses ? FORMAT_LOST : 0;
	for (size_t i = 0; i < perf->cpus.count; i++) {
		int fd = open_event(&attr, task->tid, perf->cpus.ids[i]);

		if (fd == -ENODEV) /* the CPU has gone offline */
			continue;
		if (fd < 0)
			return fd;
		events->fds = mem_grow(events->fds, events->count, sizeof(*events->fds));
		events->fds[events->count++] = (struct perf_fd){ fd, perf->sets[spec->rings].fds[i],
								 spec->is_probe, spec->rings };
		if (spec->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, spec->filter))
			return -errno;
	}
	return 0;
}

/* Inherited events write through their original, so this starts them all in one step. */
int perf_connect(struct perf_events *events)
{
	for (; events->connected < events->count; events->connected++) {
		const struct perf_fd *event = &events->fds[events->connected];

		/* An event whose task has exited meanwhile is hung up, and may refuse. */
		if (event->fd >= 0 && ioctl(event->fd, PERF_EVENT_IOC_SET_OUTPUT, event->ring_fd) &&
		    errno != ENODEV)
			return -errno;
	}
	return 0;
}

uint64_t perf_first_id(const struct perf_events *events)
{
	uint64_t id = 0;

	if (events->count)
		ioctl(events->fds[0].fd, PERF_EVENT_IOC_ID, &id);
	return id;
}

void perf_disable(const struct perf_events *events)
{
	for (size_t i = 0; i < events->count; i++)
		ioctl(events->fds[i].fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool perf_is_orphaned(const struct perf_events *events)
{
	struct pollfd first = { .fd = events->count ? events->fds[0].fd : -1 };

	return !events->count || (poll(&first, 1, 0) > 0 && (first.revents & POLLHUP));
}

struct counts {
	uint64_t hits;
	/* Only with FORMAT_LOST. */
	uint64_t lost;
};

static struct counts read_counts(int fd)
{
	struct counts counts = { 0 };

	return read(fd, &counts, sizeof(counts)) > 0 ? counts : (struct counts){ 0 };
}

static uint64_t read_lost(const struct perf *perf, int fd)
{
	return perf->counts_losses ? read_counts(fd).lost : 0;
}

void perf_add_losses(const struct perf *perf, const struct perf_events *events,
		     uint64_t lost[RINGS_COUNT])
{
	for (size_t i = 0; i < events->count; i++)
		lost[events->fds[i].rings] += read_lost(perf, events->fds[i].fd);
}

uint64_t perf_probe_hits(const struct perf_events *events)
{
	uint64_t hits = 0;

	for (size_t i = 0; i < events->count; i++)
		hits += events->fds[i].is_probe ? read_counts(events->fds[i].fd).hits : 0;
	return hits;
}

int perf_give_up(struct perf *perf, struct perf_fd *event)
{
	int fd = event->fd;

	perf->sets[event->rings].lost += read_lost(perf, fd);
	event->fd = -1;
	return fd;
}

void perf_close(struct perf *perf, struct perf_events *events)
{
	for (size_t i = 0; i < events->count; i++) {
		if (events->fds[i].fd >= 0)
			close(perf_give_up(perf, &events->fds[i]));
	}
	free(events->fds);
	*events = (struct perf_events){ 0 };
}

int perf_open_clock(const struct perf *perf, const struct perf_task *task)
{
	struct perf_event_attr attr = plain_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);

	attr.inherit = task->follow;
	attr.disabled = attr.enable_on_exec = task->from_exec;
	if (task->follow && perf->pins_contexts)
		pin_context(&attr);
	return open_event(&attr, task->tid, -1);
}

uint64_t perf_read_clock(int fd)
{
	uint64_t time_ns;

	return read(fd, &time_ns, sizeof(time_ns)) == sizeof(time_ns) ? time_ns : 0;
}

int perf_open_keeper(int id, uint32_t tid)
{
	struct perf_event_attr attr = plain_attr(PERF_TYPE_TRACEPOINT, (uint64_t)id);

	attr.disabled = 1;
	return open_event(&attr, (int)tid, -1);
}
