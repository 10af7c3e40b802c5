"""Each export, read back by the tool that it is for."""
import csv
import html
import json
import os
import re
import resource

import pytest

from programs import complaint, execute, tool
from reports import value_of
from scenes import whole_share
from waiting import wait_for

CALLS = """
NAMED void leaf(int ms) { burn(ms); }
NAMED void often(void) { leaf(21); __asm__ volatile(""); }
NAMED void seldom(void) { leaf(SELDOM); __asm__ volatile(""); }
NAMED void odd(void) { burn(5); }
int main(void) {
    prctl(PR_SET_NAME, "=a\\"\\n;\\033<b>\\303");
    for (int i = 0; i < 20; i++) { often(); seldom(); odd(); }
}"""
ODD_NAME = b'+odd;(1) </script><img src=x onerror="document.title=1">\n\033[2J\303'


def record(host, program):
    host.ctl("record", "--name", program.name, "--", program)
    return host.query("stack", record=program.name)["rows"]


@pytest.fixture(scope="module")
def daemon(shared_host):
    host = shared_host
    host.start()
    for name, seldom in ("slow", 20), ("fast", 2):
        program = host.compile(name, CALLS, f"-DSELDOM={seldom}")
        execute("objcopy", "--redefine-sym", os.fsdecode(b"odd=" + ODD_NAME), program)
        # Stacks are cut until a new file's table is in, and a comparison would show that.
        wait_for("whole stacks", lambda: record(host, program),
                 lambda rows: whole_share(rows, "main") > 0.98)
    host.run(host.dir / "fast")
    host.settle()
    host.symbols = host.query("symbol")
    return host


def export(host, form, *words):
    path = host.dir / f"exported.{'html' if form == 'flamegraph' else form}"
    result = host.report("export", "--format", form, "-o", path, *words)
    assert result["bytes"] == path.stat().st_size
    return path


def test_pprof(daemon):
    def pprof(*words):
        return execute(tool("go"), "tool", "pprof", "-unit=ns", *words, path,
                       env={**os.environ, "HOME": str(daemon.dir)}).stdout

    path = export(daemon, "pprof")
    top = pprof("-top", "-nodefraction=0")
    assert f"of {daemon.symbols['total']['value']}ns total" in top and "File: fast" in top
    assert re.search(rf"^ *{value_of(daemon.symbols, symbol='leaf')}ns .* leaf$", top, re.M)
    assert "</script>" in top and "\033" not in top
    assert re.search(r"often \S*fast\.c:3", pprof("-top", "-lines"))
    raw = pprof("-raw")
    assert "comm:[=a" in raw and "pid:[" in raw
    assert daemon.query("object", object="fast")["rows"][0]["build_id"] in raw


def test_callgrind(daemon):
    def annotated(*words):
        text = execute(tool("callgrind_annotate"), "--threshold=100", *words, path).stdout
        return {name: int(value.replace(",", "")) for value, name in
                re.findall(r"^ *([\d,]+) \([ \d.]+%\) +(?:\S*:)?(.*?)(?: \[.*\])?$", text, re.M)}

    path = export(daemon, "callgrind")
    own, inclusive = annotated("--auto=no"), annotated("--auto=no", "--inclusive=yes")
    assert own["PROGRAM TOTALS"] == daemon.symbols["total"]["value"]
    assert own["leaf"] == value_of(daemon.symbols, symbol="leaf")
    assert inclusive["often"] > 3 * inclusive["seldom"] > 0
    assert annotated("--auto=yes")["NAMED void leaf(int ms) { burn(ms); }"] == own["leaf"]


def test_folded(daemon):
    text = daemon.ctl("export", "--format", "folded").stdout
    stacks = {stack: int(value) for stack, value in
              (line.rsplit(" ", 1) for line in text.splitlines())}
    assert len(stacks) == len(text.splitlines()) and "\033" not in text
    assert sum(stacks.values()) == daemon.symbols["total"]["value"]
    assert any(stack.endswith(";main;often;leaf") for stack in stacks)
    assert any(stack.split(";")[-1].startswith("+odd:(1) ") for stack in stacks)


