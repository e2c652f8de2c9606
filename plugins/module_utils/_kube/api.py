"""A Kubernetes API client for nodes, where only the standard library can be counted on."""

from __future__ import annotations

import email.utils
import http.client
import json
import os
import re
import ssl
import tempfile
import time
from typing import Iterator
from urllib.parse import urlencode, urlsplit

from .._base.deadlines import HINT, Deadline, stretched
from .._base.errors import StowageError
from .._base.files import decoded, read, read_text
from .._base.gate import permit
from .._base.system import run
from .objects import KubeObject

ADMIN_CONF = "/etc/kubernetes/admin.conf"
KUBELET_CONF = "/etc/kubernetes/kubelet.conf"
SYSTEM = "/api/v1/namespaces/kube-system"
NODES = "/api/v1/nodes"
_PAGE = 500
_LISTING_ATTEMPTS = 3
_LONGEST_PAUSE = 60
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.S)
_FIELD = re.compile(
    r"^\s+(server|(?:certificate-authority|client-certificate|client-key)(?:-data)?): *[\"']?([^\s\"']+)", re.M
)


class ApiError(StowageError):
    """The API server refused a request, or (status 0) could not be reached."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def credentials(path: str) -> dict[str, str]:
    """The server and the certificates of a kubeconfig's current context."""
    text = read_text(path)
    if not text:
        raise ApiError(0, f"{path} is missing")
    fields = _FIELD.findall(text)
    if len(fields) == len(dict(fields)) == 4:
        return dict(fields)
    # Not the single context that kubeadm writes, and nodes may lack a YAML parser.
    view = json.loads(run(["kubectl", "--kubeconfig", path, "config", "view", "--minify", "--raw", "-o", "json"]))
    return {**view["clusters"][0]["cluster"], **view["users"][0]["user"]}


def pem(found: dict[str, str], name: str) -> bytes:
    """One certificate or key of CREDENTIALS' result, whether embedded or in a file."""
    if f"{name}-data" in found:
        return decoded(found[f"{name}-data"])
    return read(found.get(name, "")) or b""


def first_certificate(content: bytes | None) -> str | None:
    """Only the public part: the kubelet keeps its key in the same file."""
    found = _CERTIFICATE.search((content or b"").decode(errors="replace"))
    return found.group() if found else None


def certificate_in(kubeconfig: str, name: str = "client-certificate") -> str | None:
    try:
        return first_certificate(pem(credentials(kubeconfig), name))
    except StowageError:
        return None


