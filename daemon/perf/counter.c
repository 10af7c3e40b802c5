#include "perf/counter.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"

#define READ_FORMAT \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST)

/* A timer that fired for this fraction of its periods has been running all along. */
#define STEADY_FIRING 0.9

/* The header and one page of records: enough to learn how long a stop lasts. */
#define RING_PAGES 2
#define MAX_STOPS_MEASURED 64
/*
 * The kernel resets its interrupt count at timer ticks. An idle CPU has none, so it is throttled
 * now and then at any rate. This many stops are ignored.
 */
#define STOPS_OF_AN_IDLE_CPU 2
/* A run this many times the median length is the quiet before a burst, and is ignored. */
#define QUIET_RUN 4

struct stop {
	uint64_t run_before;
	uint64_t length;
};

static int throttle_log_open(struct throttle_log *log, int event_fd)
{
	void *ring = mmap(NULL, RING_PAGES * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED,
			  event_fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	*log = (struct throttle_log){ .ring = ring };
	return 0;
}

/* Records are made of whole words, so no word wraps around the end. */
static const void *word_at(const struct perf_event_mmap_page *ring, uint64_t position)
{
	return (const char *)ring + ring->data_offset + position % ring->data_size;
}

DEFINE_ORDER(compare_runs, struct stop, run_before, RISING)

/* A ratio of sums, since single stops alternate between almost nothing and a whole tick. */
static double stopped_over_running(struct stop *stops, size_t count)
{
	double stopped = 0, running = 0;
	uint64_t longest_run;

	qsort(stops, count, sizeof(*stops), compare_runs);
	longest_run = QUIET_RUN * stops[count / 2].run_before;
	for (size_t i = 0; i < count && stops[i].run_before <= longest_run; i++) {
		stopped += stops[i].length;
		running += stops[i].run_before;
	}
	return stopped / running;
}

struct throttling throttle_log_read(struct throttle_log *log, uint64_t missed, uint64_t tick)
{
	struct perf_event_mmap_page *ring = log->ring;
	uint64_t head, stops = 0, unlogged = missed - log->missed;
	struct stop first_stops[MAX_STOPS_MEASURED];
	size_t measured = 0;

	if (!ring)
		return (struct throttling){ 0 };
	head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	for (uint64_t at = ring->data_tail; at < head;) {
		const struct perf_event_header *header = word_at(ring, at);
		uint64_t time = *(const uint64_t *)word_at(ring, at + sizeof(*header));

		/* A stop outlasts a tick only on an idle CPU, with nothing to count. */
		if (header->type == PERF_RECORD_UNTHROTTLE && log->stopped_at > log->resumed_at &&
		    time - log->stopped_at < tick * 5 / 4 && ++stops <= G_N_ELEMENTS(first_stops))
			first_stops[measured++] = (struct stop){ log->stopped_at - log->resumed_at,
								 time - log->stopped_at };
		if (header->type == PERF_RECORD_UNTHROTTLE)
			log->resumed_at = time;
		log->stopped_at = header->type == PERF_RECORD_THROTTLE ? time : 0;
		at += MAX(header->size, sizeof(*header));
	}
	__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
	log->missed = missed;
	if (stops <= STOPS_OF_AN_IDLE_CPU)
		return (struct throttling){ 0 };
	/* Each stop that did not fit was two records, and is taken to be like those that did. */
	return (struct throttling){ stops + unlogged / 2,
				    stopped_over_running(first_stops, measured) };
}

int counter_open(struct counter *counter, const struct pmu_variant *variant, uint64_t period,
		 int leader)
{
	struct perf_event_attr attr = variant->attr;
	int result;

	attr.sample_period = period;
	attr.read_format = READ_FORMAT;
	attr.disabled = 1;
	counter->fd =
		syscall(SYS_perf_event_open, &attr, -1, counter->cpu, leader, PERF_FLAG_FD_CLOEXEC);
	if (counter->fd < 0)
		return -errno;
	result = period ? throttle_log_open(&counter->throttles, counter->fd) : 0;
	if (result < 0) {
		counter_close(counter);
		return result;
	}
	counter->period = period;
	counter->values = (struct counter_values){ 0 };
	counter->reading = (struct sampled_reading){ .sampled = counter->reading.sampled };
	counter->account = (struct loss_account){ .last = counter->reading };
	return 0;
}

void counter_close(struct counter *counter)
{
	if (counter->throttles.ring)
		munmap(counter->throttles.ring, RING_PAGES * getpagesize());
	counter->throttles = (struct throttle_log){ 0 };
	fd_close(&counter->link);
	fd_close(&counter->fd);
	counter->detached = false;
}

void counter_enable(struct counter *counter)
{
	ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	counter->read_at = counter->timed_until = clock_monotonic();
}

void counter_change_period(struct counter *counter, uint64_t period)
{
	if (ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period) == 0)
		counter->period = period;
}

static bool read_values(const struct counter *counter, struct counter_values *values)
{
	return read(counter->fd, values, sizeof(*values)) == sizeof(*values);
}

static uint64_t kernel_tick(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return resolution.tv_nsec;
}

static void add_throttling(struct counter *counter, uint64_t rate_limit)
{
	uint64_t tick = kernel_tick();
	struct throttling throttling =
		throttle_log_read(&counter->throttles, counter->values.missed_records, tick);
	/* Some kernels stop an event at the limit, and others one past it. */
	uint64_t interrupts_a_tick = (rate_limit * tick + NS_PER_S - 1) / NS_PER_S + 1;
	uint64_t allowed = throttling.stops * interrupts_a_tick * counter->period;

	counter->reading.allowed += allowed;
	counter->reading.withheld += allowed * throttling.ratio;
}

static void read_from_kernel(struct counter *counter)
{
	int64_t now = clock_monotonic();
	struct counter_values values, again;
	bool behind;

	counter->detached = !read_values(counter, &values);
	if (counter->detached)
		return;
	behind = values.enabled - counter->values.enabled < (now - counter->read_at) * 0.99;
	counter->read_at = now;
	counter->values = values;
	/* Being behind may be only drift. A detached event's enabled time stops altogether. */
	counter->detached =
		behind && read_values(counter, &again) && again.enabled == values.enabled;
}

static void take_values(struct sampled_reading *reading, const struct counter_values *values)
{
	reading->count = values->count;
	reading->enabled = values->enabled;
	reading->running = values->running;
}

void counter_read(struct counter *counter, uint64_t rate_limit)
{
	read_from_kernel(counter);
	take_values(&counter->reading, &counter->values);
	add_throttling(counter, rate_limit);
}

void counter_read_timer(struct counter *counter, uint64_t fired, uint64_t rate_limit)
{
	struct sampled_reading *reading = &counter->reading;
	int64_t elapsed = clock_monotonic() - counter->timed_until;

	if ((double)fired * counter->period < STEADY_FIRING * elapsed)
		read_from_kernel(counter);
	if (counter->detached)
		return;
	counter->timed_until += elapsed;
	reading->enabled += elapsed;
	reading->count = reading->running = reading->enabled;
	add_throttling(counter, rate_limit);
}

void counter_follow(struct counter *counter, const struct counter *leader)
{
	counter->detached = leader->detached;
	take_values(&counter->reading, &leader->values);
}
