"""Write docs/variables.md from the roles' argument specs. Run it with `make docs`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/variables.md"
_FIRST = ("target", "preview", "consolidate", "scheduler", "status", "validate", "cluster", "container_nodes")
_INTRODUCTION = """\
# Variables

<!-- Made by `make docs` from roles/*/meta/argument_specs.yml. Edit those. -->

Set these in the inventory, in a play or with `-e`. Give lists and mappings to `-e` as JSON, or in a file with
`-e @FILE`. A relative path is looked for in the working directory, then beside the playbook.

A name that is nearly one of these stops the run if it is given with `-e`. From an inventory or a play, which hold other
tools' variables too, it gives a warning. A name that one of these variables refers to is taken for your own.

Each variable is listed under the role that owns it, and other roles read it too: `upgrade` and `validate` take
`kube_version`, for one. Those of `target` and `report` apply to every playbook that acts on a cluster.
"""


def _markdown(text: str) -> str:
    return re.sub(r"\bC\((.*?)\)", r"`\1`", text)


def row(name: str, option: Mapping[str, Any]) -> str:
    if "choices" in option:
        kind = ", ".join(f"`{choice}`" for choice in option["choices"])
    elif option.get("elements", "raw") != "raw":
        kind = f"list of {option['elements']}"
    else:
        kind = option["type"]
    value = option.get("default")
    default = "" if value is None else f"`{value if isinstance(value, str) else json.dumps(value)}`"
    cells = (f"`{name}`", kind, default, _markdown(option["description"]))
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _section(role: str) -> Iterator[str]:
    spec = yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    if not spec["options"]:
        return
    yield f"## {role}\n\n{spec['short_description']}.\n"
    yield "| Variable | Type | Default | Meaning |\n| --- | --- | --- | --- |"
    yield from (row(name, option) for name, option in spec["options"].items())
    yield ""


def render() -> str:
    found = sorted(path.parts[-3] for path in ROOT.glob("roles/*/meta/argument_specs.yml"))
    roles = dict.fromkeys([*_FIRST, *found])
    return "\n".join([_INTRODUCTION, *(line for role in roles for line in _section(role))])


if __name__ == "__main__":
    PAGE.write_text(render())
