/* Points in time as people type and read them, in this process's time zone. */
#pragma once

#include <stdint.h>

#include "common/units.h"

/*
 * Gives nanoseconds since the epoch. A duration counts back from now, a time of day is today's,
 * and a day alone is its start. -EINVAL for anything else, which includes a bare number, a date
 * that does not start with its year, and a local time that a change of clocks skips or repeats.
 */
int moment_parse(const char *text, int64_t now_ns, int64_t *ns);
/* What to write in place of a text that moment_parse() refused. */
const char *moment_advice(const char *text);

/* "2026-03-01 14:30:05", and "14:30:05". */
struct short_text moment_format(int64_t epoch_seconds);
struct short_text moment_format_clock(int64_t epoch_seconds);
/* "2026-03-01 14:30:05 CET", for the daemon's messages: their reader may be in another zone. */
struct short_text moment_format_zoned(int64_t epoch_seconds);
