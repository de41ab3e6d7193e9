/* SPDX-License-Identifier: GPL-2.0 */
/* Feeds a model and its watch with plain events, one short call for each. Times are nanoseconds. */
#pragma once

#include "analysis/watch.h"
#include "model/table.h"
#include "unit.h"

#define SCRIPT_PID 100
#define LOCK_A 0x1000
#define LOCK_B 0x2000
#define LOCK_C 0x3000
#define COND 0x4000
#define SCRIPT_SP 0x7000

struct script {
	struct model *model;
	struct watch *watch;
	struct table table;
	/* The first hit, and how many there were. */
	struct explanation *hit;
	unsigned int hits;
	/* Every event gets these. */
	uint32_t pid;
	uint16_t cpu;
	uint16_t flags;
};

/* A uprobe stream of all types with EVENT_BLOCK, to change before script_create(). */
struct model_config script_config(void);
struct script *script_create(struct model_config config, uint64_t threshold_ns,
			     uint64_t hold_threshold_ns);
struct script *script_plain(void);
void script_destroy(struct script **script);
#define SCRIPT CLEANUP(script_destroy) struct script *

void script_feed(struct script *script, uint64_t at, uint32_t tid, struct event event);
void script_advance(struct script *script, uint64_t at);
void script_call(struct script *script, uint64_t at, uint32_t tid, enum op op, uint64_t lock,
		 place_id site);
void script_return(struct script *script, uint64_t at, uint32_t tid, int result);
void script_block(struct script *script, uint64_t at, uint32_t tid, uint64_t word);
/* A mutex: taken at once; asked for and blocked on; unlocked. */
void script_take(struct script *script, uint64_t at, uint32_t tid, uint64_t lock, place_id site);
void script_queue(struct script *script, uint64_t at, uint32_t tid, uint64_t lock, place_id site);
void script_unlock(struct script *script, uint64_t at, uint32_t tid, uint64_t lock);
void script_lose(struct script *script, uint64_t at, uint64_t until, uint64_t count);

/* The rows stay valid until the next of these calls. */
const struct table *script_table(struct script *script, enum table_by by);
struct stats script_total(struct script *script);
/* Of a site, or for BLAME_HANDOFF of the hand-offs. */
uint64_t script_blame(struct script *script, enum blame_kind kind, place_id site);

/* The same numbers for the same seed, whatever the C library. */
uint32_t script_random(uint64_t *state, uint32_t below);
