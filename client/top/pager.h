/* An annotated function, which `top` shows over its list until it is closed. */
#pragma once

#include "client/annotate/sheet.h"

struct pager {
	json_object *params; /* for the method `annotate` */
	struct sheet *sheet; /* NULL until the reply comes */
	int first; /* the line at the top of the screen */
};

/* For the function of `row`, or else the one that `list` is narrowed to. NULL if there is none. */
struct pager *pager_create(json_object *list, const json_object *row);
void pager_destroy(struct pager *pager);

/* `page` is how many lines fit. It opens at the hottest instruction. */
void pager_show(struct pager *pager, const json_object *report, int page);
void pager_move(struct pager *pager, int lines, int page);
