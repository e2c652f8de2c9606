"""One run of a playbook, through ansible-runner."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib.metadata
import os
import re
import shlex
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml
from ansible import constants
from ansible_collections.stowage.kubeadm import plugins
from ansible_runner import Runner, RunnerConfig

from .request import Request

Event = Mapping[str, Any]
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]|\r")
_GRACE_SECONDS = 5
_COLLECTION = Path(plugins.__path__[0]).parent
_FLAGS = {"ssh": "--ask-pass", "become": "--ask-become-pass", "vault": "--ask-vault-pass"}
_QUESTIONS = {"ssh": "SSH password", "become": r"BECOME password(\[.*\])?", "vault": "Vault password"}
# Nobody sees the playbook's own terminal, so any other question must get an answer that ends it.
_REFUSALS = {r"\(yes/no\S*\)\? $": "no", r"^(Enter passphrase for key '.*'|Vault password \(.*\)): \Z": ""}


@dataclasses.dataclass
class Outcome:
    code: int = 0
    #: None if Ansible stopped before the playbook could make one.
    report: dict[str, Any] | None = None
    diff: str = ""
    #: All that Ansible printed.
    output: list[str] = dataclasses.field(default_factory=list)
    warnings: list[str] = dataclasses.field(default_factory=list)
    is_interrupted: bool = False


def configured_prompts() -> list[str]:
    """The passwords that the user's ansible.cfg has Ansible ask for."""
    settings = {"ssh": "DEFAULT_ASK_PASS", "become": "DEFAULT_BECOME_ASK_PASS", "vault": "DEFAULT_ASK_VAULT_PASS"}
    return [kind for kind, name in settings.items() if getattr(constants, name)]


class _Text(str):
    """Ansible does not template what is marked unsafe."""


class _Dumper(yaml.SafeDumper):
    pass


_Dumper.add_representer(_Text, lambda dumper, text: dumper.represent_scalar("!unsafe", str(text), style='"'))


def _as_text(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return _Text(value) if isinstance(value, str) and "{" in value else value


def _arguments(request: Request, prompts: Mapping[str, str], folder: Path) -> list[str]:
    (folder / "variables.yml").write_text(yaml.dump(_as_text(request.variables), Dumper=_Dumper))
    # Only -i names an inventory. One from ansible.cfg or the environment could make `stowage down` hit production.
    inventory = [] if request.inventories else [f"--inventory={_COLLECTION / 'no-inventory.yml'}"]
    switches = {"--check": request.check, "--diff": request.diff, "-" + "v" * request.verbosity: request.verbosity}
    flags = [
        *(name for name, is_on in switches.items() if is_on),
        *(_FLAGS[kind] for kind in prompts if kind in _FLAGS),
    ]
    return [*request.options, *inventory, f"--extra-vars=@{folder / 'variables.yml'}", *flags]


def _answers(passwords: Mapping[str, str]) -> dict[str, str]:
    def question(kind: str) -> str:
        return _QUESTIONS.get(kind) or rf"Vault password \({re.escape(kind.removeprefix('vault '))}\)"

    return {rf"^{question(kind)}: \Z": password for kind, password in passwords.items()} | _REFUSALS


def _environment(folder: Path) -> dict[str, str]:
    settings = {
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(_COLLECTION.parents[2]), *constants.COLLECTIONS_PATHS]),
        "ANSIBLE_CALLBACK_PLUGINS": os.pathsep.join(constants.DEFAULT_CALLBACK_PLUGIN_PATH),
        # It holds secrets, and here it goes even if the playbook is killed.
        "ANSIBLE_LOCAL_TEMP": str(folder / "tmp"),
        # Ansible would go on with half of the hosts.
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        "ANSIBLE_NOCOWS": "1",
        "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore:DSA is deprecated"),
    }
    return settings if constants.CONFIG_FILE else settings | {"ANSIBLE_CONFIG": str(_COLLECTION / "ansible.cfg")}


def _program() -> str:
    """That of this installation, which pipx does not put on the PATH."""
    files = importlib.metadata.files("ansible-core") or []
    return next((str(each.locate()) for each in files if each.name == "ansible-playbook"), "ansible-playbook")


class _Interruption:
    """The playbook has a terminal of its own, so a signal must be handed on. If that does not end it, it is killed."""

    def __init__(self) -> None:
        self.pid, self.since = 0, 0.0

    def _hand_on(self, *_: object) -> None:
        if not self.since:
            self.since = time.monotonic()
            with contextlib.suppress(ProcessLookupError):
                if self.pid:
                    os.killpg(self.pid, signal.SIGINT)

    def must_kill(self) -> bool:
        return bool(self.since) and (not self.pid or time.monotonic() - self.since > _GRACE_SECONDS)

    @contextlib.contextmanager
    def handled(self) -> Iterator[None]:
        heeded = (
            each for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
        )
        before = {each: signal.signal(each, self._hand_on) for each in heeded}
        try:
            yield
        finally:
            for each, handler in before.items():
                signal.signal(each, handler)


def run(request: Request, passwords: Mapping[str, str], watch: Callable[[Event, str], None]) -> Outcome:
    """WATCH gets each event with its text, and an empty one several times a second."""
    outcome, interruption = Outcome(), _Interruption()

    def on_event(event: Event) -> bool:
        data, text = event.get("event_data") or {}, _COLOUR.sub("", event.get("stdout", ""))
        if event["event"] == "playbook_on_start":
            interruption.pid = event["pid"]
        elif event["event"] == "playbook_on_stats":
            outcome.report = (data.get("artifact_data") or {}).get("stowage")
        elif event["event"] == "runner_on_file_diff":
            outcome.diff += text[text.find("--- ") :].rstrip() + "\n"  # The task's banner may come first.
        elif text.startswith("[WARNING]: "):
            outcome.warnings.append(" ".join(text.split()[1:]))
        outcome.output += text.splitlines()
        watch(event, text)
        return False

    def must_kill() -> bool:
        watch({}, "")
        return interruption.must_kill()

    with tempfile.TemporaryDirectory(prefix="stowage-", ignore_cleanup_errors=True) as name, interruption.handled():
        config = RunnerConfig(
            private_data_dir=name,
            project_dir=os.getcwd(),
            playbook=f"stowage.kubeadm.{request.playbook}",
            cmdline=shlex.join(_arguments(request, passwords, Path(name))),
            envvars=_environment(Path(name)),
            passwords=_answers(passwords),
            settings={"pexpect_timeout": 0.1, "suppress_output_file": True},
            fact_cache_type=None,
            quiet=True,
        )
        config.prepare()
        config.command[0] = _program()
        if "ANSIBLE_HOST_KEY_CHECKING" not in os.environ:  # ansible-runner turns the check off.
            del config.env["ANSIBLE_HOST_KEY_CHECKING"]
        code = Runner(config, cancel_callback=must_kill, event_handler=on_event).run()[1]
    outcome.code, outcome.is_interrupted = 1 if code is None else code, bool(interruption.since)
    return outcome
