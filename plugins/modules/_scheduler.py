"""Surveys and changes the scheduler of a control-plane node."""

from __future__ import annotations

DOCUMENTATION = """
module: _scheduler
short_description: Private to the collection
description: Surveys and changes the scheduler of a control-plane node.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from typing import TYPE_CHECKING

from ..module_utils._operations import serve

if TYPE_CHECKING:  # Ansible packs what a module names. A call loads only the file that it needs.
    from ..module_utils._scheduler import removal, rollout, routing, survey, transaction  # noqa: F401

if __name__ == "__main__":
    serve("_scheduler")
