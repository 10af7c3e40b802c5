#include "tables/access_types.h"

#include <string.h>

#include "common/wire.h"

#define MAX_ACCESS 4096
#define MAX_OFFSET (1ULL << 41)

struct site_types {
	GByteArray *reply;
	GArray *holders;
	struct site_type *sites;
};

static const struct {
	const char *name;
	const char *text;
} outcomes[TYPING_COUNT] = {
	[TYPING_TYPED] = { "typed", "typed" },
	[TYPING_STACK] = { "stack", "on the stack" },
	[TYPING_NO_OPERAND] = { "no-operand", "at an instruction that touches no data" },
	[TYPING_NO_DEBUG_INFO] = { "no-debug-info", "in code with no debug information" },
	[TYPING_NO_VARIABLE] = { "no-variable", "through a pointer that no variable leads to" },
	[TYPING_OPAQUE] = { "opaque", "through a pointer to void or to an undefined type" },
	[TYPING_CAST] = { "cast", "through a cast that no variable holds" },
	[TYPING_AMBIGUOUS] = { "ambiguous", "where more than one type or field fits" },
	[TYPING_UNNAMED_DATA] = { "unnamed-data", "in constants, jump tables or the GOT" },
	[TYPING_THREAD_LOCAL] = { "thread-local", "in thread-local or per-CPU data" },
	[TYPING_SPREAD] = { "spread", "at a block copy, fill or gather" },
	[TYPING_UNDECODED] = { "undecoded", "at an instruction that cannot be decoded" },
	[TYPING_NO_OBJECT] = { "no-object",
			       "in JIT code, or where the binary or the address is not at hand" },
};

const char *typing_name(enum typing outcome)
{
	return outcomes[outcome].name;
}

const char *typing_text(enum typing outcome)
{
	return outcomes[outcome].text;
}

static void put_name(GByteArray *reply, const char *name)
{
	wire_put_bytes(reply, name, strnlen(name, TYPE_MAX_NAME));
	wire_put_string(reply, "");
}

void site_types_put(GByteArray *reply, const struct site_type *site)
{
	wire_put_varint(reply, site->outcome);
	wire_put_varint(reply, site->size);
	wire_put_varint(reply, site->writes);
	wire_put_varint(reply, site->holder_count);
	for (uint32_t i = 0; i < site->holder_count; i++) {
		const struct site_holder *holder = &site->holders[i];

		put_name(reply, holder->type);
		put_name(reply, holder->field);
		wire_put_varint(reply, holder->fingerprint);
		wire_put_varint(reply, holder->field_offset);
		wire_put_varint(reply, holder->access_offset);
		wire_put_varint(reply, holder->is_record);
	}
}

static bool read_holder(struct wire *wire, GArray *holders)
{
	struct site_holder holder;

	holder.type = wire_string(wire);
	holder.field = wire_string(wire);
	holder.fingerprint = wire_varint(wire);
	holder.field_offset = wire_varint(wire);
	holder.access_offset = wire_varint(wire);
	holder.is_record = wire_varint(wire);
	g_array_append_val(holders, holder);
	return *holder.type && strlen(holder.type) <= TYPE_MAX_NAME &&
	       strlen(holder.field) <= TYPE_MAX_NAME && holder.field_offset < MAX_OFFSET &&
	       holder.access_offset < MAX_OFFSET;
}

static bool read_site(struct wire *wire, struct site_type *site, GArray *holders)
{
	uint64_t outcome = wire_varint(wire);
	uint64_t size = wire_varint(wire);
	bool writes = wire_varint(wire);
	uint64_t count = wire_varint(wire);

	if (outcome >= TYPING_COUNT || size > MAX_ACCESS || count > SITE_MAX_HOLDERS ||
	    (outcome == TYPING_TYPED) != (count > 0))
		return false;
	*site = (struct site_type){ outcome, size, writes, count, NULL };
	while (count--)
		if (!read_holder(wire, holders))
			return false;
	return !wire->failed;
}

struct site_types *site_types_parse(GByteArray *reply, size_t count)
{
	AUTO(site_types) *sites = g_new0(struct site_types, 1);
	struct wire wire = wire_over(reply->data, reply->len);

	sites->reply = reply;
	sites->holders = g_array_new(false, false, sizeof(struct site_holder));
	sites->sites = g_new0(struct site_type, count);
	for (size_t i = 0; i < count; i++)
		if (!read_site(&wire, &sites->sites[i], sites->holders))
			return NULL;
	if (wire.left)
		return NULL;
	for (size_t i = 0, first = 0; i < count; first += sites->sites[i++].holder_count)
		if (sites->sites[i].holder_count)
			sites->sites[i].holders =
				&g_array_index(sites->holders, struct site_holder, first);
	return g_steal_pointer(&sites);
}

void site_types_destroy(struct site_types *sites)
{
	g_byte_array_unref(sites->reply);
	g_array_unref(sites->holders);
	g_free(sites->sites);
	g_free(sites);
}

const struct site_type *site_types_get(const struct site_types *sites, size_t index)
{
	return &sites->sites[index];
}
