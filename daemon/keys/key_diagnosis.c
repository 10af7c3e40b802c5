/* The keys that say why a sample waited, and for where. */
#include "common/spelling.h"
#include "common/wire.h"
#include "keys/key.h"

/* What a filter calls null. */
#define UNSURE "unsure"

typedef const char *choice_namer(unsigned int choice);

static const char *cause_choice(unsigned int choice)
{
	return cause_name(choice) ?: UNSURE;
}

static const char *level_choice(unsigned int choice)
{
	return level_name(choice) ?: UNSURE;
}

static bool spells(const char *typed, const char *name)
{
	while (*typed && spelling_same_letter(*typed, *name))
		typed++, name++;
	return !*typed && !*name;
}

static int check_choice(enum filter_id filter, const char *typed, choice_namer *name_of,
			unsigned int count, struct error *error)
{
	g_autoptr(GString) choices = g_string_new(NULL);

	for (unsigned int choice = 0; choice < count; choice++) {
		if (spells(typed, name_of(choice)))
			return 0;
		if (choice)
			g_string_append_printf(choices, "%s, ", name_of(choice));
	}
	return error_set(error, EINVAL, "%s: there is no '%.100s': choose from %s" UNSURE,
			 filter_names[filter], typed, choices->str);
}

static int prepare(struct query *query, const struct profile *profile, void **state G_GNUC_UNUSED)
{
	if (!event_has_diagnoses(&profile->event))
		query_note(query, "%s has no causes or levels; mem-wait has them.",
			   profile->event.name);
	return 0;
}

static enum cause cause_of(const struct diagnosis *diagnosis)
{
	return diagnosis ? diagnosis->cause : CAUSE_UNSURE;
}

static void identify_cause(void *state G_GNUC_UNUSED, const struct sample *sample,
			   GByteArray *identity)
{
	wire_put_varint(identity, cause_of(sample->diagnosis));
}

static void describe_cause(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	json_set_text(row, "cause", cause_name(cause_of(sample->diagnosis)));
}

const struct key cause_key = {
	.id = KEY_cause,
	.details = DETAIL_CAUSE,
	.prepare = prepare,
	.identify = identify_cause,
	.describe = describe_cause,
};

static bool matches_cause(const char *pattern, const struct diagnosis *diagnosis)
{
	return spells(pattern, cause_choice(cause_of(diagnosis)));
}

static int check_cause(const char *pattern, struct error *error)
{
	return check_choice(FILTER_cause, pattern, cause_choice, CAUSES, error);
}

const struct filter cause_filter = {
	.id = FILTER_cause,
	.has_diagnosis = matches_cause,
	.details = DETAIL_CAUSE,
	.check = check_cause,
};

static enum level level_of(const struct diagnosis *diagnosis)
{
	return diagnosis ? diagnosis->level : LEVEL_UNSURE;
}

static void identify_level(void *state G_GNUC_UNUSED, const struct sample *sample,
			   GByteArray *identity)
{
	wire_put_varint(identity, level_of(sample->diagnosis));
}

/* The latency is of the whole row, so grouping.c adds it. */
static void describe_level(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	json_set_text(row, "level", level_name(level_of(sample->diagnosis)));
}

const struct key level_key = {
	.id = KEY_level,
	.details = DETAIL_LATENCY,
	.prepare = prepare,
	.identify = identify_level,
	.describe = describe_level,
};

static bool matches_level(const char *pattern, const struct diagnosis *diagnosis)
{
	return spells(pattern, level_choice(level_of(diagnosis)));
}

static int check_level(const char *pattern, struct error *error)
{
	return check_choice(FILTER_level, pattern, level_choice, LEVELS, error);
}

const struct filter level_filter = {
	.id = FILTER_level,
	.has_diagnosis = matches_level,
	.details = DETAIL_CAUSE,
	.check = check_level,
};
