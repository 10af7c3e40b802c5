"""`icache` and `order`, on programs whose layout is known, and with a real linker."""
import re
import shutil

import pytest

from host import Host
from programs import complaint, execute

SPIN = 'for (int i = 0; i < 20000; i++) __asm__ volatile("");'
HOT = 24


def scattered():
    """Each hot function starts a page, so that all of them share their cache sets."""
    functions = "".join(f"""
        extern "C" NAMED __attribute__((aligned(ALIGN))) void hot{i}() {{ {SPIN} }}
        extern "C" NAMED void idle{i}() {{ {SPIN} }}""" for i in range(HOT))
    calls = "".join(f"hot{i}();" for i in range(HOT))
    return functions + f"""
        namespace deep {{ NAMED void mixed(int rare) {{
            if (rare) __asm__ volatile(".rept 2000; nop; .endr");
            {SPIN}
        }} }}
        int main(int argc, char **) {{ WHILE_CPU_MS(1200) {{ {calls} deep::mixed(argc > 1); }} }}"""


@pytest.fixture(scope="module")
def host(shared_host):
    host = shared_host
    host.start(rate=1999)
    host.run(host.compile("scattered", scattered(), "-DALIGN=4096", compiler="g++"))
    host.run(host.burner("other", 100))
    host.settle()
    return host


def test_the_footprint_of_the_busiest_program(host):
    report = host.report("icache", "--user", "--limit", 0)
    assert (report["comm"], report["basis"]) == ("scattered", "execution")
    most, nearly_all = report["footprint"]
    assert 0.6 * HOT <= most["lines"] <= HOT + 12
    assert most["min_bytes"] <= most["bytes"] == most["lines"] * report["l1i"]["line_size"]
    assert most["min_bytes"] <= nearly_all["min_bytes"] <= (HOT + 12) * report["l1i"]["line_size"]
    if report["page_size"] == 4096:
        assert most["pages"] >= 0.8 * HOT and nearly_all["min_pages"] >= HOT - 1
    if most["crowded_lines"] is not None:
        assert most["crowded_lines"] >= 0.8 * HOT
    assert {f"hot{i}" for i in range(HOT)} <= {row["symbol"] for row in report["rows"]}
    [mixed] = report["split_candidates"]
    assert mixed["symbol"] == "deep::mixed" and mixed["hot_bytes"] <= 128 < 2000 < mixed["size"]


def test_icache_says_which_samples_it_used(host):
    text = host.ctl("icache").stdout
    assert "execution samples (cpu-clock), as there are none of l1i-miss" in text
    assert "busiest program, scattered" in text and "gain from splitting" in text
    assert re.search(r"^ +90% +\d+ ", text, re.M)
    assert host.report("icache", "--comm", "other", "--user")["footprint"][0]["lines"] <= 2
    assert host.report("icache", "--comm", "absent")["footprint"] == []


def wide(turns):
    """264 functions of 2 KiB, all of which runs. Each first spins for so many turns."""
    functions = "".join(f"NAMED __attribute__((aligned(2048))) void part{i}(void) {{ BODY }}\n"
                        for i in range(264))
    calls = "".join(f"part{i}();" for i in range(264))
    return f"""
        #ifdef __x86_64__
        #define STEPS ".rept 670; add %0, %0; .endr"
        #else
        #define STEPS ".rept 500; add %0, %0, %0; .endr"
        #endif
        #define BODY long x = 1; \\
            for (int i = 0; i < {turns}; i++) __asm__ volatile(""); \\
            __asm__ volatile(STEPS : "+r"(x));
        {functions}
        int main(int argc, char **argv)
        {{
            WHILE_CPU_MS(atoi(argv[1])) for (int i = 0; i < {1 if turns else 20}; i++) {{ {calls} }}
        }}"""


def recorded_footprint(host, program, ms, rate):
    """The level that holds 99%, and the report as text."""
    host.ctl("record", "-e", "cpu-clock", "--rate", rate, "--", program, ms)
    words = "--record", "last", "--object", program
    report = host.report("icache", *words)
    if not 0 < (report["l1i"]["size"] or 0) <= 64 << 10:
        pytest.skip("this CPU's L1i is large, or of unknown size")
    text = host.ctl("icache", *words).stdout
    print(text)
    return report["footprint"][1], text


def test_much_code_with_few_samples_is_bounded_and_with_many_is_estimated(host):
    program = host.compile("wide", wide(0))
    few, text = recorded_footprint(host, program, 320, 997)
    assert (few["lines"], few["bytes"], few["crowded_lines"]) == (None, None, None)
    assert few["fits"] is not True and 12 << 10 < few["min_bytes"] <= 528 << 10
    assert re.search(r"^ +99% +- +>=", text, re.M) and "Too few samples" in text
    many, text = recorded_footprint(host, program, 5000, 9973)
    assert many["fits"] is False and "does not fit" in text
    assert 256 << 10 < many["min_bytes"] <= many["bytes"] <= many["function_bytes"] <= 530 << 10


