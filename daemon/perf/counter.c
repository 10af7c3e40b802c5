#include "perf/counter.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/clock.h"

#define READ_FORMAT \
	(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST)

/* A timer that fires this often, for each period, has been running all along. */
#define STEADY_FIRING 0.9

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
	counter->reading = (struct reading){ .sampled = counter->reading.sampled };
	counter->account = (struct loss_account){ .last = counter->reading };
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
	counter->read_at = counter->timed_until = clock_monotonic();
}

void counter_set_period(struct counter *counter, uint64_t period)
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
	/* The two clocks may just disagree; only a detached event's stands still. */
	counter->detached =
		behind && read_values(counter, &again) && again.enabled == values.enabled;
}

static void take_values(struct reading *reading, const struct counter_values *values)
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
	struct reading *reading = &counter->reading;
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
