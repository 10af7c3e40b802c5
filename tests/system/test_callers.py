"""What a report holds depends on who asks, and from which PID namespace."""
import json
import shlex
import subprocess
from pathlib import Path

import pytest

from protocol import conform
from reports import rows_of, samples_of

ALICE, BOB, WATCHERS = 4321, 4322, 4400


@pytest.fixture(scope="module")
def busy(shared_host):
    """Alice and Bob have each run something. The daemon alone sees a group called cachemon."""
    host = shared_host
    groups = [line for line in Path("/etc/group").read_text().splitlines()
              if not line.startswith("cachemon:")]
    (host.dir / "group").write_text("\n".join([*groups, f"cachemon:x:{WATCHERS}:\n"]))
    host.start(wrapper=["unshare", "--mount", "sh", "-c",
                        'mount --bind "$0" /etc/group && exec "$@"', host.dir / "group"])
    host.run(host.burner("alices", 100), uid=ALICE)
    host.run(host.burner("bobs", 100, "-s"), uid=BOB)
    host.run("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=20", "status=none", uid=ALICE)
    host.settle()
    return host


def test_a_user_sees_only_their_own_user_mode_samples(busy):
    everything, own = busy.query("process,symbol"), busy.query("process,symbol", uid=ALICE)
    assert rows_of(everything, uid=ALICE, object="[kernel]") and rows_of(everything, comm="bobs")
    assert samples_of(own) == (samples_of(everything, uid=ALICE)
                               - samples_of(everything, uid=ALICE, object="[kernel]")) > 0
    assert own["total"]["lost"] is None
    [bobs] = rows_of(busy.query("process"), comm="bobs")
    assert busy.call("query", uid=ALICE, process_id=bobs["process_id"])["rows"] == []
    assert "only your own" in busy.ctl("query", "--pid", bobs["pid"], uid=ALICE).stdout


def test_status_and_top_tell_nothing_of_others(busy):
    assert "bobs" in busy.ctl("status").stdout
    for words in ["status"], ["status", "--json"], ["top", "-n1", "--json"]:
        assert "bobs" not in busy.ctl(*words, uid=ALICE).stdout
    status = busy.call("status", uid=ALICE)
    assert (status["sees"], status["losses"], status["events"][0]["samples"]) == ("own", None, None)


def test_the_cachemon_group_sees_everything(busy):
    assert "bobs" in busy.ctl("query", "--by", "comm", uid=ALICE, groups=[WATCHERS]).stdout


def test_pids_are_those_that_the_callers_ps_shows(busy):
    query = shlex.join(map(str, [*busy.cachectl(), "query", "--json", "--by=process"]))
    script = f'"$0" & wait $!; echo $!; read _; {query} --pid $!; {query} --comm alices'
    inside = busy.spawn("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                        busy.burner("boxed", 100), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    inner_pid = int(inside.stdout.readline())
    busy.settle()
    boxed, outsider = (conform("query.result", json.loads(line))
                       for line in inside.communicate(b"\n", timeout=60)[0].splitlines())
    assert [row["pid"] for row in rows_of(boxed, comm="boxed")] == [inner_pid]
    assert [row["pid"] for row in outsider["rows"]] == [None]
    assert rows_of(busy.query("process"), comm="boxed")[0]["pid"] not in (None, inner_pid)


def test_with_stacks_off_a_report_of_callers_says_so(host):
    host.start("--stacks", "off")
    host.run(host.burner("work", 50))
    host.settle()
    assert "--stacks off" in host.ctl("query", "--callers").stdout
    assert "--stacks off" not in host.ctl("query").stdout
