#include "client/top/input.h"

#include <curses.h>

#define ESCAPE 27
#define DELETE 127
#define CONTROL(letter) ((letter)&0x1f)
#define LONGEST_FILTER 200

static void move_pages(struct view *view, int pages)
{
	view_move(view, pages * view->page);
}

static void escape(struct view *view)
{
	if (view->pager || !view_level(view)->filter->len) {
		view_back(view);
		return;
	}
	g_string_truncate(view_level(view)->filter, 0);
	view_arrange(view);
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
	{ .label = "Up Down k j", "move; also PgUp, PgDn, Home and End" },
	{ { -KEY_UP, 'k' }, .step = view_move, .by = -1, .in_pager = true },
	{ { -KEY_DOWN, 'j' }, .step = view_move, .by = 1, .in_pager = true },
	{ { -KEY_PPAGE }, .step = move_pages, .by = -1, .in_pager = true },
	{ { -KEY_NPAGE }, .step = move_pages, .by = 1, .in_pager = true },
	{ { -KEY_HOME }, .step = view_move, .by = INT_MIN, .in_pager = true },
	{ { -KEY_END }, .step = view_move, .by = INT_MAX, .in_pager = true },
	{ .label = "Enter Right", "open a process's symbols, then a symbol's addresses" },
	{ { '\n', '\r', -KEY_ENTER, -KEY_RIGHT }, .act = view_open },
	{ .label = "a", "annotate a symbol: its source and instructions" },
	{ { 'a' }, .act = view_annotate },
	{ .label = "w", "why the row waits on memory, and what to try" },
	{ { 'w' }, .act = view_explain },
	{ .label = "Esc Left", "go back; Esc clears a filter first" },
	{ { ESCAPE }, .act = escape, .in_pager = true },
	{ { -KEY_LEFT, -KEY_BACKSPACE, DELETE }, .act = view_back, .in_pager = true },
	{ .label = "e Tab F2", "next event; E for the one before" },
	{ { 'e', '\t', -KEY_F(2) }, .step = view_step_event, .by = 1 },
	{ { 'E', -KEY_BTAB }, .step = view_step_event, .by = -1 },
	{ .label = "/ F4", "filter the rows as you type" },
	{ { '/', '\\', -KEY_F(3), -KEY_F(4) }, .act = start_filter },
	{ .label = "g F5",
	  "group by process, symbol, object, comm, cgroup, thread, workload, pod" },
	{ { 'g', -KEY_F(5) }, .act = view_step_grouping },
	{ .label = "s F6", "sort by rate, name, pid or CPU time" },
	{ { 's', '>', -KEY_F(6) }, .act = view_step_sort },
	{ .label = "r I", "reverse the order" },
	{ { 'r', 'I' }, .act = reverse },
	{ .label = "u K", "user mode only, kernel only, or both" },
	{ { 'K', 'u' }, .act = view_step_mode },
	{ .label = "[ ]", "a step back in time, or forward" },
	{ { '[', ',' }, .step = view_step_time, .by = -1 },
	{ { ']', '.' }, .step = view_step_time, .by = 1 },
	{ .label = "- +", "a narrower step, or a wider one" },
	{ { '-', '_' }, .step = view_zoom, .by = -1 },
	{ { '+', '=' }, .step = view_zoom, .by = 1 },
	{ .label = "l", "live again: return to the present" },
	{ { 'l', 'L' }, .act = view_go_live },
	{ .label = "Space p Z", "pause the display; sampling goes on" },
	{ { ' ', 'p', 'Z' }, .act = toggle_pause },
	{ .label = "? h F1", "this help" },
	{ { '?', 'h', -KEY_F(1) }, .act = show_help, .in_pager = true },
	{ { CONTROL('l') }, .act = repaint, .in_pager = true },
	{ .label = "q F10", "quit" },
	{ { 'q', -KEY_F(10) }, .act = quit, .in_pager = true },
};
const size_t binding_count = G_N_ELEMENTS(bindings);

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

static const struct binding *find_binding(int key)
{
	for (size_t i = 0; i < binding_count; i++)
		for (const int *bound = bindings[i].keys; *bound; bound++)
			if (*bound == key)
				return &bindings[i];
	return NULL;
}

static void press(struct view *view, int key)
{
	const struct binding *binding = find_binding(key);

	if (view->helping) {
		view->helping = false;
		return;
	}
	if (view->typing && edit_filter(view, key))
		return;
	if (!binding || (view->pager && !binding->in_pager))
		return;
	if (binding->step)
		binding->step(view, binding->by);
	else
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
