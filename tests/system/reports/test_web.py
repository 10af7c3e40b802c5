"""`cachectl web` in a real browser, against the real daemon. The last tests stop things."""
import json
import re
import signal
import socket
import time
import urllib.parse
from types import SimpleNamespace

import pytest

from browser import Browser, Site
from planted_waits import ATOMIC, Planter
from pods import Node
from programs import CACHECTL, complaint, execute
from waiting import PATIENCE, wait_for

EVENTS = "page-faults/period=1/,cpu-clock,mem-wait"
USER = 61001
HOSTILE = "</script><img src=x onerror=alert(1)>"

# Real sharing needs two idle cores, so this program's waits are planted.
COUNTERS = """
struct stats { long hits, misses; char flag; long limit; char gap[224]; long spare; };
NAMED void hit(struct stats *s) { __atomic_add_fetch(&s->hits, 1, __ATOMIC_SEQ_CST); }
NAMED void miss(struct stats *s) { __atomic_add_fetch(&s->misses, 1, __ATOMIC_SEQ_CST); }
static void *page(void) { return mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
NAMED void poke(char *byte) { *byte = 1; }
int main(void) { hit(page()), miss(page()), poke(page()); }
"""
SHOP = f"""
#define NODES (1 << 21)
struct node {{ struct node *next; char rest[56]; }};
NAMED struct node *chase(struct node *at)
{{
    WHILE_CPU_MS(40)
        for (int i = 0; i < 20000; i++)
            at = at->next; // {HOSTILE}
    return at;
}}
NAMED void compute(void) {{ burn(15); }}
NAMED void odd(void) {{ burn(10); }}
int main(void)
{{
    struct node *all = calloc(NODES, sizeof(*all));
    for (unsigned i = 0; i < NODES; i++)
        all[i].next = &all[(i * 1664525 + 1013904223) % NODES];
    for (;; usleep(100000))
        compute(), odd(), all = chase(all);
}}
"""
SCRIPT = "def tally():\n    while True:\n        total = sum(range(50))\n\ntally()\n"


def plant(host, change):
    """False sharing now; and before that, 40 minutes with worse locality from `change` on."""
    pid = host.run(host.compile("counters", COUNTERS), cgroup="counters.service")
    host.settle()
    waits = Planter(host, pid)
    waits.wait("hit", 800, "false-sharing", "other-core", use=ATOMIC, latency_ns=120,
               sharers=[("rx", "hit", ATOMIC, 0), ("<b>tx", "miss", ATOMIC, 8)])
    waits.wait("miss", 200)
    waits.cpu_time("hit", 1000)
    assert host.stop() == 0
    waits.plant()
    for start in range(change - 1200, change + 1200, 60):
        waits.add_minute(start, "hit", cpu_ms=30000, wait_ms=3000 if start < change else 24000)


def await_samples(host, more_than, **filters):
    wait_for(f"samples of {filters}", lambda: host.call("query", by="symbol", **filters)["total"],
             lambda total: total["samples"] > more_than)


@pytest.fixture(scope="module")
def scene(shared_host):
    host = shared_host
    shop = host.compile("shop", SHOP)
    execute("objcopy", f"--redefine-sym=odd={HOSTILE.replace('=', ':')}", shop)
    (host.dir / "tally.py").write_text(SCRIPT)
    start = int(time.time())
    host.start(events=EVENTS)
    # A search also reads what follows its range, and must not reach what is really sampled.
    change = start // 300 * 300 - 4800
    plant(host, change)
    node = Node(host)
    host.start(*node.options, events=EVENTS)
    host.call("mark", name=HOSTILE)
    host.run(host.burner("reindex", 60), cgroup=node.container("shop", "search-0", "main").cgroup)
    running = host.spawn(shop, cgroup="shop.service")
    python = host.spawn("/usr/bin/python3", host.dir / "tally.py", uid=USER, cgroup="<i>.service")
    await_samples(host, 50, symbol="tally", event="cpu-clock")
    python.kill()
    # Until its tables are in, a function's samples would be split between two frames.
    host.query_until(lambda report: any(not row["truncated"] for row in report["rows"]), "stack",
                     symbol="chase", event="cpu-clock")
    middle = int(time.time())
    # How much of it waits depends on the CPU, so the tests need only that some does.
    await_samples(host, 0, symbol="chase", event="mem-wait", since=f"@{middle}")
    await_samples(host, 100, symbol="chase", event="cpu-clock", since=f"@{middle}")
    running.kill()
    running.wait()
    host.settle()
    with Site(host.cachectl()) as site:
        yield SimpleNamespace(host=host, site=site, start=start, middle=middle, change=change,
                              end=int(time.time()) + 1)


