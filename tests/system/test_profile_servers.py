"""Profiles over HTTP."""
import os
import re

from programs import execute, tool
from reports import value_of
from scraping import serve

PROFILE = "/debug/pprof/profile"


def pprof(host, query):
    return execute(tool("go"), "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0",
                   f"http://127.0.0.1:{host.port}{PROFILE}?{query}", check=False,
                   env={"PATH": os.environ["PATH"], "HOME": str(host.dir)})


def test_pprof_reads_the_last_seconds_by_url(host):
    serve(host, "--metrics-detail", "on", "--interval", "1h")
    host.run(host.burner("early", 200))
    host.settle(after=3)
    expected = value_of(host.query("symbol"), symbol="early")
    for seconds in 60, 3600:
        assert re.search(rf"^ *{expected}ns .* early$", pprof(host, f"seconds={seconds}").stdout,
                         re.M)
    recent = pprof(host, "seconds=2&event=cpu-clock")
    assert "early" not in recent.stdout and re.search(r"Duration: [123]", recent.stdout)
    assert "the daemon has no event 'nope'" in pprof(host, "seconds=1&event=nope").stderr