def test_why_names_code_that_does_not_fit_as_pressure_and_not_as_time():
    with Host() as own:
        own.start(events="cpu-clock,mem-wait", rate=4999)
        own.run(own.compile("wide", wide(0)), 1500)
        own.run(own.burner("small", 300))
        own.settle()
        if not 0 < (own.report("icache")["l1i"]["size"] or 0) <= 64 << 10:
            pytest.skip("this CPU's L1i is large, or of unknown size")
        (pressure,) = own.report("why", "--user")["pressure"]
        assert pressure["comm"] == "wide" and 64 << 10 < pressure["bytes"] < 700 << 10
        assert "not a measured wait" in " ".join(own.ctl("why", "--user").stdout.split())


def test_code_that_runs_between_the_sampled_instructions_is_not_said_to_fit(host):
    level, text = recorded_footprint(host, host.compile("slow", wide(500000)), 1000, 9973)
    assert level["fits"] is None and level["function_bytes"] > 480 << 10
    assert re.search(r"^ +99% .* >=\d+\.\d%", text, re.M) and "their functions take" in text


def test_small_code_is_said_to_fit(host):
    level, text = recorded_footprint(host, host.burner("small", 400), 0, 4999)
    assert level["fits"] is True and "small enough to fit" in text


def test_another_events_footprint_is_not_passed_off_as_the_hot_code(host):
    host.ctl("record", "-e", "page-faults/period=1/", "--", host.dir / "other")
    report = host.report("icache", "--record", "last", "--event", "page-faults")
    assert report["basis"] == "other" and not any(level["fits"] for level in report["footprint"])
    assert any("only the code in which page-faults" in note for note in report["notes"])


@pytest.mark.skipif(not shutil.which("ld.lld"), reason="lld is not installed")
def test_a_linker_takes_the_order(host):
    done = host.ctl("order")
    names = done.stdout.split()
    assert "execution samples" in done.stderr and "scattered" in done.stderr
    assert {"_ZN4deep5mixedEi", *(f"hot{i}" for i in range(HOT))} <= set(names)
    assert len(set(names)) == len(names) and not any("idle" in name for name in names)
    (host.dir / "order").write_text(done.stdout)
    ordered = host.compile("ordered", scattered(), "-DALIGN=16", "-ffunction-sections",
                           "-fuse-ld=lld", f"-Wl,--symbol-ordering-file={host.dir}/order",
                           compiler="g++")
    linked = [line.split()[-1] for line in execute("nm", "-n", ordered).stdout.splitlines()]
    assert [name for name in linked if "hot" in name] == [name for name in names if "hot" in name]
    assert linked.index("idle0") > linked.index("hot23")


def test_callees_follow_their_callers(host):
    def function(name, turns, then=""):
        return (f"NAMED void {name}(void) {{ for (int i = 0; i < {turns}00000; i++) "
                f'__asm__ volatile(""); {then} __asm__ volatile(""); }}\n')

    # By samples alone the order would be leaf_a, leaf_b, top_b, top_a. The leaves call getpid() so
    # that they have frames.
    program = host.compile("chains", function("leaf_a", 9, "getpid();") +
                           function("leaf_b", 6, "getpid();") +
                           function("top_a", 1, "leaf_a();") + function("top_b", 2, "leaf_b();") +
                           "int main(void) { WHILE_CPU_MS(400) { top_a(); top_b(); } }",
                           "-fno-omit-frame-pointer", "-fno-shrink-wrap")
    host.run(program)
    host.settle()
    report = host.report("order", "--object", program)
    names = " ".join(row["linkage_name"] for row in report["rows"])
    assert "top_a leaf_a" in names and "top_b leaf_b" in names and report["calls"] >= 4
    assert len(host.ctl("order", "--object", program, "--limit", 2).stdout.split()) == 2


def test_an_order_is_for_the_kernel_only_when_asked(host):
    pid = host.run(host.compile("reader", """
        #include <fcntl.h>
        int main(void)
        {
            static char buffer[1 << 20];
            int random = open("/dev/urandom", O_RDONLY);
            burn(30);
            WHILE_CPU_MS(150) read(random, buffer, sizeof(buffer));
        }"""))
    host.settle()
    assert host.report("order", "--pid", pid)["object"] == str(host.dir / "reader")
    assert host.report("order", "--pid", pid, "--kernel")["object"] == "[kernel]"


def test_an_empty_order_fails_rather_than_feed_a_linker_nothing(host):
    done = host.ctl("order", "--object", "absent", check=False)
    assert "matches --object" in complaint(done, 1) and not done.stdout
    assert host.report("order", uid=4321)["rows"] == []
