#include "server/cgroup_watch.h"

#include <fcntl.h>
#include <glib/gstdio.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define SCOPE "/system.slice/docker-" ID ".scope"
#define HIDDEN "4:memory:/docker/" ID "\n0::/system.slice/containerd.service\n"
#define HEALTHY "4:memory:/docker/" ID "\n0::/docker/" ID "\n"

TEST(only_what_the_v2_path_lacks_is_a_loss)
{
	static const struct {
		const char *text;
		enum cgroup_v1_loss loss;
	} cases[] = {
		{ "", CGROUP_V1_ABSENT },
		{ "0::" SCOPE "\n", CGROUP_V1_ABSENT },
		{ "2:cpu:/\n1:name=systemd:/\n0::/\n", CGROUP_V1_ADDS_NOTHING },
		{ HEALTHY, CGROUP_V1_ADDS_NOTHING },
		{ "3:cpu,cpuacct:" SCOPE "\n1:name=systemd:" SCOPE "\n0::" SCOPE "\n",
		  CGROUP_V1_ADDS_NOTHING },
		{ "3:cpu:/system.slice\n1:name=systemd:/system.slice/a.service\n"
		  "0::/system.slice/a.service\n",
		  CGROUP_V1_ADDS_NOTHING },
		{ "4:memory:/batch/0123456789abcdef0123456789abcdef\n0::/\n",
		  CGROUP_V1_ADDS_NOTHING },
		{ "4:memory:/job/" ID "00\n0::/\n", CGROUP_V1_ADDS_NOTHING },
		{ "4:memory:/../" ID "\n0::/../docker-" ID ".scope\n", CGROUP_V1_ADDS_NOTHING },
		{ "4:memory:/lxc.payload.web/a\n0::/lxc.payload.web/init.scope\n",
		  CGROUP_V1_ADDS_NOTHING },
		{ "1:name=systemd:/system.slice/a.service\n", CGROUP_V1_HIDES_UNIT },
		{ "2:cpu:/\n1:name=systemd:/user.slice/session-1.scope\n3:pids:/\n0::/\n",
		  CGROUP_V1_HIDES_UNIT },
		{ HIDDEN, CGROUP_V1_HIDES_CONTAINER },
		{ "4:memory:/kubepods/burstable/pod12-34/" ID "\n", CGROUP_V1_HIDES_CONTAINER },
		{ "4:memory:/a.slice:cri-containerd:" ID "\n0::/system.slice/containerd.service\n",
		  CGROUP_V1_HIDES_CONTAINER },
		{ "4:memory:/lxc/web\n0::/system.slice/web.service\n", CGROUP_V1_HIDES_CONTAINER },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		if (cgroup_v1_judge(cases[i].text) != cases[i].loss)
			fail_msg("%d for %s", cgroup_v1_judge(cases[i].text), cases[i].text);
}

/* Process 7 of this age shows each text for one batch, NULL once it has gone; then `idle` pass. */
static bool is_raised_after(int64_t age, const char *first, const char *second, int idle)
{
	g_autofree char *top = g_dir_make_tmp(NULL, NULL);
	g_autofree char *folder = g_build_filename(top, "7", NULL);
	g_autofree char *file = g_build_filename(folder, "cgroup", NULL);
	g_autofree struct problems *problems = g_new0(struct problems, 1);
	g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
	AUTO_FD int proc = open(top, O_PATH | O_CLOEXEC);
	struct sample sample = { .process = &(struct process){ .pid = 7 } };
	const struct batch batch = { .end = age, .samples = g_array_append_val(samples, sample) };
	struct cgroup_watch watch = { 0 };

	assert_int_equal(g_mkdir(folder, 0700), 0);
	for (int i = 0; i < 2 + idle; i++) {
		const char *text = i == 0 ? first : i == 1 ? second : NULL;

		if (text)
			assert_true(g_file_set_contents(file, text, -1, NULL));
		cgroup_watch_tick(&watch, &batch, proc, problems);
		g_unlink(file);
	}
	g_rmdir(folder);
	g_rmdir(top);
	return problems_count(problems, PROBLEM_CGROUP_V1);
}

TEST(a_process_that_is_being_moved_raises_no_alarm)
{
	assert_true(is_raised_after(NS_PER_MS, HIDDEN, HIDDEN, 0));
	assert_true(is_raised_after(NS_PER_S, HIDDEN, NULL, 0));
	assert_false(is_raised_after(NS_PER_S, HIDDEN, HEALTHY, 0));
	assert_false(is_raised_after(NS_PER_MS, HIDDEN, NULL, 0));
}

TEST(the_problem_ends_a_while_after_the_container)
{
	assert_true(is_raised_after(NS_PER_S, HIDDEN, HIDDEN, 600));
	assert_false(is_raised_after(NS_PER_S, HIDDEN, HIDDEN, 1000));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_what_the_v2_path_lacks_is_a_loss),
		cmocka_unit_test(a_process_that_is_being_moved_raises_no_alarm),
		cmocka_unit_test(the_problem_ends_a_while_after_the_container),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
