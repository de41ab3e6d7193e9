// SPDX-License-Identifier: GPL-2.0
#include "view/screen/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <termios.h>

#include "base/mem.h"
#include "base/text.h"
#include "view/page.h"
#include "view/screen/rescue.h"

/* The longest that ncurses waits for the rest of a key's sequence. */
#define ESCAPE_DELAY_MS 10
/* How long a terminal may take to accept the last output before it counts as stopped. */
#define LEAVE_NS (250 * NS_PER_MS)

/* ncurses claims these if it can, but they are the run loop's. */
static const int claimed_signals[] = { SIGTSTP, SIGINT, SIGTERM, SIGWINCH };

struct terminal {
	/* Opened anew, so that O_NONBLOCK reaches neither the shell nor the traced command. */
	FILE *tty;
	/* What ncurses wrote; the bytes from `sent` on have yet to go out. */
	FILE *spool;
	off_t sent;
	int epoll_fd;
	int wake_fd;
	SCREEN *curses;
	/* Keys are read from a pad, because reading from a window would draw it. */
	WINDOW *keys;
	struct termios saved_modes;
	struct sigaction saved_actions[ARRAY_SIZE(claimed_signals)];
	attr_t attributes[STYLE_COUNT];
	/* What leaves the screen without ncurses. */
	char reset[RESCUE_RESET_MAX];
	bool unicode;
	bool entered;
	bool gone;
	/* The page to draw once the spool is empty, or NULL. */
	char *page;
};

static bool is_foreground(int fd)
{
	return tcgetpgrp(fd) == getpgrp();
}

bool terminal_is_usable(void)
{
	const char *type = getenv("TERM");

	return type && *type && strcmp(type, "dumb") != 0 && is_foreground(STDIN_FILENO) &&
	       is_foreground(STDOUT_FILENO);
}

static void watch(struct terminal *terminal, int operation, uint32_t events)
{
	epoll_ctl(terminal->epoll_fd, operation, fileno(terminal->tty),
		  &(struct epoll_event){ .events = events });
}

static void empty_spool(struct terminal *terminal)
{
	int fd = fileno(terminal->spool);

	/* If it cannot be cut, it only grows. */
	terminal->sent = ftruncate(fd, 0) ? lseek(fd, 0, SEEK_END) : lseek(fd, 0, SEEK_SET);
}

/* Returns whether all of the spool has gone out. */
static bool send_spool(struct terminal *terminal)
{
	char bytes[4096];
	ssize_t count;

	fflush(terminal->spool);
	while ((count = pread(fileno(terminal->spool), bytes, sizeof(bytes), terminal->sent)) > 0) {
		ssize_t written = write(fileno(terminal->tty), bytes, (size_t)count);

		if (written < 0 && (errno == EAGAIN || errno == EINTR))
			return false;
		terminal->gone |= written <= 0;
		terminal->sent += written > 0 ? written : count;
	}
	empty_spool(terminal);
	return true;
}

static const char *draw_line(const struct terminal *terminal, int y, const char *text)
{
	move(y, 0);
	attrset(A_NORMAL);
	while (*text && *text != '\n') {
		uint32_t code_point;
		size_t length = MAX(text_decode(text, &code_point), 1);
		wchar_t character = (wchar_t)code_point;

		text += length;
		if (code_point >= STYLE_MARK && code_point < STYLE_MARK + STYLE_COUNT)
			attrset(terminal->attributes[code_point - STYLE_MARK]);
		else if (getcury(stdscr) != y)
			continue;
		else if (length > 1 && (!terminal->unicode || wcwidth(character) < 0))
			addch('?');
		else
			addnwstr(&character, 1);
	}
	return *text ? text + 1 : text;
}

static void draw_page(struct terminal *terminal)
{
	const char *text = terminal->page;

	erase();
	for (int y = 0; y < LINES; y++) {
		/* A line that was too long has run on into this one. */
		move(y, 0);
		clrtoeol();
		text = draw_line(terminal, y, text);
	}
	refresh();
	free(terminal->page);
	terminal->page = NULL;
}

