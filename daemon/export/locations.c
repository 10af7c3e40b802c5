#include "export/locations.h"

#include "common/containers.h"
#include "export/frames.h"
#include "keys/key_line.h"

static guint hash_frame(const void *element)
{
	const struct frame *frame = element;

	return hash_mix((uintptr_t)frame->symbol, frame->offset);
}

static gboolean is_same_frame(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return a->symbol == b->symbol && a->offset == b->offset;
}

static void add_frames(struct locations *locations, const struct sample *sample)
{
	for (uint32_t i = 0; i < frames_count(sample); i++) {
		struct location *location =
			g_hash_table_lookup(locations->by_frame, frames_at(sample, i));

		if (!location) {
			location = g_new0(struct location, 1);
			location->entry.leaf = *frames_at(sample, i);
			location->entry.process = sample->process;
			location->number = locations->all->len + 1;
			g_ptr_array_add(locations->all, location);
			g_hash_table_insert(locations->by_frame, &location->entry.leaf, location);
		}
		location->entry.value += i ? 0 : sample->value;
	}
}

int locations_create(struct query *query, const struct profile *profile, struct locations **created)
{
	AUTO(locations) *locations = g_new0(struct locations, 1);
	struct profile frames = *profile;
	int result;

	locations->all = g_ptr_array_new_with_free_func(g_free);
	locations->by_frame = g_hash_table_new(hash_frame, is_same_frame);
	ARRAY_FOR_EACH(const struct sample, sample, i, profile->entries)
		add_frames(locations, sample);
	frames.entries = locations->all; /* each starts with its entry */
	result = offset_answers_create(query, &frames, &line_answers_job, &locations->answers);
	if (result != 0)
		return result;
	ARRAY_FOR_EACH(struct location, location, i, locations->all) {
		const struct source_place *place = line_of(locations->answers, &location->entry);

		while (place && place->caller)
			place = place->caller;
		location->file = place ? place->file : NULL;
		location->line = place && place->file ? place->line : 0;
	}
	*created = g_steal_pointer(&locations);
	return 0;
}

void locations_destroy(struct locations *locations)
{
	g_clear_pointer(&locations->answers, offset_answers_destroy);
	g_hash_table_unref(locations->by_frame);
	g_ptr_array_unref(locations->all);
	g_free(locations);
}

const struct location *locations_find(const struct locations *locations, const struct frame *frame)
{
	return g_hash_table_lookup(locations->by_frame, frame);
}
