// SPDX-License-Identifier: GPL-2.0
/* The interactive top: its keys without a terminal, and a terminal that takes no output. */
#include <pty.h>
#include <string.h>
#include <sys/wait.h>

#include "view/screen/browser.h"
#include "view_scene.h"

struct session {
	struct scene *scene;
	struct browser browser;
	char *text;
};

static void start(struct session *session)
{
	session->scene = scene_of_bank(NULL);
	session->text = NULL;
	browser_init(&session->browser, &session->scene->options);
	session->browser.shape = (struct terminal_shape){ 80, 24 };
}

static void stop(struct session *session)
{
	free(session->text);
	browser_clear(&session->browser);
	scene_destroy(session->scene);
}

/* The screen after some keys, with ">" for the mark of the selection and no other marks. */
static const char *press(struct session *session, const char *keys)
{
	struct scene *scene = session->scene;

	for (; *keys; keys++)
		browser_press(&session->browser, *keys == '\n' ? KEY_IS_ENTER : *keys,
			      &scene->snapshot, scene->model);
	browser_update(&session->browser, &scene->snapshot, scene->model);
	free(session->text);
	session->text = browser_compose(&session->browser);

	char *out = session->text;

	for (const char *at = out; *at; at++)
		if (*at == STYLE_MARK + STYLE_SELECTED)
			*out++ = '>';
		else if (*at < STYLE_MARK || *at >= STYLE_MARK + STYLE_COUNT)
			*out++ = *at;
	*out = '\0';
	return session->text;
}

static void assert_selected(const char *text, const char *name)
{
	assert_has(text, "\n>");

	const char *line = strstr(text, "\n>") + 1;

	ck_assert_msg(memmem(line, strcspn(line, "\n"), name, strlen(name)), "not %s:\n%s", name,
		      text);
}

static void make_cache_worst(struct scene *scene)
{
	scene_contend(scene, (struct scene_call){ AUDITOR, .address = 0x55aa10 },
		      (struct scene_call){ TELLER }, NS_PER_S);
}

START_TEST(the_selection_stays_on_its_lock)
{
	struct session session;

	start(&session);
	assert_selected(press(&session, ""), "ledger_lock");
	assert_selected(press(&session, "j"), "cache_new");
	assert_has(session.text, " 2/2\n");
	make_cache_worst(session.scene);
	assert_selected(press(&session, ""), "cache_new");
	assert_has(session.text, " 1/2\n");
	stop(&session);
}
END_TEST

START_TEST(a_long_list_scrolls)
{
	struct session session;

	start(&session);
	for (uint64_t i = 1; i <= 100; i++)
		scene_hold(session.scene, (struct scene_call){ TELLER, .address = 0x1000 * i }, i);
	press(&session, "");
	assert_selected(press(&session, "G"), "0x1000 ");
	assert_lacks(session.text, "ledger_lock");
	assert_selected(press(&session, "jkk"), "0x3000 ");
	assert_selected(press(&session, "g"), "ledger_lock");
	stop(&session);
}
END_TEST

START_TEST(keys_switch_sort_and_filter)
{
	struct session session;

	start(&session);
	assert_has(press(&session, ""), "*total");
	assert_selected(press(&session, "<<<"), "cache_new");
	assert_has(session.text, "*acquired");
	assert_lacks(press(&session, "/LEDG\n"), "cache_new");
	assert_has(press(&session, "/q\n"), "No lock matches \"LEDGq\"");
	assert_has(press(&session, "\033"), "cache_new");
	assert_selected(press(&session, "\t"), "bank (4112)");
	assert_has(press(&session, "3\n"), "teller-3 (4119): its locks");
	assert_selected(press(&session, "5"), "write_audit (bank.c:58)");
	assert_has(press(&session, "?"), "pause the display");
	assert_selected(press(&session, "\033"), "write_audit (bank.c:58)");
	stop(&session);
}
END_TEST

START_TEST(a_pause_outlives_the_rows)
{
	struct session session;

	start(&session);
	assert_has(press(&session, "p"), "PAUSED");
	make_cache_worst(session.scene);
	assert_lacks(press(&session, "s"), "1.00s");
	model_reset(session.scene->model);
	assert_has(press(&session, "j"), "10.0ms");
	assert_lacks(press(&session, "p"), "10.0ms");
	stop(&session);
}
END_TEST

START_TEST(the_last_interval_stands_alone)
{
	struct session session;

	start(&session);
	model_end_interval(session.scene->model);
	assert_has(press(&session, "i"), "10.0ms");
	model_end_interval(session.scene->model);
	assert_has(press(&session, ""), "No contention");
	assert_has(press(&session, "i"), "10.0ms");
	stop(&session);
}
END_TEST

static void end_interval(struct session *session)
{
	model_end_interval(session->scene->model);
	browser_end_interval(&session->browser, &session->scene->snapshot, session->scene->model);
}

