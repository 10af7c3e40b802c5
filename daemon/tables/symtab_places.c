#include "tables/symtab_places.h"

void symtab_place_put(GByteArray *reply, const struct symtab_place *place)
{
	wire_put_string(reply, place->name);
	wire_put_varint(reply, place->local_rank);
	wire_put_varint(reply, place->offset);
}

struct symtab_place *symtab_places_parse(const GByteArray *reply, size_t count)
{
	g_autofree struct symtab_place *places = g_new(struct symtab_place, count);
	struct wire wire = wire_over(reply->data, reply->len);

	for (size_t i = 0; i < count; i++) {
		places[i].name = wire_string(&wire);
		places[i].local_rank = wire_varint(&wire);
		places[i].offset = wire_varint(&wire);
	}
	return wire.failed || wire.left ? NULL : g_steal_pointer(&places);
}
