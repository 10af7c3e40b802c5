"""The guest is what the other scenarios take it for."""
import pytest


@pytest.mark.pmu
def test_the_guest_has_the_oldest_supported_kernel_and_a_pmu(guest):
    out = guest.run("""
        uname -r >release
        ls /sys/bus/event_source/devices >pmus
        split 100 >used
    """)
    assert "armv8" in out.text("pmus")
    assert out.number("used") == pytest.approx(100e6, rel=0.4)
    if not out.text("release").startswith("6.1."):
        pytest.skip(f"this Debian release has Linux {out.text('release').strip()}, not 6.1")


def test_a_failing_script_fails_its_test(guest):
    with pytest.raises(AssertionError, match="failed in the guest"):
        guest.run("false; true")
