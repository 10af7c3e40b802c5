/* stolen SECONDS: spins on the clock, and prints the share of its time that interrupts took. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SHORTEST_INTERRUPT_NS 500
/* A longer gap is another task's turn, or the hypervisor's. */
#define LONGEST_INTERRUPT_NS 100000

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int main(int argc, char **argv)
{
	int64_t length = (int64_t)((argc > 1 ? strtod(argv[1], NULL) : 1) * 1e9);
	int64_t ran = 0, stolen = 0, last = now_ns();

	while (ran < length) {
		int64_t gap = now_ns() - last;

		last += gap;
		if (gap > LONGEST_INTERRUPT_NS)
			continue;
		ran += gap;
		stolen += gap > SHORTEST_INTERRUPT_NS ? gap : 0;
	}
	printf("%g\n", (double)stolen / (double)ran);
	return 0;
}
