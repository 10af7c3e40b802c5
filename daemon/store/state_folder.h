/* The state directory is the working directory, and stays so if it is deleted or moved. */
#pragma once

#include <stdbool.h>

#include "common/error.h"

struct state_folder {
	char *path; /* where it was at the start; NULL if that is unknown */
	int lock; /* on one that was made again, else -1. The collector locks the first */
};

enum folder_fate {
	FOLDER_IN_PLACE,
	FOLDER_MOVED,
	FOLDER_DELETED,
};

void state_folder_init(struct state_folder *folder);
void state_folder_clear(struct state_folder *folder);

enum folder_fate state_folder_fate(const struct state_folder *folder);
/* Makes or finds a directory of our own at its path, and returns it locked; or -1. */
int state_folder_claim_again(const struct state_folder *folder);
/* Takes over that descriptor. */
void state_folder_enter(struct state_folder *folder, int directory);

/* Whether it or a cache in it needs an operator. If so, gives the cause and the remedy. */
bool state_folder_is_amiss(const struct state_folder *folder, struct error *error);
