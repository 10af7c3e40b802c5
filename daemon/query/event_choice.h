/* Which event a report is about: one that is being sampled, one that is stored, or both. */
#pragma once

#include "query/selection.h"

struct chosen_event {
	struct event event;
	int index; /* in the event list, or NO_EVENT */
	int64_t id; /* in the database, or 0 */
	int64_t lost; /* in the selection's recording */
};

int events_choose(struct query *query, const struct selection *selection,
		  struct chosen_event *chosen);

/* The best cache event that is being sampled, else the first; a dead one only if all are. */
const char *events_default(const struct event_list *events, const struct health *health);
/* The same for a recording. The caller frees it. */
char *events_default_to_record(const struct event_list *events, const struct health *health);
/*
 * Copies (struct event) of those that a selection can be read in: first those being sampled, then
 * those that are only stored. A recording has only its own.
 */
GPtrArray *events_offered(struct query *query, const struct selection *selection);

/* Whether its samples can say why they waited. */
bool event_has_diagnoses(const struct event *event);
/* Fails unless they can, and says what to do. */
int event_require_diagnoses(struct query *query, const struct selection *selection,
			    const struct event *event);
/* Gives a selection that names no event the best one that has diagnoses, if there is any. */
void selection_prefer_diagnoses(struct query *query, struct selection *selection);
/*
 * Turns a selection to an event that is shown beside its own. If that has no diagnoses, the filters
 * on them are dropped, with a note. `event` must outlive the selection.
 */
void selection_turn_to(struct query *query, struct selection *selection, const struct event *event);

/* How to get exact samples of an event that skids, as a clause for the caller to free; or NULL. */
char *event_advise_exactness(const struct query *query, const struct event *event);
/* Notes that advice, if there is any. */
void event_note_skid(struct query *query, const struct event *event);

bool event_is_same(const struct event *a, const struct event *b);
/* "hardware", "software" or "estimate". */
const char *event_source_name(const struct event *event);
/* Adds the members that say what an event is. */
void event_describe(const struct event *event, json_object *out);
