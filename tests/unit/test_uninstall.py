"""The plan of an uninstall, after all kinds of histories."""

import random

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.files import encoded
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import history, journal
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import pointed_at
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.location import own_mount
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler import planner, restore, uninstall
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import desired_config
from cluster_facts import DEFAULT_PATH, MANIFEST, STOCK_MANIFEST, ControlPlane, Machine, manifest_with, scheduler_file

OWN = "/etc/sched/mine.yaml"
THEIRS = b"# Ours, and dear to us.\n" + scheduler_file("mine", parallelism=4)
PACK = {"schedulerName": "packed", "preset": "pack"}
FLAG = (b"    - kube-scheduler\n", b"    - kube-scheduler\n    - --v=1  # For the incident.\n")


def roll_out(cluster, *profiles):
    cluster.carry_out(planner.plan_rollout(cluster.views(), desired_config(list(profiles))))


def go_back(cluster):
    cluster.carry_out(restore.plan_restore(cluster.views(restoring=True)))


def with_own_file():
    cluster = ControlPlane()
    for machine in cluster.machines.values():
        machine.configure(OWN, THEIRS)
    return cluster


def edit(cluster, path, old, new):
    for machine in cluster.machines.values():
        assert old in machine.disk[path]
        machine.disk[path] = machine.disk[path].replace(old, new)


def as_released(cluster, kept=99):
    """As 650ba50 leaves a cluster, with only the newest backups."""
    cluster.record.pop("origin", None)
    for machine in cluster.machines.values():
        machine.journals = dict(list(machine.journals.items())[-kept:])
        for each in machine.journals.values():
            del each["writes"]


def uninstalled(cluster, *named, is_whole=True, newer=(), wrote_configuration=True, killed_after=None, file=None):
    """The plan's advice."""
    views, start = cluster.views(), {"is_whole": is_whole, "changes": [], "files": {}}
    traces = {"newer_nodes": newer, "wrote_configuration": wrote_configuration}
    pasts = {
        name: traces | {"history": history.extended(start, list(machine.journals.values()))}
        for name, machine in cluster.machines.items()
    }
    for view in views:
        view.facts["files"] = dict.fromkeys(uninstall.paths_needed(views, pasts[view.host])) | view.facts["files"]
    plan = planner.make_plan(
        views, planner.Options(desired_config(list(named), file, "file"), uninstall=True), pasts, {}
    )
    for node in plan.nodes:
        assert node.restarts or not node.view.location or node.view.location.on_node not in node.files
    cluster.carry_out(plan, killed_after)
    return "\n".join([*plan.advice, *plan.doubts])


@pytest.mark.parametrize("seed", range(12))
def test_any_run_of_changes_and_restores_is_taken_back_byte_for_byte(seed):
    chance = random.Random(seed)
    cluster = with_own_file() if seed % 2 else ControlPlane()
    cluster.configuration = "# Theirs.\n" + cluster.configuration.replace(
        "scheduler: {}\n", "" if seed % 3 else "scheduler:\n"
    )
    before = cluster.state()
    roll_out(cluster, PACK)
    for _ in range(6):
        name = chance.choice(["mine", "packed", "other"])
        entry = chance.choice([{"preset": "most-allocated"}, {"state": "absent"}, {}, None])
        if entry is None:
            go_back(cluster)
        else:
            roll_out(cluster, {"schedulerName": name, **entry})
    uninstalled(cluster)
    assert cluster.state() == before


@pytest.mark.parametrize("is_released", [False, True])
def test_other_peoples_changes_since_are_kept(is_released):
    cluster = with_own_file()
    wanted = ControlPlane()
    wanted.machines = {name: Machine(dict(machine.disk)) for name, machine in cluster.machines.items()}
    roll_out(cluster, PACK)
    for each in (cluster, wanted):
        edit(each, MANIFEST, *FLAG)
        edit(each, OWN, b"parallelism: 4", b"parallelism: 8")
        edit(each, OWN, b"- schedulerName: mine\n", b"- schedulerName: mine\n- schedulerName: theirs  # New.\n")
        each.configuration = each.configuration.replace("v1.34.3", "v1.34.4")
    roll_out(cluster, {"schedulerName": "plain"})
    if is_released:
        as_released(cluster)
    advice = uninstalled(cluster)
    assert cluster.state() == wanted.state()
    assert ("who put the profile theirs" in advice) == is_released


