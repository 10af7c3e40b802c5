"""`export --format bolt`, read by the real llvm-bolt, with cachegrind to judge what it makes."""
import re

import pytest

from programs import complaint, execute, find_tool, tool

SPIN = 'for (int i = 0; i < 300; i++) __asm__ volatile("");'
GROUPS = 20
# Each starts a page, so that all of them share their cache sets.
HOT = "NAMED __attribute__((aligned(4096)))"
BOLT_OPTIONS = "-reorder-blocks=ext-tsp", "-reorder-functions=hfsort", "-split-functions"


def first_half():
    """Its statics never run, and have the names of those in the other half that do."""
    return "".join(f"""extern "C" {{ __attribute__((used)) static void twin{i}() {{ puts(""); }} }}
                    """ for i in range(GROUPS))


def second_half():
    functions = "".join(f"""
        extern "C" {{ {HOT} static void twin{i}() {{ {SPIN} }} {HOT} void plain{i}() {{ {SPIN} }} }}
        namespace {{ {HOT} void hidden{i}(int) {{ {SPIN} }} }}""" for i in range(GROUPS))
    calls = "".join(f"twin{i}(); plain{i}(); hidden{i}(0); weak<{i}>();" for i in range(GROUPS))
    return f"""
        template <int N> {HOT} void weak() {{ {SPIN} }}
        {functions}
        {HOT} static void odd() __asm__("\\"odd name\\"");
        static void odd() {{ {SPIN} }}
        NAMED __attribute__((cold)) void rare() {{ __asm__ volatile(""); }}
        extern "C" NAMED void parted(int often)
        {{
            {SPIN}
            if (often) {{ rare(); {SPIN} rare(); }}
        }}
        int main(int, char **argv)
        {{
            for (long n = atol(argv[1]); n; n--) {{ {calls} odd(); parted(1); }}
            puts("done");
        }}"""


@pytest.fixture(scope="module")
def host(shared_host):
    host = shared_host
    host.start(rate=4999)
    first = host.compile("first.o", first_half(), "-c", compiler="g++")
    second = host.compile("second.o", second_half(), "-c", compiler="g++")
    execute("g++", first, second, "-Wl,--emit-relocs", "-o", host.dir / "app")
    host.run(host.dir / "app", 80000)
    host.settle()
    return host


def places(text):
    """The count at each function and offset."""
    head, *lines = text.splitlines()
    assert head == "no_lbr cpu-clock"
    found = [re.fullmatch(r"1 ((?:[^ \\]|\\.)+) ([0-9a-f]+) (\d+)", line) for line in lines]
    return {(line[1], int(line[2], 16)): int(line[3]) for line in found}


def names(text):
    return {name for name, _ in places(text)}


def refusal(host, *words, **options):
    done = host.ctl("export", "--format", "bolt", *words, check=False, **options)
    assert not done.stdout
    return complaint(done)


def test_functions_have_the_names_that_bolt_gives_them(host):
    text = host.ctl("export", "--format", "bolt", "--comm", "app").stdout
    assert {"plain3", "twin3/2", "_ZN12_GLOBAL__N_17hidden3Ei/1", "_Z4weakILi3EEvv",
            r"odd\ name/1"} <= names(text)
    if " parted.cold\n" in execute("nm", host.dir / "app").stdout:
        assert "parted.cold/1" in names(text)
    assert "twin3/1" not in names(text)
    assert all(offset < 64 for name, offset in places(text) if name.startswith(("twin", "plain")))
    total = host.query("object", object=host.dir / "app")["total"]["samples"]
    assert sum(places(text).values()) == pytest.approx(total, rel=0.01)


def test_the_bolted_program_misses_far_less(host):
    def misses(program):
        done = execute(valgrind, "--tool=cachegrind", "--cache-sim=yes", "--I1=32768,8,64",
                       "--cachegrind-out-file=/dev/null", program, 1000)
        assert done.stdout == "done\n"
        return int(re.search(r"I1 +misses: +([\d,]+)", done.stderr)[1].replace(",", ""))

    bolt, valgrind = find_tool("llvm-bolt") or tool("llvm-bolt-19"), tool("valgrind")
    app, data, bolted = host.dir / "app", host.dir / "app.fdata", host.dir / "app.bolt"
    report = host.report("export", "--format", "bolt", "--comm", "app", "-o", data)
    assert report["object"] == str(app)
    said = execute(bolt, app, "-data", data, "-o", bolted, *BOLT_OPTIONS).stdout
    profiled = int(re.search(r"(\d+) out of \d+ functions .* non-empty execution profile", said)[1])
    assert profiled == len(names(data.read_text()))
    before, after = misses(app), misses(bolted)
    print(f"{before} to {after} simulated misses")
    assert after * 10 < before


def test_a_stripped_program_needs_its_debug_file(host):
    app, debug = host.dir / "app", host.dir / "shipped.debug"
    execute("objcopy", "--only-keep-debug", app, debug)
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", app, host.dir / "shipped")
    bare = host.burner("bare", 50, "-s")
    host.run(host.dir / "shipped", 20000)
    host.run(bare)
    host.settle()
    assert "twin3/2" in names(host.ctl("export", "--format", "bolt", "--comm", "shipped").stdout)
    assert "it is stripped" in refusal(host, "--object", bare)


def test_a_name_with_control_bytes_is_left_out(host):
    program = host.compile("odd", "NAMED void bad(void) { burn(50); }\n"
                                  "int main(void) { bad(); burn(50); }")
    execute("objcopy", "--redefine-sym", "bad=bad\x1b[2J", program)
    host.run(program)
    host.settle()
    done = host.ctl("export", "--format", "bolt", "--object", program)
    assert "main" in names(done.stdout) and "bad" not in done.stdout and "Left out" in done.stderr


def test_builds_are_not_mixed(host):
    host.run(host.burner("rebuilt", 100))
    host.settle()
    (host.dir / "rebuilt").unlink()
    pid = host.run(host.burner("rebuilt", 101))
    host.settle()
    assert "several builds of" in refusal(host, "--comm", "rebuilt")
    assert "rebuilt" in names(host.ctl("export", "--format", "bolt", "--pid", pid).stdout)


def test_what_bolt_cannot_rewrite_is_refused(host):
    pid = host.run(host.compile("jit", """
        #include <fcntl.h>
        NAMED void spin(void) { for (int i = 0; i < 200000000; i++) __asm__ volatile(""); }
        int main(void)
        {
            static char buffer[1 << 20];
            int random = open("/dev/urandom", O_RDONLY);
            char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            memcpy(code, spin, 64);
            __builtin___clear_cache(code, code + 64);
            ((void (*)(void))code)();
            WHILE_CPU_MS(50) read(random, buffer, sizeof(buffer));
        }"""))
    host.settle()
    assert "JIT code" in refusal(host, "--pid", pid, "--object", "[jit]")
    assert "in the kernel" in refusal(host, "--pid", pid, "--kernel")
    assert "no samples of cpu-clock match" in refusal(host, "--comm", "absent")
    assert "no samples" in refusal(host, "--comm", "app", uid=4321)