def samples_in(script):
    """Reads what perf script prints: (comm, time, period, event, [(symbol, object)])."""
    assert script.startswith("# ========\n# captured on") and "\n# ========\n#\n" in script
    body = "".join(line for line in script.splitlines(True) if not line.startswith("#"))
    for block in filter(None, body.split("\n\n")):
        head, *frames = block.split("\n")
        comm, time, period, event = re.fullmatch(
            r"(\S.*?) +\d+ \[\d{3}\] +(\d+\.\d{6}): +(\d+) (\S+): ", head).groups()
        yield comm, float(time), int(period), event, [
            re.fullmatch(r"\t *[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \((.*)\)", frame).groups()
            for frame in frames]


def test_perf_script_has_the_shape_of_perfs_own(daemon):
    plain, data = daemon.burner("plain", 100, "-fno-omit-frame-pointer"), daemon.dir / "perf.data"
    execute(tool("perf"), "record", "-qNg", "--sample-cpu", "-e", "cpu-clock", "-o", data, plain)
    perfs = list(samples_in(execute("perf", "script", "--header", "-i", data).stdout))
    assert any(frames[0] == ("plain", str(plain)) for *_, frames in perfs if frames)

    ours = list(samples_in(export(daemon, "perf-script", "--record", "slow").read_text()))
    total = daemon.query("symbol", record="slow")["total"]
    assert (len(ours), sum(sample[2] for sample in ours)) == (total["samples"], total["value"])
    assert ours == sorted(ours, key=lambda sample: sample[1])
    assert ours[-1][1] - ours[0][1] > 0.8
    assert ["leaf", "seldom", "main"] in ([name for name, _ in frames[:3]] for *_, frames in ours)
    assert "--name fast" in daemon.ctl("export", "--format", "perf-script").stdout


def test_firefox_has_pids_and_no_frame_that_its_importer_drops(host):
    program = host.burner("hidden", 100).rename(host.dir / "with space")
    execute("objcopy", "--redefine-sym", "hidden=_ZN12_GLOBAL__N_16hiddenEv", program)
    host.start()
    host.ctl("record", "--name", "run", "--", program)
    [row] = host.query("process", record="run", symbol="*hidden*")["rows"]
    plain, script = (export(host, form).read_text() for form in ("perf-script", "firefox"))
    assert " (anonymous namespace)::hidden" in plain and " {anonymous namespace}::hidden" in script
    assert len(plain.splitlines()) == len(script.splitlines())
    assert set(re.findall(r"^\S.* (\d+)/(\d+) +\[\d+\] ", script, re.M)) == {(str(row["pid"]),) * 2}
    for frame in re.findall(r"^\t.*", script, re.M):
        assert re.fullmatch(r"\t *\w+ [^( ].* \(\S*\)", frame)


def test_csv(daemon):
    path = export(daemon, "csv")
    total = execute("sqlite3", ":memory:", f".import --csv {path} t", "SELECT sum(value) FROM t")
    assert int(total.stdout) == daemon.symbols["total"]["value"]
    rows = list(csv.DictReader(path.open(encoding="utf-8")))
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())
    assert ("'=a\"", "'+odd") in {(row["comm"][:4], row["symbol"][:5]) for row in rows}
    by_stack = daemon.ctl("export", "--format", "csv", "--by", "stack", "--limit", 1).stdout
    assert len(by_stack.splitlines()) == 2 and ";often;leaf" in by_stack


def test_jsonl(daemon):
    path = export(daemon, "jsonl")
    total = execute(tool("jq"), "-s", "map(.value) | add", path).stdout
    assert int(total) == daemon.symbols["total"]["value"]
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    assert {(row["event"], row["host"], row["cpu_model"]) for row in rows} == {
        ("cpu-clock", os.uname().nodename, daemon.report("events")["cpu"])}
    assert any((row["symbol"] or "").startswith(ODD_NAME[:-1].decode()) for row in rows)


def rendered(host, path, search="", script=""):
    """The page's boxes as (style, class, text) and the whole page, after its scripts have run."""
    with path.open("a") as page:
        page.write(f"<script>{script}</script>")
    dom = execute(tool("chromium"), "--headless", "--disable-gpu", "--disable-quic",
                  "--no-first-run", "--disable-background-networking", "--disable-sync",
                  "--disable-component-update", "--no-sandbox" if os.geteuid() == 0 else "",
                  f"--user-data-dir={host.dir}/chromium", "--dump-dom",
                  f"file://{path}#{search}").stdout
    graph = dom[dom.index('<div id="graph"'):dom.index('<script id="data"')]
    boxes = re.findall(r'<div class="(.*?)" style="(.*?)">([^<]*)</div>', graph)
    return {html.unescape(text): (kind, style) for kind, style, text in boxes}, dom


