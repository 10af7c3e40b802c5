/* Draws a view with curses. */
#pragma once

#include "client/top/view.h"

struct screen;

/* NULL if this terminal cannot show a full screen. */
struct screen *screen_create(void);
/* Leaves the terminal as it was found. */
void screen_destroy(struct screen *screen);
DEFINE_AUTO(screen, screen_destroy)

/* Also scrolls the view to its cursor, and tells it how many rows fit. */
void screen_draw(const struct screen *screen, struct view *view);
