/* naps ROUNDS: in each round sleeps for 20 ms, then runs a million instructions of its own. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	while (rounds--) {
		usleep(20000);
		for (int left = 5000; left; left--)
			__asm__ volatile(".rept 198\n nop\n .endr"); /* and two for the loop */
	}
	return 0;
}