def test_a_profile_of_theirs_that_we_replaced_comes_back_around_later_edits():
    cluster = with_own_file()
    roll_out(cluster, {"schedulerName": "mine", "preset": "most-allocated"}, PACK)
    edit(cluster, OWN, b"parallelism: 4", b"parallelism: 8")
    edit(cluster, OWN, b"percentageOfNodesToScore: 100", b"percentageOfNodesToScore: 90")
    assert "Somebody has edited our profile packed" in uninstalled(cluster)
    assert cluster["cp1"].disk[OWN] == THEIRS.replace(b"parallelism: 4", b"parallelism: 8")


def test_our_file_stays_in_use_only_if_it_holds_somebody_elses_settings():
    for addition, stays in ((b"# A remark.\n", False), (b"parallelism: 8\n", True)):
        cluster = ControlPlane()
        before = cluster.state()
        roll_out(cluster, PACK)
        edit(cluster, DEFAULT_PATH, b"clientConnection:", addition + b"clientConnection:")
        assert ("stays in use" in uninstalled(cluster)) == stays
        assert cluster.served() == [["default-scheduler"]] * 3
        assert (cluster.state() != before) == stays == (DEFAULT_PATH in cluster.configuration)
        assert not stays or yaml.safe_load(cluster["cp1"].disk[DEFAULT_PATH])["parallelism"] == 8


@pytest.mark.parametrize("kept", [1, 2])
def test_without_the_first_backup_our_own_file_is_known_by_its_looks(kept):
    cluster = ControlPlane()
    before = cluster.state()
    for number in range(3):
        roll_out(cluster, {"schedulerName": f"p{number}"})
    as_released(cluster, kept)
    assert "count as ours" in uninstalled(cluster, is_whole=False)
    assert cluster.state() == before


@pytest.mark.parametrize("is_named", [False, True])
def test_without_the_first_backup_their_file_loses_only_what_is_evidently_ours(is_named):
    cluster = with_own_file()
    before = cluster.state()
    for profile in (PACK, {"schedulerName": "plain"}, {"schedulerName": "last"}):
        roll_out(cluster, profile)
    as_released(cluster, 1)
    advice = uninstalled(cluster, *[{"schedulerName": "plain"}] * is_named, is_whole=False)
    assert "who put the profile mine" in advice
    assert (cluster.state() == before) == is_named
    assert cluster.served()[0] == ["default-scheduler", "mine", *["plain"] * (not is_named)]


def test_a_kubeadm_config_that_named_their_file_before_us_goes_on_naming_it():
    cluster = with_own_file()
    cluster.configuration = pointed_at(cluster.configuration, own_mount(OWN))
    before = cluster.state()
    roll_out(cluster, PACK)
    uninstalled(cluster, wrote_configuration=False)
    assert cluster.state() == before


@pytest.mark.parametrize("has_own_file", [False, True])
def test_a_node_that_has_joined_since_follows_the_others(has_own_file):
    cluster, path = (with_own_file(), OWN) if has_own_file else (ControlPlane(), DEFAULT_PATH)
    before = cluster["cp1"].disk.get(path)
    roll_out(cluster, {"schedulerName": "plain"})
    cluster.machines = {"cp0": Machine(), **cluster.machines}
    cluster["cp0"].configure(path, cluster["cp1"].disk[path])
    roll_out(cluster, {"schedulerName": "plain", "state": "absent"}, {"schedulerName": "later"})
    assert "profile" not in uninstalled(cluster, newer=["cp0"])
    assert [machine.disk.get(path) for machine in cluster.machines.values()] == [before] * 4
    assert has_own_file or yaml.safe_load(cluster["cp0"].disk[MANIFEST]) == yaml.safe_load(STOCK_MANIFEST)


