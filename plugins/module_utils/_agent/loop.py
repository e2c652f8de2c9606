"""The agent's jobs each run for ever, in a thread."""

from __future__ import annotations

import logging
import threading
import time
from typing import Callable

log = logging.getLogger("stowage")


def forever(name: str, work: Callable[[], object], pause: float) -> None:
    """Repeat WORK. A failure is logged once until it changes: an API server is often away for a while."""

    def repeat() -> None:
        last = ""
        while True:
            try:
                work()
                last = ""
            except Exception as error:  # No job may end.
                if str(error) != last:
                    log.warning("%s: %s", name, error)
                last = str(error)
            time.sleep(pause)

    threading.Thread(target=repeat, name=name).start()
