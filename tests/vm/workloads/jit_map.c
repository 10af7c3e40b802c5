/* jit_map MILLISECONDS: runs generated code that /tmp/perf-PID.map calls `generated`. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE_SIZE 2048

static __attribute__((noinline)) void spin(unsigned long turns)
{
	while (turns--)
		__asm__ volatile(".rept 200\n nop\n .endr");
}

int main(int argc, char **argv)
{
	long wanted = argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : 0;
	char *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[32];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	if (code == MAP_FAILED || !map)
		err(1, "cannot set up");
	memcpy(code, (const void *)spin, CODE_SIZE / 2);
	__builtin___clear_cache(code, code + CODE_SIZE);
	fprintf(map, "%lx %x generated\n", (unsigned long)code, CODE_SIZE);
	fclose(map);
	while (clock() < wanted)
		((void (*)(unsigned long))code)(10000);
	return 0;
}
