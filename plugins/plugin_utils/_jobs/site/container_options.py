"""Reading container_env, container_mounts and container_ports."""

from __future__ import annotations

import ipaddress
import os
import posixpath
import re

from ....module_utils._base.errors import StowageError
from ..._providers.docker.node_spec import NodeSpec, Port
from ..._run.variables import Variables

_PORT = re.compile(r"(?:(\d+\.\d+\.\d+\.\d+):)?(\d+):(\d+)(?:/(tcp|udp))?", re.ASCII)
# The node needs these for itself.
_OWN_MOUNTS = ("/", "/run", "/tmp", "/var")


def read_spec(node: str, variables: Variables) -> NodeSpec:
    environment = {str(name): _text(node, name, value) for name, value in variables["container_env"].items()}
    for name in environment:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise StowageError(f"{node}: container_env has the name {name!r}, which no environment variable can have.")
    mounts = [_mount(node, text) for text in variables["container_mounts"]]
    targets = [posixpath.normpath(target) for _, target, _ in mounts]
    for target in targets:
        if target in _OWN_MOUNTS or targets.count(target) > 1:
            raise StowageError(f"{node}: container_mounts cannot use {target}: something else is mounted there.")
    ports = [_port(node, text) for text in variables["container_ports"]]
    for at, port in enumerate(ports):
        if any(map(port.clashes_with, ports[:at])):
            raise StowageError(f"{node}: container_ports publishes the port {port.outside} twice.")
    return NodeSpec(environment, mounts, ports)


def _text(node: str, name: object, value: object) -> str:
    if isinstance(value, dict | list):
        raise StowageError(f"{node}: container_env's {name} is not text. Put its value in quotes.")
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _mount(node: str, text: str) -> tuple[str, str, bool]:
    found = re.fullmatch(r"(.+?):(/[^:]*)(?::(ro|rw))?", text)
    if not found:
        raise StowageError(f"{node}: container_mounts has {text!r}. Write SOURCE:/TARGET, or SOURCE:/TARGET:ro.")
    return os.path.abspath(os.path.expanduser(found[1])), found[2], found[3] == "ro"


def _port(node: str, text: str) -> Port:
    found = _PORT.fullmatch(text)
    if not found or not all(0 < int(number) < 65536 for number in (found[2], found[3])):
        raise StowageError(
            f'{node}: container_ports has {text!r}. Write "[ADDRESS:]HOST_PORT:NODE_PORT[/udp]", in quotes, '
            "with ports from 1 to 65535."
        )
    try:
        ipaddress.IPv4Address(found[1] or 0)
    except ValueError as error:
        raise StowageError(f"{node}: container_ports has {text!r}, and {found[1]} is no address.") from error
    return Port(found[1] or "127.0.0.1", int(found[2]), f"{found[3]}/{found[4] or 'tcp'}")
