#include "common/json.h"

#include <math.h>
#include <string.h>

#include "common/text.h"

json_object *json_text(const char *text)
{
	g_autofree char *valid = text ? text_valid(text) : NULL;

	return valid ? json_object_new_string(valid) : NULL;
}

static json_object *set(json_object *object, const char *key, json_object *value)
{
	json_object_object_add(object, key, value);
	return value;
}

void json_set_text(json_object *object, const char *key, const char *text)
{
	set(object, key, json_text(text));
}

void json_set_int(json_object *object, const char *key, int64_t value)
{
	set(object, key, json_object_new_int64(value));
}

void json_set_int_if(bool is_known, json_object *object, const char *key, int64_t value)
{
	json_object_object_add(object, key, is_known ? json_object_new_int64(value) : NULL);
}

void json_set_double(json_object *object, const char *key, double value)
{
	char digits[G_ASCII_DTOSTR_BUF_SIZE];

	/* Fifteen digits print 0.1 as 0.1, where json-c's seventeen do not. */
	g_ascii_formatd(digits, sizeof(digits), "%.15g", value);
	set(object, key, isfinite(value) ? json_object_new_double_s(value, digits) : NULL);
}

void json_set_bool(json_object *object, const char *key, bool value)
{
	set(object, key, json_object_new_boolean(value));
}

void json_set_null(json_object *object, const char *key)
{
	set(object, key, NULL);
}

json_object *json_add_object(json_object *object, const char *key)
{
	return set(object, key, json_object_new_object());
}

json_object *json_add_array(json_object *object, const char *key)
{
	return set(object, key, json_object_new_array());
}

json_object *json_append_object(json_object *array)
{
	json_object *element = json_object_new_object();

	json_object_array_add(array, element);
	return element;
}

json_object *json_get(const json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

const char *json_get_text(const json_object *object, const char *key)
{
	json_object *member = json_get(object, key);

	return json_object_is_type(member, json_type_string) ? json_object_get_string(member)
							     : NULL;
}

int64_t json_get_int(const json_object *object, const char *key)
{
	return json_object_get_int64(json_get(object, key));
}

double json_get_double(const json_object *object, const char *key)
{
	return json_object_get_double(json_get(object, key));
}

bool json_get_bool(const json_object *object, const char *key)
{
	return json_object_get_boolean(json_get(object, key));
}

bool json_holds_nul(json_object *value)
{
	return json_object_is_type(value, json_type_string) &&
	       strlen(json_object_get_string(value)) != (size_t)json_object_get_string_len(value);
}

size_t json_length(const json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *json_at(const json_object *array, size_t index)
{
	return index < json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

json_object *json_copy(json_object *value)
{
	json_object *copy = NULL;

	json_object_deep_copy(value, &copy, NULL);
	return copy;
}

const char *json_line(json_object *value)
{
	return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN |
							     JSON_C_TO_STRING_NOSLASHESCAPE);
}

void json_append_line(GString *out, json_object *value)
{
	g_autofree char *line = g_utf8_make_valid(json_line(value), -1);

	/* JSON lets DEL and the C1 controls through, and a terminal acts on them. */
	for (const char *at = line; *at; at = g_utf8_next_char(at)) {
		const char *plain = at;
		gunichar character;

		while (*at && (unsigned char)*at < 0x7f)
			at++;
		g_string_append_len(out, plain, at - plain);
		if (!*at)
			break;
		character = g_utf8_get_char(at);
		if (character < 0xa0)
			g_string_append_printf(out, "\\u%04x", character);
		else
			g_string_append_unichar(out, character);
	}
	g_string_append_c(out, '\n');
}
