/* hog COUNT [pinned]: takes that many hardware counters on every CPU, until it is killed. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_HARDWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_HW_CPU_CYCLES,
					.pinned = argc > 2 };
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);

	for (long i = 0; i < count * cpus; i++) {
		if (syscall(SYS_perf_event_open, &attr, -1, i % cpus, -1, 0) < 0) {
			perror("perf_event_open");
			return 1;
		}
	}
	return pause();
}
