"""What the scenes of tests/vm/workloads/callers.c must look like, on the host and in the guest."""

# Frames that a whole stack holds, in this order. The last picks the samples to judge.
CHAINS = {
    "library": ["_start", "main", "library", "compare", "leaf"],
    "signalled": ["_start", "main", "signalled", "raise", "handler", "leaf"],
    "realigned": ["_start", "main", "realigned", "aligned_frame", "leaf"],
    "deep": ["_start", "main", "deep", *["recurse"] * 900, "leaf"],
    "threaded": ["in_thread", "leaf"],
    "jit": ["_start", "main", "jit", None, "leaf"],
    "vdso": ["_start", "main", "vdso"],
    "kernel": ["_start", "main", "kernel", "vfs_read"],
}
# The only callers that may be given for stacks that cannot be whole.
CUT_CHAINS = {"too_deep": {"recurse", "leaf"}, "undescribed": {"bare", "leaf"}}
VDSO_NAMES = "clock_gettime", "__vdso_clock_gettime", "__kernel_clock_gettime"


def holds(row, *frames):
    rest = iter(row["stack"])
    return all(frame in rest for frame in frames)


def whole_share(rows, *frames):
    """The part of these rows whose stacks are whole and hold these frames."""
    total = sum(row["samples"] for row in rows)
    assert total, "no samples"
    return sum(r["samples"] for r in rows if not r["truncated"] and holds(r, *frames)) / total


def check_scene(scene, report):
    if scene in CUT_CHAINS:
        rows = [row for row in report["rows"] if row["stack"][-1:] == ["leaf"]]
        assert rows
        for row in rows:
            assert row["truncated"] and set(row["stack"]) == CUT_CHAINS[scene], scene
    else:
        # Time in the vDSO must count against its scene even if it has no callers.
        # The loop's own reading of clock() is no part of a scene.
        marks = {CHAINS[scene][-1], *(VDSO_NAMES if scene == "vdso" else ())}
        rows = [row for row in report["rows"]
                if marks & set(row["stack"]) and "clock" not in row["stack"]]
        assert sum(row["samples"] for row in rows) > report["total"]["samples"] / 4, (scene, report)
        assert whole_share(rows, *CHAINS[scene]) > 0.97, scene


def check_same_kernel_stacks(*reports):
    """Of faults in the scene `kernel`. Its own frames may be missing, if its tables came late."""
    first, second = ({tuple(row["stack"][row["stack"].index("vfs_read"):])
                      for row in report["rows"] if "vfs_read" in row["stack"]}
                     for report in reports)
    assert first and first == second
