#include "collect/counter.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define READ_FORMAT \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST)

struct values {
	uint64_t count, enabled, running, missed_records;
};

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
	counter->reading = (struct reading){ .sampled = counter->reading.sampled };
	counter->ledger = (struct ledger){ .last = counter->reading };
	return 0;
}

void counter_close(struct counter *counter)
{
	throttle_log_close(&counter->throttles);
	fd_close(&counter->link);
	fd_close(&counter->fd);
	counter->detached = false;
}

void counter_enable(struct counter *counter)
{
	ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	counter->read_at = clock_monotonic();
}

void counter_set_period(struct counter *counter, uint64_t period)
{
	ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period);
}

static bool read_values(const struct counter *counter, struct values *values)
{
	return read(counter->fd, values, sizeof(*values)) == sizeof(*values);
}

static uint64_t kernel_tick(void)
{
	struct timespec resolution;

	clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
	return resolution.tv_nsec;
}

static void add_throttling(struct counter *counter, uint64_t missed_records, uint64_t period,
			   uint64_t rate_limit)
{
	uint64_t tick = kernel_tick();
	struct throttling throttling = throttle_log_read(&counter->throttles, missed_records, tick);
	/* Some kernels stop an event at the limit, and others one past it. */
	uint64_t interrupts_a_tick = (rate_limit * tick + NS_PER_S - 1) / NS_PER_S + 1;
	uint64_t allowed = throttling.stops * interrupts_a_tick * period;

	counter->reading.allowed += allowed;
	counter->reading.withheld += allowed * throttling.ratio;
}

void counter_read(struct counter *counter, uint64_t period, uint64_t rate_limit)
{
	struct reading *reading = &counter->reading;
	int64_t now = clock_monotonic();
	struct values values, again;
	bool behind;

	counter->detached = !read_values(counter, &values);
	if (counter->detached)
		return;
	behind = values.enabled - reading->enabled < (now - counter->read_at) * 0.99;
	counter->read_at = now;
	reading->count = values.count;
	reading->enabled = values.enabled;
	reading->running = values.running;
	add_throttling(counter, values.missed_records, period, rate_limit);
	/* The two clocks may just disagree; only a detached event's stands still. */
	counter->detached =
		behind && read_values(counter, &again) && again.enabled == values.enabled;
}