@pytest.fixture(scope="module")
def chromium(scene):
    with Browser(scene.host.dir) as browser:
        browser.open(scene.site.url)
        yield browser


@pytest.fixture
def page(scene, chromium):
    """Whatever a test does, the page logs no error and asks for nothing from anywhere else."""
    def visit(**state):
        state = {"since": f"@{scene.start}", "until": f"@{scene.end}", **state}
        chromium.move(f"{scene.site.origin}/?{urllib.parse.urlencode(state)}")

    chromium.visit = visit
    chromium.requests()
    yield chromium
    assert chromium.errors() == []
    assert [url for url in chromium.requests()
            if not url.startswith(("http://127.0.0.1:", "data:", "file:", "blob:"))] == []
    assert chromium.texts("img, body script, td i:not(.swatch)") == []


def shade(page, name, panel=".flame"):
    return page.run("return [...document.querySelectorAll(arguments[1])].find(frame => "
                    "frame.textContent === arguments[0]).className.match(/heat-(\\w+)/)[1]",
                    name, f"{panel} .frame")


def test_from_a_workload_to_a_pods_profile(page):
    page.visit(view="workloads", rank="cpu")
    assert {"shop.service", "shop/search"} <= set(page.texts(".workloads td a"))
    page.click(".workloads a", "shop/search")
    assert page.texts(".pods td a") == ["shop/search-0", "main"]
    page.click(".pods a", "main")
    assert page.state()["pod"] == "shop/search-0/main"
    frames = page.texts(".flame .frame")
    assert "reindex" in frames and "chase" not in frames


def test_reports_need_the_token(scene):
    site = scene.site
    for wrong in "", "Bearer ", f"Bearer {site.token[:-1]}", f"Bearer {site.token}0", site.token:
        assert site.fetch("/api/status", "{}", Authorization=wrong).status == 401
    page = site.fetch("/", Authorization="")
    assert page.status == 200 and site.token not in page.text
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    assert site.report("status")["sees"] == "all"


def test_the_host_must_be_loopback_with_any_port(scene):
    for host in "localhost:9", "127.0.0.1", "[::1]:8080", "LOCALHOST":
        assert scene.site.fetch("/api/status", "{}", Host=host).status == 200
    for host in "", "shop.test", "localhost.shop.test", "127.0.0.1.shop.test:80", "localhost:1@a":
        assert scene.site.fetch("/api/status", "{}", Host=host).status == 403
        assert scene.site.fetch("/", Host=host).status == 403


def test_only_well_formed_reports_are_passed_on(scene):
    site = scene.site
    for method in "pause", "mark", "record", "stat", "export", "":
        assert site.fetch(f"/api/{method}", '{"for": 60}').status == 404
    for body in "", "[]", "{", "null":
        assert site.fetch("/api/query", body).status == 400
    assert site.fetch("/api/query").status == 405
    assert site.fetch("/api/query", "", **{"Content-Length": "70000"}).status == 413
    assert site.fetch("/../local.mk").status == 404
    refusal = site.fetch("/api/query", json.dumps({"by": "x" * 40000}))
    assert refusal.status == 422 and "key" in refusal.text


def test_slow_reports_hold_up_no_other_are_bounded_and_end_with_their_requests(tmp_path):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(tmp_path / "s"))
        daemon.listen()
        daemon.settimeout(PATIENCE)

        def take_request():
            with daemon.accept()[0] as connection:
                connection.settimeout(PATIENCE)
                stream = connection.makefile("rw")
            stream.readline()
            return stream

        with Site([CACHECTL, "--socket", tmp_path / "s"]) as site:
            take_request().close()
            slow, slow_end = site.send("/api/query", "{}"), take_request()
            quick = site.send("/api/status", "{}")
            with take_request() as quick_end:
                quick_end.write('{"jsonrpc": "2.0", "id": 1, "result": {"rate": 7}}\n')
            assert json.load(quick.getresponse())["rate"] == 7
            slow.close()
            assert slow_end.read() == ""
            unanswered = [(site.send("/api/query", "{}"), take_request()) for _ in range(32)]
            assert site.fetch("/api/query", "{}").status == 503
            idle = [socket.create_connection(("127.0.0.1", site.port), PATIENCE) for _ in range(40)]
            assert site.fetch("/").status == 200 and idle[0].recv(1) == b""
            site.stop(signal.SIGINT)
            assert [end.read() for _, end in unanswered] == [""] * 32


