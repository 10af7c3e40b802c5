/* A profile with the type and field of each entry, for the events whose samples can have one. */
#pragma once

#include "query/offset_answers.h"
#include "tables/access_types.h"

/* Gives a selection that names no event the best one that can be typed, if there is any. */
void typed_selection_default(const struct query *query, struct selection *selection);
/* Fails, naming an event to use instead, unless this one's samples are on the access itself. */
int typed_event_check(struct query *query, const struct event *event);

/* Runs the inspector, and notes how much is typed. The profile must have DETAIL_OFFSET. */
int typed_answers_create(struct query *query, const struct profile *profile,
			 struct offset_answers **answers);
/* Never NULL. */
const struct access_type *typed_answers_find(const struct offset_answers *answers,
					     const struct sample *entry);

struct typed_profile {
	struct profile *profile;
	struct offset_answers *answers;
};

/* One for each event that can be typed, the selection's own first. */
int typed_profiles_load(struct query *query, const struct selection *selection,
			GPtrArray **profiles);

/* Adds profile_describe() of the first, and `events`: each one's total and how much is typed. */
void typed_profiles_describe(struct query *query, const GPtrArray *profiles, json_object *out);

struct tally {
	int64_t samples;
	int64_t value;
};

static inline void tally_add(struct tally *tally, const struct sample *entry)
{
	tally->samples += entry->samples;
	tally->value += entry->value;
}

/* Adds an array with a tally for each event. */
void tallies_describe(const struct tally *tallies, size_t count, const char *key, json_object *out);
