/*
 * split MILLISECONDS: spends three quarters of that much CPU time in major() and a quarter in
 * minor(), then prints the nanoseconds that it really used.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline __attribute__((always_inline)) void spin(unsigned long turns)
{
	/* Long, straight runs of instructions are what an emulator does quickest. */
	while (turns--)
		__asm__ volatile(".rept 200\n nop\n .endr");
}

static __attribute__((noinline, used)) void major(unsigned long turns)
{
	spin(3 * turns);
}

static __attribute__((noinline, used)) void minor(unsigned long turns)
{
	spin(turns);
}

static long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

int main(int argc, char **argv)
{
	long wanted = argc > 1 ? strtol(argv[1], NULL, 10) * 1000000 : 0;
	unsigned int seed = 1;

	while (cpu_time() < wanted) {
		/* Rounds of one length could keep step with the sampling period. */
		unsigned long turns = 2000 + rand_r(&seed) % 8000;

		major(turns);
		minor(turns);
	}
	printf("%ld\n", cpu_time());
	return 0;
}
