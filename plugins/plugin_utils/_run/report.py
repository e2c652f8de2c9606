"""The summary and the report, to which every role of a run adds."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NotRequired, TypedDict, Unpack

from ...module_utils._base.errors import StowageError
from ...module_utils._base.files import FORMAT_VERSION, write
from ...module_utils._base.redact import hide_url_secrets
from .role_target import is_same_cluster
from .state import Items, State, Value
from .target import Target


class PlanField(TypedDict):
    digest: NotRequired[str | None]
    order: list[str]


class Consolidation(TypedDict):
    digest: NotRequired[str]
    freed: list[str]
    moves: list[dict[str, str]]
    kept: list[dict[str, str]]


class Fields(TypedDict, total=False):
    """What roles add to the report. Each is public: see docs/architecture.md."""

    kube_version: str
    nodes: Sequence[object]
    api_server: str
    kubeconfig: str
    context: str
    kubectl: str | None
    plan: PlanField
    plan_digest: str
    rolled_back: list[str]
    profiles: list[str]
    proofs: dict[str, str]
    routes: Sequence[object]
    faults: list[str]
    tunnels: Sequence[object]
    outside_nodes: list[str]
    placement: object
    findings: object
    batches: list[list[str]]
    backup: dict[str, str]
    removed: str
    moving: list[str]
    preview: object
    consolidation: Consolidation
    released: list[str]
    services: Sequence[object]
    images: list[str]
    loaded: list[str]
    skipped: list[str]
    logs: dict[str, object]
    clusters: Sequence[object]


class Delivered(Fields, total=False):
    format_version: int
    playbook: str
    check_mode: bool
    changed: bool
    cluster: dict[str, str | bool]
    failed: bool
    errors: list[str]
    state: str
    warnings: list[str]
    summary: list[str]


class Report(State):
    scope = "report"
    playbook = Value("")
    has_changed = Value(False)
    errors = Items[str]()
    warnings = Items[str]()
    aftermath = Value("")
    #: The errors and the aftermath of the report that was last delivered.
    failure = Value("")
    #: These lines, and the plan's digest, are given only if the dry run ends well.
    approval = Items[str]()
    _summary = Value[list[str]]([])
    _cluster = Value[Target | None](None)
    _own_name = Value("")
    _role = Value("")
    _fields = Value[dict[str, Fields]]({})
    _dry_roles = Value[dict[str, bool]]({})
    _check_mode = Value(False)
    _has_run_for_real = Value(False)
    _is_delivered = Value(False)

    def start(self, playbook: str, check_mode: bool) -> None:
        self.reset()
        self.playbook, self._check_mode = playbook, check_mode

    def begin_role(self, role: str, check_mode: bool, target: Target | None, is_new: bool) -> bool:
        """IS_NEW says that the last role was on another cluster. Return whether this begins a new report.

        What has been reported is not said again, and no field outlives the next use of its role.
        """
        starts = not self.playbook or (self._is_delivered and is_new)
        if starts:
            self.start("playbook", check_mode)
        elif self._is_delivered:
            for texts in (self.errors, self.warnings, self.approval):
                texts.clear()
            self._summary, self.aftermath, self._is_delivered, self._has_run_for_real = [], "", False, False
        elif is_new and target:
            self._fields = {}
            self.add_summary([f"Then, on {target}:"])
        self._role = role
        self._fields |= {role: {}}
        self._dry_roles |= {role: check_mode}
        self._has_run_for_real |= not check_mode
        self._check_mode = not self._has_run_for_real
        if target:
            self.name_cluster(target)
        return starts

    def name_cluster(self, target: Target) -> None:
        if self._cluster and not is_same_cluster(self._cluster, target):
            self._own_name = ""
        self._cluster = target

    def learn_name(self, name: str) -> None:
        """That which kubeadm-config gives the cluster. It counts where the user has given none."""
        self._own_name = name

    def add_summary(self, lines: Iterable[str], **fields: Unpack[Fields]) -> None:
        with self.turn("summary"):
            self._summary += lines
            known = self._fields
            earlier = known.pop(self._role, {})
            self._fields = {**known, self._role: earlier | fields}

    def _so_far(self) -> Delivered:
        """It is a dry run's report only if every role's was. In any other, nothing may pass for done that was not."""
        report = Delivered(format_version=FORMAT_VERSION, playbook=self.playbook or "playbook")
        report |= {"changed": self.has_changed, "check_mode": self._check_mode}
        if target := self._cluster:
            name = target.name if target.is_named else self._own_name
            report["cluster"] = {"name": name, "local": target.is_local, "inventory": target.inventory}
        for role, fields in self._fields.items():
            if self._dry_roles.get(role) and not self._check_mode:
                fields.pop("removed", None)
                fields.pop("loaded", None)
                fields.pop("released", None)
                if role == "consolidate":
                    fields.pop("consolidation", None)
            report = {**report, **fields}
        return report

    def unfinished(self) -> Delivered:
        """This stands until the end, so that a run that is killed leaves no earlier run's success in the file."""
        return {**self._so_far(), "failed": True, "errors": ["The run has not finished."]}

    def deliver(self, failure: str) -> Delivered:
        """FAILURE is the message of a task that failed outside our steps, if one did."""
        report, errors = self._so_far(), self.errors or list(filter(None, [failure]))
        if errors and self.approval and "plan" in report:
            report["plan"].pop("digest", None)
        if errors and self.approval and "consolidation" in report:
            report["consolidation"].pop("digest", None)
        if errors and self.approval:
            report.pop("plan_digest", None)
        self._is_delivered = True
        report |= {
            "failed": bool(errors),
            "errors": errors,
            "state": self.aftermath if errors else "",
            "warnings": self.warnings,
            "summary": self._summary if errors else self._summary + self.approval,
        }
        return _without_secrets(report)


def _without_secrets(value: Any) -> Any:
    """The scheduler quotes an extender's URL in its log and in its answers to pods."""
    if isinstance(value, dict):
        return {key: _without_secrets(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_secrets, value))
    return hide_url_secrets(value) if isinstance(value, str) else value


def write_report(path: str | None, report: Delivered) -> None:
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
