#include "query/diagnosis_set.h"

struct diagnosis_set {
	GHashTable *known;
	unsigned int details;
	bool with_kernel;
};

bool frame_is_same(const struct frame *a, const struct frame *b)
{
	const struct object *left = a->symbol->object, *right = b->symbol->object;

	return a->offset == b->offset && a->symbol->offset == b->symbol->offset &&
	       g_strcmp0(a->symbol->name, b->symbol->name) == 0 &&
	       g_str_equal(left->path, right->path) && g_str_equal(left->digest, right->digest);
}

static bool is_same_sharer(const struct sharer *a, const struct sharer *b)
{
	return a->use == b->use && a->line_offset == b->line_offset && a->width == b->width &&
	       g_str_equal(a->thread, b->thread) && frame_is_same(&a->frame, &b->frame);
}

static gboolean is_same_diagnosis(const void *left, const void *right)
{
	const struct diagnosis *a = left, *b = right;

	if (a->cause != b->cause || a->level != b->level || a->use != b->use ||
	    a->chaining != b->chaining || a->huge_pages != b->huge_pages ||
	    a->latency_ns != b->latency_ns || a->page_size != b->page_size ||
	    a->working_set != b->working_set || a->span != b->span || a->stride != b->stride ||
	    a->sharer_count != b->sharer_count)
		return false;
	for (unsigned int i = 0; i < a->sharer_count; i++)
		if (!is_same_sharer(&a->sharers[i], &b->sharers[i]))
			return false;
	return true;
}

static guint hash_diagnosis(const void *diagnosis)
{
	return diagnosis_hash(diagnosis);
}

struct diagnosis_set *diagnosis_set_create(unsigned int details, bool with_kernel)
{
	struct diagnosis_set set = { g_hash_table_new_full(hash_diagnosis, is_same_diagnosis,
							   (GDestroyNotify)diagnosis_unref, NULL),
				     details, with_kernel };

	return g_memdup2(&set, sizeof(set));
}

void diagnosis_set_destroy(struct diagnosis_set *set)
{
	g_hash_table_unref(set->known);
	g_free(set);
}

static void reduce(const struct diagnosis_set *set, const struct diagnosis *whole,
		   struct diagnosis *reduced)
{
	if (!details_have(set->details, DETAIL_EVIDENCE)) {
		*reduced = (struct diagnosis){ .cause = whole->cause, .level = whole->level };
		if (details_have(set->details, DETAIL_LATENCY))
			reduced->latency_ns = whole->latency_ns;
		return;
	}
	*reduced = *whole;
	reduced->sharer_count = 0;
	for (unsigned int i = 0; i < whole->sharer_count; i++)
		if (set->with_kernel || !symbol_is_kernel(whole->sharers[i].frame.symbol))
			reduced->sharers[reduced->sharer_count++] = whole->sharers[i];
}

struct diagnosis *diagnosis_set_add(struct diagnosis_set *set, const struct diagnosis *diagnosis)
{
	struct diagnosis reduced, *known;

	if (!diagnosis || !(set->details & DETAIL_CAUSE))
		return NULL;
	reduce(set, diagnosis, &reduced);
	if (!reduced.cause && !reduced.level && !diagnosis_has_evidence(&reduced))
		return NULL;
	known = g_hash_table_lookup(set->known, &reduced);
	if (!known) {
		known = is_same_diagnosis(diagnosis, &reduced) ? model_ref((void *)diagnosis)
							       : diagnosis_create(&reduced);
		g_hash_table_add(set->known, known);
	}
	return known;
}
