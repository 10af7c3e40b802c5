#include "mem_wait/judge/pending_waits.h"

#include "tests/unit/unit.h"

#define PERIOD 1000
#define SITE ((struct place){ PLACE_FIRST_FILE, 100 })

static const struct evidence all_far = {
	.probes = 100, .far = 100, .forward = 50, .comparisons = 20000
};
static const struct evidence all_near = { .probes = 100 };
static const struct evidence half_far = {
	.probes = 100, .far = 50, .forward = 25, .comparisons = 20000
};
static const struct evidence a_few_far = { .probes = 4, .far = 4, .forward = 2, .comparisons = 10 };

struct bench {
	struct pending_waits *pending;
	struct process *first, *second, *other_user;
	int64_t now;
	struct sample last; /* of those emitted; its pointers are not held */
	uint64_t last_offset;
	int64_t samples;
};

static struct bench bench_start(void)
{
	return (struct bench){
		.pending = pending_waits_create(),
		.first = process_create(&(struct process){ .id = 1, .comm = "a", .cgroup = "/" }),
		.second = process_create(&(struct process){ .id = 2, .comm = "a", .cgroup = "/" }),
		.other_user = process_create(
			&(struct process){ .id = 3, .uid = 7, .comm = "a", .cgroup = "/" }),
	};
}

static void bench_end(struct bench *bench)
{
	pending_waits_destroy(bench->pending);
	process_unref(bench->first);
	process_unref(bench->second);
	process_unref(bench->other_user);
}

#define BENCH(name) __attribute__((cleanup(bench_end))) struct bench name = bench_start()

static void sample(struct bench *bench, struct process *process, int64_t samples)
{
	struct raw_sample taken = { .named = { .process = model_ref(process),
					       .time = bench->now,
					       .samples = samples,
					       .value = samples * PERIOD },
				    .place = SITE };

	pending_waits_take_sample(bench->pending, &taken);
}

static void show(struct bench *bench, const struct process *process, struct evidence evidence)
{
	struct evidence_record record = { .place = SITE, .shape.start = -3, .evidence = evidence };

	pending_waits_take_evidence(bench->pending, process, &record);
}

static void note(void *context, const struct raw_sample *wait)
{
	struct bench *bench = context;

	assert_int_equal(wait->named.value, wait->named.samples * PERIOD);
	bench->last = wait->named;
	bench->last_offset = wait->place.offset;
	bench->samples += wait->named.samples;
}

/* The samples found to be waits in so many ticks. */
static int64_t tick(struct bench *bench, int count)
{
	bench->samples = 0;
	for (; count--; bench->now++)
		pending_waits_tick(bench->pending, false, note, bench);
	return bench->samples;
}

TEST(earlier_samples_are_credited_to_the_load_at_their_own_time)
{
	BENCH(bench);

	sample(&bench, bench.first, 5);
	assert_int_equal(tick(&bench, 10), 0);
	show(&bench, bench.first, all_far);
	assert_int_equal(tick(&bench, 1), 5);
	assert_int_equal(bench.last.time, 0);
	assert_int_equal(bench.last_offset, SITE.offset - 3);
	assert_int_equal(tick(&bench, 10), 0);
}

TEST(a_share_of_single_samples_adds_up)
{
	BENCH(bench);

	for (int i = 0; i < 40; i++)
		sample(&bench, bench.first, 1);
	sample(&bench, bench.first, 20);
	show(&bench, bench.first, half_far);
	assert_int_equal(tick(&bench, 1), 30);
}

TEST(a_new_phase_does_not_claim_the_samples_of_the_last)
{
	BENCH(bench);

	sample(&bench, bench.first, 100);
	show(&bench, bench.first, all_near);
	assert_int_equal(tick(&bench, 1), 0);
	sample(&bench, bench.first, 70);
	show(&bench, bench.first, all_far);
	assert_int_equal(tick(&bench, 1), 70);
}

TEST(a_likely_verdict_holds_back_only_while_evidence_is_coming)
{
	BENCH(bench);

	sample(&bench, bench.first, 6);
	show(&bench, bench.first, a_few_far);
	assert_int_equal(tick(&bench, 1), 0);
	assert_int_equal(tick(&bench, 1), 6);
}

TEST(a_silent_process_takes_the_verdict_of_its_users_others)
{
	BENCH(bench);

	show(&bench, bench.first, all_far);
	sample(&bench, bench.second, 2);
	sample(&bench, bench.other_user, 1);
	assert_int_equal(tick(&bench, 2), 2);
	assert_ptr_equal(bench.last.process, bench.second);
}

TEST(a_process_that_speaks_has_its_own_verdict)
{
	BENCH(bench);

	show(&bench, bench.first, all_far);
	sample(&bench, bench.second, 2);
	assert_int_equal(tick(&bench, 1), 0);
	show(&bench, bench.second, (struct evidence){ .probes = 3 });
	assert_int_equal(tick(&bench, 5), 0);
}

TEST(a_verdict_lapses_when_its_site_is_no_longer_probed)
{
	BENCH(bench);

	show(&bench, bench.first, all_far);
	tick(&bench, 1);
	sample(&bench, bench.first, 1000);
	assert_int_equal(tick(&bench, 5), 0);
}

TEST(samples_are_kept_only_so_long_and_only_so_many)
{
	BENCH(bench);

	sample(&bench, bench.other_user, 1);
	tick(&bench, PENDING_WAITS_SAMPLE_TICKS + 1);
	show(&bench, bench.other_user, all_far);
	assert_int_equal(tick(&bench, 1), 0);
	for (int i = 0; i < 2 * PENDING_WAITS_MAX_SAMPLES; i++)
		sample(&bench, bench.first, 1);
	tick(&bench, 1);
	show(&bench, bench.first, all_far);
	assert_int_equal(tick(&bench, 1), PENDING_WAITS_MAX_SAMPLES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(earlier_samples_are_credited_to_the_load_at_their_own_time),
		cmocka_unit_test(a_share_of_single_samples_adds_up),
		cmocka_unit_test(a_new_phase_does_not_claim_the_samples_of_the_last),
		cmocka_unit_test(a_likely_verdict_holds_back_only_while_evidence_is_coming),
		cmocka_unit_test(a_silent_process_takes_the_verdict_of_its_users_others),
		cmocka_unit_test(a_process_that_speaks_has_its_own_verdict),
		cmocka_unit_test(a_verdict_lapses_when_its_site_is_no_longer_probed),
		cmocka_unit_test(samples_are_kept_only_so_long_and_only_so_many),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
