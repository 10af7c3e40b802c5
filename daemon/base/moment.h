/* Points in time as people type and read them, in this process's time zone. */
#pragma once

#include <stdint.h>

#include "base/units.h"

/* For messages about a time that was not understood. */
#define MOMENT_EXAMPLES "90s, 2h ago, yesterday, 14:30, 2026-03-01 14:30, RFC 3339 or @EPOCH"

/*
 * Gives nanoseconds since the epoch. A duration counts back from now, a time of day is today's,
 * and a day alone is its start. -EINVAL for anything else, which includes a bare number, a date
 * that does not start with its year, and a local time that a change of clocks skips or repeats.
 */
int moment_parse(const char *text, int64_t now_ns, int64_t *ns);

/* "2026-03-01 14:30:05", and "14:30:05". */
struct short_text moment_format(int64_t epoch_seconds);
struct short_text moment_format_clock(int64_t epoch_seconds);
