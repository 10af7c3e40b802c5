/* Adds up the first columns of a table, again and again. -DPADDING=16 widens each row by a line. */
#include <stdio.h>

#ifndef PADDING
#define PADDING 0
#endif

#define ROWS 1000
#define COLUMNS 2048
#define SUMMED 64
#define ROUNDS 20000

static int table[ROWS][COLUMNS + PADDING];

static __attribute__((noinline)) long sum_column(int column)
{
	long sum = 0;

	for (int row = 0; row < ROWS; row++)
		sum += table[row][column];
	return sum;
}

int main(void)
{
	long total = 0;

	for (int round = 0; round < ROUNDS; round++) {
		table[round % ROWS][0] = round;
		for (int column = 0; column < SUMMED; column++)
			total += sum_column(column);
	}
	printf("%ld\n", total);
	return 0;
}