static void pass_on(struct terminal *terminal)
{
	pid_t owner = tcgetpgrp(fileno(terminal->tty));

	if (terminal->entered && owner > 0 && owner != getpgrp()) {
		/* Stopped and put in the background behind our back: the shell has the terminal. */
		watch(terminal, EPOLL_CTL_DEL, 0);
		terminal->entered = false;
	}
	if (!terminal->entered)
		return;

	bool is_sent = send_spool(terminal);

	if (is_sent && terminal->page) {
		draw_page(terminal);
		is_sent = send_spool(terminal);
	}
	watch(terminal, EPOLL_CTL_MOD, is_sent ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

void terminal_show(struct terminal *terminal, char *text)
{
	free(terminal->page);
	terminal->page = text;
	pass_on(terminal);
}

static int translate_key(int key)
{
	static const int keys[][2] = {
		{ ERR, KEY_IS_NONE },
		{ KEY_UP, KEY_IS_UP },
		{ KEY_DOWN, KEY_IS_DOWN },
		{ KEY_LEFT, KEY_IS_LEFT },
		{ KEY_RIGHT, KEY_IS_RIGHT },
		{ KEY_PPAGE, KEY_IS_PAGE_UP },
		{ KEY_NPAGE, KEY_IS_PAGE_DOWN },
		{ KEY_HOME, KEY_IS_HOME },
		{ KEY_END, KEY_IS_END },
		{ KEY_BTAB, KEY_IS_BACK_TAB },
		{ KEY_BACKSPACE, KEY_IS_BACKSPACE },
		{ '\b', KEY_IS_BACKSPACE },
		{ 0x7f, KEY_IS_BACKSPACE },
		{ KEY_ENTER, KEY_IS_ENTER },
		{ '\n', KEY_IS_ENTER },
		{ '\r', KEY_IS_ENTER },
		{ KEY_F(1), KEY_IS_HELP },
		{ KEY_F(10), KEY_IS_QUIT },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i][0] == key)
			return keys[i][1];
	return key < KEY_IS_UP ? key : 0;
}

int terminal_poll(struct terminal *terminal)
{
	struct pollfd state = { .fd = fileno(terminal->tty) };
	eventfd_t wakes;

	eventfd_read(terminal->wake_fd, &wakes);
	if (!terminal->gone && poll(&state, 1, 0) > 0)
		terminal->gone = true;
	if (terminal->gone) {
		watch(terminal, EPOLL_CTL_DEL, 0);
		return KEY_IS_QUIT;
	}
	pass_on(terminal);
	return terminal->entered ? translate_key(wgetch(terminal->keys)) : KEY_IS_NONE;
}

int terminal_fd(const struct terminal *terminal)
{
	return terminal->epoll_fd;
}

void terminal_wake(struct terminal *terminal)
{
	eventfd_write(terminal->wake_fd, 1);
}

struct terminal_shape terminal_shape(const struct terminal *terminal)
{
	return (struct terminal_shape){ (unsigned int)COLS, (unsigned int)LINES,
					terminal->unicode };
}

void terminal_repaint(struct terminal *terminal)
{
	struct winsize size;

	if (!ioctl(fileno(terminal->tty), TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, TRUE);
}

/* What cbreak(), noecho() and nonl() would do if ncurses had the terminal itself. */
static void set_modes(const struct terminal *terminal)
{
	struct termios modes = terminal->saved_modes;

	modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL);
	modes.c_oflag &= ~(tcflag_t)ONLCR;
	modes.c_cc[VMIN] = 1;
	modes.c_cc[VTIME] = 0;
	tcsetattr(fileno(terminal->tty), TCSANOW, &modes);
}

void terminal_resume(struct terminal *terminal)
{
	/* After a SIGSTOP the shell has set its own modes, unknown to splat. */
	if (terminal->entered && is_foreground(fileno(terminal->tty)))
		set_modes(terminal);
	terminal_enter(terminal);
}

bool terminal_enter(struct terminal *terminal)
{
	int fd = fileno(terminal->tty);

	if (terminal->entered || !is_foreground(fd) || tcgetattr(fd, &terminal->saved_modes))
		return false;
	rescue_arm(fd, &terminal->saved_modes, terminal->reset);
	set_modes(terminal);
	terminal->entered = true;
	watch(terminal, EPOLL_CTL_ADD, EPOLLIN);
	terminal_repaint(terminal);
	terminal_wake(terminal);
	return true;
}

static void compose_reset(struct terminal *terminal)
{
	static const char *const capabilities[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	size_t length = 0;

	/* CAN ends a sequence that went out in part. */
	terminal->reset[length++] = '\030';
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *sequence = tigetstr(capabilities[i]);
		size_t room = sizeof(terminal->reset) - length;

		if (sequence && !strchr(sequence, '$') && strlen(sequence) < room)
			length += (size_t)snprintf(terminal->reset + length, room, "%s", sequence);
	}
}

/* A stopped terminal gets its reset from stdout's buffer, ahead of whatever is printed next. */
static void reset_later(struct terminal *terminal)
{
	empty_spool(terminal);
	fputs(terminal->reset, stdout);
}

void terminal_leave(struct terminal *terminal)
{
	struct pollfd room = { .fd = fileno(terminal->tty), .events = POLLOUT };
	uint64_t deadline_ns = clock_now_ns() + LEAVE_NS;

	rescue_disarm();
	if (!terminal->entered)
		return;
	terminal->entered = false;
	watch(terminal, EPOLL_CTL_DEL, 0);
	if (!is_foreground(room.fd))
		return;
	endwin();
	while (!send_spool(terminal)) {
		uint64_t left_ns = sub_or_zero(deadline_ns, clock_now_ns());

		if (!left_ns || !poll(&room, 1, (int)(left_ns / NS_PER_MS))) {
			reset_later(terminal);
			break;
		}
	}
	tcsetattr(room.fd, TCSANOW, &terminal->saved_modes);
}

static void choose_attributes(struct terminal *terminal)
{
	static const struct {
		attr_t plain;
		attr_t colored;
		short foreground, background;
	} looks[STYLE_COUNT] = {
		[STYLE_PLAIN] = { A_NORMAL, A_NORMAL, -1, -1 },
		[STYLE_TITLE] = { A_BOLD, A_BOLD, -1, -1 },
		[STYLE_HEADING] = { A_UNDERLINE, A_NORMAL, COLOR_BLACK, COLOR_GREEN },
		[STYLE_SORTED] = { A_UNDERLINE | A_BOLD, A_NORMAL, COLOR_BLACK, COLOR_CYAN },
		[STYLE_SELECTED] = { A_REVERSE, A_REVERSE, COLOR_CYAN, -1 },
		[STYLE_DIM] = { A_NORMAL, A_DIM, -1, -1 },
		[STYLE_BAR] = { A_NORMAL, A_NORMAL, COLOR_GREEN, -1 },
		[STYLE_ALERT] = { A_BOLD, A_BOLD, COLOR_RED, -1 },
		[STYLE_KEY] = { A_REVERSE, A_NORMAL, COLOR_BLACK, COLOR_CYAN },
	};
	const char *no_color = getenv("NO_COLOR");
	bool colored = !(no_color && *no_color) && has_colors() && start_color() == OK &&
		       use_default_colors() == OK;

	for (int style = STYLE_PLAIN + 1; style < STYLE_COUNT; style++) {
		if (colored)
			init_pair((short)style, looks[style].foreground, looks[style].background);
		terminal->attributes[style] =
			colored ? looks[style].colored | COLOR_PAIR(style) : looks[style].plain;
	}
}

static void do_nothing(__attribute__((unused)) int number)
{
}

static void restore_signals(const struct terminal *terminal)
{
	for (size_t i = 0; i < ARRAY_SIZE(claimed_signals); i++)
		sigaction(claimed_signals[i], &terminal->saved_actions[i], NULL);
}

static bool start_curses(struct terminal *terminal)
{
	setlocale(LC_CTYPE, "");
	terminal->unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
	/* Once it has seen SIGTSTP handled, ncurses stops ignoring that signal while it draws. */
	for (size_t i = 0; i < ARRAY_SIZE(claimed_signals); i++)
		sigaction(claimed_signals[i], &(struct sigaction){ .sa_handler = do_nothing },
			  &terminal->saved_actions[i]);
	terminal->curses = newterm(NULL, terminal->spool, terminal->tty);
	restore_signals(terminal);
	if (!terminal->curses || !tigetstr("cup"))
		return false;
	noecho();
	nonl();
	typeahead(-1);
	set_escdelay(ESCAPE_DELAY_MS);
	terminal->keys = newpad(1, 1);
	nodelay(terminal->keys, TRUE);
	keypad(terminal->keys, TRUE);
	curs_set(0);
	choose_attributes(terminal);
	compose_reset(terminal);
	return true;
}

static FILE *open_stream(int fd, const char *mode)
{
	FILE *stream = fd < 0 ? NULL : fdopen(fd, mode);

	if (!stream && fd >= 0)
		close(fd);
	return stream;
}

struct terminal *terminal_create(void)
{
	struct terminal *terminal = mem_alloc(1, sizeof(*terminal));

	terminal->tty = open_stream(open("/dev/tty", O_RDWR | O_NONBLOCK | O_CLOEXEC), "r+");
	terminal->spool = open_stream(memfd_create("splat-screen", MFD_CLOEXEC), "w");
	terminal->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	terminal->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (terminal->tty && terminal->spool &&
	    !epoll_ctl(terminal->epoll_fd, EPOLL_CTL_ADD, terminal->wake_fd,
		       &(struct epoll_event){ .events = EPOLLIN }) &&
	    start_curses(terminal) && terminal_enter(terminal))
		return terminal;
	terminal_destroy(terminal);
	return NULL;
}

void terminal_destroy(struct terminal *terminal)
{
	if (!terminal)
		return;
	if (terminal->curses) {
		terminal_leave(terminal);
		delscreen(terminal->curses);
		restore_signals(terminal);
	}
	cleanup_file(&terminal->tty);
	cleanup_file(&terminal->spool);
	cleanup_fd(&terminal->epoll_fd);
	cleanup_fd(&terminal->wake_fd);
	free(terminal->page);
	free(terminal);
}
