// SPDX-License-Identifier: GPL-2.0
/* The starts and ends of threads and processes. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "base/mem.h"
#include "source/preload/reader.h"
#include "symbols/tasks.h"

#define FIRST_LOOK_NS (5 * NS_PER_MS)
#define LOOK_PERIOD_NS (50 * NS_PER_MS)

static void deliver_task(struct reader *reader, enum event_kind kind, uint32_t pid, uint32_t tid,
			 text_id comm)
{
	struct event event = { reader->source.now_ns, pid, tid, .kind = kind, .task.comm = comm };

	reader_deliver(reader, &event);
}

static void deliver_fork(struct reader *reader, uint32_t pid, uint32_t tid, uint32_t parent)
{
	struct event event = { reader->source.now_ns, pid, tid, .kind = EVENT_FORK,
			       .task = { parent, parent } };

	reader_deliver(reader, &event);
}

struct traced_process *lives_process(struct reader *reader, uint32_t pid)
{
	struct traced_process *process = map_get(&reader->processes, pid, 0);

	if (!process) {
		process = mem_alloc(1, sizeof(*process));
		process->pid = pid;
		process->next_look_ns = clock_now_ns() + FIRST_LOOK_NS;
		map_put(&reader->processes, pid, 0, process);
	}
	return process;
}

static void destroy_process(void *value)
{
	struct traced_process *process = value;

	map_clear(&process->sites, NULL);
	map_clear(&process->orphans, free);
	free(process);
}

void lives_join(struct reader *reader, struct writer *writer)
{
	reader->has_heard = true;
	writer->process = lives_process(reader, writer->pid);
	writer->process->writers++;
}

static void end_leader(struct reader *reader, struct traced_process *process)
{
	if (process->is_announced && !process->leader_has_exited)
		deliver_task(reader, EVENT_EXIT, process->pid, process->pid, 0);
	process->leader_has_exited = true;
}

/* When another thread than the first calls exec, it changes its id and so is never marked dead. */
static void end_old_writers(struct reader *reader, const struct writer *first)
{
	for (uint32_t at = 0; first->process->writers > 1 && at < reader->slots_used; at++) {
		struct writer *writer = reader->writers[at];

		if (writer && writer != first && writer->process == first->process &&
		    LOAD(writer->slot->is_robust)) {
			sums_forget(reader, writer, true);
			writer->is_dead = true;
			writer->is_replaced = true;
			writer->alive_ticks = reader->now_ticks;
			if (writer->tid != writer->pid)
				deliver_task(reader, EVENT_EXIT, writer->pid, writer->tid, 0);
		}
	}
}

void lives_start_process(struct reader *reader, struct writer *writer,
			 const struct channel_record *record, text_id comm)
{
	struct traced_process *process = writer->process;
	uint32_t pid = process->pid;
	bool is_exec = record->flags & RECORD_EXEC;

	if (is_exec)
		end_old_writers(reader, writer);
	else
		end_leader(reader, process);
	if (!process->is_announced || process->leader_has_exited)
		deliver_fork(reader, pid, pid, (uint32_t)record->value);
	process->is_announced = true;
	process->leader_has_exited = false;
	process->gone_ns = 0;
	map_clear(&process->sites, NULL);
	map_clear(&process->orphans, free);
	if (is_exec)
		spaces_exec(reader->spaces, pid);
	else
		spaces_fork(reader->spaces, (uint32_t)record->value, pid);
	deliver_task(reader, is_exec ? EVENT_EXEC : EVENT_COMM, pid, pid, comm);
}

/* The writer for the thread's other level, if it has one. */
static struct writer *find_twin(const struct reader *reader, const struct writer *writer)
{
	return map_get(&reader->threads, writer->tid, !writer->level);
}

void lives_start_thread(struct reader *reader, struct writer *writer, text_id comm)
{
	map_put(&reader->threads, writer->tid, writer->level, writer);
	if (writer->tid == writer->pid) {
		writer->process->has_leader = true;
		writer->process->gone_ns = 0;
	} else if (!find_twin(reader, writer)) {
		deliver_fork(reader, writer->pid, writer->tid, writer->pid);
	}
	deliver_task(reader, EVENT_COMM, writer->pid, writer->tid, comm);
}

