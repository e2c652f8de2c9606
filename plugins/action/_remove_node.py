"""The steps that take one node out of a cluster."""

from __future__ import annotations

from typing import Any

from ..module_utils._errors import StowageError
from ..plugin_utils._certificates import common_name, fingerprint
from ..plugin_utils._cluster import access, removal
from ..plugin_utils._docker import containers
from ..plugin_utils._docker.members import members
from ..plugin_utils._docker.provision import point_balancer
from ..plugin_utils._locking_steps import LockingSteps
from ..plugin_utils._names import near_matches
from ..plugin_utils._steps import Result
from ..plugin_utils._version import Version


def _node_name(host: str, facts: dict[str, Any]) -> str:
    if facts.get("kubelet_certificate"):
        return common_name(facts["kubelet_certificate"]).removeprefix("system:node:")
    return str((facts.get("record") or {}).get("name", host.lower()))


class ActionModule(LockingSteps):
    module = "_maintenance"
    lock_seconds = 300
    aftermath = {
        "plan": "Nothing was changed.",
        "drain": "The node is cordoned, and still in the cluster. Run remove_node.yml again, or `kubectl uncordon` it.",
        **dict.fromkeys(("reset", "delete"), "The node is drained. Mend the cause and run remove_node.yml again."),
    }

    @property
    def plan(self) -> dict[str, Any]:
        return dict(self.state.load("removal/plan", {}))

    def step_survey(self) -> Result:
        try:
            facts = self.call("identify", deadline=60)
            if self.target.node(self.host).control_plane and facts["authority"]:
                try:
                    facts["overview"] = self.call("overview", deadline=300)
                except StowageError as error:
                    facts["api_error"] = str(error)
        except StowageError as error:
            facts = {"error": str(error)}
        self.state.save(f"removal/{self.host}", facts)
        return None

    def step_plan(self) -> Result:
        self.vars.check("remove_node")
        wanted = self.vars["stowage_node"]
        if not wanted:
            raise StowageError("Name the node to remove with -e stowage_node=NAME.")
        surveys = {node.name: self.state.load(f"removal/{node.name}") for node in self.target.nodes}
        names = {host: _node_name(host, facts) for host, facts in surveys.items()}
        host = wanted if wanted in names else next((host for host, name in names.items() if name == wanted), None)
        name = names[host] if host else wanted
        informed = [other for other, facts in surveys.items() if "overview" in facts]
        if not informed:
            reasons = [facts.get("error") or facts.get("api_error") for facts in surveys.values()]
            raise StowageError(
                "\n".join(["No control-plane node can use the API server and etcd.", *filter(None, reasons)])
            )
        operator = next((other for other in informed if other != host), informed[0])
        overview = surveys[operator]["overview"]
        nodes, etcd = overview["nodes"], overview["etcd"] or []
        node, facts = nodes.get(name), surveys[host] if host else {}
        addresses = node["addresses"] if node else [(facts.get("record") or {}).get("address", "")]
        member = removal.etcd_member(name, addresses, etcd)
        if not (node or member or (host and ("error" not in facts or self.target.node(host).container))):
            raise StowageError(f"The cluster has no node {wanted}.{near_matches(wanted, nodes)}")
        if facts.get("authority") and fingerprint(facts["authority"]) != fingerprint(surveys[operator]["authority"]):
            raise StowageError(
                f"{host} belongs to another cluster than {operator}: their CAs differ. Check the inventory."
            )
        if operator == host:
            others = [other for other, found in nodes.items() if found["control_plane"] and other != name]
            raise StowageError(
                f"{name} is the last control-plane node{' that works' * bool(others)}. Add another first, or "
                "use destroy.yml."
            )
        if member:
            removal.check_quorum(name, member, etcd)
        if node and node["ready"]:
            removal.check_data(overview["at_risk"].get(name, []), self.vars["drain_discard_data"])
        plan = {
            "host": host,
            "name": name,
            "operator": operator,
            "registered": bool(node),
            "member": member and member["id"],
        }
        self.state.save("removal/plan", {**plan, "reachable": bool(host) and "error" not in facts})
        self.summarize(removed=name)
        if self.check_mode:
            self.summarize(f"Would drain {name}{', remove its etcd member' * bool(member)}, reset it and delete it.")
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
            self.call("expel", me=self.me, member=plan["member"], deadline=300)
        return {"changed": plan["registered"] or bool(plan["member"])}

    def step_reset(self) -> Result:
        plan = self.plan
        if self.host != plan["host"]:
            return {"skipped": True}
        if self.target.node(self.host).container:
            if self.host in [member.name for member in members(self.target.docker, self.target.name)]:
                containers.remove(self.target.docker, self.host)
            point_balancer(self.target)
            return {"changed": True}
        if not plan["reachable"]:
            return {"skipped": True}
        self.say(f"{self.host}: resetting")
        return {"changed": self.call("reset", deadline=1500)}

    def step_delete(self) -> Result:
        plan = self.plan
        if self.host != plan["operator"]:
            return {"skipped": True}
        self.call("delete_node", name=plan["name"], deadline=300)
        self.summarize(f"Removed {plan['name']} from the cluster.")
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
