/*
 * The main() of each program that mem_wait.py runs: `PROGRAM hot|tail`. It builds its structure and
 * prints a line. Then, for each line that it reads, it does a turn of look-ups and prints a line.
 *
 * With `hot`, every key is one of a few that fit the private cache. With `tail`, some are drawn
 * from all the keys. Only a mask differs, so both run the same instructions.
 */
#pragma once

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define LOOK_UPS_A_TURN 30000
/* Keys start here, so that all have as many digits. */
#define FIRST_KEY 0x10000000

struct draw {
	/* Powers of two. */
	uint32_t keys, hot_keys;
	/* The distance between hot keys, which is odd. */
	uint32_t step;
	/* How many look-ups in 16 are from the tail. */
	uint32_t tail;
};

/* In a hash table, keys that went in first have shorter chains, so hot keys come from all over. */
#define SCATTERED 0x9e3779b1

/* Each program defines these. */
static struct draw build(void);
static uint64_t look_up(uint32_t key);

int main(int argc, char **argv)
{
	uint64_t random = 1, sum = 0;
	uint32_t masks[16];
	struct draw draw;

	if (argc != 2 || (strcmp(argv[1], "hot") != 0 && strcmp(argv[1], "tail") != 0))
		errx(2, "usage: %s hot|tail", argv[0]);
	draw = build();
	for (uint32_t i = 0; i < 16; i++)
		masks[i] = (argv[1][0] == 't' && i < draw.tail ? draw.keys : draw.hot_keys) - 1;
	for (;;) {
		printf("%llu\n", (unsigned long long)sum);
		fflush(stdout);
		if (getchar() == EOF)
			return 0;
		for (int i = 0; i < LOOK_UPS_A_TURN; i++) {
			uint32_t rank;

			random = random * 6364136223846793005 + 1442695040888963407;
			rank = random >> 32 & masks[random >> 60];
			sum += look_up(FIRST_KEY +
				       ((rank * draw.step + draw.keys / 2) & (draw.keys - 1)));
		}
	}
}
