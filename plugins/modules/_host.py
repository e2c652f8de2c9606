"""Makes a host a node of a kubeadm cluster."""

from __future__ import annotations

DOCUMENTATION = """
module: _host
short_description: Private to the collection
description: Makes a host a node of a kubeadm cluster.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from typing import TYPE_CHECKING

from ..module_utils._operations import serve

if TYPE_CHECKING:  # Ansible packs what a module names. A call loads only the file that it needs.
    from ..module_utils._host import (  # noqa: F401
        addons,
        api_server,
        facts,
        images,
        kubeadm,
        load_balancers,
        logs,
        membership,
        payload,
        reach,
        readiness,
        setup,
        tunnel,
        upkeep,
    )

if __name__ == "__main__":
    serve("_host")
