"""Names hold however a process begins and ends, and wherever its code goes."""
import json
import os
import signal
import subprocess

import pytest

from naming import Trial, function, hiding, milliseconds
from programs import execute
from reports import rows_of, share_of
from waiting import wait_for

LOADER = """
#include <dlfcn.h>
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        void (*entry)(void) = dlsym(plugin, "entry");

        printf("%p\\n", entry);
        entry();
        dlclose(plugin);
    }
}"""

# As huge-page libraries do it: copy the pages, and move the copy over the original.
REMAP = """
__attribute__((aligned(4096))) NAMED void NAME(void) { burn(150); }
void entry(void)
{
    char *copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE, SHARING | MAP_ANONYMOUS, -1, 0);

    memcpy(copy, NAME, 4096);
    __builtin___clear_cache(copy, copy + 4096);
    if (mprotect(copy, 4096, PROT_READ | PROT_EXEC) ||
        mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, NAME) == MAP_FAILED)
        abort();
    NAME();
}
int main(void) { entry(); }"""


def plugin(trial, name, ms):
    source = function(name, ms, "static") + f"void entry(void) {{ {name}(); }}"
    return trial.compile(f"{name}.so", source, "-shared", "-fPIC")


def test_processes_of_a_few_milliseconds(trial):
    trial.burner("blink", 3)
    trial.shell("for i in $(seq 60); do ./blink; done")
    assert share_of(trial.expect({"blink": 200}, comm="blink", user=True), symbol="blink") > 0.8


def test_a_fork_a_rename_and_an_exec_each_keep_their_own(trial):
    after = trial.burner("after_exec", 150)
    pid = trial.run(trial.compile("before_exec", function("in_child") + function("renamed") + """
        #include <sys/wait.h>
        int main(int argc, char **argv)
        {
            if (!fork())
                return in_child(), 0;
            wait(NULL);
            prctl(PR_SET_NAME, "new name");
            renamed();
            return execv(argv[1], argv + 1);
        }"""), after)
    report = trial.expect({"in_child": 150, "renamed": 150, "after_exec": 150}, "process,symbol")
    [child] = rows_of(report, symbol="in_child")
    assert child["comm"] == "before_exec" and child["pid"] != pid
    assert rows_of(report, symbol="renamed", comm="new name", pid=pid)
    assert rows_of(report, symbol="after_exec", comm="after_exec", pid=pid)


def test_a_reused_pid_is_another_process_with_the_daemon_in_a_container(host):
    trial = Trial(host)
    as_pid = trial.compile("as_pid", """
        #include <linux/sched.h>
        #include <sys/syscall.h>
        #include <sys/wait.h>
        int main(int argc, char **argv)
        {
            struct clone_args chosen = { .exit_signal = SIGCHLD, .set_tid_size = 1,
                                         .set_tid = (uintptr_t)&(pid_t){ 5000 } };

            return syscall(SYS_clone3, &chosen, sizeof(chosen)) ? wait(NULL) != 5000 :
                                                                  execv(argv[1], argv + 1);
        }""")
    host.start(wrapper=("unshare", "--pid", "--fork", "--mount-proc"))
    inside = int(execute("pgrep", "--parent", host.daemon.pid).stdout)
    try:
        trial.run(trial.burner("outsider", 50))
        for name in "first_owner", "second_owner":
            trial.run("nsenter", "--target", inside, "--pid", as_pid, trial.burner(name, 150))
        assert not rows_of(trial.expect({"first_owner": 150, "second_owner": 150}, "comm,symbol"),
                           comm="outsider")
        report = json.loads(execute("nsenter", "--target", inside, "--pid", "--mount",
                                    *host.cachectl(), "query", "--json", "--limit", 0).stdout)
    finally:
        os.kill(inside, signal.SIGTERM)
        assert host.stop() == 0
    [first], [second] = (rows_of(report, symbol=name, comm=name, pid=5000)
                         for name in ("first_owner", "second_owner"))
    assert first["process_id"] != second["process_id"]


def test_older_than_the_daemon_with_no_main_thread_and_no_file(host):
    trial = Trial(host)
    program = trial.compile("elder", function("old_build") + """
        #include <pthread.h>
        static pthread_t first;
        static void *work(void *unused)
        {
            pthread_join(first, NULL);
            dprintf(1, "ready\\n");
            getchar();
            old_build();
            return unused;
        }
        int main(void)
        {
            first = pthread_self();
            pthread_create(&(pthread_t){ 0 }, NULL, work, NULL);
            pthread_exit(NULL);
        }""")
    process = trial.hold(program)
    trial.burner("new_build", 1).rename(program)
    host.start()
    process.communicate(b"\n")
    report = trial.expect({"old_build": 150})
    assert rows_of(report, symbol="old_build", object=str(program))


def test_an_unloaded_plugin_keeps_its_samples_from_its_successor(trial):
    one, two = plugin(trial, "plugin_one", 10), plugin(trial, "plugin_two", 30)
    loader = trial.spawn(trial.compile("loader", LOADER), *[one, two] * 10, stdout=subprocess.PIPE)
    assert len(set(loader.communicate()[0].split())) == 1, "the address was not reused"
    trial.expect({"plugin_one": 105, "plugin_two": 305})


