#include "common/spelling.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

#define LONGEST_WORD 64

bool spelling_same_letter(char a, char b)
{
	return g_ascii_tolower(a == '_' ? '-' : a) == g_ascii_tolower(b == '_' ? '-' : b);
}

/* Letters added, dropped, changed or swapped with their neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = { 0 };

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			int best;

			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best,
				   cost[i - 1][j - 1] + !spelling_same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && spelling_same_letter(a[i - 1], b[j - 2]) &&
			    spelling_same_letter(a[i - 2], b[j - 1]))
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void spelling_consider(struct spelling *spelling, const char *known)
{
	size_t typed_length = strlen(spelling->typed), known_length = strlen(known);
	size_t allowed = MAX(typed_length / 3, 1), distance;

	if (typed_length < 2 || typed_length > LONGEST_WORD || known_length > LONGEST_WORD)
		return;
	distance = edit_distance(spelling->typed, typed_length, known, known_length);
	/* An abbreviation is near, however much it leaves off. */
	if (typed_length >= 3 && !g_ascii_strncasecmp(spelling->typed, known, typed_length))
		distance = MIN(distance, allowed);
	if (distance <= allowed && (!spelling->closest || distance < spelling->distance)) {
		spelling->closest = known;
		spelling->distance = distance;
	}
}

const char *spelling_advice(struct spelling *spelling, const char *prefix, const char *otherwise)
{
	if (!spelling->closest)
		return otherwise;
	snprintf(spelling->advice, sizeof(spelling->advice), "did you mean '%s%s'?", prefix,
		 spelling->closest);
	return spelling->advice;
}
