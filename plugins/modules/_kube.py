"""Takes the cluster's lock, and reads etcd's members, the Services and what places pods."""

from __future__ import annotations

DOCUMENTATION = """
module: _kube
short_description: Private to the collection
description: Takes the cluster's lock, and reads etcd's members, the Services and what places pods.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._kube import etcd, lock, services, snapshot
from ..module_utils._operations import serve

if __name__ == "__main__":
    serve(etcd, lock, services, snapshot)
