#include "client/top/input.h"

#include <curses.h>

#define ESCAPE 27
#define DELETE 127
#define CONTROL(letter) ((letter)&0x1f)
#define LONGEST_FILTER 200

static void up(struct view *view)
{
	view_move(view, -1);
}

static void down(struct view *view)
{
	view_move(view, 1);
}

static void page_up(struct view *view)
{
	view_move(view, -view->page);
}

static void page_down(struct view *view)
{
	view_move(view, view->page);
}

static void home(struct view *view)
{
	view_move(view, INT_MIN);
}

static void end(struct view *view)
{
	view_move(view, INT_MAX);
}

static void clear_filter(struct view *view)
{
	g_string_truncate(view_level(view)->filter, 0);
	view_arrange(view);
}

static void escape(struct view *view)
{
	if (view_level(view)->filter->len && !view->pager)
		clear_filter(view);
	else
		view_back(view);
}

static void next_event(struct view *view)
{
	view_step_event(view, 1);
}

static void previous_event(struct view *view)
{
	view_step_event(view, -1);
}

static void reverse(struct view *view)
{
	view->reversed = !view->reversed;
	view_arrange(view);
}

static void start_filter(struct view *view)
{
	view->typing = true;
}

static void toggle_pause(struct view *view)
{
	view->paused = !view->paused;
	view->outdated |= !view->paused;
}

static void show_help(struct view *view)
{
	view->helping = true;
}

static void repaint(struct view *view G_GNUC_UNUSED)
{
	clearok(curscr, TRUE);
}

static void quit(struct view *view)
{
	view->finished = true;
}

const struct binding bindings[] = {
	{ { -KEY_UP, 'k' }, up, "Up Down k j", "move; also PgUp, PgDn, Home and End" },
	{ { -KEY_DOWN, 'j' }, .act = down },
	{ { -KEY_PPAGE }, .act = page_up },
	{ { -KEY_NPAGE }, .act = page_down },
	{ { -KEY_HOME }, .act = home },
	{ { -KEY_END }, .act = end },
	{ { '\n', '\r', -KEY_ENTER, -KEY_RIGHT },
	  view_open,
	  "Enter Right",
	  "open a process's symbols, then a symbol's addresses" },
	{ { 'a' }, view_annotate, "a", "annotate a symbol: its source and instructions" },
	{ { ESCAPE }, escape, "Esc Left", "go back; Esc clears a filter first" },
	{ { -KEY_LEFT, -KEY_BACKSPACE, DELETE }, .act = view_back },
	{ { 'e', '\t', -KEY_F(2) }, next_event, "e Tab F2", "next event; E for the one before" },
	{ { 'E', -KEY_BTAB }, .act = previous_event },
	{ { '/', '\\', -KEY_F(3), -KEY_F(4) },
	  start_filter,
	  "/ F4",
	  "filter the rows as you type" },
	{ { 'g', -KEY_F(5) },
	  view_step_grouping,
	  "g F5",
	  "group by process, symbol, object, comm or cgroup" },
	{ { 's', '>', -KEY_F(6) }, view_step_sort, "s F6", "sort by rate, name or pid" },
	{ { 'r', 'I' }, reverse, "r I", "reverse the order" },
	{ { 'K', 'u' }, view_step_mode, "u K", "user mode only, kernel only, or both" },
	{ { ' ', 'p', 'Z' }, toggle_pause, "Space p Z", "pause the display; sampling goes on" },
	{ { '?', 'h', -KEY_F(1) }, show_help, "? h F1", "this help" },
	{ { CONTROL('l') }, .act = repaint },
	{ { 'q', -KEY_F(10) }, quit, "q F10", "quit" },
	{ .act = NULL },
};

/* Returns whether the key was one for the filter's line; the rest keep their meaning. */
static bool edit_filter(struct view *view, int key)
{
	GString *filter = view_level(view)->filter;

	if (key == '\n' || key == '\r' || key == -KEY_ENTER) {
		view->typing = false;
	} else if (key == ESCAPE || key == CONTROL('u')) {
		view->typing = key != ESCAPE;
		g_string_truncate(filter, 0);
	} else if (key == -KEY_BACKSPACE || key == DELETE || key == '\b') {
		if (filter->len)
			g_string_truncate(filter, g_utf8_prev_char(filter->str + filter->len) -
							  filter->str);
	} else if (key > 0 && g_unichar_isprint(key)) {
		if (filter->len < LONGEST_FILTER)
			g_string_append_unichar(filter, key);
	} else {
		view->typing = key == -KEY_UP || key == -KEY_DOWN;
		return false;
	}
	view_arrange(view);
	return true;
}

static bool works_in_pager(const struct binding *binding)
{
	static void (*const acts[])(struct view *) = { up,	  down,	   page_up, page_down,
						       home,	  end,	   escape,  view_back,
						       show_help, repaint, quit };

	for (size_t i = 0; i < G_N_ELEMENTS(acts); i++)
		if (binding->act == acts[i])
			return true;
	return false;
}

static void press(struct view *view, int key)
{
	if (view->helping) {
		view->helping = false;
		return;
	}
	if (view->typing && edit_filter(view, key))
		return;
	for (const struct binding *binding = bindings; binding->act; binding++)
		for (const int *bound = binding->keys; *bound; bound++)
			if (*bound == key && (!view->pager || works_in_pager(binding)))
				binding->act(view);
}

void input_read(struct view *view)
{
	wint_t key;
	int kind;

	while (!view->finished && (kind = get_wch(&key)) != ERR)
		if (kind != KEY_CODE_YES || key != KEY_RESIZE)
			press(view, kind == KEY_CODE_YES ? -(int)key : (int)key);
}
