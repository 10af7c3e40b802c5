"""The manual and the schema keep up with the commands and methods."""
import re

from programs import CACHECTL, execute
from protocol import SCHEMA, SOURCE


def test_every_command_is_in_the_table_of_commands():
    commands = re.findall(r"^  ([a-z]+)  ", execute(CACHECTL, "--help").stdout, re.M)
    table = (SOURCE / "docs/cli.md").read_text().partition("\n## ")[0]
    assert len(commands) > 10
    assert [name for name in commands if f"`{name}`" not in table] == []


def test_every_method_is_in_the_manual_and_the_schema():
    methods = re.findall(r"^(?:REPORT|ACTION)\((\w+)",
                         (SOURCE / "common/protocol/methods.def").read_text(), re.M)
    manual = (SOURCE / "docs/protocol.md").read_text()
    assert [name for name in methods if f"`{name}`" not in manual] == []
    assert {f"{name}.result" for name in methods} == {
        name for name in SCHEMA["$defs"] if name.endswith(".result")}


def test_every_key_is_in_the_manual():
    keys = re.search(r"^Keys: (.*)\.", execute(CACHECTL, "query", "--help").stdout, re.M)[1]
    manual = (SOURCE / "docs/cli.md").read_text()
    assert [name for name in keys.split(", ") if f"| `{name}` |" not in manual] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    readme, pages = SOURCE / "README.md", sorted(SOURCE.glob("docs/*.md"))
    broken = []
    for page in readme, *pages:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors_of(target):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
    assert [page.name for page in pages if f"(docs/{page.name})" not in readme.read_text()] == []
