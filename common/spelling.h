/*
 * "Did you mean": start with `struct spelling guess = { .typed = word }`, offer every known name
 * to spelling_consider(), then read `closest` or use spelling_advice().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct spelling {
	const char *typed;
	const char *closest; /* one of the names offered; NULL while none is near */
	size_t distance;
	char advice[160];
};

/* Letter case does not matter, nor does `_` for `-`. */
bool spelling_same_letter(char a, char b);

void spelling_consider(struct spelling *spelling, const char *known);

/* "did you mean 'PREFIXclosest'?", kept in `spelling`; `otherwise` if no name was near. */
const char *spelling_advice(struct spelling *spelling, const char *prefix, const char *otherwise);