def test_after_an_upgrade_the_new_manifest_stays_and_the_scheduler_still_restarts():
    cluster = with_own_file()
    roll_out(cluster, PACK)
    upgraded = manifest_with("--v=2", f"--config={OWN}", mounts={OWN: OWN})
    for machine in cluster.machines.values():
        machine.disk[MANIFEST] = upgraded
    uninstalled(cluster)
    assert cluster["cp1"].disk == {MANIFEST: upgraded, OWN: THEIRS}


def test_a_cluster_that_we_never_changed_is_left_alone():
    cluster = ControlPlane()
    roll_out(cluster, PACK)
    cluster.record, before = None, cluster.state()
    for machine in cluster.machines.values():
        machine.journals = {}
    uninstalled(cluster, PACK, is_whole=False)
    assert cluster.state() == before


@pytest.mark.parametrize("was_there", [False, True])
def test_a_flag_that_they_set_after_a_restore_is_theirs(was_there):
    cluster = ControlPlane()
    for machine in cluster.machines.values():
        machine.disk |= {DEFAULT_PATH: THEIRS} if was_there else {}
    roll_out(cluster, PACK)
    go_back(cluster)
    for machine in cluster.machines.values():
        machine.configure(DEFAULT_PATH, THEIRS)
    before = cluster.state()
    uninstalled(cluster)
    assert cluster.state() == before


@pytest.mark.parametrize("entry", [{"preset": "most-allocated"}, {"state": "absent"}])
def test_a_profile_of_theirs_that_the_inventory_replaces_or_removes_is_not_taken_for_ours(entry):
    cluster, entry = with_own_file(), {"schedulerName": "mine", **entry}
    before = cluster.state()
    roll_out(cluster, PACK)
    roll_out(cluster, entry)
    as_released(cluster, 1)
    assert "The profile packed in" in uninstalled(cluster, entry, is_whole=False)
    assert cluster.state() == before


def test_a_doubtful_profile_goes_when_the_run_calls_it_absent():
    cluster = with_own_file()
    before = cluster.state()
    roll_out(cluster, {"schedulerName": "plain"})
    roll_out(cluster, PACK)
    as_released(cluster, 1)
    uninstalled(cluster, {"schedulerName": "plain", "state": "absent"}, is_whole=False)
    assert cluster.state() == before


def test_a_spare_copy_that_an_upgrade_put_to_use_keeps_their_profiles_if_they_edit_it():
    cluster = with_own_file()
    cluster["cp2"].disk.pop(OWN)
    cluster["cp2"].configure("/etc/other.yaml", THEIRS)
    roll_out(cluster, PACK)
    for machine in cluster.machines.values():
        machine.configure(DEFAULT_PATH, machine.disk[DEFAULT_PATH].replace(b"parallelism: 4", b"parallelism: 8"))
    uninstalled(cluster)
    assert cluster.served() == [["default-scheduler", "mine"]] * 3
    assert cluster["cp2"].disk[DEFAULT_PATH] == THEIRS.replace(b"parallelism: 4", b"parallelism: 8")
    assert DEFAULT_PATH in cluster.configuration


def test_their_entry_in_kubeadm_config_stays_though_another_of_our_jobs_wrote_to_it_last():
    cluster = with_own_file()
    cluster.configuration = pointed_at(cluster.configuration, own_mount(OWN))
    before = cluster.state()
    roll_out(cluster, PACK)
    assert not uninstalled(cluster, wrote_configuration=True)
    assert cluster.state() == before


def test_an_entry_that_they_put_in_place_of_a_releases_stays():
    cluster = ControlPlane()
    roll_out(cluster, PACK)
    as_released(cluster)
    for machine in cluster.machines.values():
        machine.configure(OWN, THEIRS)
    cluster.configuration = theirs = pointed_at(cluster.configuration, own_mount(OWN))
    assert f"who made kubeadm-config name {OWN}" in uninstalled(cluster, wrote_configuration=False)
    assert cluster.configuration == theirs


def test_our_file_stays_in_kubeadm_config_with_their_settings_even_above_our_first_line():
    cluster = ControlPlane()
    roll_out(cluster, PACK)
    for machine in cluster.machines.values():
        machine.disk[DEFAULT_PATH] = b"parallelism: 8\n" + machine.disk[DEFAULT_PATH]
    assert "stays in use" in uninstalled(cluster)
    assert DEFAULT_PATH in cluster.configuration and b"Stowage" not in cluster["cp1"].disk[DEFAULT_PATH]


