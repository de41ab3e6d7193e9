/* SPDX-License-Identifier: GPL-2.0 */
/* A model that is fed plain events, and the text that the views make of it. */
#pragma once

#include "unit.h"
#include "view/view.h"

#define SCENE_PID 4112
#define LEDGER 0x4040
#define AUDITOR 4115
#define TELLER 4119

struct scene {
	struct names *names;
	struct model *model;
	struct run_status status;
	struct snapshot snapshot;
	struct view_options options;
	uint64_t now_ns;
	uint32_t pid;
	/* What was printed last. */
	char *text;
};

/* One call of a lock function. */
struct scene_call {
	uint32_t tid;
	enum op op;
	uint64_t address;
	place_id name;
	place_id site;
	stack_id stack;
};

/* `linear` may be NULL. */
struct scene *scene_create(enum engine engine, const struct linear_scale *linear);
struct scene *scene_create_capped(size_t max_bytes);
void scene_destroy(struct scene *scene);

/* In bank.c; a variable if `line` is 0. */
place_id scene_place(struct scene *scene, const char *function, uint32_t line);
/* The places end with 0. */
stack_id scene_stack(struct scene *scene, const place_id *places, bool cut);
text_id scene_text(struct scene *scene, const char *text);

void scene_feed(struct scene *scene, struct event event);
void scene_name_task(struct scene *scene, uint32_t tid, const char *comm);
void scene_hold(struct scene *scene, struct scene_call call, uint64_t hold_ns);
/* The waiter waits for wait_ns, a tenth of it in the hand-off, and then holds for 1 us. */
void scene_contend(struct scene *scene, struct scene_call holder, struct scene_call waiter,
		   uint64_t wait_ns);
/* teller-3 waits 10 ms in deposit for ledger_lock; a heap lock is taken three times. */
struct scene *scene_of_bank(const struct linear_scale *linear);

/* view_print_final() with scene->options. */
const char *scene_print(struct scene *scene);
void scene_print_json(struct scene *scene);
/* Of the JSON that was printed last, as an independent and strict parser reads it. */
void assert_at(const struct scene *scene, const char *pointer, const char *expected);
const char *scene_refresh(struct scene *scene, unsigned int width, unsigned int height);

#define assert_has(text, part) assert_contains(text, part, true)
#define assert_lacks(text, part) assert_contains(text, part, false)
#define assert_contains(text, part, expected)                                                \
	do {                                                                                 \
		const char *whole = (text);                                                  \
                                                                                             \
		ck_assert_msg(!strstr(whole, part) == !(expected), "%s \"%s\" in:\n%.3000s", \
			      (expected) ? "no" : "unwanted", part, whole);                  \
	} while (0)
