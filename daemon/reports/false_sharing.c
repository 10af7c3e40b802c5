#include "reports/false_sharing.h"

#include "analysis/wait_summary.h"
#include "common/containers.h"
#include "query/typed_frames.h"

/* How many of its sharers to look at. */
static unsigned int sharers_of(const struct sample *entry)
{
	const struct diagnosis *diagnosis = entry->diagnosis;

	return diagnosis && diagnosis->cause == CAUSE_FALSE_SHARING ? diagnosis->sharer_count : 0;
}

static const struct access_holder *holder_in(const struct type_layout *layout,
					     const struct access_type *access)
{
	for (uint32_t i = 0; i < access->holder_count; i++)
		if (access->holders[i].is_record &&
		    access->holders[i].fingerprint == layout->fingerprint)
			return &access->holders[i];
	return NULL;
}

int false_sharing_find(struct query *query, const struct profile *profile,
		       const struct type_layout *layout, shared_bytes_callback *found,
		       void *context)
{
	g_autoptr(GPtrArray) frames = g_ptr_array_new();
	AUTO(typed_frames) *typed = NULL;
	int result;

	ARRAY_FOR_EACH(const struct sample, entry, j, profile->entries)
		for (unsigned int i = 0; i < sharers_of(entry); i++)
			g_ptr_array_add(frames, &entry->diagnosis->sharers[i].frame);
	result = typed_frames_create(query, frames, &typed);
	if (result != 0)
		return result;
	ARRAY_FOR_EACH(const struct sample, entry, j, profile->entries) {
		const struct access_holder *own = NULL;

		for (unsigned int i = 0; i < sharers_of(entry); i++) {
			const struct access_type *access =
				typed_frames_find(typed, &entry->diagnosis->sharers[i].frame);
			const struct access_holder *holder = holder_in(layout, access);

			own = i ? own : holder;
			if (!holder || (i && !sharer_is_rival(entry->diagnosis, i)))
				continue;
			found(context, holder->access_offset, access->size, entry->value);
			if (i && own && own->access_offset == holder->access_offset)
				query_note(query,
					   "Threads use %s in different elements of one line: pad "
					   "each element to a line.",
					   *holder->field ? holder->field : "the same member");
		}
	}
	return 0;
}
