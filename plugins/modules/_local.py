"""Lists Services and loads images."""

from __future__ import annotations

DOCUMENTATION = """
module: _local
short_description: Private to the collection
description:
  - Lists Services and loads images.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._host import images as _images
from ..module_utils._kube import services as _services
from ..module_utils._operations import serve


def main() -> None:
    serve([_images.lacks_images, _images.import_images, _services.services])


if __name__ == "__main__":
    main()
