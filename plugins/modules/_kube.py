"""Takes the cluster's lock, and reads etcd's members, the Services and what places pods."""

from __future__ import annotations

DOCUMENTATION = """
module: _kube
short_description: Private to the collection
description: Takes the cluster's lock, and reads etcd's members, the Services and what places pods.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from typing import TYPE_CHECKING

from ..module_utils._operations import serve

if TYPE_CHECKING:  # Ansible packs what a module names. A call loads only the file that it needs.
    from ..module_utils._kube import etcd, lock, services, snapshot  # noqa: F401

if __name__ == "__main__":
    serve("_kube")
