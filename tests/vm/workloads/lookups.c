/*
 * lookups COUNT: reads a large BPF map that many times, then prints the nanoseconds that it used.
 * The kernel runs no sampling program on a CPU that is inside such a call.
 */
#include <linux/bpf.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define VALUE_SIZE 32768

int main(int argc, char **argv)
{
	static char value[VALUE_SIZE];
	unsigned int key = 0, seed = 1;
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
				  .key_size = sizeof(key),
				  .value_size = VALUE_SIZE,
				  .max_entries = 1 };
	union bpf_attr lookup = { .map_fd =
					  syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create)),
				  .key = (unsigned long)&key,
				  .value = (unsigned long)value };

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		/* Rounds of one length could keep step with the sampling period. */
		for (int turns = rand_r(&seed) % 20; turns; turns--)
			__asm__ volatile(".rept 100\n nop\n .endr");
		if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup,
			    offsetof(union bpf_attr, flags))) {
			perror("bpf");
			return 1;
		}
	}
	printf("%ld\n", clock() * (1000000000 / CLOCKS_PER_SEC));
	return 0;
}
