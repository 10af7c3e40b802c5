/* The keys of the full-screen `top`: one table drives them and their help. */
#pragma once

#include "client/top/view.h"

/* Some keys and what they do, or else a line of help for the rows that follow. */
struct binding {
	int keys[5]; /* characters, or curses' KEY_ codes negated; ends with 0 */
	void (*act)(struct view *view); /* NULL if it has a `step` */
	void (*step)(struct view *view, int by);
	int by;
	bool in_pager; /* it also works while an annotated function is shown */
	const char *label, *help;
};

extern const struct binding bindings[];
extern const size_t binding_count;

/* Acts on every key that has been pressed. */
void input_read(struct view *view);
