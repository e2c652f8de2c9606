"""The summary and the report, to which every role of a run adds."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...module_utils._base.errors import StowageError
from ...module_utils._base.files import FORMAT_VERSION, write
from ...module_utils._base.redact import hide_url_secrets
from .state import RunState
from .target import Target

_TEXTS = ("errors", "summary", "warnings", "approval")
_DEEDS = ("removed", "loaded")


class Report:
    def __init__(self) -> None:
        self._state = RunState("report")

    @property
    def playbook(self) -> str:
        return str(self._state.load("header", {}).get("playbook", "playbook"))

    def start(self, playbook: str, check_mode: bool) -> None:
        self._state.reset()
        self._state.save("header", {"playbook": playbook, "changed": False, "check_mode": check_mode})

    def begin_role(self, role: str, check_mode: bool, target: Target | None, is_new: bool) -> bool:
        """IS_NEW says that the last role was on another cluster. Return whether this begins a new report.

        What has been reported is not said again, and no field outlives the next use of its role.
        """
        delivered, starts = self._state.load("delivered"), not self._state.load("header")
        if starts or (delivered and is_new):
            self.start("playbook", check_mode)
        elif delivered:
            for key in (*_TEXTS, "aftermath", "delivered", "real"):
                self._state.forget(key)
        elif is_new and target:
            self._state.forget("fields")
            self.add_summary([f"Then, on {target}:"])
        self._state.update("fields", **{role: {}})
        self._state.save("role", role)
        self._state.update("dry", **{role: check_mode})
        if not check_mode:
            self._state.save("real", True)
        self._state.update("header", check_mode=not self._state.load("real"))
        if target:
            self.name_cluster(target)
        return bool(starts or (delivered and is_new))

    def name_cluster(self, target: Target) -> None:
        cluster = {"name": target.name, "local": target.is_local, "inventory": target.inventory}
        self._state.update("header", cluster=cluster)

    def note_change(self) -> None:
        self._state.update("header", changed=True)

    def add_summary(self, lines: Iterable[str], **fields: object) -> None:
        with self._state.turn("summary"):
            self._state.save("summary", [*self._state.load("summary", []), *lines])
            role, known = self._state.load("role", ""), self._state.load("fields", {})
            earlier = known.pop(role, {})
            self._state.save("fields", {**known, role: earlier | fields})

    def offer_approval(self, *lines: str) -> None:
        """These lines, and the plan's digest, are given only if the dry run ends well."""
        self._state.append("approval", *lines)

    def warn(self, *warnings: str) -> None:
        self._state.append("warnings", *warnings)

    def add_errors(self, *errors: str) -> None:
        self._state.append("errors", *errors)

    def set_aftermath(self, text: str) -> None:
        self._state.save("aftermath", text)

    def _fields(self) -> dict[str, Any]:
        """It is a dry run's report only if every role's was. In any other, nothing may pass for done that was not."""
        header, dry = self._state.load("header", {}), self._state.load("dry", {})
        found = {
            name: value
            for role, own in self._state.load("fields", {}).items()
            for name, value in own.items()
            if name not in _DEEDS or header["check_mode"] or not dry.get(role)
        }
        return {"format_version": FORMAT_VERSION, **header, **found}

    def unfinished(self) -> dict[str, Any]:
        """This stands until the end, so that a run that is killed leaves no earlier run's success in the file."""
        return {**self._fields(), "failed": True, "errors": ["The run has not finished."]}

    def deliver(self, failure: str) -> dict[str, Any]:
        """FAILURE is the message of a task that failed outside our steps, if one did."""
        errors, summary, warnings, approval = (self._state.load(key, []) for key in _TEXTS)
        report, errors = self._fields(), errors or list(filter(None, [failure]))
        if errors and approval and "plan" in report:
            report["plan"].pop("digest", None)
        self._state.save("delivered", True)
        outcome = {
            "failed": bool(errors),
            "errors": errors,
            "state": self._state.load("aftermath", "") if errors else "",
            "warnings": warnings,
            "summary": summary if errors else summary + approval,
        }
        return dict(_without_secrets(report | outcome))


def _without_secrets(value: Any) -> Any:
    """The scheduler quotes an extender's URL in its log and in its answers to pods."""
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    return hide_url_secrets(value) if isinstance(value, str) else value


def write_report(path: str | None, report: dict[str, Any]) -> None:
    if not path:
        return
    content = f"{json.dumps(report, indent=2)}\n".encode()
    try:
        if Path(path).exists() and not Path(path).is_file():  # Such as /dev/null, which must stay what it is.
            Path(path).write_bytes(content)
        else:
            write(path, content, None if Path(path).exists() else 0o644)
    except OSError as error:
        raise StowageError(f"stowage_report_file {path} cannot be written: {error.strerror}.") from error
