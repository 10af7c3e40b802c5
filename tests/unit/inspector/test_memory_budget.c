#include "common/containers.h"
#include "inspect/memory_budget.h"
#include "tests/unit/unit.h"

#define MB(count) ((uint64_t)(count) << 20)
#define LARGEST (BUDGET_BYTES - BUDGET_SIDES * BUDGET_RESERVE)

static struct budget_step step_of(struct memory_claim *claims, size_t count)
{
	g_autoptr(GPtrArray) list = g_ptr_array_new();

	for (size_t i = 0; i < count; i++) {
		claims[i].most = claims[i].most ?: MB(512);
		g_ptr_array_add(list, &claims[i]);
	}
	return budget_next_step(list);
}

#define STEP(claims) step_of(claims, G_N_ELEMENTS(claims))

TEST(a_small_job_runs_whatever_the_other_side_does)
{
	for (enum budget_side side = SIDE_NAMING; side <= SIDE_REPORTS; side++) {
		struct memory_claim claims[] = { { side, LARGEST, 0, 0, false },
						 { side, MB(16), MB(200), 0, false },
						 { side, 0, MB(100), 0, false },
						 { !side, 0, MB(4), 0, false } };

		assert_int_equal(STEP(claims).action, BUDGET_GRANT);
		assert_ptr_equal(STEP(claims).claim, &claims[3]);
	}
}

TEST(a_large_job_is_not_overtaken)
{
	struct memory_claim claims[] = { { SIDE_NAMING, MB(200), 0, 0, false },
					 { SIDE_REPORTS, MB(4), MB(300), 0, false },
					 { SIDE_NAMING, MB(4), MB(50), 0, false } };

	assert_int_equal(STEP(claims).action, BUDGET_WAIT);
}

TEST(what_can_never_fit_is_refused)
{
	struct memory_claim alone[] = { { SIDE_REPORTS, MB(4), LARGEST + 1, 0, false } };
	struct memory_claim capped[] = { { SIDE_NAMING, MB(4), MB(65), MB(64), false } };

	assert_int_equal(STEP(alone).action, BUDGET_REFUSE);
	assert_int_equal(STEP(alone).bytes, LARGEST);
	assert_int_equal(STEP(capped).bytes, MB(64));
}

struct simulated_job {
	struct memory_claim claim;
	uint64_t need;
};

static void apply_steps(GPtrArray *jobs)
{
	struct budget_step step;

	while ((step = budget_next_step(jobs)).action != BUDGET_WAIT) {
		uint64_t held = 0;

		assert_int_not_equal(step.action, BUDGET_REFUSE);
		step.claim->held = step.bytes;
		if (step.action == BUDGET_GRANT) {
			assert_true(step.bytes >= step.claim->wanted);
			step.claim->wanted = 0;
		}
		ARRAY_FOR_EACH(const struct memory_claim, claim, i, jobs)
			held += claim->held;
		assert_true(held <= BUDGET_BYTES);
	}
}

/* Lets one job that is at work grow or end. Returns false if all of them wait. */
static bool advance(GPtrArray *jobs, GRand *random)
{
	guint start = g_rand_int_range(random, 0, (int)jobs->len);

	for (guint i = 0; i < jobs->len; i++) {
		struct simulated_job *job = jobs->pdata[(start + i) % jobs->len];
		uint64_t more =
			MB(g_rand_int_range(random, 1, 1 << g_rand_int_range(random, 1, 8)));

		if (job->claim.wanted || job->claim.side == SIDE_STREAMS)
			continue;
		if (job->claim.held >= job->need)
			g_ptr_array_remove(jobs, job);
		else
			job->claim.wanted = MIN(job->claim.held + more, job->need);
		return true;
	}
	return false;
}

TEST(any_mix_of_jobs_ends_within_the_budget)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 300; round++) {
		g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(g_free);
		guint streams = round % 3 * 32;
		int largest = (int)(LARGEST >> 20) - 2 * (int)streams;

		for (guint i = 0; i < streams + 36; i++) {
			struct simulated_job job = { { g_rand_boolean(random), 0, MB(4), MB(512),
						       false },
						     MB(g_rand_int_range(random, 1, 20)) };

			if (i < streams)
				job.claim = (struct memory_claim){ SIDE_STREAMS, 0, MB(2), MB(64),
								   true };
			else if (g_rand_boolean(random))
				job.need = MB(g_rand_int_range(random, 20, largest));
			g_ptr_array_add(jobs, g_memdup2(&job, sizeof(job)));
		}
		do
			apply_steps(jobs);
		while (jobs->len && advance(jobs, random));
		assert_int_equal(jobs->len, streams);
	}
}

TEST(jit_readers_share_a_limit_that_leaves_other_streams_alone)
{
	struct memory_claim claims[] = { { SIDE_STREAMS, BUDGET_FOR_JIT, 0, 0, true },
					 { SIDE_STREAMS, 0, MB(2), MB(64), true } };
	struct error why;

	assert_int_equal(STEP(claims).action, BUDGET_REFUSE);
	budget_explain_refusal(STEP(claims), &why);
	assert_contains(why.text, "JIT symbols have used up the 160 MB");
	claims[1].is_jit = false;
	assert_int_equal(STEP(claims).action, BUDGET_GRANT);
	claims[1].wanted = MB(65);
	budget_explain_refusal(STEP(claims), &why);
	assert_contains(why.text, "more than the 64 MB");
	assert_null(strstr(why.text, "objcopy"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_job_runs_whatever_the_other_side_does),
		cmocka_unit_test(a_large_job_is_not_overtaken),
		cmocka_unit_test(what_can_never_fit_is_refused),
		cmocka_unit_test(any_mix_of_jobs_ends_within_the_budget),
		cmocka_unit_test(jit_readers_share_a_limit_that_leaves_other_streams_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
