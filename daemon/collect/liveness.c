#include "collect/liveness.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collect/counter_set.h"

#define WORK_BYTES (1 << 20)

/* A new thread's page faults run cold code on cold data, some of it just written by another core.
 */
static void *work(void *unused)
{
	char *memory =
		mmap(NULL, WORK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return unused;
	for (size_t at = 0; at < WORK_BYTES; at += getpagesize())
		((volatile char *)memory)[at] = 1;
	munmap(memory, WORK_BYTES);
	return unused;
}

bool liveness_test(const struct pmu_event *event)
{
	g_autoptr(GArray) self = g_array_new(FALSE, TRUE, sizeof(pid_t));
	AUTO(counter_set) *set = counter_set_create();
	struct counter_reading reading = { 0 };
	struct pmu_event whole = *event;
	struct error error;
	pthread_t worker;

	for (unsigned int i = 0; i < whole.variant_count; i++) {
		struct perf_event_attr *attr = &whole.variants[i].attr;

		attr->exclude_user = attr->exclude_kernel = attr->precise_ip = 0;
		attr->sample_type = 0;
	}
	g_array_set_size(self, 1);
	if (counter_set_add(set, 0, &whole, false, &(struct counter_places){ .threads = self },
			    &error))
		return false;
	counter_set_enable(set);
	if (pthread_create(&worker, NULL, work, NULL) == 0)
		pthread_join(worker, NULL);
	counter_set_read(set, &reading, 1);
	return reading.value;
}
