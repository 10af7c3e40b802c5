#include <math.h>

#include "analysis/call_order.h"
#include "common/containers.h"
#include "reports/code_footprint.h"
#include "reports/code_pressure.h"
#include "tests/unit/unit.h"

static void assert_order(const struct order_function *functions, const struct order_call *calls,
			 size_t call_count, const char *expected)
{
	g_autofree uint32_t *order = call_order(functions, strlen(expected), calls, call_count);
	g_autofree char *got = g_strdup(expected);

	for (size_t i = 0; got[i]; i++)
		got[i] = '0' + order[i];
	assert_string_equal(got, expected);
}

TEST(callees_follow_their_likeliest_caller)
{
	const struct order_function functions[] = {
		{ 100, 10 }, { 100, 90 }, { 100, 40 }, { 100, 20 }
	};
	const struct order_call calls[] = {
		{ 0, 1, 80 }, { 2, 1, 10 }, { 1, 1, 500 }, { 2, 3, 20 }
	};

	assert_order(functions, NULL, 0, "1230");
	assert_order(functions, calls, 4, "0123");
}

TEST(a_large_cold_caller_does_not_bury_a_hot_function)
{
	const struct order_function functions[] = { { 90000, 0 }, { 100, 90 }, { 100, 40 } };

	assert_order(functions, &(struct order_call){ 0, 1, 90 }, 1, "120");
}

TEST(every_function_is_placed_once)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int round = 0; round < 2000; round++) {
		struct order_function functions[12];
		struct order_call calls[20];
		g_autofree uint32_t *order = NULL;
		unsigned int seen = 0;

		for (int i = 0; i < 12; i++)
			functions[i] = (struct order_function){ g_rand_int(random) % 300,
								g_rand_int(random) % 9 };
		for (int i = 0; i < 20; i++)
			calls[i] = (struct order_call){ g_rand_int(random) % 12,
							g_rand_int(random) % 12,
							g_rand_int(random) % 9 };
		order = call_order(functions, 12, calls, 20);
		for (int i = 0; i < 12; i++)
			seen |= 1 << order[i];
		assert_int_equal(seen, 0xfff);
	}
}

TEST(the_footprint_counts_the_heaviest_blocks)
{
	static const struct code_spot given[] = {
		{ 1, 0, 50, 50 }, { 1, 63, 30, 30 }, { 1, 4096, 10, 10 },
		{ 2, 0, 9, 9 },	  { 1, 64, 1, 1 },
	};
	g_autoptr(GArray) spots =
		g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*given)), given, 5);
	g_autoptr(GArray) lines = footprint_blocks(spots, 64);
	g_autoptr(GArray) pages = footprint_blocks(spots, 4096);

	assert_int_equal(footprint_covering(lines, 0.9), 2);
	assert_int_equal(footprint_covering(lines, 0.99), 3);
	assert_int_equal(footprint_covering(lines, 1), 4);
	assert_int_equal(footprint_covering(pages, 1), 3);
	assert_true(footprint_unseen(lines) == 0.01);
	assert_int_equal(footprint_crowded(lines, 4, 64, 64, 2), 3);
	assert_int_equal(footprint_crowded(lines, 4, 64, 64, 3), 0);
}

#define LINE 64
#define PERIOD 1000

static const struct cpu_cache l1i = { 32768, LINE, 64, 8 };

/* The first `hot` lines share all but `tail` of the time, by Zipf's law; the rest, evenly. */
struct shape {
	const char *name;
	size_t lines, hot;
	double exponent, tail;
};

static const struct shape shapes[] = {
	{ "even, 528 KiB", 8448, 8448, 0, 0 },	  { "even, just too large", 600, 600, 0, 0 },
	{ "even, small", 300, 300, 0, 0 },	  { "one loop", 2, 2, 0, 0 },
	{ "Zipf 0.7", 4000, 4000, 0.7, 0 },	  { "Zipf 1", 8000, 8000, 1, 0 },
	{ "Zipf 1.5", 8000, 8000, 1.5, 0 },	  { "Zipf 2", 8000, 8000, 2, 0 },
	{ "a tail of 20%", 8200, 200, 0, 0.2 },	  { "a tail of 3%", 4050, 50, 0, 0.03 },
	{ "a tail of 0.2%", 4050, 50, 0, 0.002 },
};

/* Samples of made-up programs. */
struct run {
	struct profile profile;
	struct process process[2];
	struct object object[3];
	GPtrArray *symbols;
};

static struct run *run_create(void)
{
	struct run *run = g_new0(struct run, 1);

