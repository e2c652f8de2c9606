"""Making, starting and stopping a cluster's containers."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from ....module_utils._agent.config import HOME as AGENT_HOME
from ....module_utils._base.deadlines import spoken, stretched
from ....module_utils._base.errors import StowageError
from ....module_utils._base.system import poll, tail
from .engine import Engine
from .members import labels
from .network import Network
from .node_spec import NodeSpec, Port

T = TypeVar("T")

# Short of --privileged: no node needs these, and they reach the kernel or the clock that the host shares.
_DROPPED = ["SYS_RESOURCE", "SYS_BOOT", "SYS_MODULE", "SYS_TIME", "SYS_RAWIO", "WAKE_ALARM"]
_HAPROXY_CONFIG = "/etc/haproxy/stowage.cfg"
_BOOT_SECONDS = 120


def side_by_side(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, items))


def _create(
    engine: Engine,
    name: str,
    image: str,
    network: Network,
    address: str | None,
    ports: Sequence[Port],
    marks: Mapping[str, str],
    host: Mapping[str, Any],
    **options: Any,
) -> None:
    bindings: dict[str, list[dict[str, str]]] = {}
    for port in ports:
        bindings.setdefault(port.inside, []).append({"HostIp": port.address, "HostPort": str(port.outside)})
    offline = network.settings["container_offline"] == "true"
    body = {
        "Image": image,
        "Hostname": name[:63],
        "Labels": labels(network.settings["cluster"], **marks),
        "ExposedPorts": {port: {} for port in bindings},
        "HostConfig": {
            "NetworkMode": network.name,
            "PortBindings": bindings,
            "RestartPolicy": {"Name": "unless-stopped"},
            # Docker's resolver would ask the host's. This one is inside the container, where nothing listens.
            **({"Dns": ["127.0.0.1"], "DnsOptions": ["timeout:1", "attempts:1"]} if offline else {}),
            **host,
        },
        "NetworkingConfig": {"EndpointsConfig": {network.name: {"IPAMConfig": {"IPv4Address": address or ""}}}},
        **options,
    }
    with engine.errors(f"create the container {name}"):
        engine.api.create_container_from_config(body, name)


def create_node(
    engine: Engine, name: str, image: str, network: Network, address: str, spec: NodeSpec, marks: Mapping[str, str]
) -> None:
    environment = {
        **spec.environment,
        "STOWAGE_ENV": " ".join(spec.environment),
        "STOWAGE_RANGES": f"{network.settings['kube_pods_subnet']}, {network.settings['kube_service_addresses']}",
        "STOWAGE_ONLY": str(network.subnet) if network.settings["container_offline"] == "true" else "",
    }
    # containerd's overlay mounts cannot sit on the container's own, so /var is a volume.
    var = {"Type": "volume", "Target": "/var", "VolumeOptions": {"Labels": labels(network.settings["cluster"])}}
    binds = [{"Type": "bind", "Source": source, "Target": target, "ReadOnly": ro} for source, target, ro in spec.mounts]
    host = {
        "CapAdd": ["ALL"],
        "CapDrop": _DROPPED,
        "DeviceCgroupRules": ["a *:* rwm"],  # runc sets its own rules for pods, and can only narrow these.
        "CgroupnsMode": "private",
        "SecurityOpt": ["seccomp=unconfined", "apparmor=unconfined", "label=disable"],
        "MaskedPaths": [],  # The node needs /proc/sys/net. Its boot script shields the rest.
        "ReadonlyPaths": [],
        "Tmpfs": {"/tmp": "exec", "/run": "exec"},
        "Mounts": [var, *binds],
        "Init": False,  # systemd must be process 1.
        "LogConfig": {"Type": "json-file", "Config": {"max-size": "5m"}},
    }
    options = {
        "Env": [f"{key}={value}" for key, value in environment.items()],
        "Tty": True,  # systemd reports its boot on the console.
    }
    _create(engine, name, image, network, address, spec.ports, marks, host, **options)


def create_proxy(
    engine: Engine, name: str, image: str, network: Network, address: str | None, port: Port, marks: Mapping[str, str]
) -> None:
    """An HAProxy container. It gets its configuration from configure_proxy."""
    command = ["haproxy", "-W", "-db", "-f", _HAPROXY_CONFIG]
    _create(
        engine, name, image, network, address, [port], marks, {"CapDrop": ["ALL"]}, Cmd=command, StopSignal="SIGTERM"
    )


def create_gateway(engine: Engine, name: str, image: str, network: Network, marks: Mapping[str, str]) -> None:
    """The cluster's end of the tunnels. It changes only its own network, and publishes no port."""
    settings = {
        "ip_forward": 1,
        "conf.all.proxy_arp": 1,
        "conf.all.send_redirects": 0,
        "conf.default.send_redirects": 0,
    }
    host = {
        "CapDrop": ["ALL"],
        "CapAdd": ["NET_ADMIN", "NET_RAW", "MKNOD"],
        "DeviceCgroupRules": ["c 10:200 rwm"],  # /dev/net/tun, for wireguard-go.
        "Sysctls": {f"net.ipv4.{setting}": str(value) for setting, value in settings.items()},
        "Tmpfs": {"/run": ""},
        "LogConfig": {"Type": "json-file", "Config": {"max-size": "5m"}},
    }
    command = ["catatonit", "--", "python3", "-B", "-m", "stowage._agent.tunnel"]
    options = {"Cmd": command, "WorkingDir": AGENT_HOME, "StopSignal": "SIGTERM"}
    _create(engine, name, image, network, network.gateway, [], marks, host, **options)


