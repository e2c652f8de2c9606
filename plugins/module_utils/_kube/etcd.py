"""This node's etcd, through its JSON gateway: nodes seldom have etcdctl."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import http.client
import json
import os
import re
import ssl
from pathlib import Path
from typing import Iterator, TypedDict
from urllib.parse import urlsplit

from .._base.deadlines import HINT, stretched
from .._base.errors import StowageError
from .._base.files import read_text
from .._base.gate import reads
from .._base.system import poll

MANIFEST = "/etc/kubernetes/manifests/etcd.yaml"
_HASH_BYTES = 32


class EtcdMember(TypedDict):
    id: str
    name: str
    addresses: list[str]
    votes: bool
    healthy: bool
    #: Empty if it does not say.
    version: str


def _setting(name: str, default: str) -> str:
    """The first value of a flag in the manifest, as one argument or two. Nodes may lack a YAML parser."""
    text = re.sub(r"^\s*#.*", "", read_text(MANIFEST), flags=re.M)
    found = re.findall(rf"--{name}(?:=|[\"']?(?:\s+-|,)\s*)[\"']?([^\s\"',\]]+)", text)
    return found[-1] if found else default


def _own() -> str:
    """Where the other members and kubeadm reach this one. It need not listen on loopback."""
    return _setting("advertise-client-urls", "https://127.0.0.1:2379")


@contextlib.contextmanager
def _ask(url: str, path: str, body: object = None, timeout: float = 10) -> Iterator[http.client.HTTPResponse]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority = Path(_setting("trusted-ca-file", "/etc/kubernetes/pki/etcd/ca.crt"))
    context.load_verify_locations(authority)
    context.load_cert_chain(
        authority.with_name("healthcheck-client.crt"), authority.with_name("healthcheck-client.key")
    )
    server = urlsplit(url)
    link = http.client.HTTPSConnection(server.hostname or "", server.port, timeout=stretched(timeout), context=context)
    try:
        link.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
        reply = link.getresponse()
        if reply.status != 200:
            raise StowageError(f"etcd at {url} refuses {path}: {reply.read(300).decode(errors='replace')}")
        yield reply
    except (OSError, http.client.HTTPException) as error:
        raise StowageError(f"etcd at {url} does not answer: {error} {HINT}") from error
    finally:
        link.close()


def _is_healthy(urls: list[str]) -> bool:
    for url in urls:
        with contextlib.suppress(StowageError), _ask(url, "/health", timeout=5) as reply:
            return json.load(reply).get("health") == "true"
    return False


def is_healthy() -> bool:
    """This node's own member."""
    return _is_healthy([_own()])


def _version(urls: list[str]) -> str:
    for url in urls:
        with contextlib.suppress(StowageError), _ask(url, "/version", timeout=5) as reply:
            return json.load(reply).get("etcdserver", "")
    return ""


@reads
def members() -> list[EtcdMember] | None:
    """None where etcd is external."""
    if not os.path.exists(MANIFEST):
        return None
    with _ask(_own(), "/v3/cluster/member/list", {}) as reply:
        listed = json.load(reply)["members"]
    return [
        {
            "id": member["ID"],
            "name": member.get("name", ""),
            "addresses": [urlsplit(url).hostname or "" for url in member["peerURLs"]],
            "votes": not member.get("isLearner"),
            "healthy": healthy,
            "version": _version(member["clientURLs"]) if healthy else "",
        }
        for member in listed
        for healthy in [_is_healthy(member.get("clientURLs", []))]
    ]


def remove_member(identifier: str) -> None:
    """etcd refuses for some seconds after a member has come or gone."""
    errors = []

    def removed() -> bool:
        try:
            with _ask(_own(), "/v3/cluster/member/remove", {"ID": identifier}):
                return True
        except StowageError as error:
            errors.append(error)
            return "member not found" in str(error)

    if not poll(removed, 60, 2):
        raise errors[-1]


def verify_snapshot(path: Path) -> None:
    """A snapshot ends with the SHA-256 of all that comes before."""
    checksum, left = hashlib.sha256(), path.stat().st_size - _HASH_BYTES
    with open(path, "rb") as handle:
        while left > 0:
            block = handle.read(min(left, 1 << 20))
            checksum.update(block)
            left -= len(block)
        if path.stat().st_size <= _HASH_BYTES or handle.read() != checksum.digest():
            raise StowageError(f"the etcd snapshot {path} does not match its own checksum")


def snapshot(path: Path) -> None:
    partial = path.with_suffix(".partial")
    with _ask(_own(), "/v3/maintenance/snapshot", {}, timeout=120) as reply, open(partial, "wb") as handle:
        for line in reply:
            handle.write(base64.b64decode(json.loads(line).get("result", {}).get("blob", "")))
        handle.flush()
        os.fsync(handle.fileno())
    verify_snapshot(partial)
    partial.rename(path)
