/* big_host CORPUS STATE STEP...: a busy 64-CPU host's year in the store, and minutes in the server.
 */
#include <stdio.h>

#include "tests/bench/big_host/load.h"

/* Three rollups, so that their cost is in the mean. */
#define REPLAYED_SECONDS 900

int main(int argc, char **argv)
{
	g_autofree char *corpus = argc > 3 ? g_canonicalize_filename(argv[1], NULL) : NULL;

	if (!corpus || g_mkdir_with_parents(argv[2], 0700) || chdir(argv[2])) {
		fputs("usage: big_host CORPUS STATE [year] [night] [replay[=SECONDS]] [check]\n",
		      stderr);
		return 2;
	}
	setlinebuf(stdout);
	for (int i = 3; i < argc; i++) {
		if (g_str_equal(argv[i], "year")) {
			puts("A year of a busy 64-CPU host, at the default cap");
			year_until_last_night(load_create(corpus));
		} else if (g_str_equal(argv[i], "night")) {
			puts("Last night, and the day since");
			year_from_last_night(load_create(corpus));
		} else if (g_str_has_prefix(argv[i], "replay")) {
			const char *seconds = strchr(argv[i], '=');

			puts("That host's samples through the server");
			replay_run(corpus,
				   seconds ? strtoul(seconds + 1, NULL, 10) : REPLAYED_SECONDS);
		} else {
			puts("What is left of the year");
			year_check();
		}
	}
	return 0;
}
