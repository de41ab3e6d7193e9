// SPDX-License-Identifier: GPL-2.0
#include "view/screen.h"

#include "base/mem.h"
#include "view/screen/browser.h"

#define CONTROL_L '\f'
/* A command that prints without pause, or a flood of keys, must not keep the loop from its rings.
 */
#define MESSAGE_GAP_NS (100 * NS_PER_MS)
#define KEYS_AT_ONCE 64

struct screen {
	struct terminal *terminal;
	struct browser browser;
	bool needs_update;
	uint64_t shown_ns;
};

bool screen_is_possible(void)
{
	return terminal_is_usable();
}

struct screen *screen_create(const struct view_options *options)
{
	struct terminal *terminal = terminal_create();

	if (!terminal)
		return NULL;

	struct screen *screen = mem_alloc(1, sizeof(*screen));

	screen->terminal = terminal;
	screen->needs_update = true;
	browser_init(&screen->browser, options);
	screen->browser.shape = terminal_shape(terminal);
	return screen;
}

void screen_destroy(struct screen *screen)
{
	if (!screen)
		return;
	terminal_destroy(screen->terminal);
	browser_clear(&screen->browser);
	free(screen);
}

int screen_fd(const struct screen *screen)
{
	return terminal_fd(screen->terminal);
}

static void show(struct screen *screen)
{
	terminal_show(screen->terminal, browser_compose(&screen->browser));
	screen->shown_ns = clock_now_ns();
}

static void update(struct screen *screen, const struct snapshot *snapshot, struct model *model)
{
	screen->browser.shape = terminal_shape(screen->terminal);
	browser_update(&screen->browser, snapshot, model);
	screen->needs_update = false;
	show(screen);
}

static void update_soon(struct screen *screen)
{
	screen->needs_update = true;
	terminal_wake(screen->terminal);
}

enum screen_request screen_handle(struct screen *screen, const struct snapshot *snapshot,
				  struct model *model)
{
	for (int count = 1, key; (key = terminal_poll(screen->terminal)) != KEY_IS_NONE; count++) {
		enum screen_request request = SCREEN_NOTHING;

		if (key == CONTROL_L)
			terminal_repaint(screen->terminal);
		else
			request = browser_press(&screen->browser, key, snapshot, model);
		screen->needs_update = true;
		if (request != SCREEN_NOTHING || count == KEYS_AT_ONCE) {
			/* The update comes after the run loop has had its turn. */
			update_soon(screen);
			return request;
		}
	}
	if (screen->needs_update)
		update(screen, snapshot, model);
	return SCREEN_NOTHING;
}

void screen_refresh(struct screen *screen, const struct snapshot *snapshot, struct model *model)
{
	/* `fg` sends no signal to a job that is running in the background. */
	if (terminal_enter(screen->terminal))
		screen->needs_update = true;
	browser_end_interval(&screen->browser, snapshot, model);
	if (screen->needs_update)
		update(screen, snapshot, model);
	else
		show(screen);
}

void screen_show_line(struct screen *screen, const char *line)
{
	snprintf(screen->browser.message, sizeof(screen->browser.message), "%s", line);
	if (!screen->needs_update && clock_now_ns() - screen->shown_ns >= MESSAGE_GAP_NS)
		show(screen);
}

void screen_resize(struct screen *screen)
{
	terminal_repaint(screen->terminal);
	update_soon(screen);
}

void screen_suspend(struct screen *screen)
{
	terminal_leave(screen->terminal);
}

void screen_resume(struct screen *screen)
{
	terminal_resume(screen->terminal);
	screen_resize(screen);
}
