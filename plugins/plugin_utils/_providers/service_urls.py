"""URLs of Services that work from the controller."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._base.errors import StowageError
from ...module_utils._kube.services import Service, ServicePort
from .._text.names import near_matches


@dataclasses.dataclass
class Row:
    namespace: str
    name: str
    type: str
    port: int | None
    port_name: str = ""
    protocol: str = "TCP"
    scheme: str = "http"
    #: ADDRESS:PORT on the nodes' network, the best first.
    backends: list[str] = dataclasses.field(default_factory=list)
    url: str | None = None
    note: str = ""

    @property
    def service(self) -> str:
        return f"{self.namespace}/{self.name}"

    def to_data(self) -> dict[str, str | int | None]:
        return {key: value for key, value in dataclasses.asdict(self).items() if key not in ("backends", "scheme")}


def _scheme(port: ServicePort) -> str:
    if port["protocol"] != "TCP":
        return port["protocol"].lower()
    hints = {str(port.get("appProtocol")).lower(), *port.get("name", "").split("-")}
    return "https" if "https" in hints or (port["port"] in (443, 8443) and "http" not in hints) else "http"


def _joined(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def rows(services: Sequence[Service], nodes: Mapping[str, Mapping[str, str]]) -> Iterator[Row]:
    for service in services:
        names = (service["namespace"], service["name"], service["type"])
        if not service["ports"]:
            yield Row(
                *names, None, note=f"an alias of {service['externalName']}" if service["externalName"] else "no ports"
            )
        hosts = [
            address
            for name, found in nodes.items()
            if (address := found.get("ExternalIP") or found.get("InternalIP") or found.get("Hostname"))
            and (service["only_on"] is None or name in service["only_on"])
        ]
        for port in service["ports"] or []:
            row = Row(*names, port["port"], port.get("name", ""), port["protocol"], _scheme(port))
            row.backends = [_joined(address, port["port"]) for address in service["addresses"] if address]
            if not row.backends and port.get("nodePort"):
                row.backends = [_joined(host, port["nodePort"]) for host in hosts]
                if not hosts:
                    row.note = "no node runs a ready pod of it"
                elif service["type"] == "LoadBalancer":
                    row.note = "no load balancer address yet"
            if row.backends:
                row.url = f"{row.scheme}://{row.backends[0]}"
            else:
                row.note = row.note or "no outside port"
            yield row


def pick(found: Sequence[Row], wanted: str) -> list[Row]:
    """WANTED is NAMESPACE/NAME, or a NAME in the default namespace."""
    name = wanted if "/" in wanted else f"default/{wanted}"
    picked = [row for row in found if row.service == name]
    if not picked:
        known = {row.service for row in found}
        elsewhere = {other for other in known if other.partition("/")[2] == name.partition("/")[2]}
        raise StowageError(f"There is no Service {name}.{near_matches(name, elsewhere or known)}")
    return picked
