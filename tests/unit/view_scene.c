// SPDX-License-Identifier: GPL-2.0
#include "view_scene.h"

#include <json-c/json.h>
#include <string.h>

#include "base/mem.h"
#include "view/classes.h"

static struct scene *create(enum engine engine, const struct linear_scale *linear, size_t max_bytes)
{
	struct scene *scene = mem_alloc(1, sizeof(*scene));
	struct model_config config = {
		.stream = { .engine = engine,
			    .types = LOCK_TYPES_ALL,
			    .has_blocks = true,
			    .has_counts = engine != ENGINE_FUTEX,
			    .has_sleeps = true,
			    .has_stacks = true,
			    .target = "./bank (4112)" },
		.types = LOCK_TYPES_ALL,
		.linear = linear ? *linear : (struct linear_scale){ 0 },
		.max_bytes = max_bytes,
		.keep_recent = !max_bytes,
	};

	scene->names = names_create();
	config.grouping = grouping_create(scene->names);
	scene->model = model_create(&config);
	scene->status = (struct run_status){ .duration_ns = 12 * NS_PER_S,
					     .reason = STOP_EXIT,
					     .overhead = 0.04 };
	scene->snapshot = (struct snapshot){ scene->model, scene->names, &scene->status };
	scene->options = (struct view_options){ .rows = ROWS_DEFAULT, .linear = config.linear };
	scene->now_ns = NS_PER_S;
	scene->pid = SCENE_PID;
	return scene;
}

struct scene *scene_create(enum engine engine, const struct linear_scale *linear)
{
	return create(engine, linear, 0);
}

struct scene *scene_create_capped(size_t max_bytes)
{
	return create(ENGINE_UPROBE, NULL, max_bytes);
}

void scene_destroy(struct scene *scene)
{
	model_destroy(scene->model);
	names_destroy(scene->names);
	free(scene->text);
	free(scene);
}

place_id scene_place(struct scene *scene, const char *function, uint32_t line)
{
	struct frame frame = { .function = function,
			       .file = line ? "/src/bank.c" : NULL,
			       .object = "/bin/bank",
			       .line = line,
			       .address = 0x501000 + line,
			       .offset = 0x1000 + line };

	return names_add_place(scene->names, &frame, 1);
}

stack_id scene_stack(struct scene *scene, const place_id *places, bool cut)
{
	struct stack stack = { places, 0, cut };

	while (places[stack.count])
		stack.count++;
	return names_add_stack(scene->names, &stack);
}

text_id scene_text(struct scene *scene, const char *text)
{
	return names_add_text(scene->names, text, strlen(text));
}

void scene_feed(struct scene *scene, struct event event)
{
	event.time_ns = scene->now_ns;
	event.pid = scene->pid;
	if (!model_config(scene->model)->stream.has_counts)
		event.flags |= EVENT_UNCOUNTED;
	model_feed(scene->model, &event);
}

void scene_name_task(struct scene *scene, uint32_t tid, const char *comm)
{
	scene_feed(scene, (struct event){ .kind = EVENT_COMM,
					  .tid = tid,
					  .task.comm = scene_text(scene, comm) });
}

static void feed_call(struct scene *scene, struct scene_call call, enum event_kind kind)
{
	struct event event = { .kind = kind,
			       .tid = call.tid,
			       .op = call.op ? call.op : OP_MUTEX_LOCK,
			       .lock = { .address = call.address,
					 .name = call.name,
					 .site = call.site,
					 .sp = 0x7000 } };

	scene_feed(scene, event);
}

static void feed_stack(struct scene *scene, struct scene_call call, enum stack_reason reason)
{
	if (call.stack)
		scene_feed(scene, (struct event){ .kind = EVENT_STACK,
						  .tid = call.tid,
						  .stack = { call.stack, reason } });
}

static void release(struct scene *scene, struct scene_call call)
{
	call.op = op_of_release(call.op ? op_table[call.op].type : LOCK_MUTEX);
	feed_call(scene, call, EVENT_CALL);
}

void scene_hold(struct scene *scene, struct scene_call call, uint64_t hold_ns)
{
	feed_call(scene, call, EVENT_CALL);
	feed_call(scene, call, EVENT_RETURN);
	scene->now_ns += hold_ns;
	release(scene, call);
}

