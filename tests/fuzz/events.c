/* Lists of events on several CPUs, and CPU ids. An event is refused with a reason, or can open. */
#include "fuzz.h"
#include "pmu/pmu.h"

static const char *const cpus[] = { "GenuineIntel-6-8F", "zen4", "0x00000000410fd0c0" };
static struct pmu_host *hosts[G_N_ELEMENTS(cpus)];

static void prepare(void)
{
	struct error error;

	for (size_t i = 0; i < G_N_ELEMENTS(cpus); i++) {
		hosts[i] = pmu_host_create_for_cpu(cpus[i], &error);
		g_assert(hosts[i]);
		fuzz_seed(cpus[i], strlen(cpus[i]));
	}
	fuzz_seed_texts((const char *[]){
		"llc-miss,l1i-miss:u,mem-wait", "page-faults/period=1/", "r20d1:kpp",
		"cpu/event=0xd1,umask=0x20,period=1000/u", "L1-dcache-load-misses", "ibs_op//",
		"armv8_pmuv3_0/event=0x17/", "cpu/mem-loads,ldlat=30/", "l2d_cache_refill", NULL });
}

static void check(int result, const struct pmu_event *event, const struct error *error)
{
	if (result < 0) {
		g_assert(error->text[0]);
		return;
	}
	g_assert(event->variant_count >= 1 && event->variant_count <= PMU_MAX_VARIANTS);
	g_assert(event->event.name[0] && memchr(event->event.name, 0, sizeof(event->event.name)));
	g_assert(event->fixed_period <= INT64_MAX);
}

static void run(struct wire input)
{
	g_autofree char *text = fuzz_text(input);
	g_auto(GStrv) specs = pmu_split_list(text);
	AUTO(pmu_host) *named = pmu_host_create_for_cpu(text, &(struct error){ "" });

	for (size_t i = 0; i < 4 && specs[i]; i++) {
		for (size_t cpu = 0; cpu < G_N_ELEMENTS(hosts); cpu++) {
			struct error sampled = { "" }, counted = { "" };
			struct pmu_event event;

			check(pmu_resolve(hosts[cpu], specs[i], &event, &sampled), &event,
			      &sampled);
			check(pmu_resolve_counter(hosts[cpu], specs[i], &event, &counted), &event,
			      &counted);
		}
	}
	g_assert(!named || *pmu_host_cpu(named));
}

const struct fuzz_target fuzz_events = { "events", prepare, run };
