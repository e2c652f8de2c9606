"""The tests that something changes nothing must see what a run leaves behind, and only that."""

from support.observe import processes


def test_only_a_child_that_our_services_have_just_forked_is_passed_over():
    rows = [
        "140 1 stowage-agent.service python3",
        "879 140 stowage-agent.service python3",
        "880 1 stowage-880.scope python3",
        "881 870 - python3",
        "882 1 cron.service cron",
    ]
    assert {line.split()[0] for line in processes(rows)} == {"140", "880", "881"}
