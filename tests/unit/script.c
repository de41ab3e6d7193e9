// SPDX-License-Identifier: GPL-2.0
#include "script.h"

#include "base/mem.h"

struct model_config script_config(void)
{
	return (struct model_config){
		.stream = { .types = LOCK_TYPES_ALL, .has_blocks = true, .has_counts = true },
		.types = LOCK_TYPES_ALL
	};
}

static void on_span(void *context, const struct span *span)
{
	watch_on_span(((struct script *)context)->watch, span);
}

struct script *script_create(struct model_config config, uint64_t threshold_ns,
			     uint64_t hold_threshold_ns)
{
	struct script *script = mem_alloc(1, sizeof(*script));

	config.context = script;
	config.on_span = on_span;
	script->pid = SCRIPT_PID;
	script->model = model_create(&config);
	script->watch = watch_create(&(struct watch_config){ threshold_ns, hold_threshold_ns },
				     script->model);
	return script;
}

struct script *script_plain(void)
{
	return script_create(script_config(), UNKNOWN, UNKNOWN);
}

void script_destroy(struct script **script)
{
	explanation_destroy((*script)->hit);
	table_clear(&(*script)->table);
	watch_destroy((*script)->watch);
	model_destroy((*script)->model);
	free(*script);
}

static bool take_hit(struct script *script)
{
	struct explanation *hit = watch_take_hit(script->watch);

	if (!hit)
		return false;
	if (script->hits++)
		explanation_destroy(hit);
	else
		script->hit = hit;
	return true;
}

void script_advance(struct script *script, uint64_t at)
{
	do
		watch_advance(script->watch, at, false);
	while (take_hit(script));
}

void script_feed(struct script *script, uint64_t at, uint32_t tid, struct event event)
{
	event.time_ns = at;
	event.pid = script->pid;
	event.tid = tid;
	event.cpu = script->cpu;
	event.flags |= script->flags;
	do
		watch_advance(script->watch, at, true);
	while (take_hit(script));
	model_feed(script->model, &event);
	take_hit(script);
}

void script_call(struct script *script, uint64_t at, uint32_t tid, enum op op, uint64_t lock,
		 place_id site)
{
	struct lock_event args = {
		.address = lock, .sp = SCRIPT_SP, .site = site, .mutex = LOCK_A
	};

	script_feed(script, at, tid, (struct event){ .kind = EVENT_CALL, .op = op, .lock = args });
}

void script_return(struct script *script, uint64_t at, uint32_t tid, int result)
{
	script_feed(script, at, tid,
		    (struct event){ .kind = EVENT_RETURN,
				    .lock = { .sp = SCRIPT_SP, .result = result } });
}

void script_block(struct script *script, uint64_t at, uint32_t tid, uint64_t word)
{
	script_feed(script, at, tid, (struct event){ .kind = EVENT_BLOCK, .lock.address = word });
}

void script_take(struct script *script, uint64_t at, uint32_t tid, uint64_t lock, place_id site)
{
	script_call(script, at, tid, OP_MUTEX_LOCK, lock, site);
	script_return(script, at, tid, 0);
}

void script_queue(struct script *script, uint64_t at, uint32_t tid, uint64_t lock, place_id site)
{
	script_call(script, at, tid, OP_MUTEX_LOCK, lock, site);
	script_block(script, at, tid, lock);
}

void script_unlock(struct script *script, uint64_t at, uint32_t tid, uint64_t lock)
{
	script_call(script, at, tid, OP_MUTEX_UNLOCK, lock, 0);
}

void script_lose(struct script *script, uint64_t at, uint64_t until, uint64_t count)
{
	script_feed(script, at, 0,
		    (struct event){ .kind = EVENT_LOST, .lost = { LOST_LOCKS, count, until } });
}

const struct table *script_table(struct script *script, enum table_by by)
{
	table_build(&script->table, script->model, by, NULL, true);
	return &script->table;
}

struct stats script_total(struct script *script)
{
	return script_table(script, BY_SYSTEM)->rows[0].stats;
}

uint64_t script_blame(struct script *script, enum blame_kind kind, place_id site)
{
	const struct table *table = script_table(script, BY_BLAME);

	for (size_t i = 0; i < table->count; i++) {
		if (table->rows[i].blame == kind && table->rows[i].site == site)
			return table->rows[i].caused_wait_ns;
	}
	return 0;
}

uint32_t script_random(uint64_t *state, uint32_t below)
{
	*state = *state * 6364136223846793005U + 1442695040888963407U;
	return (uint32_t)(*state >> 33) % below;
}
