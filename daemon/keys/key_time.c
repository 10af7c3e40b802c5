#include "common/clock.h"
#include "common/wire.h"
#include "keys/key.h"

static void identify(void *state G_GNUC_UNUSED, const struct sample *sample, GByteArray *identity)
{
	wire_put_signed(identity, sample->time);
}

static void describe(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	json_set_int(row, "time", sample->time / NS_PER_S);
}

const struct key time_key = {
	.id = KEY_time,
	.details = DETAIL_TIME,
	.identify = identify,
	.describe = describe,
};