def test_flamegraph_searches_zooms_and_keeps_names_as_text(daemon):
    click = ("[...document.querySelectorAll('#graph div')]"
             ".findLast(box => box.textContent == 'main').click()")
    boxes, dom = rendered(daemon, export(daemon, "flamegraph"), "SELD", click)
    assert f"from {daemon.symbols['total']['samples']} samples" in dom
    assert boxes["seldom"][0] == "found" and boxes["often"][0] == ""
    assert boxes["all"][0] == "above" and "width: 100%" in boxes["main"][1]
    assert any("</script><img" in name for name in boxes)
    assert "<img" not in dom and "<title>cpu-clock" in dom


def test_flamegraph_of_a_change_is_coloured(daemon):
    def red_less_blue(name):
        red, _, blue = map(int, re.search(r"rgb\((\d+), (\d+), (\d+)", boxes[name][1]).groups())
        return red - blue

    boxes, dom = rendered(daemon, export(daemon, "flamegraph", "--base", "slow", "--target", "fast",
                                         "--per-run"))
    assert red_less_blue("seldom") < 0 and red_less_blue("often") == 0
    assert " a run, then " in dom


def test_flamegraph_of_a_shorter_run_shows_no_red(daemon):
    """Its unchanged parts have higher rates, unless the machine was busier."""
    page = export(daemon, "flamegraph", "--base", "slow", "--target", "fast")
    boxes, dom = rendered(daemon, page)
    heading = dom[dom.index("<header>"):dom.index("</header>")]
    red, green, blue = map(int, re.findall(r"\d+", boxes["often"][1].split("rgb")[1]))
    assert red - green < 20 and red >= blue, "it is neither yellow nor grey"
    lengths = [daemon.query("comm", record=name)["covered"] for name in ("slow", "fast")]
    if max(lengths) > 1.25 * min(lengths):
        assert re.search(r"in total, then .*: -\d+%.* a second, then .*rates mislead", heading,
                         re.S)


def test_flamegraph_holds_its_notes(daemon):
    page = export(daemon, "flamegraph", "--comm", "</script>typo").read_text()
    data = json.loads(re.search('type="application/json">(.*?)</script>', page)[1])
    assert any("matches --comm '</script>typo'" in note for note in data["notes"])


@pytest.mark.parametrize("words, cause", [
    ([], "format is missing"),
    (["--format", "ppof"], "did you mean 'pprof'"),
    (["--format", "folded", "--by", "comm"], "for csv and jsonl"),
    (["--format", "csv", "--base", "slow"], "only a flamegraph"),
    (["--format", "csv", "--since", "whenever"], "whenever"),
])
def test_a_refused_export_leaves_the_old_file(daemon, words, cause):
    path = daemon.dir / "kept"
    path.write_text("old")
    assert cause in complaint(daemon.ctl("export", "-o", path, *words, check=False), 2)
    assert path.read_text() == "old"


def test_a_failed_write_leaves_nothing_half_done(daemon):
    folder = daemon.dir / "small"
    folder.mkdir()
    done = daemon.ctl("export", "--format", "flamegraph", "-o", folder / "out", check=False,
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert "File too large" in complaint(done, 1) and not list(folder.iterdir())


def test_a_bad_name_stays_text_in_every_comparison_and_export(daemon):
    sides = "--base", "slow", "--target", "fast"
    for words in (["diff", *sides, "--by", "comm,symbol"], ["diff", *sides, "--by", "stack"],
                  ["diff", *sides, "--json"], ["record", "--by", "comm,symbol", "--", "./fast"],
                  *(["export", "--record", "fast", "--format", form] for form in
                    ("callgrind", "folded", "flamegraph", "perf-script", "csv", "jsonl"))):
        text = daemon.ctl(*words).stdout  # which has to be UTF-8
        assert "+odd" in text, words
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", text), words
        assert not any(line.startswith(("\\x1b[2J", "\\u001b[2J")) for line in text.splitlines())


@pytest.mark.parametrize("form", ["callgrind", "folded", "flamegraph", "csv", "jsonl"])
def test_another_user_exports_nothing_of_roots(daemon, form):
    assert "seldom" not in daemon.ctl("export", "--format", form, uid=4242).stdout
