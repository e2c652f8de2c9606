"""Upgrading a cluster that plain kubeadm built, and going back to the backup."""

import re

import pytest
import yaml
from support import runner
from support.foreign import Foreign, config_text, foreign, stage, with_config
from support.hosts import address, hosts
from support.kube import MANIFEST, eventually, inside, put
from support.mirror import PROGRAMS, Mirror
from support.runner import play, refused

pytestmark = pytest.mark.long
API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"


def test_held_packages_and_plain_binaries_are_replaced_and_a_hand_made_config_is_kept(tmp_path):
    with hosts("stowage-foreign") as machines:
        mirror = Mirror.start(machines)
        repository = mirror.add_packages("1.33.4")
        mirror.add_packages("1.34.3")
        mirror.add_release("1.34.3")

        def install(node):
            put(node, "/etc/containerd/certs.d/registry.k8s.io/hosts.toml", f'server = "http://{mirror.registry}"\n')
            if node.endswith("-1"):
                mirror.use_for_apt(node)
                put(node, "/etc/apt/sources.list.d/kubernetes.list", repository)
                inside(
                    node,
                    "sh",
                    "-c",
                    'apt-get update && apt-get install --yes "$@" && apt-mark hold "$@"',
                    "sh",
                    *PROGRAMS,
                )
            else:
                stage(node, "1.33.4")

        cluster = Foreign(machines, "1.33.4", 1, 2, install)
        first, kube = cluster.nodes[0], cluster.kube
        # kubeadm upgrades no cluster without CoreDNS, whose pods could not work here.
        inside(
            first,
            "kubeadm",
            "init",
            "phase",
            "addon",
            "coredns",
            "--config=/dev/stdin",
            stdin=kube.cluster_configuration(),
        )
        kube("scale", "--namespace=kube-system", "deployment/coredns", "--replicas=0")
        cluster.by_hand(
            first, with_config("/etc/sched/mine.yaml"), {"/etc/sched/mine.yaml": config_text({"schedulerName": "mine"})}
        )
        put(
            first,
            API_SERVER,
            inside(first, "cat", API_SERVER).replace(
                "    - kube-apiserver\n", "    - kube-apiserver\n    - --event-ttl=3h\n"
            ),
        )
        eventually(
            lambda: (
                "--event-ttl=3h" in inside(first, "pgrep", "-a", "kube-apiserver")
                and cluster.kube("get", "--raw=/readyz")
            )
        )
        options = {"kube_version": "1.34.3", "kube_download_url": mirror.url, "upgrade_batch_size": 2}
        eventually(lambda: "the flag --event-ttl (dropped)" in refused("upgrade", cluster.inventory, **options).error)

        patch = [{"op": "add", "path": "/spec/containers/0/command/-", "value": "--event-ttl=3h"}]
        (tmp_path / "kube-apiserver+json.yaml").write_text(yaml.safe_dump(patch))
        kube("create", "configmap", "before")
        run = play("upgrade", cluster.inventory, kubeadm_patches_dir=str(tmp_path), **options)
        assert run.report["batches"] == [["Host1"], ["Host2", "Host3"]]
        assert set(kube.versions().values()) == {"v1.34.3"}
        assert set(run.report["proofs"]) == {"default-scheduler", "mine"}
        assert "--event-ttl=3h" in inside(first, "cat", API_SERVER)
        assert inside(first, "cat", "/etc/sched/mine.yaml") == config_text({"schedulerName": "mine"})
        assert sorted(inside(first, "apt-mark", "showhold").split()) == sorted(PROGRAMS)
        assert inside(first, "dpkg-query", "--show", "kubelet").split() == ["kubelet", "1.34.3-1.1"]
        assert "/v1.34/deb" in inside(first, "cat", "/etc/apt/sources.list.d/kubernetes.list")
        assert inside(cluster.workers[0], "/usr/local/bin/kubeadm", "version", "-oshort") == "v1.34.3\n"

        # The guide's own commands.
        kube("create", "configmap", "after")
        guide = (runner.ROOT / "docs/upgrades.md").read_text().partition("## Restoring from the backup")[2]
        names = {"BACKUP": run.report["backup"]["folder"], "NAME": cluster.node_name(first), "ADDRESS": address(first)}
        names["MEMBERS"] = f"{names['NAME']}=https://{names['ADDRESS']}:2380"
        put(first, "/etc/apt/sources.list.d/kubernetes.list", repository)
        older = 'apt-get update && apt-get install --yes --allow-downgrades --allow-change-held-packages "$@"'
        inside(first, "sh", "-c", older, "sh", "kubeadm=1.33.4-1.1", "kubelet=1.33.4-1.1")
        for block in re.findall(r"```sh\n(.*?)```", guide, re.S):
            inside(first, "env", *(f"{name}={value}" for name, value in names.items()), "bash", "-ec", block)
        eventually(lambda: "v1.33.4" in kube("get", "--raw=/version"))
        assert [name for name in ("before", "after") if name in eventually(lambda: kube("get", "configmaps"))] == [
            "before"
        ]
        assert "kube-scheduler:v1.33.4" in inside(first, "cat", MANIFEST)
        assert kube.serves("mine")


def test_a_file_that_the_new_scheduler_would_reject_stops_the_upgrade():
    with foreign("1.30.3", 1) as cluster:
        gone = {"schedulerName": "mine", "plugins": {"filter": {"enabled": [{"name": "EBSLimits"}]}}}
        cluster.by_hand(
            cluster.nodes[0], with_config("/etc/sched/mine.yaml"), {"/etc/sched/mine.yaml": config_text(gone)}
        )
        before, options = cluster.snapshot(), {"kube_version": "1.31.4", "kube_source": "built"}
        eventually(
            lambda: "kube-scheduler 1.31.4 would reject" in refused("upgrade", cluster.inventory, **options).error
        )
        # Our own rules are told to let it pass, so that only the new binary can know.
        error = refused("upgrade", cluster.inventory, scheduler_extra_plugins=["EBSLimits"], **options).error
        assert "the new kube-scheduler rejects" in error
        assert "EBSLimits" in error
        assert cluster.snapshot() == before
