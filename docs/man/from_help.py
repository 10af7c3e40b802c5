"""from_help.py TEMPLATE [NAME=VALUE]...: fills in a template from the built programs' --help.

Run in the build folder. Options are described once, in the programs' own tables.
"""
from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

OPTION = re.compile(r" +(?:(-\w), )?--([\w-]+)(?: ([A-Z\[][^\sa-z]*|\S+\|\S+))? +(.*)")
SHIP = Path(__file__).resolve().parents[2] / "systemd/cachemon-ship"
DEFAULT = re.compile(r"\s+\(default: (.*)\)")


@dataclass(frozen=True)
class Option:
    letter: str | None
    name: str
    placeholder: str | None
    meaning: str


@dataclass
class Help:
    usage: str
    options: dict[str, list[Option]]  # by heading
    paragraphs: list[list[str]]

    def under(self, heading: str) -> list[Option]:
        return next(found for name, found in self.options.items() if name.startswith(heading))

    def every_option(self) -> list[Option]:
        return [option for options in self.options.values() for option in options]


def output_of(program: str, *words: str) -> str:
    return subprocess.check_output([Path.cwd() / program, *words], text=True)


def parse_option(line: str) -> Option:
    match = OPTION.fullmatch(line)
    if not match:
        sys.exit(f"from_help.py: cannot read this line of --help: {line}")
    return Option(match[1], match[2], match[3], match[4])


def read_help(program: str, *command: str) -> Help:
    text = DEFAULT.sub(r" (default: \1)", output_of(program, *command, "--help"))
    usage, *blocks = text.strip().split("\n\n")
    found = Help(usage.removeprefix("Usage: "), {}, [])
    for block in blocks:
        lines = block.splitlines()
        if OPTION.fullmatch(lines[-1]):
            heading = "Options" if OPTION.fullmatch(lines[0]) else lines.pop(0)
            found.options[heading] = [parse_option(line) for line in lines]
        else:
            found.paragraphs.append(lines)
    return found


def roff(text: str) -> str:
    """Whatever may be pasted into a shell keeps its plain hyphens and quotes."""
    for plain, escaped in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(plain, escaped)
    return r"\&" + text if text.startswith(".") else text


def sentence(text: str) -> str:
    starts_with_word = not re.match(r"\S*[,=]|key =", text)
    return (text[0].upper() + text[1:] if starts_with_word else text) + "."


def entries(options: list[Option], as_keys: bool = False) -> Iterator[str]:
    for option in options:
        names = [option.name] if as_keys else [option.letter or "", "--" + option.name]
        tag = ", ".join(rf"\fB{roff(name)}\fR" for name in names if name)
        if option.placeholder:
            tag += rf"{' =' if as_keys else ''} \fI{roff(option.placeholder)}\fR"
        yield from (".TP", tag, roff(sentence(option.meaning)))


def prose(paragraphs: list[list[str]]) -> Iterator[str]:
    for lines in paragraphs:
        yield ".PP"
        yield from (roff(line) for line in lines if not line.startswith(" "))
        if examples := [roff(line.strip()) for line in lines if line.startswith(" ")]:
            yield from (".IP", ".EX", *examples, ".EE")


def client_commands() -> list[Help]:
    names = re.findall(r"^  (\w+)  ", output_of("cachectl", "--help"), re.M)
    return [read_help("cachectl", name) for name in names]


def common_options() -> list[Option]:
    first, *rest = client_commands()
    return [option for option in first.every_option()
            if all(option in other.every_option() for other in rest)]


def filters() -> Iterator[str]:
    query = read_help("cachectl", "query")
    yield from entries(query.under("Filters"))
    yield from prose([lines for lines in query.paragraphs if is_about_times(lines)])


def is_about_times(lines: list[str]) -> bool:
    return lines[0].startswith("A TIME")


def commands() -> Iterator[str]:
    common = common_options()
    for command in client_commands():
        summary, *details = command.paragraphs
        yield f'.SS "{roff(command.usage)}"'
        yield from map(roff, summary)
        yield from entries([option for option in command.under("Options") if option not in common])
        if taken := command.options.get("Filters:"):
            yield from (".PP", "Filters:")
            yield ", ".join(rf"\%\fB{roff('--' + option.name)}\fR" for option in taken) + "."
        yield from prose([lines for lines in details if not is_about_times(lines)])


def settings() -> list[Option]:
    return read_help("cachemond").under("Settings")


def commented_settings() -> Iterator[str]:
    defaults = output_of("cachemond", "--config", "/dev/null", "--check-config")
    for setting in settings():
        default = re.search(rf"^{setting.name} = .*", defaults, re.M)
        yield ""
        if default:
            yield from ("# " + sentence(DEFAULT.sub("", setting.meaning)), "#" + default[0])
        else:
            yield "# " + sentence(setting.meaning)
            yield f"#{setting.name} = {setting.placeholder}"


PARTS: dict[str, Callable[[], Iterator[str]]] = {
    "@COMMANDS@": commands,
    "@COMMON_OPTIONS@": lambda: entries(common_options()),
    "@FILTERS@": filters,
    "@DAEMON_OPTIONS@": lambda: entries(read_help("cachemond").under("Options")),
    "@SETTING_OPTIONS@": lambda: entries(settings()),
    "@SETTING_KEYS@": lambda: entries(settings(), as_keys=True),
    "@COMMENTED_SETTINGS@": commented_settings,
    "@SHIP@": lambda: prose(read_help(str(SHIP)).paragraphs),
}


def main(template: str, *assignments: str) -> None:
    text = Path(template).read_text()
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        text = text.replace(f"@{name}@", value)
    for line in text.splitlines():
        print("\n".join(PARTS[line]()) if line in PARTS else line)


if __name__ == "__main__":
    main(*sys.argv[1:])
