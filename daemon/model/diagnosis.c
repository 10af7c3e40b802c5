#include "model/diagnosis.h"

struct diagnosis *diagnosis_create(const struct diagnosis *model)
{
	for (unsigned int i = 0; i < model->sharer_count; i++)
		model_ref(model->sharers[i].frame.symbol);
	return g_atomic_rc_box_dup(sizeof(*model), (struct diagnosis *)model);
}

static void diagnosis_clear(void *element)
{
	struct diagnosis *diagnosis = element;

	for (unsigned int i = 0; i < diagnosis->sharer_count; i++)
		symbol_unref(diagnosis->sharers[i].frame.symbol);
}

void diagnosis_unref(struct diagnosis *diagnosis)
{
	if (diagnosis)
		g_atomic_rc_box_release_full(diagnosis, diagnosis_clear);
}

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSES] = {
		[CAUSE_CAPACITY] = "capacity",
		[CAUSE_CONFLICT] = "conflict",
		[CAUSE_TLB] = "tlb",
		[CAUSE_BANDWIDTH] = "bandwidth",
		[CAUSE_FALSE_SHARING] = "false-sharing",
		[CAUSE_TRUE_SHARING] = "true-sharing",
	};

	return names[cause];
}

const char *level_name(enum level level)
{
	static const char *const names[LEVELS] = {
		[LEVEL_SHARED_CACHE] = "shared-cache",
		[LEVEL_MEMORY] = "memory",
		[LEVEL_OTHER_CORE] = "other-core",
	};

	return names[level];
}
