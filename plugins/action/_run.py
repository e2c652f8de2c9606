"""The start and the end of every playbook: which cluster it acts on, and the report."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import Any

from ..module_utils._errors import StowageError
from ..module_utils._files import FORMAT_VERSION, write
from ..plugin_utils._names import count
from ..plugin_utils._steps import Result, Steps, display

_CONTROL_PLANE_ONLY = ("scheduler", "status", "services")


class ActionModule(Steps):
    _requires_connection = False
    aftermath = {"find": "Nothing was changed."}

    def step_reset(self) -> Result:
        self.state.reset()
        self.state.save("report", {"playbook": self.args["playbook"], "changed": False, "check_mode": self.check_mode})
        # This stands until the end, so that a run that is killed leaves no earlier run's success in the file.
        self._write({"failed": True, "errors": ["The run has not finished."]})
        return None

    def step_find(self) -> Result:
        self.step_reset()
        playbook = self.args["playbook"]
        self.vars.check("target")
        target = self.find_target(playbook, whole=playbook not in _CONTROL_PLANE_ONLY)
        self.state.update(
            "report", cluster={"name": target.name, "local": target.is_local, "inventory": target.inventory}
        )
        display.display(f"Stowage {playbook}{' (check mode)' * self.check_mode} acts on {target}.")
        if self.task_vars.get("ansible_limit"):
            in_play = set(self.play_hosts)
            needed = target.control_plane if playbook in _CONTROL_PLANE_ONLY else target.nodes
            if playbook == "load_image" and target.inventory:
                target = dataclasses.replace(target, nodes=[node for node in target.nodes if node.name in in_play])
            elif missed := [node.name for node in needed if node.name not in in_play]:
                what = "control-plane node" if playbook in _CONTROL_PLANE_ONLY else "node"
                raise StowageError(
                    f"--limit leaves out {count(len(missed), what)}: {', '.join(missed)}. {playbook} needs them all."
                )
        nodes, control_plane = ([node.name for node in each] for each in (target.nodes, target.control_plane))
        self.state.save("hosts", {"all": nodes or ["localhost"], "control_plane": control_plane})
        containers = [
            {
                "name": node.name,
                "groups": []
                if target.inventory
                else ["_stowage_found", *["kube_control_plane"] * node.control_plane, *["kube_node"] * node.worker],
                **target.docker.connection(node.name),
            }
            for node in target.containers
        ]
        return {"containers": containers}

    def _write(self, outcome: dict[str, Any]) -> dict[str, Any]:
        report = {"format_version": FORMAT_VERSION, **self.state.load("report", {}), **outcome}
        if path := self.vars["stowage_report_file"]:
            content = f"{json.dumps(report, indent=2)}\n".encode()
            try:
                if Path(path).exists() and not Path(path).is_file():  # Such as /dev/null, which must stay what it is.
                    Path(path).write_bytes(content)
                else:
                    write(path, content, None if Path(path).exists() else 0o644)
            except OSError as error:
                raise StowageError(f"stowage_report_file {path} cannot be written: {error.strerror}.") from error
        return report

    def step_report(self) -> Result:
        errors = self.state.load("errors") or list(filter(None, [self.args.get("failure")]))
        summary, warnings = self.state.load("summary", []), self.state.load("warnings", [])
        aftermath = self.state.load("aftermath", "") if errors else ""
        outcome = {
            "failed": bool(errors),
            "errors": errors,
            "state": aftermath,
            "warnings": warnings,
            "summary": summary,
        }
        try:
            report = self._write(outcome)
        except StowageError as error:
            errors = [*dict.fromkeys([*errors, str(error)])]
            report = {
                "format_version": FORMAT_VERSION,
                **self.state.load("report", {}),
                **outcome,
                "failed": True,
                "errors": errors,
            }
        display.display("\n".join(["", *summary, *(f"Warning: {warning}" for warning in warnings)]))
        return {"report": report, "failure": "\n".join([*errors, aftermath]).strip()}
