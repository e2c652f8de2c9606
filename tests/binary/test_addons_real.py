"""Every kubeadm prints its add-ons for a cluster's configuration."""

import json
import subprocess

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.upgrade import addons
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.upgrade.corefile import lost_lines
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.upgrade.node import UpgradeNode
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version

CONFIGURATION = {
    "imageRepository": "own.example/k8s",
    "controlPlaneEndpoint": "api.example:7443",
    "dns": {"imageRepository": "dns.example", "imageTag": "v1.8.4"},
    "networking": {"serviceSubnet": "10.7.0.0/16", "dnsDomain": "own.test"},
}


@pytest.mark.long
@pytest.mark.parametrize("version", ["1.25.3", "1.29.4", "1.30.3", "1.31.4"])
def test_a_kubeadm_that_takes_no_file_for_it_is_given_flags(version):
    server = f"spec: {{containers: [{{image: 'own.example/k8s/kube-apiserver:v{version}'}}]}}"
    facts = {"files": {"/etc/kubernetes/manifests/kube-apiserver.yaml": server}}

    def printed(name):
        flags = addons.printing_flags(name, CONFIGURATION, UpgradeNode("a", "a", True, facts), version)
        command = [program("kubeadm", Version.parse(version)), "init", "phase", "addon", name, "--print-manifest"]
        text = subprocess.run([*command, *flags], capture_output=True, text=True, timeout=60, check=True).stdout
        found = addons.objects_in(addons.with_dns_tag(text, CONFIGURATION))
        return {"/".join(path.split("/")[-2:]): item for path, item in found.items()}

    found = printed("coredns") | printed("kube-proxy")
    pods = [found[name]["spec"]["template"]["spec"] for name in ("deployments/coredns", "daemonsets/kube-proxy")]
    images = ["dns.example/coredns:v1.8.4", f"own.example/k8s/kube-proxy:v{version}"]
    assert [pod["containers"][0]["image"] for pod in pods] == images
    assert found["services/kube-dns"]["spec"]["clusterIP"] == "10.7.0.10"
    assert "https://api.example:7443" in found["configmaps/kube-proxy"]["data"]["kubeconfig.conf"]
    corefile = found["configmaps/coredns"]["data"]["Corefile"]
    assert "kubernetes own.test " in corefile and not list(lost_lines(corefile, corefile))
    assert list(lost_lines(corefile.replace("/etc/resolv.conf", "192.0.2.53"), corefile))


@pytest.mark.parametrize("version", [pytest.param("1.32.3", marks=pytest.mark.long), "1.33.4", "1.34.3"])
def test_what_kubeadm_prints_with_a_patch_can_be_read(tmp_path, version):
    patch = {"spec": {"template": {"spec": {"priorityClassName": "own"}}}}
    (tmp_path / "corednsdeployment.json").write_text(json.dumps(patch))
    start = {"patches": {"directory": str(tmp_path)}, "localAPIEndpoint": {"advertiseAddress": "192.0.2.1"}}
    documents = ({"kind": "InitConfiguration", **start}, {"kind": "ClusterConfiguration", "kubernetesVersion": version})
    config = "\n---\n".join(json.dumps({"apiVersion": "kubeadm.k8s.io/v1beta4", **each}) for each in documents)
    command = [program("kubeadm", Version.parse(version)), "init", "phase", "addon", "coredns", "--print-manifest"]
    command.append("--config=/dev/stdin")
    text = subprocess.run(command, input=config, capture_output=True, text=True, timeout=60, check=True).stdout
    found = addons.objects_in(text)
    deployment = found["/apis/apps/v1/namespaces/kube-system/deployments/coredns"]
    assert len(found) == 6 and deployment["spec"]["template"]["spec"]["priorityClassName"] == "own"
