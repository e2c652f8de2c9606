"""Growing a container cluster."""

import yaml
from support import images, runner
from support.hosts import Hosts, hosts
from support.kube import PACK, apart, deployment, pod_spec, service
from support.local import Local, pods_reach_each_other

cluster = Local("molecule-mixed")
kube = cluster.kube


def with_outside_worker(machines):
    (outside,) = machines.start(images.with_containerd(), 1)
    path = machines.inventory([], [outside], cluster_name=cluster.name)
    listed = yaml.safe_load(path.read_text())
    listed["all"]["children"]["kube_control_plane"]["hosts"] = {cluster.node("cp-1"): {"node_provider": "container"}}
    path.write_text(yaml.safe_dump(listed))
    return outside, path


def an_outside_machine_with_no_route_is_refused():
    with hosts("molecule-island") as machines:
        outside, inventory = with_outside_worker(machines)
        error = runner.refused("site", inventory).error
    assert outside in error
    assert "no route" in error


def pods_services_and_logs_work_with_an_outside_worker():
    machines = Hosts("molecule-outside")
    machines.network = f"stowage-{cluster.name}"
    try:
        outside, inventory = with_outside_worker(machines)
        runner.play("site", inventory)
        spec = pod_spec(affinity=apart("net"))
        spec["containers"][0]["command"][2] = f"echo started; {spec['containers'][0]['command'][2]}"
        with kube.having(deployment("net", 2, spec), service("net", "net")):
            pods_reach_each_other(kube, "net", 2, "net")
            remote = next(each for each in kube.pods("net") if each["spec"]["nodeName"] == outside)
            assert kube("logs", remote["metadata"]["name"]) == "started\n"
        runner.play("remove_node", inventory, stowage_node=outside)
    finally:
        machines.remove()


def a_control_plane_node_is_added_by_count_and_the_first_one_removed():
    cluster.play("site", control_plane_count=2, worker_count=1)
    cluster.play("remove_node", stowage_node=cluster.node("cp-1"))
    assert sorted(kube.versions()) == [cluster.node("cp-2"), cluster.node("worker-1")]
    assert kube.serves(PACK)
    assert cluster.play("site").changed == 0


def test_a_cluster_grows_and_loses_its_first_node():
    """The last stage removes the node that the others name, so they are one test."""
    an_outside_machine_with_no_route_is_refused()
    pods_services_and_logs_work_with_an_outside_worker()
    a_control_plane_node_is_added_by_count_and_the_first_one_removed()
