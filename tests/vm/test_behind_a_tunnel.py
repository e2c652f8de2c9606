"""A machine with the kernel's own WireGuard as the worker of a container cluster. It is behind a NAT too."""

import functools

from support import guest_disk, runner
from support.far_away import PORTS, far_away
from support.guest import TIMEOUT_FACTOR, Guest
from support.kube import apart, deployment, eventually, pod_spec, service
from support.local import Local, pods_reach_each_other

cluster = Local("test-vm-tunnel")
kube = cluster.kube
slowly = functools.partial(eventually, seconds=900, interval=10)


def test_it_joins_comes_back_from_a_reboot_and_is_cleaned():
    disk, spec = guest_disk.disk(False), pod_spec(affinity=apart("net"), tolerations=[{"operator": "Exists"}])
    with far_away("stowage-vm") as far:
        machine = Guest(far.machines, disk, PORTS[1])
        machine.power_on()
        inventory = far.inventory(cluster, [machine.name])
        play = functools.partial(runner.play, inventory=inventory, stowage_timeout_factor=TIMEOUT_FACTOR)
        try:
            play("site")
            assert "wireguard" in machine("cat", "/proc/modules").split()
            assert not machine("dpkg-query", "--show", "wireguard-go", check=False)
            kube.apply(deployment("net", 2, spec), service("net", "net"))
            slowly(lambda: pods_reach_each_other(kube, "net", 2, "net") is None)
            machine.reboot()
            slowly(lambda: pods_reach_each_other(kube, "net", 2, "net") is None)
            play("destroy", stowage_confirm=cluster.name)
            assert "stowage" not in machine("sudo", "sh", "-c", "ip address; nft list ruleset; ls /var/lib")
        finally:
            cluster.attempt("destroy")