def tls_context(found: dict[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # ssl loads keys from files only. This one is private and, where there is /dev/shm, in memory.
    with tempfile.NamedTemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as handle:
        handle.write(pem(found, "client-certificate") + b"\n" + pem(found, "client-key"))
        handle.flush()
        try:
            context.load_verify_locations(cadata=pem(found, "certificate-authority").decode())
            context.load_cert_chain(handle.name)
        except (ssl.SSLError, ValueError) as error:
            raise ApiError(0, f"the kubeconfig for {found.get('server')} has no usable certificates") from error
    return context


class Api:
    """Requests are retried for PATIENCE seconds while the server is away or busy. Use one client a thread."""

    def __init__(
        self,
        kubeconfig: str = ADMIN_CONF,
        patience: float = 20,
        dry_run: bool = False,
        own_server: bool = False,
        timeout: float = 30,
    ) -> None:
        """With DRY_RUN the server checks each new or changed object, and stores none. OWN_SERVER asks no other."""
        self._dry_run = dry_run
        found = credentials(kubeconfig)
        self._context = tls_context(found)
        # The shared endpoint first, then this node's own API server, which the scheduler's kubeconfig names.
        own = dict(_FIELD.findall(read_text("/etc/kubernetes/scheduler.conf"))).get("server")
        self._servers = [own] if own and own_server else list(dict.fromkeys(filter(None, [found["server"], own])))
        if "tls-server-name:" in read_text(kubeconfig):  # Only the cluster's own CA is trusted in any case.
            self._context.check_hostname = False
        self._patience, self._timeout = patience, timeout
        self._link: http.client.HTTPSConnection | None = None
        self._clock_offset = 0.0
        self._not_before = 0.0

    def now(self) -> float:
        """The API server's time, as of the last reply: nodes' clocks may disagree."""
        return time.time() + self._clock_offset

    def _permit(self, write: str) -> None:
        permit(write)

    def _connect(self, timeout: float) -> http.client.HTTPSConnection:
        server = urlsplit(self._servers[0])
        link = http.client.HTTPSConnection(
            server.hostname or "", server.port, timeout=stretched(min(5, timeout)), context=self._context
        )
        link.connect()
        link.sock.settimeout(stretched(timeout))
        return link

    def _exchange(self, method: str, path: str, body: object) -> tuple[int, bytes]:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "Accept": "application/json", "User-Agent": "stowage"}
        if self._not_before > time.monotonic():
            time.sleep(max(0, self._not_before - time.monotonic()))
        try:
            self._link = self._link or self._connect(self._timeout)
            self._link.request(method, path, None if body is None else json.dumps(body), headers)
            reply = self._link.getresponse()
            content = reply.read()
        except (OSError, http.client.HTTPException) as error:
            self._link = None
            self._servers.append(self._servers.pop(0))
            return 0, f"no answer from {' or '.join(sorted(self._servers))}: {error}".encode()
        pause = reply.getheader("Retry-After", "")
        if pause.isdecimal():
            self._not_before = time.monotonic() + min(int(pause), _LONGEST_PAUSE)
        if reply.getheader("Date"):
            self._clock_offset = email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp() - time.time()
        return reply.status, content

    def request(self, method: str, path: str, body: object = None, **query: object) -> KubeObject:
        if self._dry_run and method in ("POST", "PUT", "PATCH"):
            query["dryRun"] = "All"
        elif method != "GET" and "dryRun" not in query:
            self._permit(f"{method} {path}")
        deadline, was_ready, untried = Deadline(self._patience), False, len(self._servers)
        while True:
            status, content = self._exchange(method, f"{path}?{urlencode(query)}" if query else path, body)
            if 200 <= status < 300:
                return json.loads(content)
            # A server that has just started forbids everything until it has read the RBAC rules.
            may_pass = status in (0, 429) or status >= 500 or (status == 403 and not was_ready)
            untried -= 1
            if not may_pass or (deadline.has_passed and (status or untried <= 0)):
                break
            was_ready = status == 403 and self._exchange("GET", "/readyz", None)[0] == 200
            if not was_ready:
                time.sleep(0.3)
        try:
            refusal = json.loads(content)
            causes = [cause.get("message", "") for cause in (refusal.get("details") or {}).get("causes", [])]
            reason = " ".join([refusal["message"], *(cause for cause in causes if cause not in refusal["message"])])
        except (ValueError, KeyError, TypeError, AttributeError):
            reason = content.decode(errors="replace")[:300]
        if status == 401:
            reason += ". Its certificate may have expired: see `kubeadm certs check-expiration`"
        elif may_pass and self._patience:
            reason += f" {HINT}"
        raise ApiError(status, f"{method} {path}: {reason}")

    def _unless(self, status: int, method: str, path: str, body: object = None) -> KubeObject | None:
        try:
            return self.request(method, path, body)
        except ApiError as error:
            if error.status != status:
                raise
            return None

    def get(self, path: str) -> KubeObject | None:
        """The object, or None if there is none."""
        return self._unless(404, "GET", path)

    def delete(self, path: str, **options: object) -> bool:
        """Whether there was something to delete."""
        return self._unless(404, "DELETE", path, options or None) is not None

    def create(self, path: str, body: object) -> KubeObject | None:
        """The new object, or None if the name was taken."""
        return self._unless(409, "POST", path, body)

    def replace(self, path: str, body: object) -> KubeObject | None:
        """The stored object, or None if somebody else changed it since it was read."""
        return self._unless(409, "PUT", path, body)

    def items(self, path: str, **query: object) -> Iterator[KubeObject]:
        """A listing, a page at a time. One that outlives etcd's history starts again, and gives no object twice."""
        query["limit"] = _PAGE
        given, attempts = set(), 1
        while True:
            try:
                page = self.request("GET", path, **query)
            except ApiError as error:
                if error.status != 410 or attempts == _LISTING_ATTEMPTS:
                    raise
                query.pop("continue", None)
                attempts += 1
                continue
            for item in page.get("items") or []:
                key = f"{item['metadata'].get('namespace', '')}/{item['metadata']['name']}"
                if key not in given:
                    given.add(key)
                    yield item
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"]:
                return

    def follow(self, path: str, seconds: int = 60) -> Iterator[dict[str, KubeObject]]:
        """All objects by uid: once now, and again after each change in the next SECONDS."""
        listing = self.request("GET", path, resourceVersion=0)
        known = {item["metadata"]["uid"]: item for item in listing["items"]}
        yield known
        for change, item in self.watch(path, listing["metadata"]["resourceVersion"], seconds):
            known[item["metadata"]["uid"]] = item
            if change == "DELETED":
                del known[item["metadata"]["uid"]]
            yield known

    def watch(self, path: str, version: str, seconds: int) -> Iterator[tuple[str, KubeObject]]:
        """Each change after that resourceVersion, for at most SECONDS: its type, and the object."""
        query = urlencode({"watch": 1, "resourceVersion": version, "timeoutSeconds": seconds})
        link = self._connect(seconds + 5)
        try:
            link.request("GET", f"{path}?{query}")
            for line in link.getresponse():
                event = json.loads(line)
                if event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                    return
                yield event["type"], event["object"]
        finally:
            link.close()
