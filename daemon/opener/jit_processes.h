/* What the opener knows of each process that has run anonymous code, by its image. Any thread. */
#pragma once

#include <stdbool.h>

#include "opener/open_jit.h"

struct jit_sightings;

/* It lasts as long as the opener. NULL, with errno set, on failure. */
struct jit_sightings *jit_sightings_create(void);
void jit_sightings_sweep(struct jit_sightings *sightings, int64_t now);

void jit_sightings_note(struct jit_sightings *sightings, uint64_t image, const struct sighting *by);

/*
 * Looking for a region in a file reads all of the file, so a process may have only so many
 * searches that find nothing. The first claims one; the second gives it back after a find.
 */
bool jit_sightings_claim_search(struct jit_sightings *sightings, uint64_t image);
void jit_sightings_return_search(struct jit_sightings *sightings, uint64_t image);

/* Hands over what the last search left. False if the process is not known. */
bool jit_sightings_take(struct jit_sightings *sightings, uint64_t image, struct jit_search *search);
/* Takes over the search's descriptors until the next one. */
void jit_sightings_keep(struct jit_sightings *sightings, uint64_t image, struct jit_search *search);

/* Readable while a process whose search is kept has exited; the second gives it, or else 0. */
int jit_sightings_exits(const struct jit_sightings *sightings);
uint64_t jit_sightings_next_exit(const struct jit_sightings *sightings);
