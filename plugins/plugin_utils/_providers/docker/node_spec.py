"""What a node's container is made with. Docker can change none of it afterwards."""

from __future__ import annotations

import dataclasses
import hashlib
import json


@dataclasses.dataclass(frozen=True)
class Port:
    address: str
    outside: int
    inside: str

    def clashes_with(self, other: Port) -> bool:
        same_address = self.address == other.address or "0.0.0.0" in (self.address, other.address)
        return same_address and (self.outside, self.inside[-3:]) == (other.outside, other.inside[-3:])


@dataclasses.dataclass(frozen=True)
class NodeSpec:
    environment: dict[str, str]
    mounts: list[tuple[str, str, bool]]
    ports: list[Port]

    def fingerprints(self) -> dict[str, str]:
        """By variable. The values themselves may be secret, and do not belong in a label."""
        parts = {"container_env": self.environment, "container_mounts": self.mounts, "container_ports": self.ports}
        texts = {name: json.dumps(part, sort_keys=True, default=dataclasses.astuple) for name, part in parts.items()}
        return {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()}
