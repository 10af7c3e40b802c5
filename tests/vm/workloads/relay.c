/*
 * relay ROUNDS: two processes, "heavy" and "light", hand one CPU back and forth thousands of times
 * a second. In each round heavy runs 150,000 instructions of its own and light 30,000.
 */
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int run(const char *name, long rounds, int thousands, int from, int to)
{
	char baton = 0;

	prctl(PR_SET_NAME, name);
	while (rounds--) {
		for (int left = thousands * 5; left; left--)
			__asm__ volatile(".rept 198\n nop\n .endr"); /* and two for the loop */
		if (write(to, &baton, 1) != 1 || read(from, &baton, 1) != 1)
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	int there[2], back[2], status;

	if (pipe(there) || pipe(back))
		return 1;
	if (fork() == 0)
		return run("light", rounds, 30, there[0], back[1]);
	return run("heavy", rounds, 150, back[0], there[1]) || wait(&status) < 0 || status;
}