void scene_contend(struct scene *scene, struct scene_call holder, struct scene_call waiter,
		   uint64_t wait_ns)
{
	waiter.address = holder.address;
	waiter.name = holder.name;
	feed_call(scene, holder, EVENT_CALL);
	feed_call(scene, holder, EVENT_RETURN);
	feed_call(scene, waiter, EVENT_CALL);
	feed_call(scene, waiter, EVENT_BLOCK);
	feed_stack(scene, waiter, STACK_AT_WAIT);
	scene->now_ns += wait_ns - wait_ns / 10;
	release(scene, holder);
	feed_stack(scene, holder, STACK_AT_WAKE);
	scene->now_ns += wait_ns / 10;
	feed_call(scene, waiter, EVENT_UNBLOCK);
	feed_call(scene, waiter, EVENT_RETURN);
	scene->now_ns += NS_PER_US;
	release(scene, waiter);
}

struct scene *scene_of_bank(const struct linear_scale *linear)
{
	struct scene *scene = scene_create(ENGINE_UPROBE, linear);
	struct scene_call auditor = { AUDITOR, OP_MUTEX_LOCK, LEDGER,
				      scene_place(scene, "ledger_lock", 0),
				      scene_place(scene, "write_audit", 58) };
	struct scene_call teller = { TELLER, .site = scene_place(scene, "deposit", 41) };
	struct scene_call cache = { TELLER, .address = 0x55aa10,
				    .site = scene_place(scene, "cache_new", 12) };

	teller.stack = scene_stack(
		scene, (place_id[]){ teller.site, scene_place(scene, "teller_main", 77), 0 },
		false);
	scene_name_task(scene, SCENE_PID, "bank");
	scene_name_task(scene, AUDITOR, "auditor");
	scene_name_task(scene, TELLER, "teller-3");
	for (int i = 0; i < 3; i++)
		scene_hold(scene, cache, 1200);
	scene_contend(scene, auditor, teller, 10 * NS_PER_MS);
	return scene;
}

static FILE *open_text(struct scene *scene, size_t *size)
{
	free(scene->text);

	FILE *out = open_memstream(&scene->text, size);

	ck_assert_ptr_nonnull(out);
	return out;
}

const char *scene_print(struct scene *scene)
{
	size_t size;
	FILE *out = open_text(scene, &size);

	view_print_final(out, &scene->snapshot, &scene->options);
	fclose(out);
	return scene->text;
}

const char *scene_refresh(struct scene *scene, unsigned int width, unsigned int height)
{
	size_t size;
	FILE *out = open_text(scene, &size);

	view_print_refresh(out, &scene->snapshot, &scene->options, width, height);
	fclose(out);
	return scene->text;
}

void assert_at(const struct scene *scene, const char *pointer, const char *expected)
{
	struct json_tokener *tokener = json_tokener_new();
	struct json_object *value;

	/* In strict mode json-c 0.18 refuses all that is not ASCII, so that is checked apart. */
	AUTO_FREE char *ascii = mem_strdup(scene->text);

	for (char *at = ascii; *at; at++)
		*at = (char)(*at & 0x80 ? '?' : *at);
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	ck_assert_msg(json_object_put(json_tokener_parse_ex(tokener, ascii, -1)),
		      "not strict JSON: %.3000s", scene->text);
	json_tokener_reset(tokener);
	json_tokener_set_flags(tokener, JSON_TOKENER_VALIDATE_UTF8);

	struct json_object *root = json_tokener_parse_ex(tokener, scene->text, -1);

	ck_assert_msg(root, "not JSON: %.3000s", scene->text);
	ck_assert_msg(!json_pointer_get(root, pointer, &value), "no %s", pointer);

	const char *found = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE);

	ck_assert_msg(!strcmp(found, expected), "%s is %s, not %s", pointer, found, expected);
	json_object_put(root);
	json_tokener_free(tokener);
}

void scene_print_json(struct scene *scene)
{
	scene->options.format = FORMAT_JSON;
	scene_print(scene);
}
