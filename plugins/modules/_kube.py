"""Takes the cluster's lock, and reads etcd's members and the Services."""

from __future__ import annotations

DOCUMENTATION = """
module: _kube
short_description: Private to the collection
description: Takes the cluster's lock, and reads etcd's members and the Services.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._kube import etcd, lock, services
from ..module_utils._operations import serve

if __name__ == "__main__":
    serve(etcd, lock, services)
