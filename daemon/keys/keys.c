#include "common/spelling.h"
#include "keys/key.h"

static const struct key *const known_keys[] = {
	&process_key, &comm_key,  &cgroup_key, &object_key, &symbol_key, &address_key,
	&line_key,    &stack_key, &type_key,   &field_key,  &time_key,
};

static const struct key *find_key(const char *name, struct error *error)
{
	g_autoptr(GString) choices = g_string_new("choose from ");
	struct spelling guess = { .typed = name };

	for (size_t i = 0; i < G_N_ELEMENTS(known_keys); i++) {
		if (g_ascii_strcasecmp(known_keys[i]->name, name) == 0)
			return known_keys[i];
		spelling_consider(&guess, known_keys[i]->name);
		g_string_append_printf(choices, "%s%s", i ? ", " : "", known_keys[i]->name);
	}
	error_format(error, "by: there is no key '%.100s': %s", name,
		     spelling_advice(&guess, "", choices->str));
	return NULL;
}

bool keys_have(const struct keys *keys, const struct key *key)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->keys[i] == key)
			return true;
	return false;
}

int keys_parse(const char *list, struct keys *keys, struct error *error)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	*keys = (struct keys){ 0 };
	for (char **name = names; *name; name++) {
		const struct key *key = find_key(g_strstrip(*name), error);

		if (!key)
			return -EINVAL;
		if (keys_have(keys, key))
			continue;
		if (keys->count == MAX_KEYS)
			return error_set(error, EINVAL, "by: give %d keys at most", MAX_KEYS);
		keys->keys[keys->count++] = key;
		keys->details |= key->details;
	}
	return keys->count ? 0 : error_set(error, EINVAL, "by: give a key, such as symbol");
}

void keys_describe(const struct keys *keys, json_object *out)
{
	json_object *by = json_add_array(out, "by");

	for (size_t i = 0; i < keys->count; i++)
		json_object_array_add(by, json_text(keys->keys[i]->name));
}
