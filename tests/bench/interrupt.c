/*
 * interrupt HZ SECONDS: spins on the clock under a sampling timer of its own, and prints the mean
 * seconds that one sample took from it. The timer's ring shows which gaps in the clock held one.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S INT64_C(1000000000)
/* A longer gap is another task's turn, or the hypervisor's. */
#define LONGEST_INTERRUPT_NS 200000

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static const volatile struct perf_event_mmap_page *start_timer(long rate)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_CPU_CLOCK,
					.sample_period = NS_PER_S / rate };
	int timer = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	return mmap(NULL, 17 * sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, timer, 0);
}

int main(int argc, char **argv)
{
	long rate = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
	const volatile struct perf_event_mmap_page *ring =
		rate > 0 ? start_timer(rate) : MAP_FAILED;
	int64_t stolen = 0, samples = 0, end;

	if (ring == MAP_FAILED) {
		perror("interrupt HZ SECONDS");
		return 1;
	}
	end = now_ns() + strtol(argv[2], NULL, 10) * NS_PER_S;
	/* Two turns, since the head may move on either side of a reading of the clock. */
	for (int64_t earlier = now_ns(), last = earlier, head = 0; last < end;) {
		int64_t seen = ring->data_head, now = now_ns();

		if (seen != head && now - earlier < LONGEST_INTERRUPT_NS) {
			stolen += now - earlier;
			samples++;
		}
		head = seen;
		earlier = last;
		last = now;
	}
	printf("%g\n", (double)stolen / (double)samples / NS_PER_S);
	return 0;
}
