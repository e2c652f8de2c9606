"""The options that the verbs share."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from .request import Request


class _NoPipe(click.Path):
    """The playbook has a terminal of its own, and cannot read our pipes. The value need not be a path."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "-" or value.removeprefix("@").startswith(("/dev/stdin", "/dev/fd/", "/proc/self/fd/")):
            self.fail(f"{value} is a pipe. Save its content to a file, and name that.", param, ctx)
        return value


NO_PIPE = _NoPipe()
#: By the name that ansible-playbook has for it: the short form, what it takes, and what it is for.
_PASSED_ON = {
    "--inventory": ("-i", "FILE", "Act on this inventory's cluster, and not on a local one."),
    "--extra-vars": ("-e", "NAME=VALUE", "Set any variable. It also takes JSON, or @FILE."),
    "--limit": ("-l", "HOSTS", "Only these hosts. Most verbs need them all."),
    "--user": ("-u", "USER", "Log in as this user."),
    "--private-key": (None, "FILE", "Log in with this key."),
    "--become-password-file": (None, "FILE", "Read sudo's password from this file."),
    "--vault-password-file": (None, "FILE", "Read the vault's password from this file."),
    "--vault-id": (None, "ID", "Use this vault id."),
}
_PROMPTS = {
    "ssh": ("-k", "--ask-pass", "Ask for the SSH password."),
    "become": ("-K", "--ask-become-pass", "Ask for sudo's password."),
    "vault": ("-J", "--ask-vault-pass", "Ask for the vault's password."),
}
json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON, and nothing else.")
check_option = click.option("--check", is_flag=True, help="Say what would change, and change nothing.")
yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask before running the plan.")
_OPTIONS = [
    click.option("-n", "--name", metavar="NAME", help="The local cluster. By default it is `stowage`."),
    *(
        click.option(*filter(None, [short, name]), multiple=True, metavar=takes, help=text, type=NO_PIPE)
        for name, (short, takes, text) in _PASSED_ON.items()
    ),
    *(
        click.option(short, name, f"ask_{kind}", is_flag=True, help=text)
        for kind, (short, name, text) in _PROMPTS.items()
    ),
    click.option("-v", "--verbose", count=True, help="Show Ansible's own output. Repeat it for more."),
    json_option,
]


def runs(playbook: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a verb the shared options, which reach it as a request for that playbook."""

    def decorate(verb: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(verb)
        def command(name: str | None, verbose: int, as_json: bool, check: bool = False, **rest: Any) -> None:
            passed = {option: rest.pop(option[2:].replace("-", "_")) for option in _PASSED_ON}
            for path in (each for each in passed["--inventory"] if "," not in each):  # With a comma it lists hosts.
                if not os.path.exists(os.path.expanduser(path)):
                    raise click.BadParameter(f"There is no inventory {path!r}.", param_hint="-i")
            prompts = [kind for kind in _PROMPTS if rest.pop(f"ask_{kind}")]
            for label, _, source in (each.rpartition("@") for each in passed["--vault-id"]):
                prompts += [f"vault {label or 'default'}"] if source == "prompt" else []
            options = [f"{option}={value}" for option, values in passed.items() for value in values]
            request = Request(playbook, {}, options, prompts, passed["--inventory"], check, check, verbose, as_json)
            verb(request.with_variables(cluster_name=name), **rest)

        return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), command)

    return decorate
