/* `chase MS`: follows pointers over 32 MiB and then over 4 KiB, for that much CPU time each. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define LINE_WORDS 8

#define CHASE(name)                                                   \
	static __attribute__((noinline, used)) void **name(void **at) \
	{                                                             \
		for (int i = 0; i < 100000; i++)                      \
			at = *at;                                     \
		return at;                                            \
	}
CHASE(chase_far)
CHASE(chase_near)

static void run(void **(*chase)(void **at), size_t lines, long ms)
{
	void **words = calloc(lines * LINE_WORDS, sizeof(*words)), **at = words;

	for (size_t i = 0; i < lines; i++)
		words[i * LINE_WORDS] = &words[(i * 1664525 + 1013904223) % lines * LINE_WORDS];
	for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
		at = chase(at);
	free(words);
}

int main(int argc, char **argv)
{
	long ms = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	run(chase_far, 1 << 19, ms);
	run(chase_near, 1 << 6, ms);
	return 0;
}
