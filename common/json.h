/* Short spellings for json-c. Getters take a missing or null member, or a NULL object, as empty. */
#pragma once

#include <glib.h>
#include <json.h>
#include <stdbool.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* Any bytes become valid UTF-8; NULL becomes null. */
json_object *json_text(const char *text);

void json_set_text(json_object *object, const char *key, const char *text);
void json_set_int(json_object *object, const char *key, int64_t value);
/* Null unless it `is_known`. */
void json_set_int_if(bool is_known, json_object *object, const char *key, int64_t value);
/* A value that is not finite becomes null. */
void json_set_double(json_object *object, const char *key, double value);
void json_set_bool(json_object *object, const char *key, bool value);
void json_set_null(json_object *object, const char *key);
/* These add an empty container and return it, still owned by its parent. */
json_object *json_add_object(json_object *object, const char *key);
json_object *json_add_array(json_object *object, const char *key);
json_object *json_append_object(json_object *array);

json_object *json_get(const json_object *object, const char *key);
/* NULL unless the member is a string. */
const char *json_get_text(const json_object *object, const char *key);
int64_t json_get_int(const json_object *object, const char *key);
double json_get_double(const json_object *object, const char *key);
bool json_get_bool(const json_object *object, const char *key);
/* Whether it is a string that C would cut short, and so take for another. */
bool json_holds_nul(json_object *value);
/* 0 unless it is an array. */
size_t json_length(const json_object *array);
/* NULL unless it is an array with such an element. */
json_object *json_at(const json_object *array, size_t index);
/* A deep copy, which the caller puts. */
json_object *json_copy(json_object *value);

/* Runs the body for each element of an array. It declares `item` and `index`, and nothing else. */
#define JSON_FOR_EACH(item, index, array)                                                        \
	for (json_object *item = (void *)1; item; item = NULL)                                   \
		for (size_t index = 0; index < json_length(array) &&                             \
				       (item = json_object_array_get_idx((array), index), true); \
		     index++)

/* One line, owned by `value`. */
const char *json_line(json_object *value);
/* Appends the same and a line end, safe for a terminal too. */
void json_append_line(GString *out, json_object *value);
