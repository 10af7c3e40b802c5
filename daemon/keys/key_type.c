/* The data that the sampled instruction touched. Untyped samples get a row for each reason. */
#include "common/wire.h"
#include "keys/key.h"
#include "query/typed_profile.h"

static int prepare(struct query *query, const struct profile *profile, void **state)
{
	return typed_answers_create(query, profile, (struct offset_answers **)state);
}

static void identify_type(void *state, const struct sample *sample, GByteArray *identity)
{
	const struct access_type *access = typed_answers_find(state, sample);

	wire_put_varint(identity, access->outcome);
	wire_put_string(identity, access->holders ? access->holders->type : NULL);
}

static void describe_type(void *state, const struct sample *sample, json_object *row)
{
	const struct access_type *access = typed_answers_find(state, sample);

	json_set_text(row, "type", access->holders ? access->holders->type : NULL);
	json_set_text(row, "untyped", access->holders ? NULL : typing_name(access->outcome));
}

const struct key type_key = {
	.id = KEY_type,
	.details = DETAIL_SYMBOL | DETAIL_OFFSET,
	.prepare = prepare,
	.release = (void (*)(void *))offset_answers_destroy,
	.identify = identify_type,
	.describe = describe_type,
};

/* NULL unless a field is known. */
static const struct access_holder *field_of(const struct offset_answers *answers,
					    const struct sample *sample)
{
	const struct access_holder *holder = typed_answers_find(answers, sample)->holders;

	return holder && *holder->field ? holder : NULL;
}

static void identify_field(void *state, const struct sample *sample, GByteArray *identity)
{
	const struct access_holder *holder = field_of(state, sample);

	identify_type(state, sample, identity);
	wire_put_string(identity, holder ? holder->field : NULL);
	wire_put_varint(identity, holder ? holder->field_offset : 0);
}

static void describe_field(void *state, const struct sample *sample, json_object *row)
{
	const struct access_holder *holder = field_of(state, sample);

	describe_type(state, sample, row);
	json_set_text(row, "field", holder ? holder->field : NULL);
	json_set_int_if(holder, row, "field_offset", holder ? holder->field_offset : 0);
}

const struct key field_key = {
	.id = KEY_field,
	.details = DETAIL_SYMBOL | DETAIL_OFFSET,
	.prepare = prepare,
	.release = (void (*)(void *))offset_answers_destroy,
	.identify = identify_field,
	.describe = describe_field,
};
