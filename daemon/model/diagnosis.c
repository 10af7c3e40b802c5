#include "model/diagnosis.h"

#include "common/containers.h"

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

bool diagnosis_has_evidence(const struct diagnosis *diagnosis)
{
	return diagnosis->use || diagnosis->chaining || diagnosis->huge_pages ||
	       diagnosis->sharer_count || diagnosis->latency_ns || diagnosis->page_size ||
	       diagnosis->working_set || diagnosis->span || diagnosis->stride;
}

uint64_t diagnosis_hash(const struct diagnosis *diagnosis)
{
	const uint64_t words[] = { diagnosis->cause,	  diagnosis->level,
				   diagnosis->use,	  diagnosis->chaining,
				   diagnosis->huge_pages, diagnosis->latency_ns,
				   diagnosis->page_size,  diagnosis->working_set,
				   diagnosis->span,	  diagnosis->stride };
	uint64_t hash = 1;

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		hash = hash_mix(hash, words[i]);
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		const struct sharer *sharer = &diagnosis->sharers[i];

		hash = hash_mix(hash_mix(hash, sharer->frame.offset), sharer->line_offset);
		hash = hash_mix(hash, g_str_hash(sharer->thread));
	}
	return hash;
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