def test_bad_options_are_explained(scene):
    ctl = scene.host.ctl
    assert "give another --port" in complaint(ctl("web", "--port", scene.site.port, check=False), 1)
    assert "at most 65535" in complaint(ctl("web", "--port", 65536, check=False), 2)
    assert "no daemon" in complaint(
        execute(CACHECTL, "web", "--socket", scene.host.dir / "none", check=False), 1)


def test_the_timeline_shows_workloads_marks_and_gaps(page, scene):
    page.visit(since=f"@{2 * scene.start - scene.end}")
    assert {"shop.service", "counters.service", "<i>.service"} <= set(page.texts(".legend a"))
    assert 500 < page.run("return document.querySelector('.plot svg').getBBox().height") <= 1000
    assert "not sampled" in page.text(".gap") and "estimate" in page.text(".timeline footer")
    assert HOSTILE in page.run("return [...document.querySelectorAll('.pin span')]"
                               ".map(pin => pin.title).join()")
    page.mouse("Moved", page.box(".plot"), 0.01)
    page.expect(".tooltip", "Not sampled")
    page.click(".legend a", "shop.service")
    assert page.state()["workload"] == "shop.service"
    assert page.texts(".legend a") == ["shop.service"]


def test_a_change_is_flagged_and_leads_to_its_comparison(page, scene):
    page.visit(since=f"@{scene.change - 1200}", until=f"@{scene.change + 1200}")
    assert re.search(r"counters.service\s+hit in counters\s+worse locality(?s:.*)"
                     r"Waiting \(estimate\) 0.05 CPUs → 0.4 CPUs \+700%", page.text(".change"))
    flag, plot = page.box(".plot .flag"), page.box(".plot")
    assert abs((flag["x"] + flag["width"] / 2 - plot["x"]) / plot["width"] - 0.5) < 0.02
    page.click(".plot .flag")
    assert re.search(r"\+700%\t50.0 ms → 400 ms.*hit", page.text(".differences"))
    assert (shade(page, "hit", ".base"), shade(page, "hit", ".target")) == ("1", "5")
    page.visit(view="compare", base=f"{scene.change - 1200}..{scene.change}",
               select=f"{scene.change}..{scene.change + 60}")
    assert page.texts(".summary .rose") == ["+700%"]
    assert page.texts(".summary .fell") == ["-60%", "-95%"]


def test_a_drag_leads_to_the_line_and_back_retraces_it(page, scene):
    page.visit(since=f"@{scene.middle}", workload="shop.service", user="true")
    page.drag(0.999, 0.001)
    start, end = map(float, page.state()["select"].split(".."))
    assert start <= scene.middle + 1 and end >= scene.end - 2
    tree = scene.site.report("query", calltree=True, event="cpu-clock", workload="shop.service",
                             user=True, since=f"@{start}", until=f"@{end}", limit=0)
    for name in "chase", "compute":
        cpu = max(row["value"] for row in tree["rows"] if row["symbol"] == name)
        assert page.box(".frame", name)["width"] / page.box(".frame", "all")["width"] == (
            pytest.approx(cpu / tree["total"]["value"], abs=0.01))
    assert HOSTILE.replace("=", ":") in page.texts(".frame")
    assert re.search(r"about .* of waiting(?s:.*)chase in shop, at shop.c:8", page.text(".wait"))
    page.click(".why a", "shop.c:8")
    assert f"at = at->next; // {HOSTILE}" in page.text(".source .chosen-line")
    assert "hot load" in page.text(".instructions .chosen-line")
    page.driver.refresh()
    page.expect(".source h2", "chase")
    assert "token" not in page.driver.current_url
    page.driver.back()
    page.expect(".frames", "compute")
    page.click(".frame", "chase", clicks=2)
    page.expect(".source h2", "chase")
    page.driver.execute_script("history.go(-3)")
    page.expect(".panel.changes h2", "What changed")
    assert "select" not in page.state()


