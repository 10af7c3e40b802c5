/* What --metrics serves: a page for Prometheus, and profiles. Event-loop thread only. */
#pragma once

#include "common/clock.h"
#include "server/scrape_windows.h"
#include "server/state.h"

/* A profile up to this long is made from batches, so that consecutive scrapes do not overlap. */
#define SCRAPES_EXACT_SECONDS 60
#define SCRAPES_KEPT_FOR (SCRAPES_EXACT_SECONDS * NS_PER_S + WINDOW_LAG + WINDOW_MOST_ADDED)

struct scrapes *scrapes_create(struct server *server);
/* After calls_destroy(), which answers the profiles that are being made. */
void scrapes_destroy(struct scrapes *scrapes);

void scrapes_take_settings(struct scrapes *scrapes, const struct settings_message *settings);
void scrapes_tick(struct scrapes *scrapes, const struct batch *batch);
