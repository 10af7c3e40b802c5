"""Wherever names live, they reach the report. The unit tests cover each format in depth."""
import os

import pytest

from naming import Trial, build_id, function, hiding, milliseconds, split_debug
from programs import execute
from reports import rows_of, share_of
from waiting import wait_for


def test_linkers_layouts_and_files_with_no_build_id(trial):
    builds = {"by_lld": ["-fuse-ld=lld"], "fixed": ["-no-pie"], "whole": ["-static"],
              "no_id": ["-Wl,--build-id=none"], "exported": ["-rdynamic", "-s"],
              "shifted": ["-no-pie", "-Wl,-Ttext=0x7654320"]}
    for name, flags in builds.items():
        trial.run(trial.burner(name, 80, *flags))
    trial.expect(dict.fromkeys(builds, 80))


def test_debug_files_beside_the_program_and_within_it(trial):
    linked = trial.compile("linked", hiding("by_link"), "-Wl,--build-id=none")
    debug = trial.dir / ".debug" / "linked.debug"
    split_debug(linked, debug, f"--add-gnu-debuglink={debug}")
    mini = trial.compile("mini", hiding("by_mini_debug_info"))
    split_debug(mini, trial.dir / "symbols")
    execute("xz", trial.dir / "symbols")
    execute("objcopy", "--add-section", f".gnu_debugdata={trial.dir}/symbols.xz", mini)
    trial.shell("./linked; ./mini")
    trial.expect({"by_link": 150, "by_mini_debug_info": 150})


def test_a_debug_file_that_only_a_container_has(trial):
    root = trial.dir / "image"
    root.mkdir()
    program = trial.compile("image/app", hiding("by_build_id"), "-static")
    name = build_id(program)
    split_debug(program, root / "usr/lib/debug/.build-id" / name[:2] / f"{name[2:]}.debug")
    trial.contained("mount --bind image image; cd image; mkdir old; pivot_root . old; exec /app")
    trial.expect({"by_build_id": 150})


def test_a_stripped_function_has_an_offset_and_status_says_what_to_install(trial):
    source = "NAMED int neighbour(int x) { return x + 1; }\n" + hiding("lost")
    program = trial.compile("stripped", source, "-rdynamic", "-s", "-fno-toplevel-reorder")
    trial.run(program)
    report = trial.expect({None: 150}, "address", object=program)
    assert all(row["offset"] for row in report["rows"])
    assert build_id(program)[2:] in trial.advice(program)
    assert not rows_of(trial.expect({None: 150}), symbol="neighbour")
    assert trial.host.call("status")["names"]["unnamed_share"] > 0


def test_a_debug_file_is_noticed_soon_after_it_is_installed(host):
    """The daemon has a /usr/lib/debug of its own."""
    if not os.path.isdir("/usr/lib/debug"):
        pytest.skip("no /usr/lib/debug to mount over")
    trial = Trial(host)
    program = trial.compile("patient", hiding("now_named", 100))
    split_debug(program, trial.dir / "symbols")
    installed = trial.dir / "debug/.build-id" / build_id(program)[:2]
    installed.mkdir(parents=True)
    host.start(wrapper=("unshare", "--mount", "sh", "-ec",
                        f'mount --bind {trial.dir}/debug /usr/lib/debug; exec "$@"', "-"))
    trial.spawn("sh", "-c", "while ./patient; do sleep 0.3; done")
    wait_for("advice", lambda: "stripped" in trial.advice(program))
    (trial.dir / "symbols").rename(installed / f"{build_id(program)[2:]}.debug")
    trial.until(lambda report: rows_of(report, symbol="now_named"))


def test_the_vdso_and_plt_stubs(trial):
    library = trial.compile("libtiny.so", "void tiny(void) {}", "-shared", "-fPIC")
    trial.run(trial.compile("caller", """
        void tiny(void);
        int main(void)
        {
            WHILE_CPU_MS(150) for (int i = 0; i < 9999; i++)
                clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 });
            WHILE_CPU_MS(200) for (int i = 0; i < 99999; i++)
                tiny();
        }""", library))
    report = trial.query()
    assert rows_of(report, symbol="tiny@plt")
    assert any("clock_gettime" in (row["symbol"] or "") for row in rows_of(report, object="[vdso]"))


