#include "count/count_rights.h"

#include "common/procfs.h"

#define INTEL_ANY_THREAD (1ULL << 21)

struct count_rights count_rights_of(const struct count_caller *caller, int proc)
{
	long paranoid = procfs_read_number(proc, "sys/kernel/perf_event_paranoid", 2);

	return (struct count_rights){
		.kernel = caller->sees_all || paranoid < 2,
		.whole_core = caller->sees_all,
	};
}

static bool needs_the_kernel(const struct pmu_event *event, const struct pmu_variant *variant)
{
	/* These two PMUs cannot exclude it. */
	return variant->attr.exclude_user || variant->ibs_filter ||
	       g_str_has_prefix(event->event.native, "msr/");
}

/*
 * The kernel checks the collector's rights, so the caller's are applied here. Software events are
 * left whole: /proc gives the same totals to anyone, and a context switch is all kernel.
 */
int count_rights_apply(struct count_rights rights, struct pmu_event *event, struct error *error)
{
	bool intel = g_str_has_prefix(event->event.cpu, "GenuineIntel");
	bool limited = false;

	for (unsigned int i = 0; event->kind == PMU_COUNTER && i < event->variant_count; i++) {
		struct pmu_variant *variant = &event->variants[i];

		if ((!rights.kernel && needs_the_kernel(event, variant)) ||
		    (!rights.whole_core && intel && variant->attr.config & INTEL_ANY_THREAD))
			return error_set(
				error, EPERM,
				"%s: only root and the group cachemon may use an event that "
				"takes in the kernel or a core's other thread",
				event->event.name);
		if (!rights.kernel) {
			limited = true;
			variant->attr.exclude_kernel = 1;
			variant->attr.exclude_hv = 1;
		}
	}
	return limited;
}
