#include "query/problem_notes.h"

static const char *message_for(const struct caller *caller, const struct problem *problem)
{

	if (problem->kind == PROBLEM_RELOAD_FAILED && !may_see_settings(caller))
		return "The daemon could not reload its settings, and keeps the old ones. Its log "
		       "says why.";
	return problem->message.text;
}

void problem_notes_describe(struct query *query)
{
	const struct problems *problems = &query->health.problems;
	json_object *list = json_add_array(query->result, "problems");

	for (unsigned int i = 0; i < problems->count; i++) {
		const struct problem *problem = &problems->list[i];
		json_object *out = json_append_object(list);

		json_set_text(out, "kind", problem_kind_name(problem->kind));
		json_set_text(out, "subject", problem->subject[0] ? problem->subject : NULL);
		json_set_text(out, "message", message_for(&query->caller, problem));
	}
}

bool problem_notes_add(struct query *query, unsigned int effects)
{
	const struct problems *problems = &query->health.problems;
	bool noted = false;

	for (unsigned int i = 0; i < problems->count; i++) {
		if (problems->list[i].effects & effects) {
			query_note(query, "%s", message_for(&query->caller, &problems->list[i]));
			noted = true;
		}
	}
	return noted;
}

void problem_notes_add_all(struct query *query)
{
	const struct problems *problems = &query->health.problems;

	for (unsigned int i = 0; i < problems->count; i++)
		query_note(query, "%s", message_for(&query->caller, &problems->list[i]));
}
