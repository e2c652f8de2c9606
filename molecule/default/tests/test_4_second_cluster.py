"""Another cluster beside this one, and destroy. One runs at a time, so that two cores are enough."""

import yaml
from support import runner
from support.kube import PACK, eventually, inside, sh
from support.local import Local, docker_state


def kernel_settings():
    moving = (
        "dentry",
        "file-nr",
        "inode-",
        "quota",
        "ns_last_pid",
        "pty.nr",
        "random.",
        "_count",
        "veth",
        "br-",
        "aio-nr",
        "perf_event",
    )
    return [
        line for line in sh("sysctl", "--all", check=False).splitlines() if not any(part in line for part in moving)
    ]


def test_a_cluster_from_an_inventory_lives_beside_it_and_destroy_takes_only_its_own(cluster, tmp_path):
    cluster.play("stop")
    own = runner.home() / "kubeconfig"
    before, contexts, settings = docker_state(), yaml.safe_load(own.read_text()), kernel_settings()
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/file").write_text("from the host")
    solo = {
        "container_env": {"GREETING": "a $b {{ '{{' }} c }}"},
        "container_mounts": [f"{tmp_path}/shared:/shared:ro"],
        "container_ports": ["18443:6443"],
        "container_cpus": 1.5,
        "container_memory": "3Gi",
        "node_labels": {"tier": "gold"},
        "node_taints": ["slow=yes:PreferNoSchedule"],
    }
    variables = {
        "node_provider": "container",
        "cluster_name": "molecule-other",
        "container_api_port": 16443,
        "container_api_address": "127.0.0.2",
    }
    variables |= {"registry_mirrors": {"docker.io": ["http://127.0.0.1:5000"]}}
    inventory = tmp_path / "inventory.yml"
    inventory.write_text(yaml.safe_dump({"kube_control_plane": {"hosts": {"molecule-solo": solo}, "vars": variables}}))
    other, proxy = Local("molecule-other"), {"HTTPS_PROXY": "http://127.0.0.1:3128", "NO_PROXY": ".corp"}
    try:
        assert runner.attempt("site", inventory, env=proxy, kill_at="running kubeadm init").status == "canceled"
        sh("docker", "restart", "--time=0", "molecule-solo")
        run = runner.play("site", inventory, env=proxy)
        assert len(run.output.splitlines()) < 60
        for said in (
            "opt in with `schedulerName: most-allocated-scheduler`",
            "Running pods do not move",
            "share nodes",
        ):
            assert said in run.summary
        assert run.report["api_server"] == "https://127.0.0.2:16443"
        assert kernel_settings() == settings

        (node,) = other.kube.get("nodes")
        assert (node["status"]["allocatable"]["cpu"], node["status"]["allocatable"]["memory"]) in [
            ("1500m", "3Gi"),
            ("1500m", "3221225472"),
        ]
        assert node["metadata"]["labels"]["tier"] == "gold"
        taint = {"key": "slow", "value": "yes", "effect": "PreferNoSchedule"}
        assert taint in node["spec"]["taints"]
        # Kubernetes takes its own not-ready taint off a Ready node only every five seconds.
        eventually(lambda: other.kube.get("node", "molecule-solo")["spec"]["taints"] == [taint], 30)
        assert other.kube.serves(PACK)
        assert inside("molecule-solo", "cat", "/shared/file") == "from the host"
        assert "127.0.0.1:18443" in sh("docker", "port", "molecule-solo")
        assert "127.0.0.1:5000" in inside("molecule-solo", "cat", "/etc/containerd/certs.d/docker.io/hosts.toml")
        for program in ("containerd", "kubelet"):
            entries = inside("molecule-solo", "sh", "-c", f"cat /proc/$(pgrep -x {program})/environ").split("\0")
            environment = dict(entry.split("=", 1) for entry in entries if entry)
            assert environment["GREETING"] == "a $b {{ c }}"
            assert environment["HTTPS_PROXY"] == proxy["HTTPS_PROXY"]
            assert {".corp", "10.244.0.0/16", "10.96.0.0/16", ".svc", "molecule-solo"} <= set(
                environment["NO_PROXY"].split(",")
            )
    finally:
        runner.play("destroy", inventory)
    assert docker_state() == before
    assert not other.folder.exists()
    assert yaml.safe_load(own.read_text()) == {**contexts, "current-context": ""}

    cluster.play("start")
    cluster.play("site")  # It is the current context again.
    assert cluster.kube.serves(PACK)
