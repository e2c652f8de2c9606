"""The installed command on a real cluster."""

import contextlib
import json

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.engine import Engine
from support import images, runner
from support.built import NEW, OLD
from support.command import Command
from support.kube import CONFIG, MANIFEST, PACK, deployment, eventually, inside, pod, pod_spec, put, service, sh
from support.local import Local, docker_state, fetch
from support.observe import unchanged

local = Local("test-command")
kube, NAME, CP = local.kube, ("--name", local.name), local.node("cp-1")
QUESTION = "Run this plan on"


@contextlib.contextmanager
def cluster(folder, *options, how="wheel"):
    stowage, before = Command(how, folder), docker_state()
    try:
        stowage.first_words = stowage("up", *NAME, *options).output
        yield stowage
    finally:
        stowage("down", *NAME)
    assert docker_state() == before


def as_somebody_elses(folder, *workers):
    """An inventory in which the containers are SSH hosts."""
    connection = Engine.find().connection
    groups = {"kube_control_plane": [CP], "kube_node": workers}
    listing = {group: {"hosts": {name: connection(name) for name in names}} for group, names in groups.items()}
    (folder / "hosts.yml").write_text(yaml.safe_dump(listing))
    return "-i", "hosts.yml"


@pytest.mark.parametrize("how", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_from_up_to_down(tmp_path, how):
    with cluster(tmp_path, "--workers", "1", how=how) as stowage:
        assert len(stowage.first_words.splitlines()) <= 30 and f"{CP}: running kubeadm init" in stowage.first_words
        (listed,) = (each for each in stowage.report("list")["clusters"] if each["name"] == local.name)
        assert list(listed.values())[1:] == ["running", [CP, local.node("worker-1")], NEW, ["default-scheduler", PACK]]
        theirs = as_somebody_elses(tmp_path)
        assert stowage.report("status", *theirs)["cluster"]["name"] == local.name
        (tmp_path / "dump.json").write_text(kube("get", "nodes,pods", "--all-namespaces", "--output=json"))
        assert (
            "current (control)"
            in stowage("preview", "dump.json", "--html", "page.html", "-e", "preview_profiles=[]").stdout
        )
        assert (tmp_path / "page.html").exists()

        apply = ("apply", *theirs, "--profile", "batch=pack")
        with unchanged([CP], kube):
            assert "--yes" in stowage(*apply, code=3).stderr
            assert "+  - schedulerName: batch" in stowage.on_terminal(*apply, dialogue=[(QUESTION, "n\n")], code=3)
        seen = stowage.on_terminal(*apply, dialogue=[(QUESTION, "y\n")])
        assert f"✓ {CP}: restarting kube-scheduler" in seen and kube.serves("batch")


@pytest.mark.long
def test_only_the_plan_that_was_shown_runs_and_an_interrupted_run_goes_on(tmp_path):
    worker = local.node("worker-1")
    with cluster(tmp_path, "--workers", "2", "--kube-version", OLD) as stowage:
        theirs = as_somebody_elses(tmp_path, worker, local.node("worker-2"))
        apply = ("apply", *theirs, "--profile", "batch=pack")

        def refused_after(change, *argv):
            def answer():
                change()
                stack.enter_context(unchanged([worker], kube))
                return "y\n"

            with contextlib.ExitStack() as stack:
                seen = stowage.on_terminal(*argv, dialogue=[(QUESTION, answer)], code=1)
            assert "not the one that was approved" in seen

        refused_after(lambda: put(CP, CONFIG, f"{inside(CP, 'cat', CONFIG)}# Edited.\n"), *apply)
        assert "batch" not in inside(CP, "cat", CONFIG)
        edit = lambda: kube.set_cluster_configuration(f"# Edited.\n{kube.cluster_configuration()}")  # noqa: E731
        refused_after(edit, "upgrade", NEW, *theirs)
        loner = lambda: (kube.apply(pod("loner", pod_spec(nodeName=worker))), kube.ready("loner", 1))  # noqa: E731
        remove = ("remove-node", worker, *theirs, "-e", "drain_discard_data=true")
        refused_after(loner, *remove)

        seen = stowage.on_terminal(
            *apply, dialogue=[(QUESTION, "y\n"), ("restarting kube-scheduler", "\x03")], code=130
        )
        assert "Run the same command again" in seen
        eventually(lambda: "stowage.kubeadm.scheduler" not in sh("ps", "-eo", "args"), 10)
        assert "batch" in stowage.report(*apply, "--yes")["proofs"]
        assert stowage.report("consolidate", *theirs, "--yes", "--spare-nodes", "0")["consolidation"]["freed"]
        assert stowage.report("consolidate", *theirs, "--yes", "--release")["released"]
        assert "default/loner" in stowage.on_terminal(*remove, dialogue=[(QUESTION, "y\n")])
        assert worker not in kube.versions()
        stowage("upgrade", NEW, *as_somebody_elses(tmp_path, local.node("worker-2")), "--yes")
        assert set(kube.versions().values()) == {f"v{NEW}"}


@pytest.mark.long
def test_images_load_balancers_and_logs(tmp_path):
    with cluster(tmp_path, "--workers", "1") as stowage:
        sh("docker", "load", "--input", images.payload(NEW)["images/busybox.tar"])
        sh("docker", "tag", "busybox:local", "stowage-test/mine:1")
        try:
            stowage("load", "stowage-test/mine:1", *NAME)
        finally:
            sh("docker", "rmi", "stowage-test/mine:1", "busybox:local")
        stowage("up", *NAME, "--workers", "2")
        spec = pod_spec(nodeName=local.node("worker-2"))
        spec["containers"][0] |= {"image": "stowage-test/mine:1", "imagePullPolicy": "Never"}
        kube.apply(pod("mine", spec), deployment("web", 3, pod_spec()), service("web", "web", "LoadBalancer"))
        assert kube.ready("mine", 1) and kube.ready("web", 3)

        (url,) = stowage("service", "web", "--url", *NAME).stdout.splitlines()
        for _ in range(2):
            stowage("stop", *NAME)
            assert "stopped" in stowage("list").stdout
            assert "Warning" not in stowage("start", *NAME).output
            assert all(fetch(url).startswith("web-") for _ in range(20))

        token = inside(CP, "kubeadm", "token", "create").strip()
        key = inside(CP, "cat", "/etc/kubernetes/pki/ca.key")
        (log,) = inside(CP, "sh", "-c", "ls /var/log/pods/kube-system_etcd-*/etcd/*.log | tail -n 1").split()
        put(CP, f"{log}9.log", f"joined with {token}\n{key}")
        put(CP, MANIFEST, "{broken")
        inside(CP, "mv", "/etc/kubernetes/manifests/kube-apiserver.yaml", "/root")
        sh("docker", "stop", local.node("worker-2"))
        assert "2: could not gather the journals" in stowage("logs", "logs", *NAME).stderr
        found = {
            str(path.relative_to(tmp_path / "logs")): path.read_text()
            for path in tmp_path.glob("logs/**/*.*")
            if path.is_file()
        }
        assert found[f"{CP}/manifests/kube-scheduler.yaml"] == "{broken"
        assert "kubelet" in found[f"{local.node('worker-1')}/journal/kubelet.log"]
        for part in (f"{CP}/pods/kube-system_kube-apiserver", f"{local.node('worker-2')}/pods/kube-system_kube-proxy"):
            assert any(name.startswith(part) for name in found)
        everything = json.dumps(found)
        assert "joined with" in everything and "default_web" not in "".join(found)
        assert not any(secret in everything for secret in (token, *key.splitlines()[1:-1]))
        assert "not an empty folder" in runner.refused("logs", cluster_name=local.name, logs_dir=str(tmp_path)).error
