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
    methods = re.findall(r'\.name = "(\w+)"', (SOURCE / "daemon/server/methods.c").read_text())
    manual = (SOURCE / "docs/protocol.md").read_text()
    assert [name for name in methods if f"`{name}`" not in manual] == []
    assert {f"{name}.result" for name in methods} == {
        name for name in SCHEMA["$defs"] if name.endswith(".result")}