def test_the_keyboard_leads_there_too(page, scene):
    page.visit(since=f"@{scene.middle}", user="true")
    page.press("/", "shop.service", "ENTER")
    assert page.texts(".chips .name") == ["workload: shop.service", "user mode"]
    page.tab_to(".plot")
    page.press("HOME")
    page.press("END", shift=True)
    page.press("ENTER")
    assert page.state()["view"] == "profile"
    page.tab_to(".frames")
    wait_for("Down to reach chase", lambda: page.press("DOWN") or page.text(".detail b") == "chase")
    assert re.match(r"chase\s+in shop .* waiting", page.text(".detail"))
    page.press("ENTER")
    assert page.state()["zoom"] and "compute" not in page.texts(".frame")
    page.press("s")
    assert page.text(".source h2") == "chase"


def test_keys_move_the_range_and_pick_a_base(page, scene):
    at = scene.change
    page.visit(since=f"@{at - 600}", until=f"@{at + 600}")
    page.run("document.querySelector('.plot').focus()")
    for key, since, until in ("+", -300, 300), ("[", -600, 0), ("-", -900, 300), ("]", -300, 900):
        page.press(key)
        assert page.state() == {"since": f"@{at + since}", "until": f"@{at + until}"}
    page.press("HOME", "b")
    assert page.state()["base"].startswith(f"{at - 300}..") and page.state()["view"] == "compare"
    page.click("button", "Live")
    assert page.state()["since"] == "1200s" and "until" not in page.state()


def test_a_struct_is_drawn_with_its_contended_line(page):
    page.visit(view="profile", comm="counters")
    assert re.search(r"false-sharing\s+about 800 ms(?s:.*)<b>tx writes misses at byte 8",
                     page.text(".wait"))
    page.click(".why a", "struct stats")
    first = ".cache-lines:first-child"
    assert [text.split() for text in page.texts(f"{first} .field.contended")] == [
        ["hits", "80.0%"], ["misses", "20.0%"]]
    assert re.fullmatch(r"\s*Line 0\s+contended\s+Line 3\s+at 192\s+Line 4\s+at 256",
                        page.text(f"{first} .label"))
    line, field = page.box(".bytes"), page.box(".field", "limit")
    assert round(64 * (field["x"] - line["x"]) / line["width"]) == 24
    assert round(64 * field["width"] / line["width"]) == 8
    hole = page.box(".hole")
    assert round(64 * (hole["x"] - line["x"]) / line["width"]) == 17
    assert round(64 * hole["width"] / line["width"]) == 7
    assert "Suggested order" in page.text(".lines h3")


def test_the_list_of_types_has_only_sampled_ones_and_scalars_are_no_links(page):
    page.visit(view="struct", comm="counters")
    assert page.texts(".list td.text") == ["struct stats"]
    page.visit(view="struct", comm="counters", event="page-faults")
    assert {"char", "[unknown]"} <= set(page.texts(".list td.text"))
    assert "struct stats" in page.texts(".list a") and "char" not in page.texts(".list a")


def test_python_has_lines_and_no_instructions(page):
    page.visit(view="code")
    page.click("button", "By CPU time")
    page.click(".list a", "tally")
    assert "total = sum(range(50))" in page.texts(".source .code")
    assert "no instructions" in page.text(".source") and page.texts(".instructions") == []


def test_ranges_of_two_lengths_compare_by_rate_and_total(page, scene):
    page.visit(view="compare", comm="shop", select=f"{scene.middle}..{scene.end}")
    page.drag(0.001, 0.999, shift=True)
    assert page.state()["base"]
    page.visit(view="compare", base=f"{scene.change}..{scene.end}", comm="shop",
               select=f"{scene.start}..{scene.end}")
    summary = page.text(".summary")
    assert summary.count("a second, then") == 2 and "Waiting (estimate)" in summary
    assert len(re.findall(r"^(.+) in total, then \1:", summary, re.M)) == 2
    assert "chase" in page.texts(".differences a") and "In all" in page.texts(".differences th")
    page.click(".differences button", "By CPU time")
    assert "compute" in page.texts(".differences a")
    assert "chase" in page.texts(".base .frame") and "chase" in page.texts(".target .frame")
    page.click(".button", "A day before")
    assert "base" in page.text(".summary .failed") and "Nothing was sampled" in page.text(".base")


