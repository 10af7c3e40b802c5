/* trickle ROUNDS: runs 4,000 instructions of its own every 10 ms. */
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	for (long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0; rounds > 0; rounds--) {
		for (int left = 20; left; left--)
			__asm__ volatile(".rept 198\n nop\n .endr"); /* and two for the loop */
		usleep(10000);
	}
	return 0;
}
