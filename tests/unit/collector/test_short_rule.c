/* A short rule takes the same step as the rule that it was made from, on both machines. */
#include <glib.h>
#include <string.h>

#include "bpf/shared/short_rule.h"
#include "tests/unit/unit.h"

#define TRIALS 200000
#define READABLE_END 0x70001000

/* Each word of memory is a hash of its address. */
static bool unwind_read(struct unwind_state *state G_GNUC_UNUSED, __u64 address, void *out,
			__u32 size)
{
	__u64 word = 0x70000000 + (address * 0x9e3779b97f4a7c15 >> 52);

	assert_int_equal(size, sizeof(word));
	memcpy(out, &word, sizeof(word));
	return address < READABLE_END;
}

static bool unwind_read_frame(struct unwind_state *state, __u64 address, __u64 *word)
{
	return unwind_read(state, address, word, sizeof(*word));
}

static enum unwind_code unwind_classify(struct unwind_state *state G_GNUC_UNUSED,
					__u64 address G_GNUC_UNUSED)
{
	return UNWIND_DESCRIBED_CODE;
}

static bool unwind_is_ordinary(struct unwind_state *state G_GNUC_UNUSED,
			       __u64 address G_GNUC_UNUSED)
{
	return true;
}

static int usually(GRand *random, int usual, int end)
{
	return g_rand_int_range(random, 0, 8) ? usual : g_rand_int_range(random, 0, end);
}

/* Mostly a whole number of words. */
static int distance(GRand *random, int least, int most)
{
	return g_rand_int_range(random, least, most + 1) * 8 + usually(random, 0, 8);
}

/* Around the edges of what fits. */
static struct unwind_rule random_rule(GRand *random, enum machine machine)
{
	int base = g_rand_boolean(random) ? unwind_sp_number(machine)
					  : unwind_kept_number(machine, UNWIND_KEPT_FP);
	struct unwind_rule rule = {
		.kind = usually(random, UNWIND_FRAME, UNWIND_OPAQUE + 1),
		.cfa_register = usually(random, base, UNWIND_REGISTERS),
		.return_place = usually(random, UNWIND_AT_CFA, UNWIND_LOST + 1),
		.extra = usually(random, 0, 16),
		.cfa_offset = distance(random, -2, 1030),
		.return_offset = distance(random, -70, 2),
	};

	for (int i = 0; i < UNWIND_KEPT_COUNT; i++) {
		rule.kept_place[i] = usually(random, g_rand_boolean(random), UNWIND_LOST + 1);
		rule.kept_offset[i] = rule.return_offset + distance(random, -10, 10);
	}
	return rule;
}

static struct unwind_state random_state(GRand *random)
{
	struct unwind_state state = { .sp = 0x70000000 + distance(random, -1000, 0),
				      .interrupted = g_rand_boolean(random),
				      .address_mask = ~0ULL };

	for (int i = 0; i < UNWIND_KEPT_COUNT; i++)
		state.kept[i] =
			(struct unwind_kept){ state.sp + distance(random, 0, 100),
					      g_rand_boolean(random), usually(random, false, 2) };
	return state;
}

static void assert_same_frame(const struct unwind_state *one, const struct unwind_state *other)
{
	assert_int_equal(one->pc, other->pc);
	assert_int_equal(one->sp, other->sp);
	assert_int_equal(one->interrupted, other->interrupted);
	for (int i = 0; i < UNWIND_KEPT_COUNT; i++) {
		assert_int_equal(one->kept[i].word, other->kept[i].word);
		assert_int_equal(one->kept[i].in_memory, other->kept[i].in_memory);
		assert_int_equal(one->kept[i].lost, other->kept[i].lost);
	}
}

static void a_short_rule_steps_as_the_whole_one_does(void **unused G_GNUC_UNUSED)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int results[UNWIND_CUT + 1] = { 0 };

	for (int trial = 0; trial < TRIALS; trial++) {
		enum machine machine = trial % 2 ? MACHINE_ARM64 : MACHINE_X86_64;
		struct unwind_rule rule = random_rule(random, machine);
		struct unwind_state by_whole = random_state(random), by_short = by_whole;
		__u32 shortened = short_rule_from(&rule, machine);
		enum unwind_result result;

		if (shortened == NO_SHORT_RULE)
			continue;
		assert_true(shortened <= SHORT_RULE_MASK);
		result = unwind_step(&by_whole, machine, &rule);
		assert_int_equal(short_rule_step(&by_short, shortened), result);
		assert_same_frame(&by_short, &by_whole);
		results[result]++;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(results); i++)
		assert_true(results[i] > TRIALS / 100);
}

static void the_usual_frames_have_short_rules(void **unused G_GNUC_UNUSED)
{
	const struct unwind_rule six_pushes = { .kind = UNWIND_FRAME,
						.cfa_register = UNWIND_X86_SP,
						.return_place = UNWIND_AT_CFA,
						.kept_place = { UNWIND_AT_CFA, UNWIND_AT_CFA },
						.cfa_offset = 4200,
						.return_offset = -8,
						.kept_offset = { -48, -56 } };
	const struct unwind_rule record_at_the_bottom = { .kind = UNWIND_FRAME,
							  .cfa_register = UNWIND_ARM_SP,
							  .return_place = UNWIND_AT_CFA,
							  .kept_place = { UNWIND_AT_CFA,
									  UNWIND_AT_CFA },
							  .cfa_offset = 496,
							  .return_offset = -488,
							  .kept_offset = { -496, -480 } };

	assert_int_not_equal(short_rule_from(&six_pushes, MACHINE_X86_64), NO_SHORT_RULE);
	assert_int_not_equal(short_rule_from(&record_at_the_bottom, MACHINE_ARM64), NO_SHORT_RULE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_short_rule_steps_as_the_whole_one_does),
		cmocka_unit_test(the_usual_frames_have_short_rules),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