	run->profile.event.traits = EVENT_EXECUTION;
	run->profile.entries = g_ptr_array_new_with_free_func(g_free);
	run->symbols = g_ptr_array_new_with_free_func(g_free);
	run->process[0] = (struct process){ .comm = "first" };
	run->process[1] = (struct process){ .comm = "second" };
	run->object[0] = (struct object){ OBJECT_FILE, "/app", .digest = "old" };
	run->object[1] = (struct object){ OBJECT_FILE, "/app", .digest = "new" };
	run->object[2] = (struct object){ OBJECT_JIT, "[jit]", .digest = "" };
	return run;
}

static void run_destroy(struct run *run)
{
	g_ptr_array_unref(run->profile.entries);
	g_ptr_array_unref(run->symbols);
	g_free(run);
}

DEFINE_AUTO(run, run_destroy)

static void run_add(struct run *run, int process, int object, uint64_t offset,
		    uint64_t function_size, int64_t samples)
{
	struct symbol *symbol = g_new(struct symbol, 1);
	struct sample entry = { .process = &run->process[process],
				.leaf = { symbol, offset },
				.samples = samples,
				.value = samples * PERIOD };

	*symbol = (struct symbol){ .object = &run->object[object],
				   .name = "f",
				   .size = function_size,
				   .offset = offset - offset % function_size };
	g_ptr_array_add(run->symbols, symbol);
	g_ptr_array_add(run->profile.entries, g_memdup2(&entry, sizeof(entry)));
	run->profile.value += entry.value;
}

/* The share of the time in each line and those before it, which are no colder. */
static double *shape_sums(const struct shape *shape)
{
	double *sums = g_new0(double, shape->lines), hot = 0, sum = 0;

	for (size_t i = 0; i < shape->hot; i++)
		hot += pow(i + 1, -shape->exponent);
	for (size_t i = 0; i < shape->lines; i++) {
		sum += i < shape->hot ? pow(i + 1, -shape->exponent) / hot * (1 - shape->tail)
				      : shape->tail / (shape->lines - shape->hot);
		sums[i] = sum;
	}
	return sums;
}

static size_t line_at(const double *sums, size_t count, double share)
{
	size_t low = 0, high = count - 1;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sums[middle] < share)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct run *run_sample(const struct shape *shape, int samples, GRand *random)
{
	g_autofree double *sums = shape_sums(shape);
	g_autofree int *counts = g_new0(int, shape->lines);
	struct run *run = run_create();

	while (samples--)
		counts[line_at(sums, shape->lines, g_rand_double(random))]++;
	for (size_t i = 0; i < shape->lines; i++)
		if (counts[i])
			run_add(run, 0, 0, i * LINE, 2 * LINE, counts[i]);
	return run;
}

static struct hot_share run_measure(const struct run *run, double share)
{
	AUTO(code_footprint) *code = code_footprint_create(l1i, &run->profile.event);

	ARRAY_FOR_EACH(const struct sample, entry, i, run->profile.entries)
		code_footprint_add(code, entry);
	return code_footprint_measure(code, share);
}

static void check_against_truth(const struct shape *shape, int samples, const struct hot_share *hot)
{
	g_autofree double *sums = shape_sums(shape);
	size_t truth = line_at(sums, shape->lines, hot->share) + 1, estimate = hot->lines.estimate;
	double error = shape->exponent > 1 ? 3 : 1.35;
	bool fits = truth * LINE <= l1i.size;

	if (hot->lines.at_least > truth ||
	    (hot->function_lines && hot->function_lines < 0.95 * truth) ||
	    hot->fit == (fits ? FIT_SURELY_NOT : FIT_SURELY) ||
	    (estimate && (estimate > truth * error + 1 || estimate < truth / error)) ||
	    (samples >= 100000 && ((!estimate && !shape->exponent) || hot->fit == FIT_UNKNOWN)))
		fail_msg(
			"%s, %d samples, share %g: %zu lines, but at least %zu, about %zu, at most "
			"%zu, fit %d",
			shape->name, samples, hot->share, truth, hot->lines.at_least, estimate,
			hot->function_lines, hot->fit);
}

TEST(bounds_hold_and_an_estimate_is_near_or_withheld)
{
	static const int counts[] = { 1, 10, 100, 320, 1000, 3000, 10000, 30000, 100000 };
	g_autoptr(GRand) random = g_rand_new_with_seed(5);

	for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
		for (size_t j = 0; j < G_N_ELEMENTS(counts); j++)
			for (int round = 0; round < (counts[j] > 3000 ? 2 : 10); round++) {
				AUTO(run) *run = run_sample(&shapes[i], counts[j], random);
				struct hot_share most = run_measure(run, 0.9);
				struct hot_share nearly_all = run_measure(run, 0.99);

				check_against_truth(&shapes[i], counts[j], &most);
				check_against_truth(&shapes[i], counts[j], &nearly_all);
			}
}

