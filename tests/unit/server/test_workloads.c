/* The names that a fleet goes by: units, containers, pods and workloads. */
#include "common/containers.h"
#include "model/process.h"
#include "resolve/pod_names.h"
#include "tests/unit/unit.h"

#define ID "0123456789ab000000000000000000000000000000000000000000000000cdef"
#define OTHER_ID "0123456789ab000000000000000000000000000000000000000000000000ffff"
#define UID "1b4e28ba-face-11d2-883f-0016d3cca427"
#define POD_SLICE "kubepods-burstable-pod1b4e28ba_face_11d2_883f_0016d3cca427.slice"
#define IN_POD "/kubepods.slice/kubepods-burstable.slice/" POD_SLICE "/"

TEST(a_workload_keeps_its_name_across_instances_and_runs)
{
	static const char *const cases[][3] = {
		{ "/system.slice/nginx.service", "nginx", "nginx.service" },
		{ "/system.slice/php8.2-fpm.service/pool", "php", "php8.2-fpm.service" },
		{ "/system.slice/shard-12.service", "db", "shard-12.service" },
		{ "/system.slice/sshd@3-10.0.0.1:22-10.0.0.9:5120.service", "sshd",
		  "sshd@.service" },
		{ "/system.slice/run-u123.service", "job", "run-*.service" },
		{ "/system.slice/run-p81-i82.scope", "job", "run-*.scope" },
		{ "/system.slice/run-r3f2a9c0d41b24e0fa1b2c3d4e5f60718.scope", "job",
		  "run-*.scope" },
		{ "/user.slice/user-0.slice/session-c12.scope", "sh", "session-*.scope" },
		{ "/user@1000.service/vte-spawn-1b4e28ba-face-11d2-883f-0016d3cca427.scope", "sh",
		  "vte-spawn-*.scope" },
		{ "/snap.vlc.vlc.1b4e28ba-face-11d2-883f-0016d3cca427.scope", "vlc",
		  "snap.vlc.vlc-*.scope" },
		{ "/dbus-:1.27-org.kde.kded@3.service", "kded", "dbus-org.kde.kded@.service" },
		{ "/system.slice/web.service/libpod-payload-" ID, "nginx", "web.service" },
		{ "/init.scope", "systemd", "init.scope" },
		{ "/lxc.payload.web.example", "sh", "lxc:web.example" },
		{ "/", "kworker/3:1", "kworker" },
		{ "/batch/job-7", "solver", "solver" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct process process = { .cgroup = cases[i][0] };
		g_autofree char *workload = NULL;

		g_strlcpy(process.comm, cases[i][1], sizeof(process.comm));
		workload = process_workload(&process);
		assert_string_equal(workload, cases[i][2]);
	}
}

TEST(a_pods_owner_is_its_name_less_what_the_controller_added)
{
	static const char *const cases[][2] = {
		{ "checkout-7d9c6b5f4-x2k8p", "checkout" },
		{ "api-2-6d4cf56db6-24567", "api-2" },
		{ "api-5566778899-x2k8p", "api" },
		{ "api-https-x2k8p", "api-https" },
		{ "fluent-bit-x2k8p", "fluent-bit" },
		{ "kafka-12", "kafka" },
		{ "web-https-0", "web-https" },
		{ "report-29876543-x2k8p", "report" },
		{ "train-3-x2k8p", "train" },
		{ "train-29876543-3-x2k8p", "train" },
		{ "kube-apiserver-worker-1", "kube-apiserver" },
		{ "etcd-worker-1.example.org", "etcd" },
		{ "etcd-worker-1.ec2.internal", "etcd" },
		{ "etcd-worker-12", "etcd-worker" },
		{ "my-redis", "my-redis" },
		{ "debug", "debug" },
		{ "x2k8p", "x2k8p" },
		{ "worker-1", "worker" },
		/* Of 63 characters: the hash has lost its dash, then its end, then all. */
		{ "monitoring-kube-prometheus-stack-state-metrics1-6d4cf56db6x2k8p",
		  "monitoring-kube-prometheus-stack-state-metrics1" },
		{ "monitoring-kube-prometheus-stack-state-metrics-shards-6d4cx2k8p",
		  "monitoring-kube-prometheus-stack-state-metrics-shards" },
		{ "monitoring-kube-prometheus-stack-state-metrics-shards-eastx2k8p",
		  "monitoring-kube-prometheus-stack-state-metrics-shards-east" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *owner = pod_name_of_owner(cases[i][0], "Worker-1.example.org");

		assert_string_equal(owner, cases[i][1]);
	}
}

TEST(a_container_is_found_under_every_runtime_and_driver)
{
	static const char *const cases[][2] = {
		{ IN_POD "cri-containerd-" ID ".scope", "cri-containerd:0123456789ab" },
		{ IN_POD "crio-" ID ".scope/container", "crio:0123456789ab" },
		{ IN_POD "docker-" ID ".scope", "docker:0123456789ab" },
		{ IN_POD "docker-" ID ".scope/docker/" OTHER_ID, "docker:0123456789ab" },
		{ "/kubepods/besteffort/pod" UID "/" ID, "container:0123456789ab" },
		{ "/kubepods/pod" UID "/crio-" ID, "crio:0123456789ab" },
		{ "/system.slice/containerd.service/" POD_SLICE ":cri-containerd:" ID,
		  "cri-containerd:0123456789ab" },
		{ "/system.slice/docker-" OTHER_ID ".scope" IN_POD "cri-containerd-" ID ".scope",
		  "cri-containerd:0123456789ab" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct cgroup_ids ids = cgroup_ids(cases[i][0]);
		g_autofree char *name = cgroup_name(cases[i][0]);

		assert_string_equal(name, cases[i][1]);
		assert_string_equal(ids.container, ID);
		assert_string_equal(ids.pod, "1b4e28baface11d2883f0016d3cca427");
		assert_true(ids.is_kubernetes);
	}
	assert_false(cgroup_ids("/system.slice/docker-" ID ".scope").is_kubernetes);
	assert_false(cgroup_ids("/system.slice/podman.service").is_kubernetes);
}

struct node {
	struct problems problems;
	struct pod_names *names;
	int64_t now;
};

static int node_create(void **state)
{
	struct node *node = *state = g_new0(struct node, 1);

	node->names = pod_names_create("/links", &node->problems);
	node->now = clock_monotonic();
	return 0;
}

static int node_destroy(void **state)
{
	pod_names_destroy(((struct node *)*state)->names);
	g_free(*state);
	return 0;
}

static void add_link(struct node *node, const char *name, const char *target)
{
	struct pod_link_message link;

	g_strlcpy(link.name, name, sizeof(link.name));
	g_strlcpy(link.target, target, sizeof(link.target));
	pod_names_take_link(node->names, &link);
}

static GHashTable *pass(struct node *node, int64_t seconds)
{
	return pod_names_tick(node->names, node->now += seconds * NS_PER_S);
}

TEST(a_sandbox_and_a_monitor_belong_to_the_pod_but_to_no_container)
{
	static const char *const helpers[] = { IN_POD "crio-" OTHER_ID ".scope",
					       IN_POD "crio-conmon-" ID ".scope" };
	struct node *node = *state;

	add_link(node, "db-0_shop_side-car-" ID ".log", "/pods/shop_db-0_" UID "/side-car/0.log");
	assert_string_equal(pod_names_find(node->names, IN_POD "crio-" ID ".scope")->container,
			    "side-car");
	for (size_t i = 0; i < G_N_ELEMENTS(helpers); i++) {
		const struct pod *pod = pod_names_find(node->names, helpers[i]);

		assert_string_equal(pod->workload, "shop/db");
		assert_null(pod->container);
	}
}

TEST(a_cluster_within_a_pod_counts_for_that_pod)
{
	const char *cgroup = IN_POD "cri-containerd-" ID ".scope/docker/" OTHER_ID
				    "/kubepods/pod0123456789abcdef0123456789abcdef/" OTHER_ID;
	g_autoptr(GHashTable) late = NULL;
	struct node *node = *state;

	assert_null(pod_names_find(node->names, cgroup));
	add_link(node, "e2e-x2k8p_ci_test-" ID ".log", "");
	late = pass(node, 1);
	assert_non_null(late);
	assert_ptr_equal(g_hash_table_lookup(late, cgroup), pod_names_find(node->names, cgroup));
	assert_string_equal(pod_names_find(node->names, cgroup)->workload, "ci/e2e");
}

TEST(only_a_static_pod_loses_its_nodes_name)
{
	struct node *node = *state;

	g_setenv("CACHEMON_HOST", "node-1", TRUE);
	add_link(node, "kafka-node-1_a_c-" ID ".log", "/pods/a_kafka-node-1_" UID "/c/0.log");
	add_link(node, "etcd-node-1_a_c-" OTHER_ID ".log",
		 "/pods/a_etcd-node-1_0123456789abcdef0123456789abcdef/c/0.log");
	assert_string_equal(pod_names_find(node->names, "/" ID)->workload, "a/kafka-node");
	assert_string_equal(pod_names_find(node->names, "/" OTHER_ID)->workload, "a/etcd");
}

TEST(a_link_that_the_kubelet_cut_short_still_names_its_container)
{
	g_autofree char *long_name = g_strnfill(230, 'a');
	g_autofree char *whole = g_strconcat(long_name, "_shop_web-" ID, NULL);
	g_autofree char *cut = g_strdup_printf("%.251s.log", whole);
	struct node *node = *state;

	add_link(node, cut, "");
	assert_string_equal(pod_names_find(node->names, "/docker/" ID)->name, long_name);
}

TEST(other_files_name_nothing)
{
	static const char *const names[] = {
		".log",
		"a_b_c.log",
		"a_b_c-0123456789ab.log",
		"a_b-" ID ".log",
		"a_b_c_d-" ID ".log",
		"_b_c-" ID ".log",
		"a__c-" ID ".log",
		"a_b_-" ID ".log",
		"a_b_c-" ID ".1.log",
	};
	struct node *node = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		add_link(node, names[i], "");
	assert_null(pod_names_find(node->names, "/docker/" ID));
}

TEST(a_late_link_is_reported_once_for_each_gain)
{
	const char *cgroup = IN_POD "docker-" ID ".scope";
	g_autoptr(GHashTable) by_sibling = NULL;
	g_autoptr(GHashTable) by_itself = NULL;
	struct node *node = *state;

	assert_null(pod_names_find(node->names, cgroup));
	assert_null(pass(node, 1));
	add_link(node, "db-0_shop_init-" OTHER_ID ".log", "/pods/shop_db-0_" UID "/init/0.log");
	by_sibling = pass(node, 1);
	assert_null(((struct pod *)g_hash_table_lookup(by_sibling, cgroup))->container);
	add_link(node, "db-0_shop_db-" ID ".log", "");
	by_itself = pass(node, 1);
	assert_string_equal(((struct pod *)g_hash_table_lookup(by_itself, cgroup))->container,
			    "db");
	assert_null(pass(node, 1));
}

TEST(a_name_is_kept_while_it_is_listed_or_sampled)
{
	struct node *node = *state;

	add_link(node, "a_b_c-" ID ".log", "");
	add_link(node, "d_e_f-" OTHER_ID ".log", "");
	for (int i = 0; i < 10; i++) {
		assert_null(pass(node, 300));
		assert_non_null(pod_names_find(node->names, "/" ID));
		add_link(node, "d_e_f-" OTHER_ID ".log", "");
	}
	assert_non_null(pod_names_find(node->names, "/" OTHER_ID));
	assert_null(pass(node, 3600));
	assert_null(pod_names_find(node->names, "/" ID));
}

TEST(a_missing_folder_is_a_problem_only_where_pods_run)
{
	struct node *node = *state;

	pod_names_take_folder(node->names, ENOENT);
	pod_names_find(node->names, "/docker/" ID);
	assert_null(pass(node, 5));
	assert_int_equal(node->problems.count, 0);
	pod_names_find(node->names, IN_POD "docker-" ID ".scope");
	assert_null(pass(node, 5));
	assert_contains(node->problems.list[0].message.text, "/links: No such file");
	pod_names_take_folder(node->names, 0);
	assert_null(pass(node, 1));
	assert_int_equal(node->problems.count, 0);
}

#define NODE_TEST(name) cmocka_unit_test_setup_teardown(name, node_create, node_destroy)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_workload_keeps_its_name_across_instances_and_runs),
		cmocka_unit_test(a_pods_owner_is_its_name_less_what_the_controller_added),
		cmocka_unit_test(a_container_is_found_under_every_runtime_and_driver),
		NODE_TEST(a_sandbox_and_a_monitor_belong_to_the_pod_but_to_no_container),
		NODE_TEST(a_cluster_within_a_pod_counts_for_that_pod),
		NODE_TEST(only_a_static_pod_loses_its_nodes_name),
		NODE_TEST(a_link_that_the_kubelet_cut_short_still_names_its_container),
		NODE_TEST(other_files_name_nothing),
		NODE_TEST(a_late_link_is_reported_once_for_each_gain),
		NODE_TEST(a_name_is_kept_while_it_is_listed_or_sampled),
		NODE_TEST(a_missing_folder_is_a_problem_only_where_pods_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