void lives_rename(struct reader *reader, const struct writer *writer, uint32_t tid, text_id comm)
{
	/* A thread that has no slot yet tells its name when it takes one. */
	if (tid == writer->pid || map_get(&reader->threads, tid, 0))
		deliver_task(reader, EVENT_COMM, writer->pid, tid, comm);
}

static void destroy_writer(struct reader *reader, struct writer *writer)
{
	reader->writers[writer->number] = NULL;
	sums_forget(reader, writer, false);
	free(writer->maps);
	free(writer->owned);
	free(writer);
}

static void deliver_death(struct reader *reader, struct writer *writer)
{
	sums_forget(reader, writer, true);
	watch_holds(reader, writer, true);
	if (find_twin(reader, writer))
		return;
	if (writer->tid != writer->pid) {
		deliver_task(reader, EVENT_EXIT, writer->pid, writer->tid, 0);
	} else {
		writer->process->has_leader = false;
		writer->process->next_look_ns = 0;
	}
}

void lives_end_thread(struct reader *reader, struct writer *writer)
{
	struct channel_slot *slot = writer->slot;

	if (map_get(&reader->threads, writer->tid, writer->level) == writer)
		map_remove(&reader->threads, writer->tid, writer->level);
	if (writer->process) {
		writer->process->writers--;
		if (!writer->is_replaced)
			deliver_death(reader, writer);
	}
	destroy_writer(reader, writer);
	STORE(slot->state, SLOT_FREE);
}

static bool is_leader_gone(uint32_t pid)
{
	AUTO_FREE char *path = mem_printf("/proc/%u/stat", pid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[128] = "";

	if (!file)
		return kill((pid_t)pid, 0) && errno == ESRCH;
	if (!fread(line, 1, sizeof(line) - 1, file))
		return true;

	const char *after_name = strrchr(line, ')');

	return after_name && after_name[1] && (after_name[2] == 'Z' || after_name[2] == 'X');
}

static void update_process_cpu(struct reader *reader, struct traced_process *process)
{
	uint64_t ns = tasks_cpu_time_ns(process->pid);

	if (ns == UNKNOWN || ns < process->cpu_ns)
		return;
	reader->cpu_ns += ns - process->cpu_ns;
	process->cpu_ns = ns;
}

/* Its exit waits until the stream gets there, for it may have run another program before. */
static bool has_ended(struct reader *reader, struct traced_process *process)
{
	uint64_t now_ns = reader->ticker.last.ns;

	if (process->has_leader)
		return false;
	if (!process->gone_ns && now_ns >= process->next_look_ns) {
		process->next_look_ns =
			now_ns + (process->next_look_ns ? LOOK_PERIOD_NS : FIRST_LOOK_NS);
		if (is_leader_gone(process->pid)) {
			update_process_cpu(reader, process);
			process->gone_ns = clock_now_ns();
		}
	}
	if (!process->gone_ns || (process->gone_ns > reader->source.now_ns && !reader->is_drained))
		return false;
	end_leader(reader, process);
	return !process->writers;
}

void lives_tend(struct reader *reader)
{
	AUTO_FREE uint32_t *ended = NULL;
	size_t count = 0;

	map_for_each(slot, &reader->processes) {
		if (has_ended(reader, slot->value)) {
			ended = mem_grow(ended, count, sizeof(*ended));
			ended[count++] = (uint32_t)slot->a;
		}
	}
	while (count--) {
		destroy_process(map_remove(&reader->processes, ended[count], 0));
		spaces_exit(reader->spaces, ended[count]);
	}
}

uint64_t lives_children_cpu_ns(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_CHILDREN, &usage);
	return (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
	       (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
}

/* Looking misses the ends of short processes; the command's total, once it is reaped, has them. */
void lives_update_cpu_time(struct reader *reader)
{
	uint64_t reaped_ns = lives_children_cpu_ns() - reader->children_cpu_ns;

	map_for_each(slot, &reader->processes)
		update_process_cpu(reader, slot->value);
	reader->source.target_cpu_ns = MAX(reader->cpu_ns, reaped_ns) ?: UNKNOWN;
}

void lives_clear(struct reader *reader)
{
	for (uint32_t at = 0; at < reader->slots_used; at++)
		if (reader->writers[at])
			destroy_writer(reader, reader->writers[at]);
	map_clear(&reader->threads, NULL);
	map_clear(&reader->sums, NULL);
	map_clear(&reader->processes, destroy_process);
}
