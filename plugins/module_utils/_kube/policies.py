"""The MutatingAdmissionPolicies and bindings in which a cluster holds its routes."""

from __future__ import annotations

import contextlib
import json
from typing import Any, Dict, Iterator, Mapping, TypedDict

from .._base.errors import StowageError
from .._base.files import FORMAT_VERSION
from .api import Api, ApiError
from .objects import KubeObject, annotation, by_name
from .routes import Route, binding_spec, name_of, policy_spec, trial_binding_spec

GROUP = "admissionregistration.k8s.io"
#: As a label it marks our objects, and as an annotation it holds the route.
_MARK = "stowage.kubeadm/route"
_POLICIES, _BINDINGS = "mutatingadmissionpolicies", "mutatingadmissionpolicybindings"
_ATTEMPTS = 5


class StoredRoute(TypedDict):
    route: Route
    #: Whether a run has taken its binding away, because its profile was about to go.
    is_paused: bool
    #: The objects' specs. None stands for no object.
    policy: dict[str, Any] | None
    binding: dict[str, Any] | None


#: By the objects' name.
StoredRoutes = Dict[str, StoredRoute]


def rendered(route: Route) -> StoredRoute:
    return {"route": route, "is_paused": False, "policy": policy_spec(route), "binding": binding_spec(route)}


def in_effect(stored: StoredRoutes) -> list[Route]:
    return [each["route"] for each in stored.values() if each["policy"] and each["binding"]]


class Policies:
    def __init__(self, api: Api) -> None:
        self._api = api
        #: The newest version of their API that the server has, if any.
        self.version = next((each for each in ("v1", "v1beta1", "v1alpha1") if self._serves(each)), None)

    def _serves(self, version: str) -> bool:
        try:
            self._api.request("GET", f"/apis/{GROUP}/{version}/{_POLICIES}", limit=1)
        except ApiError as error:
            if error.status != 404:
                raise
            return False
        return True

    def _path(self, plural: str) -> str:
        if not self.version:
            raise StowageError("its API server no longer serves MutatingAdmissionPolicies")
        return f"/apis/{GROUP}/{self.version}/{plural}"

    def _ours(self, plural: str) -> dict[str, KubeObject]:
        return by_name(self._api.items(self._path(plural), labelSelector=_MARK))

    def load(self) -> StoredRoutes:
        if not self.version:
            return {}
        policies, bindings = self._ours(_POLICIES), self._ours(_BINDINGS)
        return {
            name: {
                "route": mark["route"],
                "is_paused": bool(mark.get("is_paused")),
                "policy": policies[name]["spec"] if name in policies else None,
                "binding": bindings[name]["spec"] if name in bindings else None,
            }
            for name, item in sorted({**bindings, **policies}.items())
            if (mark := annotation(item, _MARK))
        }

    def _put(self, plural: str, name: str, spec: dict[str, Any], mark: Mapping[str, object]) -> None:
        path, text = self._path(plural), json.dumps({**mark, "format_version": FORMAT_VERSION}, sort_keys=True)
        annotations = {_MARK: text} if mark else {}
        for _ in range(_ATTEMPTS):
            found = self._api.get(f"{path}/{name}")
            metadata = found["metadata"] if found else {"name": name}
            wanted = {
                **metadata,
                "labels": {**metadata.get("labels", {}), _MARK: "true"},
                "annotations": {**metadata.get("annotations", {}), **annotations},
            }
            if found and (found["spec"], metadata) == (spec, wanted):
                return
            body = {"metadata": wanted, "spec": spec}
            if self._api.replace(f"{path}/{name}", body) if found else self._api.create(path, body):
                return
        raise StowageError(f"somebody else keeps changing {plural}/{name}")

    def put(self, name: str, stored: StoredRoute) -> None:
        mark = {"route": stored["route"], "is_paused": stored["is_paused"]}
        for plural, spec in ((_POLICIES, stored["policy"]), (_BINDINGS, stored["binding"])):
            if spec:
                self._put(plural, name, spec, mark)

    def change(self, wanted: Mapping[str, StoredRoute | None]) -> None:
        """None removes a route. That comes last, so that pods which two versions of a route share are never missed."""
        for name, stored in wanted.items():
            if stored:  # Until it has its binding, it is paused.
                lacks_binding = stored["binding"] and not self._api.get(f"{self._path(_BINDINGS)}/{name}")
                if lacks_binding and stored["policy"]:
                    self.put(name, {**stored, "is_paused": True, "binding": None})
                    self.put(name, {**stored, "policy": None})
                self.put(name, stored)
        for name, stored in wanted.items():
            if not (stored and stored["binding"]):
                for each in (name, f"{name}-trial"):
                    self._api.delete(f"{self._path(_BINDINGS)}/{each}")
            if not (stored and stored["policy"]):
                self._api.delete(f"{self._path(_POLICIES)}/{name}")

    @contextlib.contextmanager
    def on_trial(self, route: Route) -> Iterator[None]:
        """Bind the route's policy to probe pods too."""
        name = f"{name_of(route)}-trial"
        self._put(_BINDINGS, name, trial_binding_spec(route), {})
        try:
            yield
        finally:
            self._api.delete(f"{self._path(_BINDINGS)}/{name}")
