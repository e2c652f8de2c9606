"""A container cluster's nodes, Services and images."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import random
import socket
import tarfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.container_options import read_spec
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers import service_urls as _service_urls
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker import host_checks
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker import image_archive as _image_archive
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.node_spec import NodeSpec, Port
from cluster_facts import variables

NODES = {"a": {"InternalIP": "192.0.2.1"}, "b": {"InternalIP": "192.0.2.2", "ExternalIP": "198.51.100.2"}}


def engine(**fields: Any) -> Any:
    usual = {"host": "unix:///nowhere", "shares_kernel": True, "errors": contextlib.nullcontext}
    return SimpleNamespace(**usual | fields)


def spec(**given: Any) -> NodeSpec:
    return read_spec("n", variables(**given))


def test_a_spec_as_people_write_it(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    assert spec(
        container_env={"A": True, "B": None, "C": 0},
        container_mounts=["my data:/var/data:ro", "/a:/b:rw"],
        container_ports=["53:53", "0.0.0.0:53:53/udp"],
    ) == NodeSpec(
        {"A": "true", "B": "", "C": "0"},
        [(f"{tmp_path}/my data", "/var/data", True), ("/a", "/b", False)],
        [Port("127.0.0.1", 53, "53/tcp"), Port("0.0.0.0", 53, "53/udp")],
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("container_env", each) for each in ({"A B": 1}, {"1A": 1}, {"A": ["x"]})),
        *(("container_mounts", [each]) for each in ("/a", "/a:b", "/a:/b:z", "/a:/", "/a:/var/")),
        ("container_mounts", ["/a:/c", "/b:/c/"]),
        *(("container_ports", [each]) for each in (4822, "0:80", "80:65536", "80:80/sctp", "300.0.0.1:80:80")),
        ("container_ports", ["80:80", "0.0.0.0:80:81"]),
    ],
)
def test_a_bad_spec_is_named(name: str, value: Any) -> None:
    with pytest.raises(StowageError, match=f"^n: {name}"):
        spec(**{name: value})


def test_a_fingerprint_tells_which_variable_changed() -> None:
    old, same, new = (spec(container_env=each).fingerprints() for each in ({"A": 1, "B": 2}, {"B": 2, "A": 1}, {}))
    assert (old == same, [name for name in old if old[name] != new[name]]) == (True, ["container_env"])


def test_a_port_in_use_is_named() -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        taken = spec(container_ports=[f"{server.getsockname()[1]}:80"])
        with pytest.raises(StowageError, match="is in use"):
            host_checks.check_specs(engine(), {"a": taken})
        with pytest.raises(StowageError, match=r"b: .* also published for a"):
            host_checks.check_specs(engine(shares_kernel=False), {"a": taken, "b": taken})


def test_a_missing_mount_source_is_named_only_where_it_can_be_seen(tmp_path: Path) -> None:
    (tmp_path / "data").mkdir()
    specs = {"a": spec(container_mounts=[f"{tmp_path}/dtaa:/data"])}
    host_checks.check_specs(engine(host="ssh://elsewhere"), specs)
    with pytest.raises(StowageError, match=f"does not exist. Did you mean {tmp_path}/data"):
        host_checks.check_specs(engine(), specs)
    with pytest.raises(StowageError, match=r"site does not exist\.$"):
        host_checks.check_specs(engine(), {"a": spec(container_mounts=[f"{tmp_path}/site:/data"])})


@pytest.mark.parametrize(("labels", "words"), [(None, "somebody else's"), ({"stowage.kubeadm.cluster": "x"}, '"x"')])
def test_a_name_that_is_taken(labels: Any, words: str) -> None:
    listed = [{"Names": ["/ours"], "Labels": {"stowage.kubeadm.cluster": "c"}}, {"Names": ["/n"], "Labels": labels}]
    with pytest.raises(StowageError, match=f"The name n is taken .*{words}"):
        host_checks.check_names(engine(api=SimpleNamespace(containers=lambda all: listed)), "c", ["ours", "n"])


@pytest.mark.parametrize("info", [{"OSType": "windows"}, {"OSType": "linux", "SecurityOptions": ["name=rootless"]}])
def test_an_unfit_engine(info: Any) -> None:
    with pytest.raises(StowageError, match="Docker at unix:///nowhere"):
        host_checks.check_engine(engine(info=info))


def test_the_inotify_fix_is_enough_and_lowers_nothing() -> None:
    assert host_checks.inotify_problem(4, 128, 65536) == ""
    assert "sysctl fs.inotify.max_user_instances=752`" in host_checks.inotify_problem(30, 512, 10**6)
    assert "sysctl fs.inotify.max_user_watches=524288`" in host_checks.inotify_problem(1, 8192, 8192)


def service(port: Any = None, **fields: Any) -> dict[str, Any]:
    ports = [{"port": 80, "protocol": "TCP", "nodePort": 30080, **(port or {})}]
    usual = {"namespace": "shop", "name": "web", "type": "NodePort", "externalName": None, "only_on": None}
    return {**usual, "ports": ports, "addresses": [], **fields}


@pytest.mark.parametrize(
    ("found", "url", "note"),
    [
        (service(), "http://192.0.2.1:30080", ""),
        (service(only_on=["b"]), "http://198.51.100.2:30080", ""),
        (service(only_on=[]), None, "no node runs a ready pod of it"),
        (service({"nodePort": None}, type="ClusterIP"), None, "no outside port"),
        (service(type="LoadBalancer"), "http://192.0.2.1:30080", "no load balancer address yet"),
        (service({"port": 443}, addresses=["lb.example"]), "https://lb.example:443", ""),
        (service(addresses=[None, "2001:db8::1"]), "http://[2001:db8::1]:80", ""),
        (service({"port": 443, "name": "http"}), "http://192.0.2.1:30080", ""),
        (service({"appProtocol": "HTTPS"}), "https://192.0.2.1:30080", ""),
        (service({"protocol": "UDP"}), "udp://192.0.2.1:30080", ""),
        (service(ports=None, externalName="db.example"), None, "an alias of db.example"),
    ],
)
def test_every_service_gets_a_url_or_a_reason(found: Any, url: str | None, note: str) -> None:
    assert [(row.url, row.note) for row in _service_urls.rows([found], {"bare": {}, **NODES})] == [(url, note)]


def test_a_service_in_another_namespace_is_suggested_but_not_picked() -> None:
    rows = [*_service_urls.rows([service(), service(namespace="default", name="db")], NODES)]
    assert (_service_urls.pick(rows, "shop/web"), _service_urls.pick(rows, "db")) == (rows[:1], rows[1:])
    with pytest.raises(StowageError, match=r"no Service default/web\..*shop/web"):
        _service_urls.pick(rows, "web")


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("app", "docker.io/library/app:latest"),
        ("app:1.2", "docker.io/library/app:1.2"),
        ("me/app", "docker.io/me/app:latest"),
        ("index.docker.io/app", "docker.io/library/app:latest"),
        ("localhost/app", "localhost/app:latest"),
        ("host:5000/app", "host:5000/app:latest"),
        ("r.example/app@sha256:0a", "r.example/app@sha256:0a"),
    ],
)
def test_an_images_name_as_containerd_spells_it(name: str, full: str) -> None:
    assert _image_archive.full_name(name) == full


def archive(path: Path, files: dict[str, Any], mode: Any = "w") -> Path:
    with tarfile.open(path, mode) as tar:
        for name, value in files.items():
            content = value if isinstance(value, bytes) else json.dumps(value).encode()
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return path


def saved(tags: Any = ("r.example/a:1",), prefix: str = "") -> dict[str, Any]:
    files = {"manifest.json": [{"Config": "c", "RepoTags": tags}], "c": b"{}", "l": random.Random(0).randbytes(50_000)}
    return {prefix + name: value for name, value in files.items()}


@pytest.mark.parametrize(("mode", "prefix"), [("w", ""), ("w:gz", "./"), ("w:bz2", ""), ("w:xz", "")])
def test_an_archive_is_read_whole_or_refused(tmp_path: Path, mode: str, prefix: str) -> None:
    path = archive(tmp_path / "in", saved(prefix=prefix), mode)
    plain = _image_archive.uncompressed(path, tmp_path)
    wanted = {"r.example/a:1": f"sha256:{hashlib.sha256(b'{}').hexdigest()}"}
    assert _image_archive.images_in(path) == _image_archive.images_in(plain) == wanted
    assert (plain.read_bytes()[257:262], plain == path) == (b"ustar", mode == "w")
    path.write_bytes(path.read_bytes()[:30_000])
    with pytest.raises(StowageError, match="not an image archive"):
        _image_archive.images_in(path)


def test_an_oci_layout(tmp_path: Path) -> None:
    notes = [{"io.containerd.image.name": "r.example/a:1"}, {"org.opencontainers.image.ref.name": "1.0"}, None]
    index = {"manifests": [{"digest": f"sha256:{at}", "annotations": each} for at, each in enumerate(notes)]}
    assert _image_archive.images_in(archive(tmp_path / "in", {"index.json": index})) == {"r.example/a:1": "sha256:0"}


@pytest.mark.parametrize(
    ("files", "words"),
    [(saved(None), "no name"), ({"etc/passwd": b""}, "not an image"), ({"manifest.json": {"a": 1}}, "not an image")],
)
def test_an_archive_that_pods_cannot_use(tmp_path: Path, files: Any, words: str) -> None:
    with pytest.raises(StowageError, match=words):
        _image_archive.images_in(archive(tmp_path / "in", files))


def test_a_save_that_breaks_off_leaves_no_archive(tmp_path: Path) -> None:
    def chunks(name: str) -> Iterator[bytes]:
        yield b"half"
        raise StowageError("the engine went away")

    with pytest.raises(StowageError):
        _image_archive.save(engine(api=SimpleNamespace(get_image=chunks)), "a", tmp_path / "a.tar")
    assert not (tmp_path / "a.tar").exists()
