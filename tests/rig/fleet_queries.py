"""The shipped queries, on made-up rows: a fleet has counters, and the tests' host may not."""
import time

from past import HOUR

KINDS = {"llc-miss": {"native": "MEM_LOAD_RETIRED.L3_MISS", "source": "hardware", "unit": "misses"},
         "mem-wait": {"native": "cpu-clock", "source": "estimate", "unit": "ns"},
         "cpu-clock": {"native": "cpu-clock", "source": "software", "unit": "ns"}}


def made_up(host, event, value, hours_ago=1, samples=10000, **members):
    start = int(time.time()) - hours_ago * HOUR
    return {"host": host, "cpu_model": "GenuineIntel-6-8F", "bucket": str(start * 10**9),
            "time": start, "event": event, **KINDS[event], "service": "web.service",
            "object": "/srv/web", "build_id": "aa", "symbol": "walk", "samples": samples,
            "value": value, **members}


def picked(rows, *members):
    return [tuple(row[member] for member in members) for row in rows]


class QueryCases:
    """Inherited once for each version of ClickHouse, where `cluster` is an empty one."""

    def test_top_functions_never_adds_unlike_measurements(self, cluster):
        rows = [made_up("web0", "llc-miss", 500), made_up("web1", "llc-miss", 300),
                made_up("web2", "llc-miss", 600, symbol="hash"),
                made_up("web2", "llc-miss", 10**6, symbol="hash", hours_ago=30),
                made_up("web2", "llc-miss", 10**6, symbol=None, other=True),
                made_up("old", "llc-miss", 70, cpu_model="GenuineIntel-6-55"),
                made_up("vm0", "mem-wait", 9000), made_up("vm0", "cpu-clock", 10**9),
                made_up("vm1", "mem-wait", 1000, cpu_model="AuthenticAMD-25-1")]
        cluster.insert(rows)
        cluster.insert(rows)
        top = cluster.ask("top_functions")
        assert picked(top, "source", "counted_on", "symbol", "total", "hosts") == [
            ("hardware", "GenuineIntel-6-55", "walk", 70, 1),
            ("hardware", "GenuineIntel-6-8F", "walk", 800, 2),
            ("hardware", "GenuineIntel-6-8F", "hash", 600, 1),
            ("estimate", "", "walk", 10000, 2)]

    def test_odd_hosts_are_neither_the_busy_nor_the_barely_sampled(self, cluster):
        def host(name, cpu_seconds, rate, samples=10000, **members):
            return [made_up(name, "cpu-clock", cpu_seconds * 10**9, **members),
                    made_up(name, "llc-miss", cpu_seconds * rate, samples=samples, **members)]

        cluster.insert([*host("web0", 100, 950), *host("web1", 100, 1000), *host("web2", 100, 1000),
                        *host("web3", 100, 1000), *host("busy", 3000, 1050),
                        *host("bad", 100, 3000),
                        *host("good", 100, 500), *host("few", 100, 2000, samples=4),
                        *host("other-cpu", 100, 9000, cpu_model="GenuineIntel-6-55"),
                        *host("other-job", 100, 9000, service="db.service"),
                        made_up("web0", "mem-wait", 10**11)])
        assert picked(cluster.ask("odd_hosts"), "host", "per_cpu_second", "ratio", "peers") == [
            ("bad", 3000, 3, 8), ("good", 500, 0.5, 8)]

    def test_build_change_compares_the_last_two_builds_by_cpu_time(self, cluster):
        def run(host, build_id, hours_ago, cpu_seconds, **rates):
            return [made_up(host, "cpu-clock", cpu_seconds * 10**9, hours_ago, build_id=build_id),
                    *(made_up(host, "llc-miss", rate * cpu_seconds, hours_ago, build_id=build_id,
                              symbol=symbol, samples=rate * cpu_seconds // 100)
                      for symbol, rate in rates.items())]

        cluster.insert([*run("web0", "ff", 90, 100, walk=7),
                        *run("web0", "cc", 50, 500, walk=1000, hash=400),
                        *run("web1", "cc", 1, 500, walk=1000, hash=400, gone=200),
                        *run("web0", "aa", 2, 100, walk=3000, hash=410),
                        made_up("web0", "cpu-clock", 10**9, object="/srv/unchanged"),
                        made_up("web0", "llc-miss", 10**9, object="/srv/unchanged")])
        rows = cluster.ask("build_change")
        assert set(picked(rows, "base_build", "target_build")) == {("cc", "aa")}
        rates = "base_per_cpu_second", "target_per_cpu_second"
        assert picked(rows, "symbol", *rates, "significant") == [
            ("walk", 1000, 3000, 1), ("gone", 100, 0, 1), ("hash", 400, 410, 0)]

    def test_build_change_pairs_builds_only_within_a_workloads_container(self, cluster):
        def run(workload, container, build_id, hours_ago, rate):
            where = {"service": f"cri-containerd:{container}{build_id}", "workload": workload,
                     "container": container, "build_id": build_id}
            return [made_up("node0", event, value, hours_ago, object=path, **where)
                    for path in ("/app/server", "/lib/libc.so.6", "[kernel]")
                    for event, value in (("cpu-clock", 100 * 10**9), ("llc-miss", 100 * rate))]

        cluster.insert([*run("shop/cart", "web", "aa", 9, 1000),
                        *run("mail/relay", "web", "bb", 5, 9000),
                        *run("shop/cart", "proxy", "cc", 3, 5000)])
        assert cluster.ask("build_change") == []
        cluster.insert(run("shop/cart", "web", "dd", 1, 3000))
        assert picked(cluster.ask("build_change"), "workload", "container", "base_build",
                      "target_build", "target_per_cpu_second", "significant") == [
            ("shop/cart", "web", "aa", "dd", 3000, 1)] * 3

    def test_odd_hosts_finds_peers_among_pods_and_among_rows_with_no_workload(self, cluster):
        def host(name, rate, **members):
            return [made_up(name, "cpu-clock", 100 * 10**9, **members),
                    made_up(name, "llc-miss", 100 * rate, **members)]

        for number, rate in enumerate([1000, 1000, 1000, 4000]):
            pod = {"service": f"cri-containerd:{number}", "workload": "shop/cart"}
            unit = {"workload": "web.service"} if number % 2 else {}
            cluster.insert([*host(f"node{number}", rate, **pod),
                            *host(f"web{number}", rate // 2 + 500, **unit)])
        assert picked(cluster.ask("odd_hosts"), "workload", "host", "ratio", "peers") == [
            ("shop/cart", "node3", 4, 4), ("web.service", "web3", 2.5, 4)]

    def test_waits_by_cause_add_up_to_the_waits_and_take_in_no_count(self, cluster):
        def waits(host, seconds, **by_cause):
            return made_up(host, "mem-wait", seconds * 10**9, workload="shop/cart",
                           causes=list(by_cause),
                           cause_values=[s * 10**9 for s in by_cause.values()])

        rows = [waits("node0", 50, capacity=30, tlb=5), waits("node1", 20, capacity=20),
                made_up("node0", "llc-miss", 10**12, workload="shop/cart"),
                *(made_up(host, "cpu-clock", 100 * 10**9, workload="shop/cart")
                  for host in ("node0", "node1", "without-mem-wait")),
                made_up("web0", "mem-wait", 10**9), made_up("web0", "cpu-clock", 10 * 10**9),
                made_up("web0", "mem-wait", 10**12, hours_ago=30)]
        cluster.insert(rows)
        cluster.insert(rows)
        assert picked(cluster.ask("waits_by_cause"), "workload", "cause", "estimated_seconds",
                      "share_of_cpu", "hosts") == [
            ("shop/cart", "capacity", 50, 0.25, 2), ("shop/cart", "unsure", 15, 0.075, 1),
            ("shop/cart", "tlb", 5, 0.025, 1), ("web.service", "unsure", 1, 0.1, 1)]
