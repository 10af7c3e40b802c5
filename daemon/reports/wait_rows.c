#include "reports/wait_rows.h"

#include "common/containers.h"
#include "keys/key.h"

struct line_waits {
	struct wait_row *by_cause[CAUSES];
};

static void row_destroy(void *element)
{
	g_ptr_array_unref(((struct wait_row *)element)->entries);
	g_free(element);
}

static GBytes *identify_line(const struct offset_answers *lines, const struct sample *entry)
{
	enum key_id place = line_of(lines, entry) ? KEY_line : KEY_address;
	GByteArray *identity = g_byte_array_new();

	wire_put_varint(identity, place);
	wire_put_varint(identity, entry->leaf.symbol->folded);
	key_get(KEY_symbol)->identify(NULL, entry, identity);
	key_get(place)->identify((void *)lines, entry, identity);
	return g_byte_array_free_to_bytes(identity);
}

static void add_entry(struct line_waits *line, struct sample *entry)
{
	struct wait_row **row =
		&line->by_cause[entry->diagnosis ? entry->diagnosis->cause : CAUSE_UNSURE];

	if (!*row) {
		*row = g_new0(struct wait_row, 1);
		(*row)->entries = g_ptr_array_new();
	}
	g_ptr_array_add((*row)->entries, entry);
	(*row)->samples += entry->samples;
	(*row)->value += entry->value;
}

/* An instruction's first samples come before its cause is known, and are no wait of their own. */
static void move_rows(struct line_waits *line, GPtrArray *rows)
{
	struct wait_row *unsure = line->by_cause[CAUSE_UNSURE], *largest = NULL;

	for (enum cause cause = CAUSE_UNSURE + 1; cause < CAUSES; cause++) {
		struct wait_row *row = line->by_cause[cause];

		if (!row)
			continue;
		g_ptr_array_add(rows, row);
		if (!largest || row->value > largest->value)
			largest = row;
	}
	if (unsure && largest && unsure->value <= largest->value) {
		largest->unsure_value = unsure->value;
		row_destroy(unsure);
	} else if (unsure) {
		g_ptr_array_add(rows, unsure);
	}
}

DEFINE_POINTER_ORDER(costliest_first, struct wait_row, value, FALLING)

GPtrArray *wait_rows_gather(const struct profile *profile, const struct offset_answers *lines)
{
	g_autoptr(GHashTable) by_line = g_hash_table_new_full(
		g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
	GPtrArray *rows = g_ptr_array_new_with_free_func(row_destroy);

	ARRAY_FOR_EACH(struct sample, entry, i, profile->entries) {
		g_autoptr(GBytes) identity = identify_line(lines, entry);
		struct line_waits *line = g_hash_table_lookup(by_line, identity);

		if (!line) {
			line = g_new0(struct line_waits, 1);
			g_hash_table_insert(by_line, g_bytes_ref(identity), line);
		}
		add_entry(line, entry);
	}
	HASH_FOR_EACH(struct line_waits, line, iter, by_line)
		move_rows(line, rows);
	g_ptr_array_sort(rows, costliest_first);
	return rows;
}
