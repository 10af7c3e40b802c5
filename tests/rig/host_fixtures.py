"""What a test of the real daemon is given; a conftest.py imports these. See also host.py."""
import os

import pytest

pytest.register_assert_rewrite("fleet_queries", "host", "naming", "protocol", "screen")

from host import Host, cgroup_root  # noqa: E402
from naming import Trial  # noqa: E402
from screen import Screen  # noqa: E402


def sampling_host():
    if os.geteuid():
        pytest.skip("sampling needs root")
    if not cgroup_root() or not os.access(cgroup_root(), os.W_OK):
        pytest.skip("no writable cgroup v2 hierarchy, so sampling cannot be confined to the test")
    with Host() as made:
        yield made


@pytest.fixture
def host():
    """A private folder and cgroup, with no daemon until host.start()."""
    yield from sampling_host()


@pytest.fixture(scope="module")
def shared_host():
    """The same for a whole file of tests that only read."""
    yield from sampling_host()


@pytest.fixture
def trial(shared_host):
    """A cgroup of its own under a daemon that the file's tests share."""
    if not shared_host.daemon:
        shared_host.start()
    made = Trial(shared_host)
    yield made
    made.close()


@pytest.fixture
def screen():
    """A private terminal."""
    with Screen() as made:
        yield made
