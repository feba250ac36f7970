import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.generate.answers.reply import parse_reply
from gates.contract.rows import Equals, Predicate, Raises

TARGETS = ["shop/cost.py", "shop/tax.py"]
CODE = "def test_free():\n    assert cost(100) == 0\n"
PLAN = '{"requirements": [{"text": "Free", "scenarios": [{"kind": "Happy Path", "text": "100"}]}]}'


def parse(text):
    return parse_reply(text, TARGETS)


def cases(*rows):
    lines = "\n".join(rows)
    return parse(f'<cases for="shop/cost.py" target="cost" behaviour="it">\n{lines}\n</cases>')


@pytest.mark.parametrize(
    "text",
    [
        f"<tests>\n{CODE}</tests>",
        f"Here you go:\n<tests for='cost.py'>\n```python\n{CODE}```\n</tests>\nUse {{x}} freely.",
        f"```xml\n<tests>\n{CODE}</tests>\n```",
        f"Sure.\n```python\n{CODE}```\nRun it:\n```bash\npytest\n```\nDone {{really}}.",
        f"<thinking>\n<tests>\ndraft\n</tests>\n</thinking>\n<tests>\n{CODE}</tests>",
        f"<plan>{{}}</plan>\n~~~\n{CODE}~~~",
        f"<tests>\n{CODE}</tests>".replace("\n", "\r\n"),
    ],
)
def test_code_is_found_whatever_surrounds_it(text):
    answer = parse(text)
    assert [(each.target, each.source) for each in answer.candidates] == [("shop/cost.py", CODE)]
    assert answer.dropped == []


@pytest.mark.parametrize("wrapping", ["<tests>\n{}</tests>", "```python\n{}```"])
def test_backticks_and_tags_inside_strings_stay_code(wrapping):
    code = 'def test_it():\n    assert f("""\n```\nx\n```\n""") == "```</tests>"\n'
    assert parse(wrapping.format(code)).candidates[0].source == code


@pytest.mark.parametrize(
    "text",
    [
        f"<plan>\n{PLAN}\n</plan>",
        f"<plan>\n```json\n{PLAN}\n```\nI left out {{this}}.\n</plan>",
        f"The plan:\n```json\n{PLAN}\n```",
        f"The plan: {PLAN} and a trailing }} brace.",
    ],
)
def test_a_plan_is_found_among_prose_and_braces(text):
    assert parse(text).plan.requirements[0].scenarios[0].kind == "happy_path"


@pytest.mark.parametrize("opening", ["<tests>", "```python"])
def test_a_block_that_never_closes_is_dropped_though_it_parses(opening):
    answer = parse(f"{opening}\n{CODE}")
    assert answer.is_empty
    assert answer.dropped == ["a `tests` block that is never closed"]


@pytest.mark.parametrize("named", ["tests/test_cost.py", "../../outside.py", "/etc/cost"])
def test_a_reply_cannot_name_a_path(named):
    assert parse(f'<tests for="{named}">\n{CODE}</tests>').candidates[0].target == "shop/cost.py"


def test_a_reply_picks_among_the_changed_files():
    assert parse(f'<tests for="shop/tax.py">\n{CODE}</tests>').candidates[0].target == "shop/tax.py"


def test_an_invalid_item_costs_only_itself():
    answer = parse(
        '<plan>{"doubts": [{"line": 3}, {"test": "t", "line": "x"}, {"test": "t", "after": 3}],'
        ' "skip": "B1"}</plan>'
    )
    assert [(doubt.test, doubt.after) for doubt in answer.plan.doubts] == [("t", "3")]
    assert answer.dropped[0] == "item 1 of `doubts` in the plan (`test`: Field required)"
    assert answer.dropped[1].startswith("item 2 of `doubts` in the plan (`line`: ")
    assert answer.dropped[2] == "`skip` in the plan, which is not one of its lists"


def test_a_broken_plan_does_not_cost_the_tests():
    answer = parse(f'<plan>{{"requirements": [}}</plan>\n<tests>\n{CODE}</tests>')
    assert len(answer.candidates) == 1
    assert answer.dropped[0].startswith("the plan, which is not JSON")


def test_cases_hold_each_kind_of_expectation_and_what_json_lacks():
    answer = cases(
        '{"args": [NaN, -Infinity], "equals": null}',
        '{"args": [{"$bytes": "00"}], "equals": 1.5, "tolerance": 0.1},',
        '{"kwargs": {"x": 1}, "raises": "ValueError", "message": "no"}',
        '[{"check": "has_length",\n "operand": 2}]',
    )
    assert answer.rows[0].args == ({"$float": "nan"}, {"$float": "-inf"})
    assert [case.expect for case in answer.rows] == [
        Equals(value=None),
        Equals(value=1.5, tolerance=0.1),
        Raises(error="ValueError", message="no"),
        Predicate(check="has_length", operand=2),
    ]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ('{"args": [1], "equals": None}', "is not JSON"),
        ('{"args": [1]}', "give exactly one of `equals`, `raises` and `check`"),
        ('{"args": 1, "equals": 1}', "`args`"),
        ('{"args": [1], "equals": 1, "code": "import os"}', "`code`"),
        ('{"args": [1], "check": "lambda x: True"}', "check"),
        ('{"args": [1], "equals": 1, "tolerance": -1}', "tolerance"),
    ],
)
def test_a_bad_case_is_dropped_with_its_reason(row, reason):
    answer = cases(row, '{"args": [2], "equals": 2}')
    assert [case.args for case in answer.rows] == [(2,)]
    assert len(answer.dropped) == 1
    assert answer.dropped[0].startswith("case 1 for `cost`")
    assert reason in answer.dropped[0]


PIECES = [
    "<plan>",
    "</plan>",
    "<tests>",
    "</tests>",
    '<cases target="f" behaviour="b">',
    "</cases>",
]
PIECES += ["```", "```json", "{", "}", "[", '"doubts":', '{"equals": 1}', "null", "x", "\n", "\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_no_text_breaks_the_parser(text):
    assert {candidate.target for candidate in parse(text).candidates} <= set(TARGETS)
