"""The gate that check mode shuts, and the proof of which node an operation runs on."""

import importlib
from pathlib import Path

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils import _operations
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import gate as _gate
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import identity as _identity
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import api as _api
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.engine import Engine
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.kubeconfig import ClusterFolder

ROOT = Path(__file__).resolve().parents[2]
PLUGINS = "ansible_collections.stowage.kubeadm.plugins"
HERE = {"hostname": "cp1", "machine": "0a", "authorities": ["ca"]}
#: To add a name here is to promise that it changes nothing. All others are refused in check mode.
READERS = {
    *(
        "addon_changes",
        "admin_credentials",
        "audit",
        "defaulted",
        "namespaces",
        "past",
        "placed",
        "users",
        "dependents",
        "files",
        "host_facts",
        "identify",
    ),
    *("lacks_images", "leader_log", "mark_changes", "members", "overview", "reach", "regenerate", "rehearse"),
    *("removal_facts", "services", "setup_changes", "survey", "upgrade_facts", "validate_config", "wait_for_node"),
    *("snapshot", "wait_for_return", "without_requests", "cordoned", "addon_facts", "try_replacing", "print_addon"),
    *("check_ready", "gather", "await_pods", "await_addresses", "own_networks", "ping", "wait_for_tunnel"),
    "wait_for_kubelet",
}


@pytest.fixture(autouse=True)
def on_cp1(monkeypatch):
    monkeypatch.setattr(_identity, "identity", lambda: HERE)


@pytest.fixture
def operations():
    for path in (ROOT / "plugins/module_utils").glob("*/*.py"):
        importlib.import_module(f"{PLUGINS}.module_utils.{path.parent.name}.{path.stem}")
    return [each for each in _gate.declared() if each.__module__.startswith(f"{PLUGINS}.module_utils.")]


def perform(operation, arguments, surveyed, check_mode):
    return _operations.perform(
        operation, {"arguments": arguments, "surveyed": surveyed, "timeout_factor": 1}, check_mode
    )


def test_every_operation_is_found_by_its_address(operations):
    assert [_operations.find(_operations.address(each)) for each in operations] == operations


def test_check_mode_refuses_every_operation_but_those_that_read(operations):
    assert {each.__name__ for each in operations if _gate.access(each) is _gate.Access.READS} == READERS
    writers = [each for each in operations if each.__name__ not in READERS]
    assert {"reset", "remove_etcd_member", "delete_node", "run_kubeadm"} <= {each.__name__ for each in writers}
    for operation in writers:  # An argument that none takes, so that nothing runs here even if the gate fails.
        assert "check mode refused" in perform(operation, {"no_such": 1}, HERE, True)["msg"]


def test_an_operation_that_declares_nothing_does_not_run():
    with pytest.raises(TypeError, match="does not declare"):
        perform(lambda: pytest.fail("It ran."), {}, HERE, False)


@pytest.mark.parametrize(
    ("surveyed", "words"),
    [
        (None, "has not surveyed"),
        ({**HERE, "hostname": "cp2"}, "another machine"),
        ({**HERE, "machine": "0b"}, "another machine"),
        ({**HERE, "authorities": ["another"]}, "no longer in the cluster"),
        ({**HERE, "authorities": []}, "no longer in the cluster"),
    ],
)
def test_a_write_needs_the_machine_and_the_cluster_that_were_surveyed(surveyed, words):
    done = []
    write = _gate.writes(lambda: done.append(1))
    result = perform(write, {}, surveyed, False)
    assert (words in result["msg"], done) == (True, [])
    assert "identity" not in result  # Or the controller would take the stranger for the host from now on.
    assert (perform(write, {}, HERE, False)["identity"], done) == (HERE, [1])


def test_nothing_inside_a_dry_run_opens_the_gate():
    with _gate.dry_run(True), _gate.dry_run(False), pytest.raises(_gate.DryRunError):
        _gate.permit("a write")
    _gate.permit("a write")


def test_a_reader_cannot_write_to_the_api_server(monkeypatch):
    sent = []
    monkeypatch.setattr(_api, "credentials", lambda _: {"server": "https://api.invalid"})
    monkeypatch.setattr(_api, "tls_context", lambda _: None)
    monkeypatch.setattr(_api.Api, "_exchange", lambda _, method, path, body: sent.append(path) or (200, b"{}"))
    with _gate.dry_run(True):
        for dry_run, method in ((False, "POST"), (False, "PUT"), (False, "PATCH"), (False, "DELETE"), (True, "DELETE")):
            with pytest.raises(_gate.DryRunError):
                _api.Api("/nonexistent", dry_run=dry_run).request(method, "/x")
        _api.Api("/nonexistent", dry_run=True).create("/x", {})
    assert sent == ["/x?dryRun=All"]


def test_check_mode_refuses_whatever_writes_on_docker(monkeypatch, tmp_path):
    monkeypatch.setattr("docker.APIClient._retrieve_server_version", lambda _: "1.41")
    api = Engine("docker", f"unix://{tmp_path}/absent.sock", {}, False).api
    for write in (api.remove_container, api.start, api.stop, api.create_network, api.remove_volume, api.commit):
        with _gate.dry_run(True), pytest.raises(_gate.DryRunError):
            write("name")
    with _gate.dry_run(True), pytest.raises(OSError, match="No such file"):
        api.inspect_container("name")


def test_check_mode_keeps_the_credentials(tmp_path):
    (tmp_path / "kubeconfig").write_text("kept")
    with _gate.dry_run(True), pytest.raises(StowageError):
        ClusterFolder(str(tmp_path), "dev").remove()
    assert (tmp_path / "kubeconfig").read_text() == "kept"


def test_every_play_names_the_linear_strategy():
    plays = [play for path in ROOT.glob("playbooks/*.yml") for play in yaml.safe_load(path.read_text())]
    assert {play.get("strategy") for play in plays if "hosts" in play} == {"linear"}


def test_no_task_is_delegated_or_goes_by_the_command_lines_check_mode():
    """Ansible resolves a delegate's variables for the wrong host, and that variable misses a play's `check_mode`."""
    texts = [path.read_text() for path in ROOT.glob("roles/*/tasks/*.yml")]
    assert len(texts) > 12
    assert [text for text in texts if "delegate_to:" in text or "ansible_check_mode" in text] == []