TEST(few_samples_of_much_code_give_a_bound_and_more_an_estimate)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);
	AUTO(run) *few = run_sample(&shapes[0], 320, random);
	AUTO(run) *more = run_sample(&shapes[0], 8000, random);
	struct hot_share hot = run_measure(few, 0.99);

	assert_int_equal(hot.fit, FIT_SURELY_NOT);
	assert_int_equal(hot.lines.estimate, 0);
	hot = run_measure(more, 0.99);
	assert_true(hot.unseen > 0.3);
	assert_in_range(hot.lines.estimate, 7900, 8800);
}

TEST(samples_that_gather_on_one_line_of_each_function_prove_no_fit)
{
	AUTO(run) *run = run_create();
	struct hot_share hot;

	for (uint64_t i = 0; i < 264; i++)
		run_add(run, 0, 0, i * 2048, 2048, 1000);
	hot = run_measure(run, 0.99);
	assert_int_equal(hot.fit, FIT_UNKNOWN);
	assert_in_range(hot.function_lines, 8300, 8448);
}

TEST(only_execution_that_is_all_accounted_for_proves_a_fit)
{
	AUTO(run) *run = run_create();
	struct symbol rest = { .object = &run->object[0], .folded = true };
	struct sample folded = { .leaf = { &rest, NO_OFFSET },
				 .samples = 500,
				 .value = 500 * PERIOD };

	run_add(run, 0, 0, 0, LINE, 10000);
	assert_int_equal(run_measure(run, 0.99).fit, FIT_SURELY);
	run->profile.event.traits = EVENT_CODE_MISSES;
	assert_int_equal(run_measure(run, 0.99).fit, FIT_UNKNOWN);
	run->profile.event.traits = EVENT_EXECUTION;
	g_ptr_array_add(run->profile.entries, g_memdup2(&folded, sizeof(folded)));
	assert_int_equal(run_measure(run, 0.9).fit, FIT_SURELY);
	assert_int_equal(run_measure(run, 0.99).fit, FIT_UNKNOWN);
	assert_int_equal(run_measure(run, 0.99).lines.estimate, 0);
}

static json_object *pressure_of(const struct run *run)
{
	json_object *programs = json_object_new_array();

	code_pressure_of_profile(&run->profile, l1i, programs);
	return programs;
}

TEST(pressure_says_whether_its_figure_is_a_bound)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(7);
	AUTO(run) *unsure = run_sample(&shapes[0], 30, random);
	AUTO(run) *few = run_sample(&shapes[0], 320, random);
	AUTO(run) *many = run_sample(&shapes[0], 30000, random);
	g_autoptr(json_object) none = pressure_of(unsure);
	g_autoptr(json_object) bounded = pressure_of(few);
	g_autoptr(json_object) estimated = pressure_of(many);

	assert_int_equal(json_length(none), 0);
	assert_true(json_get_bool(json_at(bounded, 0), "lower_bound"));
	assert_in_range(json_get_int(json_at(bounded, 0), "bytes"), l1i.size + 1, 475 << 10);
	assert_false(json_get_bool(json_at(estimated, 0), "lower_bound"));
	assert_in_range(json_get_int(json_at(estimated, 0), "bytes"), 450 << 10, 500 << 10);
	assert_int_equal(json_get_int(json_at(estimated, 0), "l1i_size"), l1i.size);
}

TEST(pressure_adds_up_neither_programs_nor_builds_nor_jit_code)
{
	AUTO(run) *run = run_create();
	g_autoptr(json_object) programs = NULL;

	for (uint64_t i = 0; i < 400; i++)
		for (int object = 0; object < 3; object++)
			run_add(run, 0, object, i * LINE, LINE, 100);
	for (uint64_t i = 0; i < 1000; i++)
		run_add(run, 1, 0, i * LINE, LINE, 20);
	programs = pressure_of(run);
	assert_int_equal(json_length(programs), 1);
	assert_string_equal(json_get_text(json_at(programs, 0), "comm"), "second");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(callees_follow_their_likeliest_caller),
		cmocka_unit_test(a_large_cold_caller_does_not_bury_a_hot_function),
		cmocka_unit_test(every_function_is_placed_once),
		cmocka_unit_test(the_footprint_counts_the_heaviest_blocks),
		cmocka_unit_test(bounds_hold_and_an_estimate_is_near_or_withheld),
		cmocka_unit_test(few_samples_of_much_code_give_a_bound_and_more_an_estimate),
		cmocka_unit_test(samples_that_gather_on_one_line_of_each_function_prove_no_fit),
		cmocka_unit_test(only_execution_that_is_all_accounted_for_proves_a_fit),
		cmocka_unit_test(pressure_says_whether_its_figure_is_a_bound),
		cmocka_unit_test(pressure_adds_up_neither_programs_nor_builds_nor_jit_code),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
