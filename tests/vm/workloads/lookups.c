/*
 * lookups COUNT: reads a large BPF map that many times. The kernel runs no sampling program on a
 * CPU that is inside such a call.
 */
#include <linux/bpf.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VALUE_SIZE 32768

int main(int argc, char **argv)
{
	static char value[VALUE_SIZE];
	unsigned int key = 0;
	union bpf_attr create = { .map_type = BPF_MAP_TYPE_ARRAY,
				  .key_size = sizeof(key),
				  .value_size = VALUE_SIZE,
				  .max_entries = 1 };
	union bpf_attr lookup = { .map_fd =
					  syscall(SYS_bpf, BPF_MAP_CREATE, &create, sizeof(create)),
				  .key = (unsigned long)&key,
				  .value = (unsigned long)value };

	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
		if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup,
			    offsetof(union bpf_attr, flags))) {
			perror("bpf");
			return 1;
		}
	}
	return 0;
}
