"""The little of a Kubernetes client that the lab needs."""

from __future__ import annotations

import contextlib
import http.client
import json
import ssl
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

Object = dict[str, Any]

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
PATIENCE = 300  # seconds


class LabError(Exception):
    """The lab did not get where it should."""


class Api:
    def __init__(self, port: int, token: str, certificate: Path) -> None:
        self._port, self._token = port, token
        self._tls = ssl.create_default_context(cafile=certificate)
        self._link = self._connect()

    def close(self) -> None:
        self._link.close()

    def get(self, path: str, **query: str) -> Object:
        return self._call("GET", f"{path}?{urlencode(query)}")

    def create(self, path: str, body: Object) -> Object:
        return self._call("POST", path, body)

    def patch(self, path: str, body: Object) -> Object:
        return self._call("PATCH", path, body)

    def delete(self, path: str, **query: str) -> Object:
        return self._call("DELETE", f"{path}?{urlencode(query)}")

    def is_ready(self) -> bool:
        try:
            with contextlib.closing(self._connect()) as link:
                self._send(link, "GET", "/readyz")
        except (OSError, LabError):
            return False
        return True

    def wait(self, path: str, what: str, done: Callable[[Collection[Object]], bool], **query: str) -> list[Object]:
        """Watch a collection until DONE accepts its objects, and return them."""
        deadline = time.monotonic() + PATIENCE
        while (left := int(deadline - time.monotonic())) > 0:
            listed = self.get(path, **query)
            objects = {item["metadata"]["name"]: item for item in listed["items"]}
            if done(objects.values()):
                return list(objects.values())
            watch = {"watch": "1", "resourceVersion": listed["metadata"]["resourceVersion"], "timeoutSeconds": left}
            with contextlib.closing(self._connect()) as link:
                for line in self._send(link, "GET", f"{path}?{urlencode(query | watch)}"):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        break
                    name = event["object"]["metadata"]["name"]
                    objects[name] = event["object"]
                    if event["type"] == "DELETED":
                        del objects[name]
                    if done(objects.values()):
                        return list(objects.values())
        raise LabError(f"Waited {PATIENCE} s for {what}.")

    def _connect(self) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=PATIENCE + 10)

    def _call(self, method: str, path: str, body: Object | None = None) -> Object:
        try:
            reply = self._send(self._link, method, path, body)
        except ConnectionError:  # The server closes a connection that has been idle.
            self._link.close()
            reply = self._send(self._link, method, path, body)
        result: Object = json.load(reply)
        return result

    def _send(
        self, link: http.client.HTTPSConnection, method: str, path: str, body: Object | None = None
    ) -> http.client.HTTPResponse:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        link.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        reply = link.getresponse()
        if reply.status >= 300:
            raise LabError(f"{method} {path}: {reply.status} {reply.read().decode()}")
        return reply
