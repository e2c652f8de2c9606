"""The start and the end of every playbook and role: which cluster it acts on, and the report."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable

from ..module_utils._base.errors import StowageError
from ..plugin_utils._run import role_target as _role_target
from ..plugin_utils._run.report import write_report
from ..plugin_utils._run.role_target import Found
from ..plugin_utils._run.state import RunState
from ..plugin_utils._run.steps import Result, Steps, display
from ..plugin_utils._run.target import Target, find_target
from ..plugin_utils._run.typos import misspelt
from ..plugin_utils._run.variables import known_names, plain
from ..plugin_utils._text.names import count

_CONTROL_PLANE_ONLY = ("scheduler", "status", "services")
_NEED_NO_HOSTS = ("container_nodes", "destroy")


class ActionModule(Steps):
    _requires_connection = False
    aftermath = dict.fromkeys(("find", "begin", "begin_alone"), "Nothing was changed.")

    def takes_part(self) -> bool:
        return True

    def _start_report(self, playbook: str) -> None:
        self.report.start(playbook, self.check_mode)
        write_report(self.vars["stowage_report_file"], self.report.unfinished())

    def _check_request(self, hosts: Iterable[str] = ()) -> None:
        strategy = str(self._task.get_play().strategy)
        if strategy.endswith(("free", "host_pinned")) and len(self.play_hosts) > 1:
            raise StowageError(f"This play's strategy is {strategy}. Stowage's roles need `strategy: linear`.")
        known, extra = known_names(), self._task.get_variable_manager().extra_vars
        names = {*self.task_vars, *(name for host in hosts for name in self.task_vars["hostvars"][host])}
        # A name from which one of our variables is made is the user's own.
        used = set(re.findall(r"\w+", " ".join(repr(self.task_vars[name]) for name in known if name in self.task_vars)))
        refused = []
        for name, meant in sorted(misspelt(map(str, names - used), known).items()):
            text = f"Stowage has no variable {name}. Did you mean {meant}?"
            if name in extra:
                refused.append(f"{text} If it is your own, set it in the inventory or give it another name.")
            else:
                display.warning(text)
                self.warn(text)
        if refused:
            raise StowageError("\n".join(refused))

    def _find(self, playbook: str) -> Found:
        self.vars.check("target")
        groups, sources = self.task_vars["groups"], plain(self.task_vars.get("ansible_inventory_sources") or [])
        whole, empty_on_purpose = playbook not in _CONTROL_PLANE_ONLY, "_stowage_no_inventory" in self.task_vars
        target = find_target(playbook, whole, groups, sources, empty_on_purpose, self.vars, self.vars_of)
        display.display(f"Stowage {playbook}{' (check mode)' * self.check_mode} acts on {target}.")
        return Found.of(target, whole, self.vars, self.task_vars["hostvars"][self.task_vars["inventory_hostname"]])

    def step_find(self) -> Result:
        playbook, earlier, run = self.args["playbook"], _role_target.recall(), RunState("run")
        run.reset()  # If this fails, no role goes on with an earlier cluster.
        self.handover.reset()
        self._start_report(playbook)
        self._check_request()
        found = self._find(playbook)
        target = found.target
        self.report.name_cluster(target)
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
        _role_target.remember([*earlier, found])
        nodes, control_plane = ([node.name for node in each] for each in (target.nodes, target.control_plane))
        run.save("hosts", {"all": nodes or ["localhost"], "control_plane": control_plane})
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

    def step_begin(self) -> Result:
        """The first step of each role. Nothing that an earlier role knew is left but the handover."""
        role = self.args["role"]
        self.state.reset()
        try:
            self._check_request()
            target = self._target_of(role)
        except StowageError:
            self.report.begin_role(role, self.check_mode, None, False)
            raise
        last = self.handover.load("target")
        is_new = bool(last) and not _role_target.is_same_cluster(Target.from_data(last), target)
        if is_new:
            self.handover.reset()
        self.handover.save("target", target.to_data())
        if self.report.begin_role(role, self.check_mode, target, is_new):
            write_report(self.vars["stowage_report_file"], self.report.unfinished())

        absent = self._absent(role)
        finished = any(node.name in absent for node in target.control_plane)
        if finished and role not in ("cluster", "scheduler"):
            self.summarize(f"Check mode cannot try the role {role} before the control plane is complete.")
        target = dataclasses.replace(target, nodes=[node for node in target.nodes if node.name not in absent])
        hosts = [node.name for node in (target.control_plane if role in _CONTROL_PLANE_ONLY else target.nodes)]
        if not (finished or role in _NEED_NO_HOSTS or set(hosts) & set(self.play_hosts)):
            raise StowageError(f"The role {role} acts on {target}, and this play has none of the hosts that it needs.")
        self._check_request(host for host in hosts if host in self.task_vars["hostvars"])
        self.state.save("target", target.to_data())
        self.state.save("hosts", hosts)
        self.state.save("finished", finished)
        return None

    def _target_of(self, role: str) -> Target:
        earlier, hosts = _role_target.recall(), set(self.play_hosts)
        explicit = {*self._task.get_play().get_vars(), *self._task.get_vars()}
        found = _role_target.choose(earlier, hosts, self.task_vars["groups"], self.vars, explicit)
        if not found or not (found.whole or role in _CONTROL_PLANE_ONLY):
            found = self._find(role)
        for other in earlier if not found.has_any(hosts) else ():
            if other.has_any(hosts) and not _role_target.is_same_cluster(other.target, found.target):
                raise StowageError(
                    f"This play's hosts are nodes of {other.target}, but its variables name {found.target}. "
                    "Correct `hosts` or cluster_name."
                )
        return found.target

    def _absent(self, role: str) -> list[str]:
        """In check mode, the nodes that an earlier role would have created, started or joined."""
        self.handover.forget(f"absent/{role}")
        if not self.check_mode or role == "container_nodes":
            return []
        return [*self.handover.load("absent/container_nodes", []), *self.handover.load("absent/cluster", [])]

    def step_begin_alone(self) -> Result:
        """The same for a role that acts on no cluster."""
        self.state.reset()
        self._start_report(self.args["role"])
        self._check_request()
        self.state.save("finished", False)
        return None

    def step_report(self) -> Result:
        report = self.report.deliver(self.args.get("failure", ""))
        try:
            write_report(self.vars["stowage_report_file"], report)
        except StowageError as error:
            self.report.add_errors(*report["errors"], str(error))
            report = self.report.deliver("")
        display.display("\n".join(["", *report["summary"], *(f"Warning: {each}" for each in report["warnings"])]))
        return {"report": report, "failure": "\n".join([*report["errors"], report["state"]]).strip()}