def test_a_binary_rebuilt_in_place_with_the_same_size_time_and_build_id(trial):
    program = trial.dir / "rebuilt"
    for name, ms in ("build_one", 100), ("build_two", 120):
        built = trial.compile("built", hiding(name, ms), "-g0", "-Wl,--build-id=0x01234567")
        program.write_bytes(built.read_bytes())
        program.chmod(0o755)
        os.utime(program, (1, 1))
        trial.run(program)
        trial.expect({name: ms})
    trial.expect({"build_one": 100, "build_two": 120})


def test_code_with_no_path_on_disk(trial):
    runner = trial.compile("runner", """
        #include <sys/sendfile.h>
        int main(int argc, char **argv, char **environment)
        {
            int memory = memfd_create("unseen", 0);

            sendfile(memory, 0, NULL, 1 << 30);
            return fexecve(memory, argv, environment);
        }""")
    with open(trial.burner("in_memory", 150), "rb") as program:
        trial.run(runner, stdin=program)
    trial.burner("unlinked", 150)
    trial.shell("exec 3<unlinked; rm unlinked; exec /proc/self/fd/3")
    trial.expect({"in_memory": 150, "unlinked": 150})


def test_a_file_is_shown_by_its_own_path_whether_or_not_it_is_deleted(trial):
    kept = trial.burner("kept", 150).rename(trial.dir / "kept (deleted)")
    gone = trial.burner("gone", 150)
    trial.run(kept)
    trial.shell("exec 3<gone; rm gone; exec /proc/self/fd/3")
    report = trial.expect({"kept": 150, "gone": 150})
    assert rows_of(report, symbol="kept", object=str(kept))
    assert rows_of(report, symbol="gone", object=str(gone))


@pytest.mark.skipif(os.sysconf("SC_PAGESIZE") != 4096, reason="the workload assumes 4 KiB pages")
def test_text_moved_to_anonymous_memory(trial):
    private = trial.compile("moved", REMAP, "-DNAME=moved", "-DSHARING=MAP_PRIVATE")
    shared = trial.compile("lld", REMAP, "-DNAME=shared", "-DSHARING=MAP_SHARED", "-fuse-ld=lld")
    library = trial.compile("moved.so", REMAP, "-DNAME=in_library", "-DSHARING=MAP_PRIVATE",
                            "-shared", "-fPIC")
    trial.run(private)
    trial.run(shared)
    trial.run(trial.compile("loader", LOADER), library)
    report = trial.expect_eventually({"moved": 150, "shared": 150, "in_library": 150})
    assert rows_of(report, symbol="in_library", object=str(library))


def test_no_file_is_held_against_an_unmount(trial):
    trial.burner("mounted", 150)
    (trial.dir / "volume").mkdir()
    holder = trial.hold("unshare", "--mount", "sh", "-ec",
                        "mount -t tmpfs none volume; cp mounted volume; volume/mounted; echo; cat")
    trial.expect({"mounted": 150})
    unmount = "nsenter", "--target", holder.pid, "--mount", "umount", trial.dir / "volume"
    wait_for("the unmount", lambda: not execute(*unmount, check=False).returncode, timeout=10)


def test_containers_with_different_programs_at_one_path(trial):
    path = trial.burner("on_the_host", 1)
    trial.burner("bound", 150)
    for layer, name in ("lower", "from_lower"), ("top", "from_top"):
        (trial.dir / layer).mkdir()
        trial.burner(name, 150, "-static").rename(trial.dir / layer / "app")
    trial.contained(f"mount --bind bound {path}; exec {path}")
    for layers in "lower", "top:lower":
        trial.contained("mkdir -p scratch; mount -t tmpfs none scratch;"
                        "mkdir scratch/upper scratch/work scratch/root;"
                        f"mount -t overlay none scratch/root -o lowerdir={layers},"
                        "upperdir=scratch/upper,workdir=scratch/work;"
                        "cd scratch/root; mkdir old; pivot_root . old; exec /app")
    report = trial.expect({"bound": 150, "from_lower": 150, "from_top": 150})
    assert rows_of(report, symbol="from_top", object="/app")
    assert not rows_of(report, symbol="on_the_host")


def test_a_cgroup_is_shown_by_its_unit_or_container(trial):
    names = {"system.slice/web.service": "web.service",
             f"system.slice/docker-{'ab' * 32}.scope": "docker:abababababab"}
    for group in names:
        trial.host.run(trial.burner("grouped", 30), cgroup=f"{trial.name}/{group}")
    report = trial.query("cgroup")
    assert len(report["rows"]) == len(names)
    assert {row["cgroup_name"] for row in report["rows"]} == set(names.values())


def test_many_mappings_and_constant_churn_lose_no_names(trial):
    trial.run(trial.compile("crowded", function("amid_churn", 400) + """
        #include <pthread.h>
        static void *churn(void *unused)
        {
            for (;;)
                munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                       4096);
        }
        int main(void)
        {
            for (int i = 0; i < 40000; i++)
                mmap(NULL, 4096, i % 2 ? PROT_READ : PROT_READ | PROT_EXEC,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            pthread_create(&(pthread_t){ 0 }, NULL, churn, NULL);
            amid_churn();
        }"""))
    report = trial.expect({"amid_churn": 400}, user=True)
    assert milliseconds(report, object="[unknown]") < 4
