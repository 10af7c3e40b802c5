/* The source line of the sampled instruction; in inlined code, that of the inlined function. */
#include "keys/key_line.h"

#include "keys/key.h"

static void *parse_lines(const void *reply, size_t size, size_t count)
{
	struct wire wire = wire_over(reply, size);
	AUTO(line_table) *table = line_table_read(&wire);

	return table && line_table_count(table) == count ? g_steal_pointer(&table) : NULL;
}

const struct offset_job line_answers_job = {
	.job = INSPECT_LINES,
	.jit_job = INSPECT_JIT_LINES,
	.parse = parse_lines,
	.destroy = (GDestroyNotify)line_table_destroy,
	.answers = "lines",
};

static int prepare(struct query *query, const struct profile *profile, void **state)
{
	return offset_answers_create(query, profile, &line_answers_job,
				     (struct offset_answers **)state);
}

const struct source_place *line_of(const struct offset_answers *answers,
				   const struct sample *sample)
{
	struct offset_answer answer = offset_answers_find(answers, sample);
	const struct source_place *place =
		answer.table ? line_table_get(answer.table, answer.index) : NULL;

	return place && place->file && place->line ? place : NULL;
}

static void identify(void *state, const struct sample *sample, GByteArray *identity)
{
	const struct source_place *place = line_of(state, sample);

	wire_put_string(identity, place ? place->file : NULL);
	wire_put_varint(identity, place ? place->line : 0);
}

static void describe(void *state, const struct sample *sample, json_object *row)
{
	const struct source_place *place = line_of(state, sample);

	json_set_text(row, "file", place ? place->file : NULL);
	json_set_int_if(place, row, "line", place ? place->line : 0);
}

const struct key line_key = {
	.id = KEY_line,
	.details = DETAIL_SYMBOL | DETAIL_OFFSET,
	.prepare = prepare,
	.release = (void (*)(void *))offset_answers_destroy,
	.identify = identify,
	.describe = describe,
};
