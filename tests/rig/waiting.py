"""Tests wait for conditions, never for a fixed time, so that they hold on a loaded machine."""
import time

PATIENCE = 90
MEASUREMENTS = 3


def wait_for(what, probe, accept=bool, timeout=PATIENCE):
    """Calls probe() until accept() likes its result, and returns that result."""
    deadline = time.monotonic() + timeout
    pause = 0.01
    while not accept(result := probe()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}; last saw:\n{result}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.15)
    return result


def measure_until(measure, accept):
    """Neighbours disturb a cache in bursts, but a fault in the product spoils every measurement.

    Returns the first result that accept() likes, or else the last.
    """
    for _ in range(MEASUREMENTS):
        if accept(result := measure()):
            break
    return result
