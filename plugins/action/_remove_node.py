"""The steps that take one node out of a cluster."""

from __future__ import annotations

from typing import Any

from ..module_utils._base.errors import StowageError
from ..plugin_utils._cluster import election
from ..plugin_utils._cluster.cluster_configuration import WHAT
from ..plugin_utils._jobs._shared import access
from ..plugin_utils._jobs._shared.locking import LockingSteps
from ..plugin_utils._jobs.remove_node import plan as removal
from ..plugin_utils._providers.docker import containers
from ..plugin_utils._providers.docker.cluster import point_balancer
from ..plugin_utils._providers.docker.members import members
from ..plugin_utils._run.role_target import forget_node
from ..plugin_utils._run.steps import Result
from ..plugin_utils._text.certificates import common_name, fingerprint
from ..plugin_utils._text.names import near_matches
from ..plugin_utils._text.yaml_edit import parse
from ..plugin_utils._version import Version


def _node_name(host: str, facts: dict[str, Any]) -> str:
    if facts.get("kubelet_certificate"):
        return common_name(facts["kubelet_certificate"]).removeprefix("system:node:")
    return str((facts.get("record") or {}).get("name", host.lower()))


class ActionModule(LockingSteps):
    module = "_maintenance"
    lock_seconds = 300
    aftermath = {
        **dict.fromkeys(("plan", "inspect"), "Nothing was changed."),
        "drain": "The node is cordoned, and still in the cluster. Run remove_node.yml again, or `kubectl uncordon` it.",
        **dict.fromkeys(("reset", "delete"), "The node is drained. Mend the cause and run remove_node.yml again."),
    }

    @property
    def plan(self) -> dict[str, Any]:
        return dict(self.state.load("removal-plan", {}))

    def step_survey(self) -> Result:
        try:
            facts = self.call("removal_facts", deadline=60)
            if self.target.node(self.host).control_plane and facts["authority"]:
                try:
                    facts["overview"] = self.call("overview", deadline=300)
                except StowageError as error:
                    facts["api_error"] = str(error)
        except StowageError as error:
            facts = {"error": str(error)}
        self.state.save(f"removal/{self.host}", facts)
        return None

    def _surveys(self) -> dict[str, dict[str, Any]]:
        return {node.name: self.survey_of("removal", node.name) for node in self.target.nodes}

    def step_plan(self) -> Result:
        self.vars.check("remove_node")
        wanted = self.vars["stowage_node"]
        if not wanted:
            raise StowageError("Name the node to remove with -e stowage_node=NAME.")
        if missed := [node.name for node in self.target.nodes if node.name not in self.play_hosts]:
            raise StowageError(f"This play leaves out {', '.join(missed)}. remove_node needs every node.")
        surveys = self._surveys()
        informed = [other for other, facts in surveys.items() if "overview" in facts]
        if not informed:
            reasons = [facts.get("error") or facts.get("api_error") for facts in surveys.values()]
            raise StowageError(
                "\n".join(["No control-plane node can use the API server and etcd.", *filter(None, reasons)])
            )
        names = {host: _node_name(host, facts) for host, facts in surveys.items()}
        host, name = removal.find_node(wanted, names, surveys[informed[0]]["overview"]["nodes"])
        operator = next((other for other in informed if other != host), informed[0])
        overview = surveys[operator]["overview"]
        nodes, etcd = overview["nodes"], overview["etcd"] or []
        node, facts = nodes.get(name), surveys[host] if host else {}
        addresses = node["addresses"] if node else [(facts.get("record") or {}).get("address", "")]
        member = removal.etcd_member(name, addresses, etcd)
        if not (node or member or (host and ("error" not in facts or self.target.node(host).container))):
            raise StowageError(f"The cluster has no node {wanted}.{near_matches(wanted, nodes)}")
        for other in [*informed, *([host] if host and facts.get("authority") else [])]:
            if fingerprint(surveys[other]["authority"]) != fingerprint(surveys[operator]["authority"]):
                raise StowageError(
                    f"{other} belongs to another cluster than {operator}: their CAs differ. Check the inventory."
                )
        if operator == host:
            others = [other for other, found in nodes.items() if found["control_plane"] and other != name]
            raise StowageError(
                f"{name} is the last control-plane node{' that works' * bool(others)}. Add another first, or "
                "use destroy.yml."
            )
        if member:
            removal.check_quorum(name, member, etcd)
        found = members(self.target.docker, self.target.name) if self.target.engine else []
        plan = {
            "host": host,
            "name": name,
            "operator": operator,
            "registered": bool(node),
            "control_plane": bool(member or (node and node["control_plane"])),
            "member": member and member["id"],
            "reachable": bool(host) and "error" not in facts,
            "container": next((each.id for each in found if each.name == host), None),
            "addresses": [*addresses, *(member["addresses"] if member else ()), *facts.get("addresses", ())],
        }
        self.state.save("removal-plan", plan)
        return None

    def step_inspect(self) -> Result:
        plan, surveys = self.plan, self._surveys()
        if self.host != plan["operator"]:
            return {"skipped": True}
        name, overview = plan["name"], surveys[self.host]["overview"]
        found = self.call(
            "dependents",
            name=name,
            endpoint=parse(overview["configuration"] or "{}", WHAT).get("controlPlaneEndpoint") or "",
            control_plane=[other for other, node in overview["nodes"].items() if node["control_plane"]],
            deadline=600,
        )
        servers = {
            host: facts["server"] for host, facts in surveys.items() if "server" in facts and host != plan["host"]
        }
        # An address that a node which stays has too is not this one's.
        own = set(plan["addresses"]) - set(surveys[self.host]["addresses"])
        removal.check_endpoint(name, own, found["endpoint"], servers)
        if found["election"] and (problems := election.restart_problems([found["election"]])):
            raise StowageError("\n".join(problems))
        ready, at_risk = overview["nodes"].get(name, {"ready": True})["ready"], overview["at_risk"].get(name, [])
        for note in removal.losses(name, ready, at_risk, found, self.vars["drain_discard_data"]):
            self.say(note)
            self.warn(note)
        if self.check_mode:
            member = ", remove its etcd member" if plan["member"] else ""
            self.summarize(f"Would drain {name}{member}, reset it and delete it.", removed=name)
            self.finish_early()
        return {"changed": self.check_mode}

    def step_drain(self) -> Result:
        plan = self.plan
        if self.host != plan["operator"]:
            return {"skipped": True}
        try:
            self.lock()
        except StowageError:
            self.aftermath = {"drain": self.aftermath["plan"]}
            raise
        if plan["registered"]:
            self.say(f"Draining {plan['name']}")
            seconds = self.vars.seconds("drain_timeout")
            self.call(
                "drain",
                me=self.me,
                nodes=[plan["name"]],
                seconds=seconds,
                evict=True,
                discard=self.vars["drain_discard_data"],
                deadline=seconds + 300,
            )
        if plan["member"]:
            now = self.call("members")  # A drain takes a while.
            for member in (each for each in now if each["id"] == plan["member"]):
                removal.check_quorum(plan["name"], member, now)
            self.say(f"Removing the etcd member of {plan['name']}")
            self.call("remove_etcd_member", me=self.me, member=plan["member"], deadline=300)
        return {"changed": plan["registered"] or bool(plan["member"])}

    def step_reset(self) -> Result:
        plan = self.plan
        if self.host != plan["host"]:
            return {"skipped": True}
        if self.target.node(self.host).container:
            for member in members(self.target.docker, self.target.name):
                if member.id == plan["container"]:  # Not by its name, which another may have by now.
                    containers.remove(self.target.docker, member.id)
            forget_node(self.host)
            point_balancer(self.target.docker, self.target.name)
            return {"changed": True}
        if not plan["reachable"]:
            return {"skipped": True}
        self.say(f"{self.host}: resetting")
        return {"changed": self.call("reset", deadline=1500)}

    def step_delete(self) -> Result:
        plan = self.plan
        if self.host != plan["operator"]:
            return {"skipped": True}
        leads = self.call(
            "delete_node", me=self.me, name=plan["name"], control_plane=plan["control_plane"], deadline=300
        )
        self.summarize(f"Removed {plan['name']} from the cluster.", removed=plan["name"])
        if not leads:
            self.warn("No scheduler has taken over the lease yet, so pods may stay Pending. Check with status.yml.")
        if not plan["reachable"] and not (plan["host"] and self.target.node(plan["host"]).container):
            self.warn(
                f"{plan['name']} could not be reached, and was not reset. If it comes back, run `kubeadm reset` on it."
            )
        if plan["host"] and self.target.inventory:
            self.summarize(f"Take {plan['host']} out of the inventory, or site.yml will join it again.")
        facts = self.state.load(f"removal/{self.host}")  # The kubeconfig may name the node that has gone.
        access.refresh(self, facts, Version.parse(facts["overview"]["nodes"][_node_name(self.host, facts)]["kubelet"]))
        return {"changed": plan["registered"]}

    def step_unlock(self) -> Result:
        if self.host == self.plan.get("operator"):
            self.unlock()
        return None
