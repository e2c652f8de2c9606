"""Python packages that ansible-core does not bring."""

import contextlib
from collections.abc import Iterator

from ..module_utils._base.errors import StowageError


@contextlib.contextmanager
def requires(package: str) -> Iterator[None]:
    """Goes around an import. PACKAGE is the name that pip knows."""
    try:
        yield
    except ImportError as error:
        from ansible.module_utils.basic import missing_required_lib  # Slow to load, and seldom needed.

        raise StowageError(
            f"{missing_required_lib(package)}. Install it there with `pip install {package}`."
        ) from error
