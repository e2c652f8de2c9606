"""The playbooks that need no cluster, and the refusals of those that do."""

import json

import pytest
from scheduler_cases import HEADER, case
from support.project import BRACES, vaulted


def test_validate_accepts_a_file_and_reports_its_advice(project):
    (project.folder / "good.yaml").write_bytes(case("fit-most-allocated"))
    run = project.play("stowage.kubeadm.validate", variables={"stowage_config_file": "good.yaml"})
    assert run.code == 0
    assert run.report["findings"]["advice"][0]["line"] == 11
    assert run.stats == run.report
    assert "DEPRECATION" not in run.output and "skipping" not in run.output


def test_no_secret_shows_in_a_template_s_error_and_an_unused_one_is_not_opened(project):
    mine = f"mine:\n  user: '{{{{ nothing }}}}'\n  password: {vaulted('hunter2')}\n"
    unused = f"https_proxy: {vaulted('a', b'other')}\n"
    project.write("vars.yml", mine + unused + "stowage_config_file: '{{ mine.user }}'")
    run = project.play("stowage.kubeadm.validate", "-e", "@vars.yml")
    assert "Could not work out the variable stowage_config_file" in run.report["errors"][0]
    assert "'nothing' is undefined" in run.report["errors"][0]
    assert "hunter2" not in f"{run.output}{run.report}"


def test_text_from_a_file_is_reported_as_it_is(project):
    project.write("bad.yaml", f"{HEADER}parallelism: '{BRACES}'")
    run = project.play("stowage.kubeadm.validate", variables={"stowage_config_file": "bad.yaml"})
    assert run.code == 2
    assert BRACES in run.report["errors"][0]
    assert BRACES in run.output.partition("Stowage stopped")[2] and run.output.count(BRACES) == 1
    assert run.stats == run.report


@pytest.mark.long
@pytest.mark.parametrize(
    ("playbook", "options", "complaint"),
    [
        ("preview", ["-e", "stowage_snapshot="], "stowage_snapshot is empty"),
        ("preview", ["-e", "@unsafe.yml"], f"{BRACES}.json"),
        ("preview", ["-e", "stowage_snapshot=a preview_htm=b"], "Did you mean preview_html?"),
        ("preview", ["-e", "stowage_snapshot=a consolidate_spare_nodes=few"], "Bad value for consolidate_spare_nodes"),
        ("preview", ["-e", "stowage_snapshot={{missing}}"], "Could not work out the variable stowage_snapshot"),
        ("preview", ["-i", "empty.ini"], "yields no hosts"),
        ("scheduler", ["-i", "node,"], "has no hosts in a group kube_control_plane"),
    ],
)
def test_a_refusal_is_reported(project, playbook, options, complaint):
    project.write("unsafe.yml", f"stowage_snapshot: !unsafe '{BRACES}.json'")
    project.write("empty.ini", "")
    run = project.play(f"stowage.kubeadm.{playbook}", *options)
    assert run.code == 2
    assert complaint in run.report["errors"][0]
    assert run.stats == run.report


@pytest.mark.long
def test_validate_does_not_speak_for_a_scheduler_that_it_does_not_know(project):
    project.write("a.yaml", HEADER)
    run = project.play("stowage.kubeadm.validate", "-e", "stowage_config_file=a.yaml kube_version=1.60.0")
    assert "Only kube-scheduler 1.60.0 can say more" in run.output and "accepts" not in run.output


@pytest.mark.long
def test_another_task_s_failure_stays_text(project):
    text = json.dumps({"said": BRACES})
    project.write("vars.yml", f"text: !unsafe '{text}'")
    report = {"import_role": {"name": "stowage.kubeadm.report", "tasks_from": "failure"}}
    work = {"block": [{"fail": {"msg": "{{ text | string }}"}}], "rescue": [report]}
    project.write("play.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [work]}]))
    run = project.play("play.yml", "-e", "@vars.yml")
    assert run.report["errors"] == run.stats["errors"] == [text]
