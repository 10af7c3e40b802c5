/* Moments, durations and sizes. What is printed exactly reads back the same. */
#include <stdlib.h>

#include "common/clock.h"
#include "common/moment.h"
#include "common/text.h"
#include "fuzz.h"

#define NOW (INT64_C(1774746000) * NS_PER_S)

static void prepare(void)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	fuzz_seed_texts((const char *[]){ "90s", "1h 30m ago", "1.5 days", "yesterday 14:30", "now",
					  "2026-03-29 02:30", "2026-03-01T14:30:05.25+01:00", "2pm",
					  "@1767225600.5", "64 MiB", "1.5GB", "9223372036s",
					  NULL });
}

static void run(struct wire input)
{
	g_autofree char *text = fuzz_text(input);
	g_autofree char *printable = text_printable(text);
	uint64_t bytes, bytes_again;
	int64_t ns, ns_again;

	g_assert(g_utf8_validate(printable, -1, NULL) && !strpbrk(printable, "\x1b\n\r"));
	if (moment_parse(text, NOW, &ns) == 0)
		g_assert(moment_format(ns / NS_PER_S).text[0]);
	if (units_parse_duration(text, &ns) == 0) {
		g_assert(ns >= 0 && units_duration(ns).text[0]);
		g_assert(units_parse_duration(units_exact_duration(ns).text, &ns_again) == 0);
		g_assert(ns_again == ns);
	}
	if (units_parse_size(text, &bytes) == 0) {
		g_assert(units_parse_size(units_exact_size(bytes).text, &bytes_again) == 0);
		g_assert(bytes_again == bytes && units_size(bytes).text[0]);
	}
}

const struct fuzz_target fuzz_times = { "times", prepare, run };
