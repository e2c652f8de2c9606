"""Changing what an API server admits, as an operator would by hand."""

import contextlib

import yaml

from .kube import Kube, eventually, inside, put

API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"
POLICIES = "mutatingadmissionpolicies,mutatingadmissionpolicybindings"


def add_api_server_flags(node, *flags):
    """Then wait until it is back, and so are the pods that lose their lease meanwhile."""
    manifest, kube = yaml.safe_load(inside(node, "cat", API_SERVER)), Kube.on(node)
    manifest["spec"]["containers"][0]["command"] += flags
    put(node, API_SERVER, yaml.safe_dump(manifest))
    eventually(lambda: flags[-1] in inside(node, "pgrep", "-a", "kube-apiserver") and kube("get", "--raw=/readyz"))
    eventually(lambda: kube.serves("default-scheduler"))


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def scheduler_for(kube, namespace, *options):
    """That which a new pod would get."""
    command = ("run", "trial", "--image=none", "--dry-run=server", "--output=jsonpath={.spec.schedulerName}")
    return kube(*command, f"--namespace={namespace}", *options)


@contextlib.contextmanager
def pod_rules(kube, **rules):
    """Each rule is an expression that a new pod must meet, by the message that it gets otherwise."""
    group = "admissionregistration.k8s.io/v1"
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {"resourceRules": [pods]},
        "matchConditions": [{"name": "not-static", "expression": "!has(object.spec.nodeName)"}],
        "validations": [{"expression": text, "message": message} for message, text in rules.items()],
    }
    specs = {"ValidatingAdmissionPolicy": policy}
    specs["ValidatingAdmissionPolicyBinding"] = {"policyName": "rules", "validationActions": ["Deny"]}
    trial = ("run", "trial", "--image=none", "--dry-run=server", '--overrides={"spec": {"schedulerName": "packed"}}')
    with kube.having(
        *({"apiVersion": group, "kind": k, "metadata": {"name": "rules"}, "spec": s} for k, s in specs.items())
    ):
        eventually(lambda: not kube(*trial, check=False))
        yield
    eventually(lambda: kube(*trial))