START_TEST(an_idle_spell_hides_no_change)
{
	struct session session;

	start(&session);
	press(&session, "i");
	end_interval(&session);
	assert_has(session.browser.body, "ledger_lock");
	for (int i = 0; i < 3; i++) {
		session.scene->status.duration_ns += NS_PER_S;
		end_interval(&session);
		assert_lacks(session.browser.body, "ledger_lock");
	}
	assert_has(session.browser.header, "0:00:15");
	make_cache_worst(session.scene);
	end_interval(&session);
	assert_has(session.browser.body, "cache_new");
	stop(&session);
}
END_TEST

START_TEST(enter_opens_a_lock)
{
	struct session session;

	start(&session);
	model_end_interval(session.scene->model);
	press(&session, "");
	end_interval(&session);
	session.browser.shape.height = 100;
	assert_has(press(&session, "\n"), "recent wait   #_  peak 10.0ms an interval\n"
					  "held now by   nobody\n");
	assert_has(session.text, "teller-3 (4119) waited 10.00 ms for ledger_lock");
	assert_has(session.text, "90.0%  write_audit (bank.c:58)");
	assert_has(session.text, "8.4ms .. 17ms");
	assert_has(session.text, "teller_main (bank.c:77)\n");
	stop(&session);
}
END_TEST

START_TEST(a_small_screen_shows_the_blame_and_no_gap)
{
	struct session session;

	start(&session);
	for (uint32_t tid = 5000; tid < 5008; tid++)
		scene_feed(session.scene,
			   (struct event){ .kind = EVENT_CALL,
					   .tid = tid,
					   .op = OP_MUTEX_LOCK,
					   .lock = { .address = LEDGER, .sp = 0x7000 } });
	session.browser.shape = (struct terminal_shape){ 80, 24 };
	assert_has(press(&session, "\n"), "  blame        90.0%  write_audit (bank.c:58)\n");
	assert_has(session.text, "\nwaiting now   ");
	assert_lacks(session.text, "\n\n\n");
	stop(&session);
}
END_TEST

START_TEST(other_waits_that_outweigh_the_locks_are_pointed_to)
{
	struct session session;

	start(&session);
	assert_lacks(press(&session, ""), "Other waits");
	for (int i = 0; i < 3; i++) {
		uint64_t since_ns = session.scene->now_ns;

		session.scene->now_ns += 20 * NS_PER_MS;
		scene_feed(session.scene, (struct event){ .kind = EVENT_OTHER_WAIT,
							  .tid = TELLER,
							  .op = OP_SEM_WAIT,
							  .other.since_ns = since_ns });
	}
	assert_has(press(&session, ""), "outweigh these: press 7.");
	assert_lacks(press(&session, "7"), "outweigh");
	stop(&session);
}
END_TEST

START_TEST(any_shape_ends_in_the_key_bar)
{
	struct session session;

	start(&session);
	for (unsigned int size = 4; size < 60; size += 5) {
		for (const char *key = "\n?\0333\n1"; *key; key++) {
			unsigned int lines = 0;

			session.browser.shape = (struct terminal_shape){ 3 * size - 4, size };
			press(&session, (char[]){ *key, 0 });
			for (const char *at = session.text; (at = strchr(at, '\n')); at++)
				if (++lines == size - 1)
					ck_assert_mem_eq(at, "\nq Quit", 7);
			ck_assert_uint_eq(lines, size);
		}
	}
	stop(&session);
}
END_TEST

/* Exits with 0 if it got through, and the terminal's modes are as they were. */
static void draw_unread(void)
{
	struct scene *scene = scene_of_bank(NULL);
	struct termios before = { 0 };
	struct termios after = { 0 };

	setenv("TERM", "vt100", 1);
	tcgetattr(STDIN_FILENO, &before);

	struct screen *screen = screen_is_possible() ? screen_create(&scene->options) : NULL;

	if (!screen)
		_exit(1);
	/* Far more than a terminal's buffers hold. */
	for (int i = 0; i < 2000; i++) {
		screen_resize(screen);
		screen_refresh(screen, &scene->snapshot, scene->model);
	}
	screen_destroy(screen);
	tcgetattr(STDIN_FILENO, &after);
	_exit(before.c_lflag == after.c_lflag && before.c_oflag == after.c_oflag ? 0 : 2);
}

START_TEST(a_stopped_terminal_blocks_nothing)
{
	AUTO_CLOSE int master = -1;
	int status;
	pid_t child = forkpty(&master, NULL, NULL, &(struct winsize){ 24, 80 });

	ck_assert_int_ge(child, 0);
	if (!child)
		draw_unread();
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_selection_stays_on_its_lock);
	tcase_add_test(tests, a_long_list_scrolls);
	tcase_add_test(tests, keys_switch_sort_and_filter);
	tcase_add_test(tests, a_pause_outlives_the_rows);
	tcase_add_test(tests, the_last_interval_stands_alone);
	tcase_add_test(tests, an_idle_spell_hides_no_change);
	tcase_add_test(tests, enter_opens_a_lock);
	tcase_add_test(tests, other_waits_that_outweigh_the_locks_are_pointed_to);
	tcase_add_test(tests, a_small_screen_shows_the_blame_and_no_gap);
	tcase_add_test(tests, any_shape_ends_in_the_key_bar);
	tcase_add_test(tests, a_stopped_terminal_blocks_nothing);
}
