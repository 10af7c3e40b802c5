/* refault COUNT MICROSECONDS: takes that many page faults in touch(), with that pause after each.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static __attribute__((noinline, used)) void touch(volatile char *page)
{
	*page = 1;
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long pause_us = argc > 2 ? strtol(argv[2], NULL, 10) : 0;

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		touch(page);
		madvise(page, 1, MADV_DONTNEED);
		if (pause_us)
			usleep(pause_us);
	}
	return 0;
}