def test_a_killed_uninstall_is_finished_on_a_node_that_has_joined_since():
    cluster = with_own_file()
    roll_out(cluster, {"schedulerName": "plain"})
    cluster.machines["cp4"], cluster.leader = Machine(), "cp4"
    cluster["cp4"].configure(OWN, cluster["cp1"].disk[OWN])
    uninstalled(cluster, newer=["cp4"], killed_after=3)
    uninstalled(cluster, newer=["cp4"])
    assert [machine.disk[OWN] for machine in cluster.machines.values()] == [THEIRS] * 4


def test_a_releases_later_backup_shows_what_it_wrote_before():
    cluster = ControlPlane()
    before = cluster.state()
    roll_out(cluster, {"schedulerName": "plain"})
    roll_out(cluster, PACK)
    as_released(cluster)
    edit(cluster, DEFAULT_PATH, b"clientConnection:", b"# A remark.\nclientConnection:")
    uninstalled(cluster)
    assert cluster.state() == before


def test_a_file_that_a_restore_removed_does_not_come_back():
    cluster = ControlPlane()
    before = cluster.state()
    roll_out(cluster, PACK)
    edit(cluster, DEFAULT_PATH, b"clientConnection:", b"parallelism: 8\nclientConnection:")
    go_back(cluster)
    uninstalled(cluster)
    assert cluster.state() == before


def test_a_file_that_no_scheduler_loaded_is_not_put_to_use_for_a_remark():
    cluster = ControlPlane()
    for machine in cluster.machines.values():
        machine.disk[DEFAULT_PATH] = THEIRS
    roll_out(cluster, PACK)
    edit(cluster, DEFAULT_PATH, b"clientConnection:", b"# A remark.\nclientConnection:")
    uninstalled(cluster)
    assert cluster["cp1"].disk[MANIFEST] == STOCK_MANIFEST.encode()


@pytest.mark.parametrize("later", [[], [{"schedulerName": "later"}]])
def test_our_profile_goes_from_a_file_that_they_have_moved(later):
    cluster = with_own_file()
    roll_out(cluster, PACK)
    for machine in cluster.machines.values():
        machine.configure("/etc/moved.yaml", machine.disk.pop(OWN))
    if later:
        roll_out(cluster, *later)
    uninstalled(cluster)
    assert cluster["cp1"].disk["/etc/moved.yaml"] == THEIRS


def test_settings_in_our_file_stay_where_no_node_knows_who_made_them():
    cluster = ControlPlane()
    roll_out(cluster, {"schedulerName": "plain"})
    edit(cluster, DEFAULT_PATH, b"clientConnection:", b"parallelism: 8\nclientConnection:")
    for machine in cluster.machines.values():
        machine.journals = {}
    assert "stays in use" in uninstalled(cluster, newer=list(cluster.machines))
    assert cluster.served() == [["default-scheduler"]] * 3 and DEFAULT_PATH in cluster.configuration
    assert yaml.safe_load(cluster["cp1"].disk[DEFAULT_PATH])["parallelism"] == 8


@pytest.mark.parametrize("is_released", [False, True])
def test_a_flag_that_they_put_in_place_of_ours_stays(is_released):
    cluster = ControlPlane()
    roll_out(cluster, PACK)
    for machine in cluster.machines.values():
        machine.configure(OWN, THEIRS)
    roll_out(cluster, PACK)
    if is_released:
        as_released(cluster)
    uninstalled(cluster, PACK)
    assert cluster.served() == [["default-scheduler", "mine"]] * 3


@pytest.mark.parametrize("file", [None, scheduler_file(parallelism=32, extenders=[{"urlPrefix": "http://a.invalid"}])])
def test_what_a_release_removed_or_replaced_comes_back_after_an_edit(file):
    cluster, entries = with_own_file(), [] if file else [{"schedulerName": "mine", "state": "absent"}]
    cluster.carry_out(planner.plan_rollout(cluster.views(), desired_config(entries, file, "file")))
    as_released(cluster)
    edit(cluster, OWN, b"dear to us", b"dear to all")
    uninstalled(cluster, *entries, file=file)
    assert yaml.safe_load(cluster["cp1"].disk[OWN]) == yaml.safe_load(THEIRS)


