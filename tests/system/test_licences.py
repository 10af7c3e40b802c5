"""docs/licences.md keeps up with what the programs link, and with Debian's copyright files."""
import re
from pathlib import Path

import pytest

from programs import BUILD, CACHECTL, CACHEMOND, execute, tool
from protocol import SOURCE

ROWS = re.findall(r"^\|.*\| (`.*`) \| (.*) \|$", (SOURCE / "docs/licences.md").read_text(), re.M)
LICENCES = {name: licence for names, licence in ROWS for name in re.findall("`(.*?)`", names)}
IN_DEBIANS_WORDS = {
    "LGPL-2.1-or-later": r"LGPL-2\.1\+|version 2\.1 of the License, or", "MIT": "Expat",
    "LGPL-2.1-only": r"LGPL-2\.1\s", "LGPL-3.0-or-later": r"LGPL-3\+", "NCSA": "BSD_LLVM",
    "GPL-2.0-only": r" GPL-2\s", "GPL-2.0-or-later": r" GPL-2\+", "public domain": "public.domain",
}


def stem(file_name):
    return re.sub(r"(-[\d.]+)?\.so.*", "", file_name)


def test_the_list_is_what_is_linked():
    dynamic = execute("readelf", "--dynamic", CACHEMOND, CACHECTL).stdout
    needed = re.findall(r"NEEDED.*\[(lib.*)\]", dynamic)
    # A static library leaves no name in the program.
    flags = execute("make", "-s", "-o", "Makefile", "--eval=show: ; @echo $(DAEMON_LIBS) "
                    "$(CLIENT_LIBS)", "show", cwd=BUILD).stdout
    given = [f"lib{flag[2:]}.so" for flag in flags.split() if flag.startswith("-l")]
    assert {stem(name) for name in needed + given if "san.so" not in name} == set(LICENCES)


def test_each_licence_is_in_its_packages_copyright_file():
    if "bookworm" not in Path("/etc/os-release").read_text():
        pytest.skip("the page gives Debian 12's")
    loaded = re.findall(r"=> (\S+)", execute("ldd", CACHEMOND, CACHECTL).stdout)
    files = {stem(Path(path).name): Path(path).name for path in loaded}
    patterns = [f"*-linux-gnu/{files.get(name, name + '.a')}" for name in LICENCES]
    owners = execute(tool("dpkg-query"), "--search", *patterns).stdout
    for name, licence in LICENCES.items():
        package = re.search(rf"^([^:]+):.*/{name}(-[\d.]+)?\.(so|a)", owners, re.M)[1]
        text = Path("/usr/share/doc", package, "copyright").read_text()
        for each in re.split(" or | and ", licence):
            assert re.search(IN_DEBIANS_WORDS.get(each, each), text, re.I), (name, each)
