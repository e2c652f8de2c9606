"""Empties, removes, resets and upgrades nodes."""

from __future__ import annotations

DOCUMENTATION = """
module: _maintenance
short_description: Private to the collection
description: Empties, removes, resets and upgrades nodes.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from typing import TYPE_CHECKING

from ..module_utils._operations import serve

if TYPE_CHECKING:  # Ansible packs what a module names. A call loads only the file that it needs.
    from ..module_utils._maintenance import addons, consolidation, nodes, regenerate, removal, reset, upgrade  # noqa: F401

if __name__ == "__main__":
    serve("_maintenance")
