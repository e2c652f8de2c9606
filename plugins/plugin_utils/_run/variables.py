"""The user's variables, with the types and defaults that the roles' argument specs give them."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._base.errors import StowageError
from .._paths import ROLES
from .._text.yaml_edit import parse


class Option(TypedDict, total=False):
    type: str
    elements: str
    choices: list[str]
    default: object
    description: str | list[str]


@functools.cache
def role_options(role: str) -> dict[str, Option]:
    specs = parse((ROLES / role / "meta/argument_specs.yml").read_bytes(), role)
    return dict(specs["argument_specs"]["main"].get("options", {}))


@functools.cache
def _options() -> dict[str, Option]:
    roles = (path.parts[-3] for path in ROLES.glob("*/meta/argument_specs.yml"))
    return {name: option for role in roles for name, option in role_options(role).items()}


def known_names() -> list[str]:
    return list(_options())


def plain(value: Any) -> Any:
    """A copy in built-in types: Ansible's own are lazy, tagged, or marked unsafe."""
    if hasattr(value, "__ENCRYPTED__"):  # In ansible-core 2.18, a value from the vault is a sequence and no str.
        value = str(value)
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, str):
        return json.loads(json.dumps(value))
    if isinstance(value, Sequence):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    for kind in (int, float):
        if isinstance(value, kind):
            return kind(value)
    return str(value)


class Variables:
    def __init__(self, look_up: Callable[[str], object]) -> None:
        """LOOK_UP returns a variable's templated value, or None if it is not set."""
        self._look_up = look_up

    def is_set(self, name: str) -> bool:
        """Quick, as it reads no argument spec."""
        return self._look_up(name) is not None

    @property
    def ssh_host(self) -> str | None:
        found = plain(self._look_up("ansible_ssh_host") or self._look_up("ansible_host"))
        return str(found) if found else None

    def given(self, name: str) -> Any:
        """The value that the user set, or None."""
        option = {key: value for key, value in _options()[name].items() if key in ("type", "elements", "choices")}
        value = plain(self._look_up(name))
        if value is None:
            return None
        if option["type"] in ("list", "dict") and isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
            try:  # -e name=[...] gives text.
                value = plain(yaml.safe_load(value))
            except yaml.YAMLError as error:
                raise StowageError(f"{name} is neither JSON nor YAML.") from error
        result = ArgumentSpecValidator({name: option}).validate({name: value})
        if result.error_messages:
            raise StowageError(f"Bad value for {name}: {result.error_messages[0]}")
        return result.validated_parameters[name]

    def __getitem__(self, name: str) -> Any:
        value = self.given(name)
        return _options()[name].get("default") if value is None else value

    def check(self, *roles: str) -> None:
        """Refuse a bad value now, and not when the step that reads it comes."""
        for name in (name for role in roles for name in role_options(role)):
            self.given(name)

    def seconds(self, name: str) -> int:
        """A number of seconds, or a duration as Kubespray writes it: 360s, 5m, 1h."""
        found = re.fullmatch(r"([1-9]\d*)([smh]?)", str(self[name]), re.ASCII)
        if not found:
            raise StowageError(f"{name} is {self[name]!r}. Give seconds, or a time such as 360s or 5m.")
        return int(found[1]) * {"m": 60, "h": 3600}.get(found[2], 1)

    def at_least(self, name: str, minimum: int) -> int:
        value = int(self[name])
        if value < minimum:
            raise StowageError(f"{name} is {value}, and must be at least {minimum}.")
        return value
