#include "query/typed_frames.h"

#include "common/containers.h"
#include "query/typed_profile.h"

struct typed_frames {
	struct profile profile;
	GHashTable *entries; /* by the address of the frame */
	struct offset_answers *answers;
};

int typed_frames_create(struct query *query, const GPtrArray *frames, struct typed_frames **created)
{
	AUTO(typed_frames) *typed = g_new0(struct typed_frames, 1);
	int result;

	/* The entries have no part of this value, so no object is large enough to be noted. */
	typed->profile.value = 1;
	typed->profile.entries = g_ptr_array_new_with_free_func(g_free);
	typed->entries = id_table_create(NULL);
	ARRAY_FOR_EACH(const struct frame, frame, i, frames) {
		struct sample *entry = g_new0(struct sample, 1);

		entry->leaf = *frame;
		g_ptr_array_add(typed->profile.entries, entry);
		g_hash_table_insert(typed->entries, (void *)frame, entry);
	}
	result = offset_answers_create(query, &typed->profile, &type_answers_job, &typed->answers);
	if (result == 0)
		*created = g_steal_pointer(&typed);
	return result;
}

void typed_frames_destroy(struct typed_frames *typed)
{
	g_clear_pointer(&typed->answers, offset_answers_destroy);
	g_hash_table_unref(typed->entries);
	g_ptr_array_unref(typed->profile.entries);
	g_free(typed);
}

const struct access_type *typed_frames_find(const struct typed_frames *typed,
					    const struct frame *frame)
{
	return typed_answers_find(typed->answers, g_hash_table_lookup(typed->entries, frame));
}
