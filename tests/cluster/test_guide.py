"""The commands of docs/fewer-nodes.md, on a cluster that plain kubeadm set up and with a chart that Helm installs."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.cache import cached
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources import conda
from support import runner
from support.admission import API_SERVER, POLICIES, add_api_server_flags, namespace
from support.foreign import foreign
from support.kube import Kube, deployment, eventually, inside, pod_spec, put, sh

pytestmark = pytest.mark.long
GUIDE = (runner.ROOT / "docs/fewer-nodes.md").read_text()


def install_a_chart(node, into):
    """The one that Helm itself makes, which has no value for a scheduler. Its image is not there, and need not be."""
    folder = cached(
        "tests/helm-4.2.0", lambda to: conda._fetch(conda._find("kubernetes-helm", "4.2.0", "linux-64"), to)
    )
    sh("docker", "cp", folder / "helm", f"{node}:/root/helm")
    inside(node, "mkdir", f"/root/{into}")
    inside(node, "/root/helm", "create", f"/root/{into}/chart")
    options = ["--kubeconfig=/etc/kubernetes/admin.conf", f"--namespace={into}", "--set=image.pullPolicy=Never"]
    inside(node, "/root/helm", "install", "app", f"/root/{into}/chart", *options)
    try:
        kube = Kube.on(node)
        (pod,) = eventually(
            lambda: kube.get(
                "pods",
                f"--namespace={into}",
                "--selector=app.kubernetes.io/name=chart",
                "--field-selector=spec.nodeName!=",
            )
        )
        return pod["spec"]["schedulerName"]
    finally:
        inside(node, "/root/helm", "uninstall", "app", "--wait", "--cascade=foreground", *options[:2])


def test_the_guide(tmp_path):
    for name, text in re.findall(r"as\s`(\S+\.yml)`.*?```yaml\n(.*?)```", GUIDE, re.S):
        (tmp_path / name).write_text(text)
    preview, plan, roll_out, route, status, check, consolidate, release, uninstall = (
        line for block in re.findall(r"```sh\n(.*?)```", GUIDE, re.S) for line in block.splitlines()
    )

    def run(command, code=0):
        argv = [*shlex.split(command), "-e", "stowage_report_file=report.json"]
        done = subprocess.run(
            argv, cwd=tmp_path, env=os.environ | runner.environment(), stdin=subprocess.DEVNULL, check=False
        )
        assert done.returncode == code
        return json.loads((tmp_path / "report.json").read_text())

    with foreign("1.34.3", 1, 3) as cluster:
        first, kube = cluster.nodes[0], cluster.kube
        shop = Kube(*kube.command, "--namespace=shop")
        shutil.copy(cluster.inventory, tmp_path / "prod.yml")
        kube.apply(namespace("shop"))
        shop.apply(deployment("web", 6, pod_spec(cpu="200m")))
        shop.ready("web", 6)
        assert run(preview)["preview"]["results"][0]["nodes_used"] == len(shop.placed("web", 6)) == 3
        assert (tmp_path / "preview.html").exists()
        before = cluster.snapshot()

        assert run(plan)["plan"]["digest"] == run(roll_out)["plan"]["digest"]
        api_server = inside(first, "cat", API_SERVER)
        add_api_server_flags(first, *re.findall(r"^  (--\S+)$", run(route, 2)["errors"][0], re.M))
        cluster.wait_for_nodes()
        run(route)
        assert run(status)["routes"] == [{"schedulerName": "packed", "namespaces": ["shop"], "pods": 0}]
        assert [install_a_chart(first, name) for name in ("shop", "default")] == ["packed", "default-scheduler"]
        assert run(preview)["preview"]["results"][0]["nodes_used"] == 1, "The control does not follow the route."

        (freed,) = run(check)["consolidation"]["freed"]
        assert run(consolidate)["consolidation"]["freed"] == [freed]
        assert freed not in shop.placed("web", 6) and run(status)["routes"][0]["pods"] == 2

        assert run(release)["released"] == [freed]
        run(uninstall)
        assert kube.get(POLICIES) == [] and shop.ready("web", 6)
        put(first, API_SERVER, api_server)
        inside(first, "chmod", "600", API_SERVER)
        assert eventually(cluster.snapshot) == before
