#include "common/protocol/protocol.h"
#include "unit.h"

static char *list_params(enum param_group group)
{
	GString *names = g_string_new(NULL);

	for (const struct param *param = NULL; (param = params_next(group, param));)
		g_string_append_printf(names, "%s ", param->name);
	return g_string_free(names, FALSE);
}

TEST(a_method_takes_its_own_parameters_and_then_those_of_its_bases)
{
	g_autofree char *topdown = list_params(PARAMS_topdown);
	g_autofree char *count_stop = list_params(PARAMS_count_stop);

	assert_string_equal(topdown, "for pid all pid_namespace pid_namespace_since ");
	assert_string_equal(count_stop, "since_last pid_namespace pid_namespace_since ");
}

TEST(a_parameter_is_set_and_read_as_its_declared_type)
{
	g_autoptr(json_object) params = json_object_new_object();

	assert_false(param_given(params, limit));
	assert_null(param_get(params, by));
	param_set(params, limit, 0);
	param_set(params, fail_above, 2.5);
	param_set(params, kernel, 1);
	param_set(params, comm, "a");
	assert_true(param_given(params, limit));
	assert_true(param_get(params, fail_above) == 2.5);
	assert_string_equal(json_line(params),
			    "{\"limit\":0,\"fail_above\":2.5,\"kernel\":true,\"comm\":\"a\"}");
}

TEST(a_keys_members_include_those_that_it_shares)
{
	assert_string_equal(key_member(KEY_symbol, 0), "object");
	assert_string_equal(key_member(KEY_symbol, 1), "symbol");
	assert_null(key_member(KEY_symbol, 2));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_method_takes_its_own_parameters_and_then_those_of_its_bases),
		cmocka_unit_test(a_parameter_is_set_and_read_as_its_declared_type),
		cmocka_unit_test(a_keys_members_include_those_that_it_shares),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
