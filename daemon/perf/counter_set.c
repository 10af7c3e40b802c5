#include "perf/counter_set.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/containers.h"
#include "perf/cpu_list.h"

struct member {
	int fd;
	int link; /* to BPF, or -1 */
	int place; /* a thread or a CPU */
	unsigned int index;
	bool leads;
	/* On a hybrid CPU a thread's counters all report the same enabled time: add only one. */
	bool repeats_time;
};

static void counter_clear(void *element)
{
	struct member *counter = element;

	fd_close(&counter->link);
	fd_close(&counter->fd);
}

GArray *counter_set_create(void)
{
	GArray *set = g_array_new(FALSE, FALSE, sizeof(struct member));

	g_array_set_clear_func(set, counter_clear);
	return set;
}

static int leader_at(const GArray *set, int place)
{
	STRUCTS_FOR_EACH(const struct member, counter, i, set)
		if (counter->index == 0 && counter->place == place)
			return counter->fd;
	return -1;
}

static int open_counter(const GArray *set, const struct pmu_variant *variant,
			const struct counter_places *places, struct member *counter)
{
	struct perf_event_attr attr = variant->attr;
	int leader = counter->leads ? -1 : leader_at(set, counter->place);
	unsigned long flags = PERF_FLAG_FD_CLOEXEC;
	int pid = counter->place, cpu = -1;

	if (!counter->leads && leader < 0)
		return -ESRCH;
	attr.disabled = counter->leads;
	if (places->threads) {
		attr.inherit = 1;
		attr.enable_on_exec = places->on_exec && counter->leads;
	} else {
		pid = places->cgroup;
		cpu = counter->place;
		flags |= places->cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0;
	}
	counter->fd = syscall(SYS_perf_event_open, &attr, pid, cpu, leader, flags);
	return counter->fd < 0 ? -errno : 0;
}

static int add_variant(GArray *set, const struct pmu_variant *variant,
		       const struct counter_places *places, struct member counter)
{
	g_autoptr(GArray) cpus = places->threads ? NULL : cpu_list_online(variant->cpus);

	STRUCTS_FOR_EACH(const int, place, i, places->threads ?: cpus) {
		int result;

		counter.place = *place;
		if (cpus && !cpu_list_has(places->cpus ?: "", counter.place))
			continue;
		result = open_counter(set, variant, places, &counter);
		if (!result)
			g_array_append_val(set, counter);
		else if (result != -ESRCH)
			return result;
	}
	return 0;
}

int counter_set_add(GArray *set, unsigned int index, const struct pmu_event *event, bool grouped,
		    const struct counter_places *places, struct error *error)
{
	guint before = set->len;

	for (unsigned int i = 0; i < event->variant_count; i++) {
		struct member counter = {
			.link = -1,
			.index = index,
			.leads = !grouped,
			.repeats_time = i && places->threads,
		};
		int result = add_variant(set, &event->variants[i], places, counter);

		if (result) {
			g_array_set_size(set, before);
			return pmu_explain_refusal(event->event.name, -result, error);
		}
	}
	return 0;
}

int counter_set_add_on_self(GArray *set, unsigned int index, const struct pmu_event *event,
			    bool grouped, struct error *error)
{
	g_autoptr(GArray) self = g_array_new(FALSE, TRUE, sizeof(pid_t));

	g_array_set_size(self, 1);
	return counter_set_add(set, index, event, grouped,
			       &(struct counter_places){ .threads = self }, error);
}

int counter_set_attach(GArray *set, counter_attacher attach, void *context, struct error *error)
{
	STRUCTS_FOR_EACH(struct member, counter, i, set) {
		counter->link = attach(context, counter->index, counter->fd);
		if (counter->link < 0)
			return error_from_errno(error, "cannot attach BPF");
	}
	return 0;
}

void counter_set_enable(GArray *set, bool on)
{
	STRUCTS_FOR_EACH(struct member, counter, i, set)
		if (counter->leads)
			ioctl(counter->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void counter_set_read(const GArray *set, struct counter_reading *readings, unsigned int count)
{
	STRUCTS_FOR_EACH(const struct member, counter, i, set) {
		struct counter_reading one;

		if (counter->index >= count || read(counter->fd, &one, sizeof(one)) != sizeof(one))
			continue;
		readings[counter->index].value += one.value;
		readings[counter->index].running += one.running;
		if (!counter->repeats_time)
			readings[counter->index].enabled += one.enabled;
	}
}