def test_a_count_colours_the_flame_graph_in_place_of_waiting(page, scene):
    page.visit(view="profile", comm="shop", event="page-faults")
    assert "Colour: page-faults" in page.text(".key") and shade(page, "chase") == "0"


@pytest.mark.parametrize("state, shown", [
    ({"view": "profile"}, ".frames, .wait"), ({"view": "code", "fn": "chase"}, ".listing")])
def test_a_saved_view_needs_no_server(page, scene, state, shown):
    page.visit(since=f"@{scene.middle}", comm="shop", **state)
    before = page.text(f"{shown}, .legend")
    page.click("button", "Save")
    file = page.downloaded(f"*{state['view']}*.html", b"</noscript>\n")
    assert scene.site.token not in file.read_text()
    page.open(file.as_uri())
    assert page.text(f"{shown}, .legend") == before and "onerror" in before
    assert f"A saved view. It is of {socket.gethostname()}," in page.text(".banner")
    assert page.texts("a[href]") == []
    assert {url.partition(":")[0] for url in page.requests(by="file:")} - {"data"} == {"file"}
    if state["view"] == "profile":
        page.click("[type=search]")
        page.press("chase")
        assert "% match" in page.text(".flame header") and "compute" in page.texts(".faded")
        page.click(".frame", "chase")
        assert "compute" not in page.texts(".frame")


def test_both_themes_fit_a_laptop(page):
    page.visit(view="profile")
    background = "return getComputedStyle(document.body).backgroundColor"
    light = page.run(background)
    page.prefer("dark")
    assert page.run(background) != light
    page.click("button", "Theme")
    assert page.run(background) == light
    assert page.run("const {scrollWidth, scrollHeight} = document.documentElement;"
                    "return [scrollWidth, scrollHeight]") == [1366, 768]


def test_typed_times_are_in_the_browsers_zone(page):
    page.command("Emulation.setTimezoneOverride", timezoneId="Asia/Kolkata")
    page.visit(since="", until="")
    page.click("[name=since]")
    page.press("2021-03-01 05:30", "TAB", "2021-03-01 06:00", "ENTER")
    assert page.state() == {"since": "@1614556800", "until": "@1614558600"}
    assert page.text(".timeline .caption") == "2021-03-01 05:30 to 06:00 UTC+05:30"
    page.command("Emulation.setTimezoneOverride", timezoneId="")


def test_no_data_and_bad_input_are_told_apart(page, scene):
    page.visit(view="profile", since=f"@{scene.start - 14400}", until=f"@{scene.start - 10800}")
    assert "Nothing was sampled" in page.text(".flame") and page.texts(".frame, .plot") == []
    page.click(".tab", "Changes")
    assert "too little here to search" in page.text(".panel.changes")
    page.visit(since=f"@{scene.change - 1200}", until=f"@{scene.change - 300}")
    assert "No change was found" in page.text(".panel.changes")
    page.visit(view="profile", comm="absent")
    assert "No samples here" in page.text(".flame")
    page.visit(view="nonsense", since="teatime", select="x..y")
    assert "teatime" in page.text(".timeline .failed")


def test_another_user_sees_only_their_own_and_needs_their_own_token(page, scene):
    with Site(scene.host.cachectl(USER), "--since", "1h", uid=USER, cwd="/") as site:
        page.open(site.origin)
        assert "lacks the token" in page.text(".banner") and page.texts(".plot") == []
        page.open(site.url)
        assert page.texts(".legend a") == ["<i>.service"] and page.state()["since"]
        assert "only your own" in page.text(".timeline")
    page.click("button", "Refresh")
    page.expect(".banner", "cachectl web is not answering")


def test_it_is_live_and_outlasts_the_daemon(page, scene):
    host = scene.host
    page.visit(until="", view="profile", workload="late.service")
    assert host.stop() == 0
    page.expect(".banner", "The daemon is not answering. What is shown is from")
    host.start("--stacks", "off")
    host.run(host.burner("late", 300), cgroup="late.service")
    page.expect(".legend", "late.service")
    page.expect(".banner.bad", "^$")
    host.settle()
    page.visit(until="", since=f"@{host.call('status')['started'] + 0.001}", view="profile")
    page.open(page.driver.current_url)  # or the status could still be the first daemon's
    assert "late" in page.texts(".frame") and "no call stacks" in page.text(".flame")
    assert "No colour" in page.text(".key") and "mem-wait" in page.text(".why")
