"""Routes and the uninstall, whole, with each node operation broken in turn."""

import copy

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.policies import in_effect
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.routes import NAME_LABEL, profile_for
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import history
from fakes.rollout import Rollout
from fakes.run import FAILS, LOST, WAYS, Run, break_each_call, dry_run

ROUTE = {"schedulerName": "packed", "namespaces": ["shop"]}


class Routing(Rollout):
    variables = Rollout.variables | {"scheduler_routes": [ROUTE]}

    def routing_namespaces(self, host):
        return {"shop": {NAME_LABEL: "shop"}}

    def routing_rehearse(self, host, wanted, own, trials):
        return [{"namespace": "shop", "refusal": ""} for _ in trials]

    def routing_change(self, host, me, wanted):
        self.routes = {name: each for name, each in (self.routes | wanted).items() if each}

    routing_put_back = routing_change

    def routing_prove(self, host, me, own, trials, sites, seconds):
        for trial in trials:
            assert trial["namespaces"]["shop"] == profile_for(in_effect(self.routes), {NAME_LABEL: "shop"}, {})

    def rollout_persist(self, host, me, record, old, new):
        assert self.hosts_of("rollout.prove"), "nothing was proved"
        assert self.configuration in (old, new)
        self.record, self.configuration = record, new

    def check_routes(self):
        for route in in_effect(self.routes):
            assert all(route["schedulerName"] in each for each in self.served()), "a route leads nowhere"

    def check(self):
        super().check()
        self.check_routes()

    def later(self, run):
        super(Rollout, self).end_run(run)
        later = copy.deepcopy(self)
        later.let_guards_act()
        return later

    def end_run(self, run):
        later = self.later(run)
        if run.succeeded and not run.check_mode:
            assert later.is_rolled_out and in_effect(later.routes) == [ROUTE] and self.record["persisted"]
        elif run.report and len(run.faults) == 1:
            assert (later.state(), later.routes, later.record) == (self.original, {}, None)


class Uninstalling(Routing):
    variables = Routing.variables | {"scheduler_uninstall": True}

    def __init__(self, seed=""):
        super().__init__(seed)
        self.installed = None
        assert Run(self, scheduler_uninstall=False).succeeded
        self.first_leader = self.leader
        self.installed = self.state(), self.routes

    def survey_past(self, host):
        empty = {"is_whole": True, "changes": [], "files": {}}
        found = history.extended(empty, list(self[host].journals.values()))
        return {"history": found, "newer_nodes": [], "wrote_configuration": True}

    def removal_clear_node(self, host, me):
        assert self.record is None or (self.record["uninstalls"] and self.record["persisted"])
        self[host].journals = {}

    def removal_clear_cluster(self, host, me):
        assert not any(machine.journals for machine in self.machines.values())
        self.record = None

    def check(self):
        self.check_routes()

    def end_run(self, run):
        later = self.later(run)
        if not self.installed or run.check_mode:
            return
        if run.succeeded:
            assert (later.state(), later.routes, later.record) == (self.original, {}, None)
            assert not any(machine.journals for machine in later.machines.values())
        elif run.report and "Run the uninstall again" in run.report["state"]:
            assert (later.state(), later.routes) == (self.original, {})
        elif run.report and len(run.faults) == 1:
            assert later.state() == self.installed[0]
            assert (later.routes == self.installed[1]) != ("routes could not be put back" in run.report["state"])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("model", [Routing, Uninstalling])
def test_no_route_ever_leads_nowhere_and_the_next_run_finishes(model, way):
    break_each_call(model(way), way)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("model", "operation", "cause"), [(Routing, "routing.change", LOST), (Uninstalling, "rollout.prove", FAILS)]
)
def test_nor_does_one_in_a_rollback(model, operation, cause, way):
    break_each_call(model(way), way, {Run(model(way)).index(operation): cause})


def test_every_api_server_proves_a_route_and_a_second_run_changes_nothing():
    cluster = Routing()
    assert Run(cluster).report["routes"] == [ROUTE]
    assert sorted(cluster.hosts_of("routing.prove")) == ["cp1", "cp2", "cp3"]
    assert not Run(cluster).report["changed"]


@pytest.mark.parametrize("model", [Routing, Uninstalling])
def test_check_mode_changes_nothing(model):
    assert "the route of pods in shop to packed" in "\n".join(dry_run(model())["summary"])


def test_a_second_uninstall_has_nothing_to_do():
    cluster = Uninstalling()
    assert Run(cluster).report["changed"]
    again = Run(cluster).report
    assert not again["changed"] and "There was nothing to uninstall." in again["summary"]


def test_no_route_is_made_to_a_profile_that_can_place_nothing_even_by_force():
    class Nowhere(Routing):
        def rollout_prove(self, *arguments, **options):
            found = super().rollout_prove(*arguments, **options)
            found["answers"]["packed"] = {"how": "answered Unschedulable", "bound": False, "no_room": False}
            return found

    cluster = Nowhere()
    assert "cannot have a route" in Run(cluster, scheduler_force=True).errors
    assert (cluster.state(), cluster.routes) == (cluster.original, {})


def test_a_rollback_names_the_pods_that_the_new_route_has_left_waiting():
    class Busy(Routing):
        def rollout_users(self, host, profiles):
            return {name: {"count": 1, "examples": ["Pod shop/web"]} for name in profiles}

        def routing_prove(self, *arguments, **options):
            raise StowageError("it does not work")

    assert any("Pending: Pod shop/web" in each for each in Run(Busy()).report["warnings"])
