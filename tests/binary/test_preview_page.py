"""The preview's page, in a real browser."""

import contextlib
import random
from dataclasses import replace

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.holds import Hold
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.findings import Amounts, Findings, NodeOutlook
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.page import page
from support.browser import DESKTOP, PHONE, chromium, visit

GIB = 2**30
NEEDED = Hold("Needed for the load", "The other nodes have no room for its pods.", "Lower the pods' requests.")
HEADROOM = Hold("Kept as headroom", "It is the spare node.", "Lower consolidate_spare_nodes.")
CONTROL_PLANE = Hold("A control-plane node", "It runs the control plane.", "Nothing releases it.")
NO_OWNER = Hold(
    "A pod with no owner", "shop/debug has no owner to replace it.", "Delete the pod, or run it from a Deployment."
)
SINGLE = Hold(
    "A single replica",
    "shop/mailer-6d5f7c9b8-x2x7k is the only replica of the Deployment mailer.",
    "Give it a second replica or, if it may be down while it moves, add single-replica to consolidate_move.",
)
HOLDS = [[NEEDED], [NO_OWNER], [NEEDED], [SINGLE, NO_OWNER], [HEADROOM], [SINGLE], [NEEDED], [SINGLE] * 7]
HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=missing.png onerror=alert(2)>',
    "' onmouseover='alert(3)",
    "</style></title></svg><h1>x</h1><!--",
    "{{ 7*7 }} {% raw %} &amp;",
    "W" * 253,
    "שלום-1",
]
#: What sticks out of the window, and text that sticks out of its own box.
OVERFLOW = """() => {
    const width = document.documentElement.clientWidth;
    const boxes = [...document.querySelectorAll('th, td, li, p, h1, h4, summary, figure, .tiles div')];
    const wide = boxes.filter(e => e.scrollWidth > e.clientWidth + 1 || e.getBoundingClientRect().right > width);
    return [document.documentElement.scrollWidth - width, wide.slice(0, 3).map(e => e.outerHTML.slice(0, 200))];
}"""
BARS = """bars => bars.map(bar => {
    const width = name => bar.querySelector(name).getBoundingClientRect().width;
    return width('.fill') / width('.track');
})"""
COLUMNS = """(path, count) => Array.from({length: count}, (_, x) => {
    let low = 0, high = 100;
    while (high - low > 0.05) {
        const middle = (low + high) / 2;
        if (path.isPointInFill(new DOMPoint(x + 0.5, 100 - middle))) low = middle; else high = middle;
    }
    return low / 100;
})"""


def result(profile, used, least, on_one_node=0, in_one_zone=1, pending=0):
    return {
        "profile": profile,
        "control": profile == "default-scheduler",
        "nodes_used": used,
        "nodes_used_range": [least, used],
        "replays": 3,
        "pending": pending,
        "apps_on_one_node": on_one_node,
        "apps_in_one_zone": in_one_zone,
    }


