from xml.etree import ElementTree

from bench.arrivals import App, pod_order
from bench.chart import chart
from bench.report import report
from bench.workload import lower_bound

CASE = {"nodes": 50, "zones": 0, "arrival": "together", "profile": "pack", "phase": "fresh", "load": 1, "apps": 20}
TRIALS = [
    CASE
    | {"lower_bound": 10, "nodes_used": used, "apps_on_one_node": 1, "pods_placed": 100, "seconds": 2, "cpu_seconds": 1}
    for used in (10, 11, 15)
]


def test_apps_take_turns_in_growing_batches():
    apps = {"a": App(5, 1, 1), "b": App(2, 1, 1), "c": App(1, 1, 1)}
    assert "".join(name for name, _ in pod_order(apps, 1)) == "aaaaabbc"
    assert "".join(name for name, _ in pod_order(apps, 2)) == "abaabaac"


def test_the_scarcer_resource_sets_the_lower_bound():
    assert lower_bound([App(9, 1000, 1)]) == 2
    assert lower_bound([App(9, 1000, 8192)]) == 3


def test_the_report_gives_the_median_and_the_worst():
    cells = [cell.strip() for cell in report(TRIALS).splitlines()[-1].strip("|").split("|")]
    assert cells == ["pack", "fresh", "3", "11 (15)", "1 (5)", "10 (50)", "1 (1)", "50", "10.00"]


def test_the_chart_labels_the_medians():
    words = [element.text for element in ElementTree.fromstring(chart(TRIALS)).findall("{*}text")]
    assert words[-4:] == ["50 nodes", "pack", "10%", "5%"]
