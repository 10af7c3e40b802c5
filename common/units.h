/* Durations, sizes and counts as people type and read them. */
#pragma once

#include <stdint.h>

/* These give -EINVAL for what they cannot read, and -ERANGE for what does not fit. */

/* "90s", "1.5h", "2 minutes", "1h 30m"; a bare number is seconds. */
int units_parse_duration(const char *text, int64_t *ns);
/* "64M", "64 MiB", "1.5GB"; every multiple is of 1024, and a bare number is bytes. */
int units_parse_size(const char *text, uint64_t *bytes);

/* Returned by value, so `units_size(n).text` can be an argument with nothing to free. */
struct short_text {
	char text[32];
};

/* Rounded for reading: "1.23 ms", "2h 05m"; "1.50 MiB". */
struct short_text units_duration(double ns);
struct short_text units_size(double bytes);
/* An event's value: a duration if `unit` is "ns", otherwise a count: "999", "12.3k". */
struct short_text units_value(double value, const char *unit);
/* "12.3%". A share above nothing never reads as 0.0%. */
struct short_text units_percent(double share);

/* Exact, so that the parsers read the same number back: "90s", "256M". */
struct short_text units_exact_duration(int64_t ns);
struct short_text units_exact_size(uint64_t bytes);
