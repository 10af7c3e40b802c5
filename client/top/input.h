/* The keys of the full-screen `top`: one table drives them and their help. */
#pragma once

#include "client/top/view.h"

struct binding {
	int keys[5]; /* characters, or curses' KEY_ codes negated; ends with 0 */
	void (*act)(struct view *view);
	const char *label, *help; /* NULL if the row before describes this one too */
};

/* Ends with a NULL `act`. */
extern const struct binding bindings[];

/* Acts on every key that has been pressed. */
void input_read(struct view *view);