def test_a_profile_that_we_replaced_and_they_edited_stays_and_its_original_is_shown():
    cluster = with_own_file()
    edit(cluster, OWN, b"Name: mine\n", b"Name: mine\n  percentageOfNodesToScore: 33\n")
    roll_out(cluster, {"schedulerName": "mine", "preset": "pack"})
    edit(cluster, OWN, b"percentageOfNodesToScore: 100", b"percentageOfNodesToScore: 90")
    assert "percentageOfNodesToScore: 33" in uninstalled(cluster)
    assert b"percentageOfNodesToScore: 90" in cluster["cp1"].disk[OWN]


def test_two_extenders_at_one_address_both_stay():
    cluster = with_own_file()
    extenders = [{"urlPrefix": "http://a.invalid", "filterVerb": verb} for verb in ("one", "two")]
    for machine in cluster.machines.values():
        machine.disk[OWN] += yaml.safe_dump({"extenders": extenders}).encode()
    roll_out(cluster, PACK)
    edit(cluster, OWN, b"parallelism: 4", b"parallelism: 8")
    uninstalled(cluster)
    assert yaml.safe_load(cluster["cp1"].disk[OWN])["extenders"] == extenders


def test_a_spare_copy_that_has_become_the_only_one_stays():
    cluster = with_own_file()
    cluster["cp2"].configure("/etc/other.yaml", cluster["cp2"].disk.pop(OWN))
    roll_out(cluster, PACK)
    for machine in cluster.machines.values():
        content, machine.disk = machine.disk[DEFAULT_PATH], {}
        machine.configure(DEFAULT_PATH, content)
    uninstalled(cluster)
    assert [machine.disk.get(DEFAULT_PATH) for machine in cluster.machines.values()] == [THEIRS] * 3


@pytest.mark.parametrize(("has_own_file", "rebuilt"), [(False, ["cp1", "cp2", "cp3"]), (True, ["cp2"])])
def test_nodes_that_were_rebuilt_under_their_old_names_lose_our_profile_too(has_own_file, rebuilt):
    cluster = with_own_file() if has_own_file else ControlPlane()
    before = cluster.served()
    roll_out(cluster, {"schedulerName": "plain"})
    for name in rebuilt:
        cluster[name].journals = {}
    uninstalled(cluster)
    assert cluster.served() == before


def test_our_mount_of_their_folder_leaves_kubeadm_config_after_an_upgrade():
    cluster = ControlPlane()
    for machine in cluster.machines.values():
        machine.disk = {MANIFEST: manifest_with(f"--config={OWN}", mounts={"/etc/sched": "/etc/sched"}), OWN: THEIRS}
    wanted = cluster.configuration.replace("v1.34.3", "v1.34.4")
    roll_out(cluster, PACK)
    cluster.configuration = cluster.configuration.replace("v1.34.3", "v1.34.4")
    uninstalled(cluster)
    assert cluster.configuration == wanted


@pytest.mark.parametrize("released", [0, 4, 5])
def test_the_history_outlives_the_backups_and_knows_whether_it_is_whole(tmp_path, monkeypatch, released):
    monkeypatch.setattr(journal, "FOLDER", tmp_path / "backups")
    monkeypatch.setattr(history, "PATH", tmp_path / "history.json")
    monkeypatch.setattr(history, "STATE", tmp_path)
    for number in range(12):
        write = {"found": encoded(b"%d" % number), "wrote": [encoded(b"%d" % (number + 1))]}
        change = {"change": f"{number:02}", "restores": None, "writes": [{OWN: write}], "committed": number < released}
        journal.save(change)
        if number >= released:
            history.commit(change)
    found = history.load()
    assert [(span["before"], span["wrote"]) for span in found["files"][OWN]] == [(encoded(b"0"), encoded(b"12"))]
    assert (found["is_whole"], len(journal.every())) == (released < 5, 5)
