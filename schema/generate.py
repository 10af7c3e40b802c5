"""generate.py: prints the protocol's JSON Schema.

It is protocol.schema.json.in, plus what the tables in common/protocol/ declare: the parameters of
each method, and the members that each key adds to a row. It reads the tables as text, so that it
works in a cross build too.
"""
from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
KINDS: dict[str, dict[str, Any]] = {
    "FLAG": {"type": "boolean"},
    "COUNT": {"type": "integer", "minimum": 0},
    "POSITIVE": {"type": "integer", "minimum": 1},
    **dict.fromkeys(["NUMBER", "DURATION"], {"type": "number"}),
    **dict.fromkeys(["TEXT", "TIME", "SIDE", "LIST", "OBJECT", "FORMAT"], {"type": "string"}),
}
# The schema shows these groups of parameters as part of another.
SHOWN_IN = {"range": "filters", "request": "filters"}


class Row(NamedTuple):
    macro: str
    arguments: list[str]
    extra: dict[str, Any]  # the JSON members that follow the arguments


def read_rows(path: str) -> Iterator[Row]:
    text = re.sub(r"/\*.*?\*/", "", (ROOT / path).read_text(), flags=re.S)
    text = re.sub(r'"\n\s*"', "", text)  # as C joins the parts of a string
    for included, macro, body in re.findall(r'^#include "(.*?)"|^(\w+)\((.*?)\) *$', text,
                                            re.M | re.S):
        if included:
            yield from read_rows(included)
            continue
        arguments, *extra = re.split(r',\s+(?="\w+":)', body, maxsplit=1)
        words = re.findall(r'"(?:\\.|[^"\\])*"|[^\s,][^,]*', arguments)
        yield Row(macro, [json.loads(word) if word[0] == '"' else word for word in words],
                  json.loads("{" + "".join(extra) + "}"))


def value_schema(kind: str, description: str, extra: dict[str, Any],
                 nullable: bool = False) -> dict[str, Any]:
    value = dict(KINDS[kind])
    if nullable:
        value["type"] = [value["type"], "null"]
    if "enum" in extra or "anyOf" in extra:
        del value["type"]
    return value | extra | ({"description": description} if description else {})


def add_parameters(rows: list[Row], definitions: dict[str, Any]) -> None:
    formats = [row.arguments[1] for row in rows if row.macro == "FORMAT"]
    places = {}
    for macro, (name, *rest), _ in rows:
        if macro == "GROUP":
            places[name] = SHOWN_IN.get(name, name)
        elif macro in ("REPORT", "ACTION"):
            places[name] = f"{name}.params"
            params = definitions.setdefault(
                places[name], {"type": "object", "unevaluatedProperties": False})
            if rest[0] != "request":
                params["$ref"] = f"#/$defs/{places[rest[0]]}"
    for macro, arguments, extra in rows:
        if macro in ("PARAM", "OPTION", "FILTER"):
            owner, name, kind, *_, description = ["filters"] * (macro == "FILTER") + arguments
            definitions[places[owner]].setdefault("properties", {})[name] = value_schema(
                kind, description, {"enum": formats} if kind == "FORMAT" else extra)


def add_members(rows: list[Row], definitions: dict[str, Any]) -> None:
    members = {row.arguments[1]: value_schema(row.arguments[2], row.arguments[3], row.extra, True)
               for row in rows if row.macro == "MEMBER"}
    definitions["row"]["properties"] = members | definitions["row"]["properties"]


def schema() -> Any:
    whole = json.loads((ROOT / "schema/protocol.schema.json.in").read_text())
    rows = list(read_rows("common/protocol/methods.def"))
    add_parameters(rows, whole["$defs"])
    add_members(rows, whole["$defs"])
    return whole


if __name__ == "__main__":
    print(json.dumps(schema(), indent=2))
