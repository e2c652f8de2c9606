"""Planning a rollout, finishing one that was cut short, and going back."""

from __future__ import annotations

from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import (
    location_in,
    pointed_at,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.location import DEFAULT_LOCATION, own_mount
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.manifest import Manifest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler import summary
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler.plan import Plan
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler.planner import plan_rollout
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler.restore import plan_restore
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import desired_config
from cluster_facts import DEFAULT_PATH, MANIFEST, ControlPlane, Machine, certificate, manifest_with, scheduler_file

STOCK, PACKED = ["default-scheduler"], ["default-scheduler", "most-allocated-scheduler"]


def plan(cluster: ControlPlane, *profiles: Any) -> Plan:
    entries = [{"schedulerName": each} if isinstance(each, str) else each for each in profiles]
    return plan_rollout(cluster.views(), desired_config(entries) if entries else None)


def order(planned: Plan) -> list[str]:
    return [node.view.host for node in planned.order]


def go_back(cluster: ControlPlane, killed_after: int | None = None) -> list[str]:
    return cluster.carry_out(plan_restore(cluster.views(restoring=True)), killed_after)


def upgrade_by_hand(cluster: ControlPlane) -> None:
    location = location_in(cluster.configuration)[0]
    assert location
    for machine in cluster.machines.values():
        fresh = manifest_with(f"--config={location.path}", mounts={location.path: location.on_node})
        machine.disk[MANIFEST] = fresh.replace(b"v1.34.3", b"v1.34.4")


@pytest.fixture
def cluster() -> ControlPlane:
    return ControlPlane()


def test_the_default_goes_everywhere_and_a_second_run_has_no_work(cluster: ControlPlane) -> None:
    order = cluster.carry_out(plan(cluster))
    assert (order, cluster.served()) == (["cp2", "cp3", "cp1"], [PACKED] * 3)
    assert location_in(cluster.configuration) == (DEFAULT_LOCATION, True)
    assert not plan(cluster).has_work
    upgrade_by_hand(cluster)
    assert not plan(cluster).has_changes


def test_the_default_is_not_revived(cluster: ControlPlane) -> None:
    cluster.carry_out(plan(cluster))
    cluster.carry_out(removal := plan(cluster, {"schedulerName": PACKED[1], "state": "absent"}))
    assert (removal.removed, plan(cluster).has_changes) == (PACKED[1:], False)


def test_the_default_does_not_replace_a_profile_that_one_node_has(cluster: ControlPlane) -> None:
    cluster["cp2"].configure(DEFAULT_PATH, scheduler_file(PACKED[1]))
    assert cluster.carry_out(plan(cluster)) == ["cp3", "cp1"]
    assert cluster.served() == [PACKED] * 3
    assert not any(b"MostAllocated" in machine.disk[DEFAULT_PATH] for machine in cluster.machines.values())


def test_an_empty_list_leaves_a_stock_cluster_alone(cluster: ControlPlane) -> None:
    assert not plan_rollout(cluster.views(), desired_config([])).has_changes


def test_a_change_to_the_file_alone_restarts_through_three_different_pods(cluster: ControlPlane) -> None:
    cluster.carry_out(plan(cluster, "a"))
    for node in plan(cluster, "b").nodes:
        assert len({node.view.content(MANIFEST), node.interim, node.files[MANIFEST]}) == 3
        assert Manifest(node.interim or b"").location == DEFAULT_LOCATION


def test_the_digest_follows_everything_but_the_lease(cluster: ControlPlane) -> None:
    digests = [plan(cluster, "a").digest]
    cluster.leader = "cp2"
    assert (plan(cluster, "a").digest, order(plan(cluster, "a"))) == (digests[0], ["cp1", "cp3", "cp2"])
    digests.append(plan(cluster, "b").digest)
    cluster["cp3"].disk[MANIFEST] += b"# a hand edit\n"
    digests.append(plan(cluster, "a").digest)
    cluster.configuration += "imageRepository: other.example\n"
    digests.append(plan(cluster, "a").digest)
    for machine in cluster.machines.values():
        machine.facts["authority"] = certificate("another")
    assert len({*digests, plan(cluster, "a").digest}) == 5


def test_the_diff_shows_every_file_and_no_key(cluster: ControlPlane) -> None:
    extender = {"urlPrefix": "https://e.example", "tlsConfig": {"insecure": True, "keyData": "aHVudGVyMg=="}}
    cluster["cp1"].disk[DEFAULT_PATH] = scheduler_file(extenders=[extender])
    planned = plan(cluster, "a")
    text = planned.diff()
    assert all(f"{name}:{path}" in text for name in cluster.machines for path in (MANIFEST, DEFAULT_PATH))
    assert "ConfigMap kube-system/kubeadm-config" in text
    assert "keyData" in text and "aHVudGVyMg" not in text
    assert f"cp1: {DEFAULT_PATH}, which no scheduler loads, is replaced. It is backed up." in planned.notes


def test_a_path_that_the_nodes_agree_on_is_kept_and_shared(cluster: ControlPlane) -> None:
    cluster["cp2"].disk |= {
        MANIFEST: manifest_with("--config", "/in/c.yaml", mounts={"/in": "/srv"}),
        "/srv/c.yaml": scheduler_file("theirs"),
    }
    cluster.carry_out(plan(cluster, "a"))
    assert [sorted(names) for names in cluster.served()] == [["a", "default-scheduler", "theirs"]] * 3
    assert all(set(machine.disk) == {MANIFEST, "/srv/c.yaml"} for machine in cluster.machines.values())
    assert location_in(cluster.configuration) == (cluster.views()[0].location, True)


def test_nodes_with_differing_paths_keep_them_and_survive_an_upgrade(cluster: ControlPlane) -> None:
    cluster["cp1"].configure("/one.yaml", scheduler_file())
    cluster["cp2"].configure("/two.yaml", scheduler_file())
    cluster.carry_out(plan(cluster, "a"))
    assert [view.location and view.location.path for view in cluster.views()] == [
        "/one.yaml",
        "/two.yaml",
        DEFAULT_PATH,
    ]
    assert not plan(cluster, "a").has_changes
    upgrade_by_hand(cluster)
    assert cluster.served() == [[*STOCK, "a"]] * 3


def test_nodes_that_disagree_stop_the_run(cluster: ControlPlane) -> None:
    cluster["cp1"].configure(DEFAULT_PATH, scheduler_file(parallelism=4))
    cluster["cp2"].configure(DEFAULT_PATH, scheduler_file(parallelism=8))
    with pytest.raises(StowageError, match="parallelism"):
        plan(cluster, "a")


@pytest.mark.parametrize("damage", [b"profiles: [", b"", None])
def test_a_broken_scheduler_is_repaired_first_from_the_others(cluster: ControlPlane, damage: bytes | None) -> None:
    cluster.carry_out(plan(cluster, "a"))
    cluster["cp1"].up = False
    del cluster["cp1"].disk[DEFAULT_PATH]
    cluster["cp1"].disk |= {} if damage is None else {DEFAULT_PATH: damage}
    order = cluster.carry_out(repair := plan(cluster, "b"))
    assert (order, repair.change("cp1", "run", 90)["was_up"]) == (["cp1", "cp2", "cp3"], False)
    assert cluster.served() == [[*STOCK, "a", "b"]] * 3


def test_a_scheduler_that_is_down_for_another_reason_stops_the_run(cluster: ControlPlane) -> None:
    cluster["cp2"].up = False
    with pytest.raises(StowageError, match=r"(?s)cp2: kube-scheduler is not healthy.*its last words"):
        plan(cluster)


def test_only_a_stale_scheduler_is_restarted(cluster: ControlPlane) -> None:
    cluster.carry_out(plan(cluster))
    cluster["cp3"].facts["stale"] = True
    assert [(node.view.host, [*node.files]) for node in plan(cluster).order] == [("cp3", [MANIFEST])]


def test_kubespray_gets_profiles_with_no_preset(cluster: ControlPlane) -> None:
    assert summary.kubespray_warning(plan(cluster)) == []
    cluster["cp2"].facts["kubespray"] = True
    (warning,) = summary.kubespray_warning(plan(cluster))
    assert "kube_scheduler_profiles:" in warning and "MostAllocated" in warning and "preset" not in warning


@pytest.mark.parametrize("done", [1, 2, 3])
def test_a_killed_rollout_is_finished_and_then_taken_back_whole(cluster: ControlPlane, done: int) -> None:
    before = cluster.state()
    cluster.carry_out(plan(cluster), killed_after=done)
    order = cluster.carry_out(plan(cluster))
    assert (len(order), cluster.record["change"], cluster.served()) == (3 - done, "run1", [PACKED] * 3)
    go_back(cluster)
    assert cluster.state() == before


@pytest.mark.parametrize("done", [1, 3])
def test_a_killed_rollout_can_be_taken_back(cluster: ControlPlane, done: int) -> None:
    cluster.carry_out(plan(cluster, "a"))
    before = cluster.state()
    cluster.carry_out(plan(cluster, "b"), killed_after=done)
    assert len(go_back(cluster)) == done
    assert cluster.state() == before


@pytest.mark.parametrize("killed_after", [None, 1, 3])
def test_restoring_twice_goes_back_one_change(cluster: ControlPlane, killed_after: int | None) -> None:
    cluster.carry_out(plan(cluster, "a"))
    before = cluster.state()
    cluster.carry_out(plan(cluster, "b"))
    go_back(cluster, killed_after)
    go_back(cluster)
    assert cluster.state() == before


def test_a_restore_keeps_an_upgrade_and_a_later_edit_of_the_configmap(cluster: ControlPlane) -> None:
    cluster.carry_out(plan(cluster))
    upgrade_by_hand(cluster)
    cluster.configuration += "imageRepository: other.example\n"
    go_back(cluster)
    assert cluster.served() == [STOCK] * 3
    assert all([*each.disk] == [MANIFEST] and b"v1.34.4" in each.disk[MANIFEST] for each in cluster.machines.values())
    assert location_in(cluster.configuration) == (None, False)
    assert "other.example" in cluster.configuration


def test_a_restore_never_removes_the_file_that_a_scheduler_loads(cluster: ControlPlane) -> None:
    for name, machine in cluster.machines.items():
        machine.configure(f"/{name}.yaml", scheduler_file("a"))
    cluster.carry_out(plan(cluster, "a"))
    upgrade_by_hand(cluster)
    go_back(cluster)
    assert cluster.served() == [[*STOCK, "a"]] * 3


@pytest.mark.parametrize("name", ["cp4", "cp2"], ids=["joined", "rebuilt"])
def test_a_node_with_no_backup_follows_the_others(cluster: ControlPlane, name: str) -> None:
    cluster.carry_out(plan(cluster))
    cluster.machines[name] = Machine()
    cluster[name].configure(DEFAULT_PATH, cluster["cp1"].disk[DEFAULT_PATH])
    cluster[name].disk[MANIFEST] += b"# its own\n"
    go_back(cluster)
    assert cluster.served() == [STOCK] * len(cluster.machines)
    assert b"# its own" in cluster[name].disk[MANIFEST]


def test_a_wrecked_manifest_blocks_a_rollout_but_not_a_restore(cluster: ControlPlane) -> None:
    before = cluster.state()
    cluster.carry_out(plan(cluster))
    cluster["cp1"].disk[MANIFEST], cluster["cp1"].up = b"spec: [", False
    with pytest.raises(StowageError, match=r"cp1: .*not valid YAML.*scheduler_restore=true"):
        plan(cluster)
    assert go_back(cluster)[0] == "cp1"
    assert cluster.state() == before


def test_a_change_of_the_configmap_alone_is_restored(cluster: ControlPlane) -> None:
    for machine in cluster.machines.values():
        machine.configure("/new.yaml", scheduler_file("a"))
    cluster.configuration = pointed_at(cluster.configuration, own_mount("/old.yaml"))
    before = cluster.state()
    assert cluster.carry_out(plan(cluster, "a")) == []
    assert location_in(cluster.configuration) == (cluster.views()[0].location, True)
    go_back(cluster)
    assert cluster.state() == before


def test_a_restore_with_nothing_to_go_by_is_refused(cluster: ControlPlane) -> None:
    with pytest.raises(StowageError, match="nothing to restore"):
        go_back(cluster)
    cluster.carry_out(plan(cluster))
    for machine in cluster.machines.values():
        machine.journals.clear()
    with pytest.raises(StowageError, match="has the backup of the last change, run1"):
        go_back(cluster)


def test_a_removal_is_noticed_though_the_scheduler_could_not_be_asked_for_its_profiles() -> None:
    cluster = ControlPlane(1)
    cluster["cp1"].configure(DEFAULT_PATH, scheduler_file("mine"))
    cluster["cp1"].facts = {"process": {**cluster["cp1"].process(), "loaded": None, "profiles": None}}
    assert plan(cluster, {"schedulerName": "mine", "state": "absent"}).removed == ["mine"]


def test_a_removal_is_noticed_on_a_scheduler_that_names_its_profiles_but_is_not_healthy() -> None:
    cluster = ControlPlane(1)
    cluster["cp1"].configure(DEFAULT_PATH, scheduler_file("mine"))
    cluster["cp1"].facts = {"process": {**cluster["cp1"].process(), "healthy": False}}
    assert plan(cluster, {"schedulerName": "mine", "state": "absent"}).removed == ["mine"]


def test_the_summary_names_the_profiles_that_are_added_changed_and_removed(cluster: ControlPlane) -> None:
    cluster.carry_out(plan(cluster, "same", "tuned", "old"))
    tuned = {"schedulerName": "tuned", "preset": "pack"}
    planned = plan(cluster, "same", tuned, {"schedulerName": "old", "state": "absent"}, "new", "newer")
    assert summary.plan_lines(planned)[:-1] == [
        "Would add the profiles new, newer.",
        "Would change the profile tuned.",
        "Would remove the profile old.",
    ]
    cluster.carry_out(planned)
    back = plan_restore(cluster.views(restoring=True))
    assert (back.added, back.changed, back.removed) == (["old"], ["tuned"], ["new", "newer"])
