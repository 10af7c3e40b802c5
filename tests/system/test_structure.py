""".ci/check_structure.py, on small trees that each break one of its rules."""
import sys

import pytest

from programs import complaint, execute
from protocol import SOURCE

CHECK = SOURCE / ".ci/check_structure.py"
pytestmark = pytest.mark.skipif(not CHECK.exists(), reason="the tarball has no .ci/")

TABLE = """
| `common/` | all | |
| `client/` | client | |
| `daemon/model/` | daemon | |
| `daemon/collect/` | collector | |
| `daemon/store/` | server | |
| `daemon/query/` | server | |
"""
SOUND = {
    "docs/architecture.md": TABLE,
    "common/text.h": "#define TEXT_MAX 80\nint text_width(const char *text);\n",
    "client/main.c": '#include "common/text.h"\n',
    "daemon/model/batch.h": "struct batch {\n};\n",
    "daemon/collect/collector.h": '#include "model/batch.h"\n',
    "daemon/store/store.h": '#include "common/text.h"\n#include "model/batch.h"\n',
    "daemon/query/query.h": '#include "store/store.h"\nstruct batch;\n',
    **{f"daemon/query/part{number}.c": '#include "query.h"\n' for number in range(39)},
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return execute(sys.executable, CHECK, root, check=False)


def test_a_sound_tree_passes(tmp_path):
    done = check(tmp_path, SOUND)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("name, text, expected", [
    ("daemon/store/up.c", '#include "query/query.h"\n',
     "daemon/store/up.c: includes query/query.h, but daemon/query/ does not come before"),
    ("daemon/store/across.c", '#include "collect/collector.h"\n',
     "daemon/store/across.c: includes collect/collector.h, which belongs to the collector part"),
    ("daemon/unlisted/new.c", "", "daemon/unlisted/: is not in the table"),
    ("daemon/query/extra.c", "", "daemon/query/: holds 41 source files"),
    ("daemon/store/twice.h", "struct batch {\n};\n",
     "daemon/model/batch.h and daemon/store/twice.h: each defines batch"),
    ("client/twice.h", "#define TEXT_MAX 100\n",
     "client/twice.h and common/text.h: each defines TEXT_MAX"),
    ("client/twice.h", "long text_width(int column);\n",
     "client/twice.h and common/text.h: each defines text_width"),
    ("daemon/query/part0.c", "bool shown = caller->trusted;\n",
     "daemon/query/part0.c: tests the caller's trust"),
], ids=["up the order", "across parts", "unlisted", "crowded", "tag", "macro", "function", "trust"])
def test_a_breach_is_named(tmp_path, name, text, expected):
    assert complaint(check(tmp_path, SOUND | {name: text}), 1).startswith(expected)
