"""The version matrix, and upgrades that people run by hand."""

import pytest
import yaml
from support.foreign import foreign, stage
from support.kube import CONFIG, MANIFEST, PACK, inside
from support.runner import play

pytestmark = pytest.mark.long


def test_a_rollout_and_a_restore_on_the_oldest_version():
    version = "1.25.3"
    with foreign(version, 1) as cluster:
        before = cluster.snapshot()
        assert PACK in play("scheduler", cluster.inventory).report["proofs"]
        inside(cluster.nodes[0], "touch", CONFIG)
        assert play("status", cluster.inventory).report["nodes"][0]["version"] == version
        play("scheduler", cluster.inventory, scheduler_restore=True)
        assert cluster.snapshot()[:2] == before[:2]


@pytest.mark.parametrize(("old", "new"), [("1.30.3", "1.31.4"), ("1.33.4", "1.34.3")])
def test_a_plain_kubeadm_upgrade_keeps_the_profile(old, new):
    with foreign(old, 1) as cluster:
        node = cluster.nodes[0]
        play("scheduler", cluster.inventory)
        stage(node, new, ["kubeadm"])
        ignored = "SystemVerification,CoreDNSUnsupportedPlugins,CoreDNSMigration"  # A container, with no CoreDNS.
        inside(node, "kubeadm", "upgrade", "apply", f"v{new}", "--yes", f"--ignore-preflight-errors={ignored}")
        assert f"kube-scheduler:v{new}" in inside(node, "cat", MANIFEST)
        cluster.wait_for_nodes()
        assert cluster.kube.serves(PACK)
        assert play("scheduler", cluster.inventory).changed == 0
        play("status", cluster.inventory)

        play("scheduler", cluster.inventory, scheduler_restore=True)  # It must not take the upgrade back too.
        manifest = inside(node, "cat", MANIFEST)
        assert f"kube-scheduler:v{new}" in manifest
        assert CONFIG not in manifest + cluster.kube.cluster_configuration()
        assert (
            "new"
            in play("scheduler", cluster.inventory, scheduler_profiles=[{"schedulerName": "new"}]).report["proofs"]
        )
        assert {"name": "config", "value": CONFIG} in yaml.safe_load(cluster.kube.cluster_configuration())["scheduler"][
            "extraArgs"
        ]
