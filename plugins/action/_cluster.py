"""The steps that make hosts a kubeadm cluster."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from ..module_utils._base.errors import StowageError
from ..plugin_utils._cluster.settings import Settings
from ..plugin_utils._jobs._shared import access, delivery
from ..plugin_utils._jobs._shared.locking import LockingSteps
from ..plugin_utils._jobs._shared.supply import source
from ..plugin_utils._jobs.site import kubeadm_config
from ..plugin_utils._jobs.site.distributions import PROGRAMS
from ..plugin_utils._jobs.site.plan import describe, make_plan, surveyed_hosts
from ..plugin_utils._providers.sources import Source
from ..plugin_utils._run.steps import Result
from ..plugin_utils._text.names import count
from ..plugin_utils._version import Version

_HALF_DONE = "The cluster is not complete. Mend the cause and run site.yml again: it goes on where this run stopped."
_PEERS_TRIED = 8


class ActionModule(LockingSteps):
    module = "_cluster"
    lock_seconds = 1500  # kubeadm may work on a node for twenty minutes, and nobody renews the lock meanwhile.
    aftermath = {
        **dict.fromkeys(("plan", "listen", "reach", "compare", "begin"), "No host was changed."),
        **dict.fromkeys(("prepare", "join", "verify", "conclude"), _HALF_DONE),
    }
    after_failure = ("stop_listening", "unlock")

    @functools.cached_property
    def plan(self) -> dict[str, Any]:
        return dict(self.state.load("cluster/plan"))

    @functools.cached_property
    def mine(self) -> dict[str, Any]:
        return dict(self.state.load(f"cluster/node/{self.host}"))

    def _supply(self, kind: str) -> Source:
        return source(kind, self.vars, self.target.engine, self.say)

    def step_survey(self) -> Result:
        try:
            facts = self.call(
                "host_facts", programs=PROGRAMS, ask_cluster=self.target.node(self.host).control_plane, deadline=1500
            )
        except StowageError as error:  # The next step names them all.
            facts = {"error": str(error)}
        self.state.save(f"cluster/survey/{self.host}", facts)
        return None

    def step_plan(self) -> Result:
        plan = make_plan(self, *describe(self, surveyed_hosts(self)))
        nodes, version = plan.pop("nodes"), Version.parse(plan["version"])
        supply = self._supply(plan["settings"]["kube_source"])
        for host, node in nodes.items():
            control_plane = self.target.node(host).control_plane
            node["lacks"] = [] if node["member"] else delivery.lacking(supply, version, control_plane, node["payloads"])
            if node["lacks"] and not self.check_mode:
                supply.payload(version, node["architecture"])
            self.state.save(f"cluster/node/{host}", node)
        plan["joiners"] = [host for host, node in nodes.items() if node["join"]]
        plan["marks"] = {node["name"]: node["marks"] for node in nodes.values()}
        self.state.save("cluster/plan", plan)
        self.handover.save("created", plan["init"] is not None)
        return None

    def step_listen(self) -> Result:
        if self.mine["echo"] and not self.check_mode:
            self.call("start_echo", **self.mine["echo"])
        return None

    def step_reach(self) -> Result:
        wanted = [target for target in self.mine["reach"] if target[-1] != "udp" or not self.check_mode]
        if wanted != self.mine["reach"]:
            self.warn("Check mode does not try the pod network's UDP port: a new host would have to listen on it.")
        answers = (
            self.call("reach", targets=[{"address": a, "port": p, "protocol": k} for _, a, p, k in wanted])
            if wanted
            else []
        )
        problems = [
            f"{self.host} has no route to {other} at {address}. Add one."
            if answer == "no route"
            else f"{self.host} gets no answer from {other} at {address}:{port}{'/udp' * (protocol == 'udp')}. "
            "The port is blocked, or there is no route."
            for (other, address, port, protocol), answer in zip(wanted, answers, strict=True)
            if answer
        ]
        if problems:
            raise StowageError("\n".join(dict.fromkeys(problems)))
        return None

    def step_stop_listening(self) -> Result:
        if self.mine["echo"] and not self.check_mode:
            with contextlib.suppress(StowageError):  # Then it ends by itself.
                self.call("stop_echo", deadline=60, **self.mine["echo"])
        return None

    def step_compare(self) -> Result:
        """In check mode: what a real run would change on a host that is a node already."""
        if not self.check_mode or not self.mine["member"]:
            return {"skipped": True}
        self.state.save(f"cluster/changes/{self.host}", self.call("setup_changes", setup=self.mine["setup"]))
        if self.host == self.plan["lead"]:
            self.state.save("cluster/marks", self.call("mark_changes", nodes=self.plan["marks"]))
            self.state.save("cluster/addons", self.call("addon_changes", addons=self.plan["addons"], deadline=600))
        return None

    def step_preview(self) -> Result:
        """In check mode. If the control plane is whole, the scheduler's plan follows."""
        if not self.check_mode:
            return {"skipped": True}
        new, lines = [self.plan["lead"]] * bool(self.plan["init"]) + self.plan["joiners"], []
        if new:
            verb = "create a cluster of" if self.plan["init"] else "join"
            lines.append(f"Would {verb} {', '.join(new)}, with Kubernetes {self.plan['version']}.")
        marks = self.state.load("cluster/marks", {})
        for host in (node.name for node in self.target.nodes if node.name not in new):
            name = self.state.load(f"cluster/node/{host}")["name"]
            if changes := self.state.load(f"cluster/changes/{host}") + marks[name]:
                lines.append(f"{host}: would {'; '.join(changes)}.")
        lines += [f"Would {change}." for change in self.state.load("cluster/addons", [])]
        self.summarize(*lines or ["No node's files, labels or taints would change."])
        self.handover.save("absent/cluster", new)
        self.finish_early()
        return {"changed": bool(lines)}

    @property
    def _needs_lock(self) -> bool:
        """A node that joined during a rollout or an upgrade would be left out of it."""
        return self.host == self.plan["lead"] and bool(self.plan["joiners"]) and not self.plan["init"]

    def step_begin(self) -> Result:
        if self._needs_lock:
            self.lock()
            then = self.state.load(f"cluster/survey/{self.host}")["cluster"]["configuration"]
            if self.call("host_facts", programs=[], ask_cluster=True).get("cluster", {}).get("configuration") != then:
                raise StowageError("Somebody changed kubeadm-config during this run. Run site.yml again.")
        return None

    def step_prepare(self) -> Result:
        plan, mine = self.plan, self.mine
        version = Version.parse(plan["version"])
        delivery.deliver(
            self, self._supply(plan["settings"]["kube_source"]), version, mine["architecture"], mine["lacks"]
        )
        if not mine["member"]:
            self.say(f"{self.host}: setting up containerd, the kubelet and the images")
        changed = self.call("prepare", setup=mine["setup"], deadline=3600)
        if self.host == plan["lead"]:
            changed |= self._lead()
        return {"changed": changed}

    def _lead(self) -> bool:
        """While the others are being prepared: found the cluster if need be, and let the new ones in."""
        plan = self.plan
        if plan["init"]:
            self.say(f"{self.host}: running kubeadm init")
            self.call("init", deadline=1500, **plan["init"])
        changed = self.call("install", addons=plan["addons"], deadline=600)
        if plan["joiners"]:
            control_plane = any(self.target.node(host).control_plane for host in plan["joiners"])
            invitation = self.call("invite", control_plane=control_plane)
            path = plan["scheduler_file"]
            found = self.call("files", paths=[path])[path] if path and control_plane else None
            if path and control_plane and not found:
                raise StowageError(f"{self.host} lacks {path}, which kubeadm-config names. Run scheduler.yml first.")
            self.state.save("cluster/invitation", {**invitation, "files": {path: found["content"]} if found else {}})
        return bool(changed or plan["init"])

    def step_join(self) -> Result:
        if not self.mine["join"]:
            return {"skipped": True}
        invitation, control_plane = self.state.load("cluster/invitation"), self.target.node(self.host).control_plane
        # etcd takes one new member at a time.
        with self.state.turn("etcd") if control_plane else contextlib.nullcontext():
            if control_plane and self.state.load("failed_task"):
                return {"skipped": True}
            self.say(f"{self.host}: running kubeadm join")
            self.call(
                "join",
                config=kubeadm_config.with_invitation(self.mine["join"], invitation),
                discovery=kubeadm_config.discovery(Settings(**self.plan["settings"]).endpoint, invitation["authority"]),
                files=invitation["files"] if control_plane else {},
                deadline=1500,
            )
        return {"changed": True}

    def step_verify(self) -> Result:
        plan, seconds, changed = self.plan, self.vars["cluster_timeout"], False
        if self.host == plan["lead"]:
            self.state.forget("cluster/invitation")
            self.say("Waiting for the nodes, the pod network and DNS")
            changed = self.call("mark_nodes", nodes=plan["marks"], seconds=seconds, deadline=seconds + 60)
        if plan["has_network"]:
            names = list(plan["marks"])
            at = names.index(self.mine["name"])
            peers = (
                (names[at + 1 :] + names[:at])[:_PEERS_TRIED]
                if plan["settings"]["kube_network_plugin"] == "builtin"
                else []
            )
            self.call(
                "wait_for_node",
                name=self.mine["name"],
                peers=peers,
                dns=plan["dns"],
                seconds=seconds,
                deadline=2 * seconds + 60,
            )
        return {"changed": changed}

    def step_unlock(self) -> Result:
        if self._needs_lock:
            self.unlock()
        return None

    def step_conclude(self) -> Result:
        plan = self.plan
        if self.host != plan["lead"]:
            return {"skipped": True}
        nodes = [
            {"name": node.name, "control_plane": node.control_plane, "worker": node.worker}
            for node in self.target.nodes
        ]
        state = "is ready" if plan["has_network"] else "awaits its pod network"
        line = f'The cluster "{self.target.name}" {state}: Kubernetes {plan["version"]} on {count(len(nodes), "node")}.'
        self.summarize(line, kube_version=plan["version"], nodes=nodes)
        settings, version = Settings(**plan["settings"]), Version.parse(plan["version"])
        if plan["init"] and settings.kube_network_plugin == "builtin" and not self.target.is_local:
            self.warn("The built-in pod network enforces no NetworkPolicy.")
        return {
            "changed": access.save_credentials(
                self, settings, version, self.mine["address"], self.call("admin_credentials")
            )
        }
