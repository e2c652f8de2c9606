"""What a verb asks for, and how the command can end."""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Mapping, Sequence


class Exit(enum.IntEnum):
    DONE = 0
    FAILED = 1
    #: Click's own.
    USAGE = 2
    NOT_APPROVED = 3
    INTERRUPTED = 130


@dataclasses.dataclass(frozen=True)
class Request:
    playbook: str
    #: Their values are never templated.
    variables: Mapping[str, object] = dataclasses.field(default_factory=dict)
    #: The options of ansible-playbook that take a value, as it is to get them.
    options: Sequence[str] = ()
    #: Of "become", "ssh" and "vault", and "vault NAME" for a vault id.
    prompts: Sequence[str] = ()
    inventories: Sequence[str] = ()
    check: bool = False
    diff: bool = False
    verbosity: int = 0
    as_json: bool = False

    @property
    def aim(self) -> list[str]:
        """The options that say which cluster is meant."""
        name = ["--name", str(self.variables["cluster_name"])] if "cluster_name" in self.variables else []
        return [*(word for each in self.inventories for word in ("-i", each)), *name]

    def with_variables(self, **more: object) -> Request:
        """Those that are None were not given, and so are left to -e and the inventory."""
        given = {name: value for name, value in more.items() if value is not None}
        return dataclasses.replace(self, variables={**self.variables, **given})