def cluster(size, gpus=True):
    """Every third node is freed, and every fourth has GPUs."""
    chance = random.Random(size)

    def node(index):
        has, is_freed = Amounts(16, 64 * GIB, 8 if gpus and index % 4 == 0 else 0, 110), index % 3 == 2

        def load(least, most):
            cpu, memory, devices = (chance.uniform(least, most) for _ in range(3))
            return Amounts(has.cpu * cpu, int(has.memory * memory * 0.9), round(has.gpus * devices), 12)

        before, after = (load(0.1, 0.4), load(0.01, 0.02)) if is_freed else (load(0.35, 0.7), load(0.58, 0.9))
        holds = [] if is_freed else HOLDS[(index - index // 3) % len(HOLDS)]
        return NodeOutlook(f"worker-{index + 1:02}", f"zone-{index % 2}", False, has, before, after, is_freed, holds)

    small, load = Amounts(4, 8 * GIB, 0, 110), Amounts(1, GIB, 0, 8)
    return Findings(
        source="the file cluster.json",
        scheduler_version="1.34.1",
        workload_nodes=size,
        nodes_in_use=size,
        bound=size // 2,
        pods=size * 12,
        pending=0,
        apps_on_one_node=1,
        apps_in_one_zone=2,
        results=[
            result("default-scheduler", size, size),
            result("pack", size * 7 // 12, size // 2, on_one_node=5, in_one_zone=6),
            result("pack-resilient", size * 2 // 3, size * 2 // 3),
        ],
        nodes=[NodeOutlook("control-1", "", True, small, load, load, False, [CONTROL_PLANE]), *map(node, range(size))],
        moves=size * 2,
        spare_nodes=1,
        warnings=["14 pods request no CPU or memory, so the nodes that they run on are fuller than they look."],
    )


def with_names(findings, names):
    """Puts a name wherever the page shows text that it did not write."""
    nodes = list(findings.nodes)
    for index, name in enumerate(names, 1):
        holds = [] if nodes[index].is_freed else [Hold(name, name, name)]
        nodes[index] = replace(nodes[index], name=name, zone=name, holds=holds)
    results, text = [result(name, 2, 1) for name in names], " ".join(names)
    return replace(findings, nodes=nodes, results=results, warnings=names * 2, source=text, scheduler_version=text)


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of some findings. Whatever the test, the page must ask for nothing and say nothing."""
    visits = []
    with contextlib.ExitStack() as stack:

        def show(findings):
            file = tmp_path / f"{len(visits)}.html"
            file.write_text(page(findings), encoding="utf-8")
            visits.append(stack.enter_context(visit(browser, file)))
            return visits[-1].page

        yield show
    assert [(seen.requests, seen.dialogs, seen.messages) for seen in visits] == [([], [], [])] * len(visits)


def texts(tab, selector):
    return [" ".join(text.split()) for text in tab.locator(selector).all_inner_texts()]


def unfold(tab):
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")


def assert_fits(tab, widths=(DESKTOP[0], 700, PHONE[0])):
    for width in widths:
        tab.set_viewport_size({"width": width, "height": 900})
        assert tab.evaluate(OVERFLOW) == [0, []], width


def shares(node, load):
    has = node.allocatable
    return [load.cpu / has.cpu, load.memory / has.memory, *([load.gpus / has.gpus] if has.gpus else [])]


def test_the_first_screen_tells_the_story(show):
    tab = show(cluster(12))
    assert texts(tab, "h1") == [tab.title()] == ["4 of 12 nodes could be freed today"]
    assert texts(tab, ".lead") == ["That takes moving 24 pods, and the cluster keeps 1 spare node. See 1 warning."]
    assert texts(tab, ".tiles dd") == ["64 cores of 192 cores", "256 GiB of 768 GiB", "8 GPUs of 24 GPUs", "24 of 144"]
    assert "requests, not measured use" in tab.inner_text("#nodes")
    assert tab.evaluate("document.querySelector('#nodes').getBoundingClientRect().bottom") <= DESKTOP[1]
    assert_fits(tab)


def test_bars_match_the_figures(show):
    findings = cluster(12)
    tab = show(findings)
    for node in findings.nodes[1:]:
        row = tab.locator("#nodes tbody tr", has_text=node.name)
        expected = shares(node, node.before) + ([] if node.is_freed else shares(node, node.after))
        assert row.locator(".bar").evaluate_all(BARS) == pytest.approx(expected, abs=0.005)
        assert row.locator(".value").all_inner_texts() == [f"{share:.0%}" for share in expected]
        assert ("Freed" in row.inner_text()) == node.is_freed
    staying = [node for node in findings.nodes[1:] if not node.is_freed]
    assert texts(tab, "tfoot .after .value")[0] == f"{sum(node.after.cpu for node in staying) / (8 * 16):.0%}"


def test_a_node_reads_as_empty_or_full_only_when_it_is(show):
    findings = cluster(1, gpus=False)
    node = replace(findings.nodes[1], before=Amounts(0.01, 0, 0, 1), after=Amounts(15.99, 96 * GIB, 0, 1))
    tab = show(replace(findings, nodes=[node]))
    assert texts(tab, "#nodes tbody .value") == ["<1%", "0%", "99%", "150%"]
    assert tab.locator("#nodes tbody .bar").evaluate_all(BARS) == pytest.approx([0, 0, 1, 1], abs=0.005)
    assert "GPU" not in tab.content()


@pytest.mark.parametrize("size", [100, 1000])
def test_columns_match_the_figures(show, size):
    findings = cluster(size)
    tab = show(findings)
    for index in range(3):
        nodes = [node for node in findings.nodes[1:] if index < 2 or node.allocatable.gpus]
        before = [shares(node, node.before)[index] for node in nodes]
        after = [0 if node.is_freed else shares(node, node.after)[index] for node in nodes]
        for when, expected in (("today", before), ("after", after)):
            drawn = tab.locator(f"figure.{when} .fill").nth(index).evaluate(COLUMNS, len(nodes))
            assert drawn == pytest.approx(sorted(expected, reverse=True), abs=0.002)
        figure, freed = tab.locator("figure.after").nth(index), sum(node.is_freed for node in nodes)
        hatched, whole = (figure.locator(part).bounding_box()["width"] for part in (".hatched", "svg"))
        assert hatched / whole == pytest.approx(freed / len(nodes), abs=0.005)
        assert figure.locator(".good").inner_text() == f"{freed} freed"


def test_a_thousand_nodes_make_a_short_page_that_names_them_all(show):
    findings = cluster(1000)
    tab = show(findings)
    assert texts(tab, "h1") == ["333 of 1,000 nodes could be freed today"]
    assert texts(tab, ".tiles b") == ["5,328 cores", "20.8 TiB", "664 GPUs", "2,000"]
    assert tab.evaluate("document.documentElement.scrollHeight") < 4 * DESKTOP[1]
    unfold(tab)
    assert sorted(texts(tab, "#freed li > bdi, .kept h4")) == sorted(node.name for node in findings.nodes)
    assert_fits(tab, (DESKTOP[0], PHONE[0]))


def test_five_thousand_nodes_open(show):
    tab = show(cluster(5000))
    assert texts(tab, "h1") == ["1,666 of 5,000 nodes could be freed today"]
    assert tab.evaluate("document.documentElement.scrollHeight") < 4 * DESKTOP[1]


def test_profiles_stand_between_today_and_the_bound(show):
    tab = show(cluster(12))
    assert texts(tab, "#profiles tbody tr") == [
        "Today Where the pods are now 12 0 1 2",
        "default-scheduler The control: the profile in use today 12 0 0 1",
        "pack 7 6 to 7 0 5 6",
        "pack-resilient 8 0 0 1",
        "Lower bound No placement could use fewer 6",
    ]
    assert texts(tab, ".worse") == ["5", "6"]
    assert tab.locator("#profiles .bar").evaluate_all(BARS) == pytest.approx([1, 1, 7 / 12, 8 / 12, 0.5], abs=0.005)
    assert texts(tab, "#profiles > p b") == ["replay from empty nodes", "A rollout moves no running pod"]


def test_one_zone_is_not_mentioned(show):
    tab = show(replace(cluster(3), apps_in_one_zone=None, results=[result("pack", 2, 2, in_one_zone=None)]))
    assert "zone" not in tab.inner_text("#profiles")
    assert texts(tab, "#profiles .replay") == ["pack 2 0 0"]


def test_causes_count_nodes_and_a_long_list_of_holds_is_cut(show):
    findings = cluster(12)
    findings.nodes[1] = replace(findings.nodes[1], holds=[*[SINGLE] * 99, NO_OWNER])
    tab = show(findings)
    assert texts(tab, "#causes tbody tr") == [
        f"A single replica 4 2 {SINGLE.remedy}",
        f"A pod with no owner 3 1 {NO_OWNER.remedy}",
        f"Needed for the load 2 2 {NEEDED.remedy}",
        f"Kept as headroom 1 1 {HEADROOM.remedy}",
    ]
    listed = texts(tab, ".kept:has-text('worker-01') li")
    assert len(listed) == 6
    assert f"{NO_OWNER.reason} {NO_OWNER.remedy}" in listed
    assert listed[-1] == "And 95 more: a single replica (95)."


@pytest.mark.parametrize(
    ("size", "headline"),
    [(0, "No node takes workloads"), (1, "The only node cannot be freed"), (2, "None of the 2 nodes could be freed")],
)
def test_nothing_to_free(show, size, headline):
    tab = show(replace(cluster(size), moves=0, warnings=[]))
    assert tab.inner_text("h1").startswith(headline)
    assert tab.locator(".tiles, .hatched, #warnings, a").count() == 0


def test_nodes_that_are_already_empty(show):
    tab = show(replace(cluster(3), moves=0, spare_nodes=0, warnings=[]))
    assert texts(tab, ".lead") == ["No pod has to move, and the cluster keeps no spare node."]


@pytest.mark.parametrize("size", [12, 30])
def test_names_are_text(show, size):
    tab = show(with_names(cluster(size), HOSTILE))
    unfold(tab)
    assert tab.locator("script, img, [onerror], [onmouseover]").count() == 0
    assert tab.locator("h1").count() == 1
    assert set(HOSTILE) <= set(texts(tab, "#nodes bdi, .kept h4"))
    assert texts(tab, "#profiles .replay th") == HOSTILE
    assert texts(tab, "#warnings li") == HOSTILE * 2
    assert_fits(tab)


def test_characters_without_a_glyph_are_spelled_out(show):
    tab = show(with_names(cluster(3), ["a\u202eb\u200f\x00\ud800<i>"]))
    assert texts(tab, "#warnings li")[0] == texts(tab, "#nodes tbody th")[0] == r"a\u202eb\u200f\x00\ud800<i>"
    assert "\u202e" not in tab.content()


def test_the_policy_stops_what_escaping_might_miss(browser, tmp_path):
    file = tmp_path / "page.html"
    (tmp_path / "red.css").write_text("h1 { color: red }")
    extra = "<script>alert(1)</script><link rel=stylesheet href=red.css>"
    file.write_text(page(cluster(3)).replace("<main>", f"<main>{extra}"), encoding="utf-8")
    with visit(browser, file) as seen:
        assert seen.page.evaluate("getComputedStyle(document.querySelector('h1')).color") != "rgb(255, 0, 0)"
        assert seen.dialogs == []
        assert sum("Content Security Policy" in message for message in seen.messages) == 2
