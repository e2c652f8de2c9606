"""The steps of an upgrade."""

from __future__ import annotations

import functools
from typing import Any

from ..module_utils._base.errors import StowageError
from ..plugin_utils._cluster import election
from ..plugin_utils._cluster.view import elections
from ..plugin_utils._jobs._shared import access, delivery
from ..plugin_utils._jobs._shared.supply import source
from ..plugin_utils._jobs._shared.survey import SchedulerSteps
from ..plugin_utils._jobs.scheduler import planner, summary
from ..plugin_utils._jobs.status import audit
from ..plugin_utils._jobs.upgrade.edits import is_restart_mark, lost_edits
from ..plugin_utils._jobs.upgrade.node import UpgradeNode
from ..plugin_utils._jobs.upgrade.plan import make_plan
from ..plugin_utils._run.remote import UnreachableError
from ..plugin_utils._run.steps import Result
from ..plugin_utils._version import Version

_UNCHANGED = "The cluster was not changed."
_BACKUPS = "The backups are in /var/lib/stowage/upgrade-backups on the nodes."
_HALF_WAY = (
    "The upgrade has stopped half-way, and a node may be cordoned. Mend the cause and run upgrade.yml again: "
    f"it goes on from there. {_BACKUPS}"
)


class ActionModule(SchedulerSteps):
    module = "_maintenance"
    lock_seconds = 1500  # kubeadm may work on a node for twenty minutes, and nobody renews the lock meanwhile.
    aftermath = {
        **dict.fromkeys(("begin", "read", "plan", "compare", "weigh", "fetch", "back_up"), _UNCHANGED),
        **dict.fromkeys(("patch", "control_plane", "drain", "kubelet", "uncordon"), _HALF_WAY),
        "prove": f"Every node is upgraded. Mend the cause, and check with status.yml. {_BACKUPS}",
    }

    @functools.cached_property
    def plan(self) -> dict[str, Any]:
        return dict(self.state.load("upgrade/plan"))

    @functools.cached_property
    def mine(self) -> dict[str, Any]:
        return dict(self.state.load(f"upgrade/node/{self.host}"))

    @property
    def _is_due(self) -> bool:
        return any(self.host in batch for batch in self.plan["batches"])

    def step_begin(self) -> Result:
        self.vars.check("upgrade", "cluster")
        self.vars.seconds("drain_timeout")
        if self.vars["kube_version"] is None:
            raise StowageError("Name the version to upgrade to, as in -e kube_version=1.34.3.")
        self.say(f"Checking whether the cluster can go to {Version.parse(self.vars['kube_version'])}")
        return None

    def step_survey(self) -> Result:
        try:
            facts = self.call("upgrade_facts", deadline=1500)
            if self.target.node(self.host).control_plane and not facts["kubespray"]:
                self.survey(lock=not self.check_mode)
                with self.state.turn("overview"):
                    if "cluster" in self.state.load(f"scheduler/survey/{self.host}") and not self.state.load(
                        "upgrade/overview"
                    ):
                        self.state.save("upgrade/overview", self.call("overview", settle=45, deadline=900))
        except StowageError as error:
            facts = {"error": str(error)}
        self.state.save(f"upgrade/survey/{self.host}", facts)
        return None

    def step_read(self) -> Result:
        if self.target.node(self.host).control_plane:
            self.survey_more(planner.paths_needed)
        return None

    def step_plan(self) -> Result:
        surveys = {node: self.survey_of("upgrade/survey", node.name) for node in self.target.nodes}
        if any(facts.get("kubespray") for facts in surveys.values()):
            raise StowageError(
                "Kubespray manages this cluster, and owns its files. Upgrade it with Kubespray's upgrade-cluster.yml."
            )
        views, problems = self.surveyed()
        overview = self.state.load("upgrade/overview")
        if overview and any(node["draining"] for node in overview["nodes"].values()):
            problems = [
                problem for problem in problems if "is not Ready" not in problem and "its kubelet is" not in problem
            ]
        if problems := [facts["error"] for facts in surveys.values() if "error" in facts] or problems:
            raise StowageError("\n".join(problems))
        nodes = [UpgradeNode(node.name, node.control_plane, facts) for node, facts in surveys.items()]
        plan = make_plan(self, nodes, views, overview)
        if plan["batches"] and (problems := audit.lease_problems(views, restarts=True)):
            raise StowageError("\n".join(problems))
        self.warn(*election.warnings(elections(views)))
        for host, node in plan.pop("nodes").items():
            self.state.save(f"upgrade/node/{host}", node)
        self.state.save("upgrade/plan", plan)
        self.summarize(kube_version=plan["version"], batches=plan["batches"])
        return {"batches": [] if self.check_mode else plan["batches"], "operator": plan["operator"]}

    def step_compare(self) -> Result:
        """Once the upgrade has begun this has been weighed, and the old kubeadm can no longer tell."""
        if self.plan["begun"] or not self._is_due:
            return {"skipped": True}
        mine = self.mine
        options = {"config": mine["regenerate"], "patches": mine["patches"], "proxies": mine["proxies"]}
        try:
            fresh = self.call("regenerate", deadline=600, **options)
        except UnreachableError:
            raise
        except StowageError as error:
            self.state.append("upgrade/edits", f"  Any edits on {error}")
            return None
        for path, edits in lost_edits(mine["files"], fresh).items():
            marks = [edit for edit in edits if is_restart_mark(path, edit)]
            self.warn(*(f"{self.host}: {path}: {mark}. The upgrade does not keep it." for mark in marks))
            if rest := [edit for edit in edits if edit not in marks]:
                self.state.append("upgrade/edits", f"  {self.host}: {path}: {', '.join(rest)}")
        return None

    def step_weigh(self) -> Result:
        plan = self.plan
        if edits := sorted(self.state.load("upgrade/edits", [])):
            found = "\n".join(["kubeadm would wipe these hand edits:", *edits])
            if not self.vars["upgrade_discard_edits"]:
                raise StowageError(
                    f"{found}\nPut them into the ConfigMaps kubeadm-config and kubelet-config, or into patches in "
                    "kubeadm_patches_dir. To lose them, set upgrade_discard_edits=true."
                )
            self.warn(found)
        if self.check_mode:
            order = "; ".join(", ".join(batch) for batch in plan["batches"])
            self.summarize(
                f"Would upgrade from {plan['from']} to {plan['version']}, in this order: {order}."
                if order
                else "Nothing would change."
            )
            if plan["old_configuration"] != plan["new_configuration"]:
                self.summarize("Would first add the scheduler's --config to kubeadm-config.")
            self.finish_early()
        return {"changed": self.check_mode and bool(plan["batches"])}

    def step_fetch(self) -> Result:
        if not self._is_due:
            return {"skipped": True}
        mine, version = self.mine, Version.parse(self.plan["version"])
        supply = source(self.plan["source"], self.vars, self.target.engine, self.say)
        names = delivery.lacking(supply, version, mine["images"]["control_plane"], mine["payloads"])
        names = [name for name in names if mine["method"] != "apt" or not name.startswith("bin/")]
        delivery.deliver(self, supply, version, mine["architecture"], names)
        self.say(f"{self.host}: fetching the images{' and packages' * (mine['method'] == 'apt')}")
        self.call("fetch", method=mine["method"], version=str(version), images=mine["images"], deadline=3600)
        if mine.get("scheduler_check") and not self.call("ask_new_scheduler", **mine["scheduler_check"]):
            self.warn(
                f"{self.host} does not use containerd, so only Stowage's rules, and not the new binary, "
                "checked its scheduler file."
            )
        return {"changed": True}

    def step_back_up(self) -> Result:
        plan = self.plan
        if plan["begun"]:
            earlier = self.state.load(f"upgrade/survey/{self.host}")["snapshot_in"]
            if earlier and plan["batches"] and self.host == plan["operator"]:
                self.summarize(
                    f"Backups from before this upgrade began, with the etcd snapshot on {self.host}: {earlier}.",
                    backup={"host": self.host, "folder": earlier},
                )
            return {"skipped": True}
        snapshot = plan["stacked_etcd"] and self.host == plan["operator"]
        folder = self.call(
            "back_up",
            version=plan["version"],
            name=f"{self.me['id']}-from-{plan['from']}",
            snapshot=snapshot,
            deadline=1800,
        )
        if self.host == plan["operator"]:
            where = f", and a verified etcd snapshot on {self.host}" * snapshot
            self.summarize(
                f"Backups: /etc/kubernetes on every node{where}, in {folder}.",
                backup={"host": self.host, "folder": folder},
            )
        return {"changed": True}

    def step_patch(self) -> Result:
        old, new = self.plan["old_configuration"], self.plan["new_configuration"]
        if old != new:
            self.call("patch_configuration", me=self.me, old=old, new=new)
            self.summarize("Added the scheduler's --config to kubeadm-config, so that the upgrade keeps it.")
        return {"changed": old != new}

    def _run_kubeadm(self) -> None:
        first = self.host == self.plan["first"]
        self.say(f"{self.host}: running kubeadm upgrade {'apply' if first else 'node'}")
        options = {"patches": self.mine["patches"], "proxies": self.mine["proxies"]}
        self.call("run_kubeadm", version=self.plan["version"], first=first, deadline=2700, **options)

    def step_control_plane(self) -> Result:
        """Before the drain, as kubeadm's own health check needs a node that takes pods."""
        if not self.target.node(self.host).control_plane:
            return {"skipped": True}
        self._run_kubeadm()
        return {"changed": True}

    def _names(self) -> list[str]:
        return [self.state.load(f"upgrade/node/{host}")["name"] for host in self.args["batch"]]

    def step_drain(self) -> Result:
        seconds = self.vars.seconds("drain_timeout")
        self.say(f"Draining {', '.join(self._names())}")
        self.call(
            "drain",
            me=self.me,
            nodes=self._names(),
            seconds=seconds,
            evict=self.plan["evict"],
            discard=self.vars["drain_discard_data"],
            deadline=seconds + 300,
        )
        return {"changed": True}

    def step_kubelet(self) -> Result:
        if not self.target.node(self.host).control_plane:
            self._run_kubeadm()
        self.call("replace_kubelet", method=self.mine["method"], version=self.plan["version"], deadline=1800)
        return {"changed": True}

    def step_uncordon(self) -> Result:
        seconds = self.vars["cluster_timeout"]
        self.call(
            "return_to_service",
            me=self.me,
            nodes=self._names(),
            version=self.plan["version"],
            seconds=seconds,
            deadline=seconds + 300,
        )
        return {"changed": True}

    def step_prove(self) -> Result:
        plan = self.plan
        self.call("tidy", method=self.mine["method"], version=plan["version"])
        if self.host != plan["operator"]:
            return None
        if plan["batches"] and self.state.load("upgrade/overview")["dns_ready"]:
            seconds = self.vars["cluster_timeout"]
            self.call("wait_for_dns", me=self.me, seconds=seconds, deadline=seconds + 300)
        found = self.prove(plan["profiles"], (), max(60, self.vars["scheduler_probe_timeout"]))
        if found.problems:
            raise StowageError("\n".join(found.problems))
        self.warn(*found.warnings)
        done = (
            f"Upgraded from {plan['from']} to {plan['version']}."
            if plan["batches"]
            else f"The cluster runs {plan['version']} already."
        )
        self.summarize(done, summary.proved_line(found.proved), proofs=found.answers, profiles=plan["profiles"])
        if plan["batches"]:
            access.refresh(self, self.state.load(f"upgrade/survey/{self.host}"), Version.parse(plan["version"]))
        return None

    def step_unlock(self) -> Result:
        if not self.check_mode and self.state.load(f"scheduler/survey/{self.host}", {}).get("kubeadm"):
            self.unlock()
        return None