def configure_proxy(engine: Engine, name: str, port: int, servers: Sequence[str], api: bool, running: bool) -> bool:
    """Say whether the proxy's list of servers changed."""
    check = "check inter 500 fall 3 rise 1 on-marked-down shutdown-sessions" + (" check-ssl verify none" if api else "")
    lines = [
        "global\n  maxconn 4000\n  hard-stop-after 1m",
        "defaults\n  mode tcp\n  timeout connect 2s\n  timeout check 5s\n  timeout client 4h\n  timeout server 4h",
        f"  retries 3\n  option redispatch 1\nlisten all\n  bind :{port}",
        *(["  option httpchk GET /readyz\n  http-check expect rstatus ^(200|401|403)$"] if api else []),
        *(f"  server s{n} {server} {check}" for n, server in enumerate(servers)),
    ]
    content = "\n".join([*lines, ""]).encode()
    if engine.read_file(name, _HAPROXY_CONFIG) == content:
        return False
    engine.write_files(name, {_HAPROXY_CONFIG: (content, 0o644)})
    if running:
        with engine.errors(f"reload {name}"):
            # Not through Docker's kill, which would keep the container from coming back with the engine.
            engine.api.exec_start(engine.api.exec_create(name, ["busybox", "kill", "-USR2", "1"])["Id"])
    return True


def start(engine: Engine, name: str, is_node: bool) -> None:
    with engine.errors(f"start {name}"):
        if engine.api.inspect_container(name)["State"]["Paused"]:
            engine.api.unpause(name)
            return
        engine.api.start(name)
        if not is_node:
            return
        began = datetime.datetime.fromisoformat(engine.api.inspect_container(name)["State"]["StartedAt"]).timestamp()

        def console() -> str:
            return str(engine.api.logs(name, since=began - 1).decode(errors="replace"))

        def settled() -> bool:
            state = engine.api.inspect_container(name)["State"]
            return "Multi-User System" in console() or state["Restarting"] or not state["Running"]

        # On cgroup v2, a `docker exec` before systemd has arranged its cgroups would break the node.
        in_time = poll(settled, _BOOT_SECONDS, 0.1)
        if "Multi-User System" not in console():
            late = "" if in_time else f" in {spoken(_BOOT_SECONDS)}"
            raise StowageError(f"{name} did not boot{late}. Its console says:\n{tail(console())}")


def stop(engine: Engine, name: str) -> None:
    with engine.errors(f"stop {name}"):
        engine.api.stop(name, timeout=int(stretched(20)))


def remove(engine: Engine, name: str) -> None:
    with engine.errors(f"remove {name}"):
        engine.api.remove_container(name, v=True, force=True)


def wait_until_listening(engine: Engine, name: str, port: int) -> None:
    def listens() -> bool:
        sockets = engine.api.exec_start(engine.api.exec_create(name, ["cat", "/proc/net/tcp"])["Id"])
        return f"00000000:{port:04X} ".encode() in sockets

    with engine.errors(f"start {name}"):
        if not poll(listens, 20, 0.1):
            log = tail(engine.api.logs(name).decode(errors="replace"))
            raise StowageError(f"{name} does not listen after {spoken(20)}. It logged:\n{log}")
