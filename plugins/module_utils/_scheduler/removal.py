"""The end of an uninstall: what rollouts keep for themselves goes."""

from __future__ import annotations

import contextlib
import os
import shutil
from pathlib import Path

from .._base.files import STATE, exclusive, read_text
from .._base.gate import writes
from .._kube import lock
from .._kube.api import Api
from .._kube.lock import Holder
from .._kube.record import save_rollout
from . import history
from . import journal as journals
from .process import MANIFEST


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


@writes
def clear_node(me: Holder) -> None:
    lock.confirm(Api(), me)
    with exclusive("scheduler") as held:
        if pending := journals.pending():
            history.commit(pending)
        for path, spans in history.load()["files"].items():
            # A file that we made may have needed its folder made too.
            if spans[0]["before"] is None and f"path: {os.path.dirname(path)}\n" not in read_text(MANIFEST):
                _remove_if_empty(Path(path).parent)
        if journals.FOLDER.exists():
            shutil.rmtree(journals.FOLDER)
        history.PATH.unlink(missing_ok=True)
        _remove_if_empty(STATE)
        os.unlink(held.name)


@writes
def clear_cluster(me: Holder) -> None:
    """Last of all: as long as the record is there, another run knows that the nodes may hold something."""
    api = Api()
    lock.confirm(api, me)
    save_rollout(api, None)
