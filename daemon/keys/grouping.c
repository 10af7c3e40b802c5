#include "keys/grouping.h"

#include <math.h>

#include "common/containers.h"
#include "query/health.h"

static void row_destroy(void *element)
{
	g_bytes_unref(((struct row *)element)->identity);
	g_free(element);
}

void row_count(struct row *row, const struct sample *entry, int sign)
{
	int64_t value = sign * entry->value;

	row->samples += sign * entry->samples;
	row->value += value;
	if (entry->diagnosis && entry->diagnosis->latency_ns) {
		row->timed_value += value;
		row->latency_sum += (double)value * entry->diagnosis->latency_ns;
	}
}

void row_describe_latency(const struct row *row, const char *member, json_object *out)
{
	bool is_known = row && row->example && row->timed_value > 0;

	json_set_int_if(is_known, out, member,
			is_known ? llround(row->latency_sum / row->timed_value) : 0);
}

static int compare_rows(const void *a, const void *b)
{
	const struct row *left = *(struct row *const *)a, *right = *(struct row *const *)b;

	if (left->value != right->value)
		return left->value < right->value ? 1 : -1;
	if (left->samples != right->samples)
		return left->samples < right->samples ? 1 : -1;
	return g_bytes_compare(left->identity, right->identity);
}

void grouping_sort(struct grouping *grouping)
{
	g_ptr_array_sort(grouping->rows, compare_rows);
}

static void gather(struct grouping *grouping)
{
	g_autoptr(GHashTable) rows = g_hash_table_new(g_bytes_hash, g_bytes_equal);
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	const struct keys *keys = &grouping->keys;

	ARRAY_FOR_EACH(const struct sample, entry, j, grouping->profile->entries) {
		bool other = entry->folded & keys->details;
		g_autoptr(GBytes) identity = NULL;
		struct row *row;

		g_byte_array_set_size(bytes, 0);
		for (size_t i = 0; i < keys->count && !other; i++)
			keys->keys[i]->identify(grouping->states[i], entry, bytes);
		identity = g_bytes_new(bytes->data, bytes->len);
		row = g_hash_table_lookup(rows, identity);
		if (!row) {
			row = g_new0(struct row, 1);
			row->identity = g_bytes_ref(identity);
			row->example = other ? NULL : entry;
			g_hash_table_insert(rows, row->identity, row);
			g_ptr_array_add(grouping->rows, row);
		}
		row_count(row, entry, 1);
		g_ptr_array_add(grouping->row_of_entry, row);
	}
}

/* The first key with the same `prepare` as key `index`. Such keys share one state. */
static size_t state_owner(const struct keys *keys, size_t index)
{
	size_t owner = 0;

	while (keys->keys[owner]->prepare != keys->keys[index]->prepare)
		owner++;
	return owner;
}

int grouping_create(struct query *query, const struct profile *profile, const struct keys *keys,
		    struct grouping **created)
{
	AUTO(grouping) *grouping = g_new0(struct grouping, 1);
	unsigned int spoiled_by = 0;

	grouping->profile = profile;
	grouping->keys = *keys;
	grouping->rows = g_ptr_array_new_with_free_func(row_destroy);
	grouping->row_of_entry = g_ptr_array_new();
	for (size_t i = 0; i < keys->count; grouping->prepared = ++i) {
		const struct key *key = keys->keys[i];
		size_t owner = state_owner(keys, i);
		int result = 0;

		grouping->states[i] = owner < i ? grouping->states[owner] : (void *)profile;
		if (key->prepare && owner == i)
			result = key->prepare(query, profile, &grouping->states[i]);
		if (result < 0)
			return result;
		spoiled_by |= key->spoiled_by;
	}
	problem_notes_add(query, spoiled_by);
	gather(grouping);
	grouping_sort(grouping);
	*created = g_steal_pointer(&grouping);
	return 0;
}

void grouping_destroy(struct grouping *grouping)
{
	for (size_t i = 0; i < grouping->prepared; i++)
		if (grouping->keys.keys[i]->release && state_owner(&grouping->keys, i) == i)
			grouping->keys.keys[i]->release(grouping->states[i]);
	g_ptr_array_unref(grouping->rows);
	g_ptr_array_unref(grouping->row_of_entry);
	g_free(grouping);
}

void grouping_describe_row(const struct grouping *grouping, const struct row *row, json_object *out)
{
	for (size_t i = 0; i < grouping->keys.count; i++) {
		const struct key *key = grouping->keys.keys[i];

		if (row->example)
			key->describe(grouping->states[i], row->example, out);
		else if (key->describe_other)
			key->describe_other(out);
		else
			for (size_t at = 0; key_member(key->id, at); at++)
				json_set_null(out, key_member(key->id, at));
	}
	if (keys_have(&grouping->keys, KEY_level))
		row_describe_latency(row, "latency_ns", out);
	if (!row->example)
		json_set_bool(out, "other", true);
}

json_object *grouping_describe(const struct grouping *grouping, size_t limit, int64_t total,
			       json_object *out)
{
	json_object *rows = json_add_array(out, "rows");
	size_t more = 0;

	keys_describe(&grouping->keys, out);
	ARRAY_FOR_EACH(const struct row, row, i, grouping->rows) {
		json_object *described;

		if (!row->samples)
			break;
		if (json_length(rows) == limit) {
			more++;
			continue;
		}
		described = json_append_object(rows);
		grouping_describe_row(grouping, row, described);
		json_set_int(described, "samples", row->samples);
		json_set_int(described, "value", row->value);
		json_set_double(described, "share", total ? (double)row->value / total : 0);
	}
	json_set_int(out, "more_rows", more);
	return rows;
}
