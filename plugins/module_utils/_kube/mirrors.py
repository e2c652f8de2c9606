"""Having the kubelet start a static pod as soon as the one that it replaces has stopped.

The kubelet makes a static pod that arrives while its namesake is stopping wait ten seconds, or until their mirror pod
changes. So the old mirror gets an annotation that keeps changing. If that fails, the new pod only starts later.
"""

from __future__ import annotations

import contextlib
import time

from .._base.errors import StowageError
from .api import SYSTEM, Api, ApiError
from .objects import KubeObject

REMINDER = "stowage.kubeadm/reminded"
_REPLACED = (404, 409, 422)


class OldMirror:
    def __init__(self, pod: KubeObject) -> None:
        self._name, self._uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        self._may_be_marked = self._is_gone = False

    def _annotate(self, api: Api, value: str | None, **query: str) -> None:
        """With the uid, the server refuses to mark a mirror that has taken this one's place."""
        body = {"metadata": {"uid": self._uid, "annotations": {REMINDER: value}}}
        try:
            api.request("PATCH", f"{SYSTEM}/pods/{self._name}", body, **query)
        except ApiError as error:
            self._is_gone = error.status in _REPLACED
            raise

    def rehearse(self, api: Api) -> None:
        """Raise if the cluster would refuse the annotation."""
        self._annotate(api, "dry-run", dryRun="All")

    def remind(self, api: Api) -> None:
        if not self._is_gone:
            self._may_be_marked = True
            with contextlib.suppress(StowageError):
                self._annotate(api, str(time.time()))

    def tidy(self, api: Api) -> None:
        """The annotation goes with the mirror, unless the old manifest is put back in time."""
        if self._may_be_marked and not self._is_gone:
            with contextlib.suppress(StowageError):
                self._annotate(api, None)
