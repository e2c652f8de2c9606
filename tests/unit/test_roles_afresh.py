"""Which cluster each use of a role acts on, and what the report keeps of earlier ones."""

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.report import Report
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.role_target import Found, choose
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.target import Node, Target
from cluster_facts import variables


def local(name):
    return Target(name, "", [Node(f"{name}-cp-1", True, True, True)], "", None)


FOUND = [Found.of(local(name), True, variables(), {"cluster_name": "usual"}.get) for name in ("dev", "test")]


@pytest.mark.parametrize(
    ("hosts", "given", "chosen"),
    [
        (["dev-cp-1"], {}, "dev"),
        (["dev-cp-1", "test-cp-1"], {}, "test"),
        (["dev-cp-1", "test-cp-1"], {"cluster_name": "dev"}, "dev"),
        (["localhost"], {}, "test"),
        (["localhost"], {"cluster_name": "third"}, None),
        (["dev-cp-1"], {"cluster_name": "usual"}, "dev"),
        (["prod-1"], {}, None),
    ],
)
def test_a_role_goes_on_with_a_cluster_only_if_its_play_is_about_it(hosts, given, chosen):
    found = choose(FOUND, set(hosts), {"kube_control_plane": ["dev-cp-1", "test-cp-1", "prod-1"]}, variables(**given))
    assert (found and found.target.name) == chosen


@pytest.fixture
def report(tmp_path):
    found = Report(tmp_path)
    found.begin_role("cluster", False, local("dev"), False)
    found.add_summary(["Built."], kubeconfig="here")
    found.begin_role("status", False, local("dev"), False)
    found.add_summary(["No faults."], faults=[])
    return found


def test_what_was_reported_is_not_said_again_and_a_roles_fields_are_its_latest(report):
    report.errors.add("Broken.")
    assert report.deliver("")["failed"]
    report.begin_role("status", False, local("dev"), False)
    found = report.deliver("")
    assert (found["failed"], found["summary"], found["kubeconfig"], "faults" in found) == (False, [], "here", False)


def test_a_failure_that_was_not_reported_outlasts_a_change_of_cluster_and_fields_do_not(report):
    report.errors.add("Broken.")
    report.begin_role("status", False, local("test"), True)
    found = report.deliver("")
    assert (found["errors"], found["cluster"]["name"], "kubeconfig" in found) == (["Broken."], "test", False)


def test_a_removal_that_was_only_tried_never_passes_for_done(report):
    report.begin_role("remove_node", True, local("dev"), False)
    report.add_summary([], removed="w1")
    found = report.deliver("")
    assert (found["check_mode"], "removed" in found) == (False, False)
    report.begin_role("remove_node", True, local("dev"), False)
    report.add_summary([], removed="w1")
    found = report.deliver("")
    assert (found["check_mode"], found["removed"]) == (True, "w1")


def test_only_a_dry_run_that_ends_well_offers_its_digest(report):
    report.add_summary([], plan={"digest": "sha256:0a", "order": []})
    report.approval.add("Plan digest: sha256:0a")
    assert str(report.deliver("")).count("sha256:0a") == 2
    assert "sha256" not in str(report.deliver("A task failed."))


def test_a_secret_that_the_scheduler_quotes_stays_out_of_the_report(report):
    said = 'Post "https://hunter2@host/x?token=hunter2": refused'
    report.errors.add(said)
    report.add_summary([said], proofs={"a": said})
    assert "hunter2" not in str(report.deliver(""))