def test_a_cold_part_stays_apart_from_its_demangled_function(trial):
    program = trial.compile("split", """
        __attribute__((cold, noinline)) void rarely() { __asm__ volatile(""); }
        namespace shop { template <class T> static NAMED void sell(T odd)
        {
            if (odd) { rarely(); burn(100); rarely(); } else burn(200);
        } }
        int main() { shop::sell(0); shop::sell(1); }""", compiler="g++")
    if ".cold" not in execute("nm", program).stdout:
        pytest.skip("this compiler does not split functions")
    trial.run(program)
    trial.expect({"shop::sell<int>": 200, "shop::sell<int>.cold": 100})


def test_overloads_are_told_apart_and_answer_to_their_bare_name(trial):
    trial.run(trial.compile("overloads", """
        struct table {
            NAMED void find(int) { burn(100); }
            NAMED void find(void (*)(char *)) const { burn(200); }
            NAMED void fill(int) { burn(100); }
        };
        int main() { table one; one.find(1); one.find(nullptr); one.fill(1); }""", compiler="g++"))
    finds = {"table::find(int)": 100, "table::find(void (*)(char*)) const": 200}
    trial.expect(finds | {"table::fill": 100})
    for asked, wanted in [("table::find", set(finds)), *((name, {name}) for name in finds)]:
        rows = trial.host.query("symbol", cgroup=trial.cgroup, symbol=asked)["rows"]
        assert {row["symbol"] for row in rows} == wanted


def test_rust_in_both_manglings(trial):
    for name, symbol in ("old", "_ZN3app3old17h0123456789abcdefE"), ("new", "_RNvCs1234_3app3new"):
        trial.run(trial.compile(name, hiding(symbol, 100)))
    trial.expect({"app::old": 100, "app::new": 100})


def test_a_bpf_program_loaded_after_the_start(trial):
    """A filter on the workload's own socket, which has gone by the time of the report."""
    trial.run(trial.compile("filtered", """
        #include <linux/bpf.h>
        #include <sys/socket.h>
        #include <sys/syscall.h>
        int main(void)
        {
            static struct bpf_insn code[4000] = {
                { BPF_LDX | BPF_W | BPF_MEM, BPF_REG_0, BPF_REG_1 },
                [1 ... 3998] = { BPF_ALU64 | BPF_MUL | BPF_X, BPF_REG_0, BPF_REG_0 },
                { BPF_JMP | BPF_EXIT } };
            union bpf_attr load = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 4000,
                                    .insns = (uintptr_t)code, .license = (uintptr_t)"",
                                    .prog_name = "latecomer" };
            int program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)), ends[2];

            socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends);
            if (setsockopt(ends[1], SOL_SOCKET, SO_ATTACH_BPF, &program, sizeof(program)))
                return 1;
            WHILE_CPU_MS(200) send(ends[0], "22", 2, 0), recv(ends[1], code, 2, 0);
        }"""))
    report = trial.query()
    assert milliseconds(report) > 150
    with open("/proc/kallsyms") as symbols:
        if not any(line.endswith("[bpf]\n") and int(line.split()[0], 16) for line in symbols):
            pytest.skip("this kernel does not name BPF programs")
    assert [row for row in rows_of(report, object="[kernel]")
            if (row["symbol"] or "").endswith("_latecomer")]


def test_awkward_symbol_names_stay_text(trial):
    program = trial.compile("awkward", function("placeholder_") + "int main() { placeholder_(); }")
    program.write_bytes(program.read_bytes().replace(b"placeholder_", b'a"\n\033[2J\\\'b\xe2\x82'))
    trial.run(program)
    report = trial.expect({'a"\n\033[2J\\\'b\\xe2\\x82': 150}, user=True)
    assert share_of(report, object=str(program)) > 0.9
    table = trial.host.ctl("query", "--cgroup", trial.cgroup).stdout
    assert "\033" not in table
    assert any('a"' in line and "[2J" in line for line in table.splitlines())
