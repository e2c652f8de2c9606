"""docs/variables.md says what the roles' argument specs say."""

from __future__ import annotations

from scripts import variables_page


def test_the_page_is_current() -> None:
    assert variables_page.PAGE.read_text() == variables_page.render(), "Run `make docs`."


def test_a_row_shows_choices_and_code() -> None:
    option = {"type": "str", "choices": ["a", "b"], "default": "a", "description": "As in C(x|y)."}
    assert variables_page.row("name", option) == r"| `name` | `a`, `b` | `a` | As in `x\|y`. |"


def test_a_false_default_is_shown_and_a_missing_one_is_not() -> None:
    assert "| `false` |" in variables_page.row("name", {"type": "bool", "default": False, "description": "."})
    assert "| bool |  |" in variables_page.row("name", {"type": "bool", "description": "."})
