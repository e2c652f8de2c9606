#!/usr/bin/python
"""Runs one operation on a node.

It is what Ansible calls a JSONARGS module, and gets its code as an argument. A module of the usual kind has the node
compile all of Ansible's helpers in every call, which takes several times as long as most operations do.
"""

from __future__ import annotations

DOCUMENTATION = """
module: _operation
short_description: Private to the collection
description: Runs one operation on a node. It may change in any release. Use the roles and playbooks.
author: The Stowage maintainers
options:
  code:
    description: The sources of the operations, by module name. It is JSON, compressed with zlib, in base64.
    type: str
    required: true
  request:
    description: What to do, on which machine, in the same form.
    type: str
    required: true
"""

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", sys.flags.isolated):
    del sys.path[0]  # The working directory is no place for root to import from.

import binascii
import gc
import importlib
import json
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType

_ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""


class _Importer:
    """From memory, so that nothing is written to the node and only what a call needs is compiled."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        is_package = any(other.startswith(f"{name}.") for other in self._sources)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self._sources[module.__name__], module.__name__, "exec"), vars(module))


def main() -> None:
    arguments = json.loads(_ARGUMENTS)
    code, request = (json.loads(zlib.decompress(binascii.a2b_base64(arguments[name]))) for name in ("code", "request"))
    sys.meta_path.insert(0, _Importer(code))
    print(json.dumps(importlib.import_module("stowage._operations").serve(request, arguments["_ansible_check_mode"])))
    gc.freeze()  # So that Python ends at once.


if __name__ == "__main__":
    main()
