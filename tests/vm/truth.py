"""What the guest's workloads are known to do.

The emulated CPU runs at 1 GHz and takes four cycles an instruction, so a workload's CPU time gives
its true counts.
"""
import pytest

from reports import share_of

CYCLES_AN_INSTRUCTION = 4


def event_of(status, name):
    return next(event for event in status["events"] if event["name"] == name)


def assert_true_split(profile, total):
    """For a report by symbol on a run of `split`."""
    assert share_of(profile, symbol="major") == pytest.approx(0.75, abs=0.06)
    assert share_of(profile, symbol="minor") == pytest.approx(0.25, abs=0.06)
    assert profile["total"]["value"] == pytest.approx(total, rel=0.1)
