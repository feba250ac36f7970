import pytest

from tests.bot.generate.reviewing import FAR_ABOVE, FREE, HEADER, plan, warnings
from tests.fakes.model import FakeModel, answer

AT_LIMIT = "def test_limit_is_inclusive():\n    assert cost(100) == 0\n"
FLIPPED = AT_LIMIT.replace("== 0", "== 5")
PROMISE = "The limit of 100 is inclusive"
PLAN = plan("test_limit_is_inclusive", "test_large_order_is_free", quote=PROMISE)


def diagnosed(kind, **claim):
    return {"diagnoses": [{"id": "F1", "kind": kind, **claim}]}


@pytest.mark.parametrize(
    "second",
    [
        answer(HEADER + FLIPPED),
        answer(
            HEADER + FLIPPED.replace("is_inclusive", "pays"), plan=diagnosed("wrong_expectation")
        ),
        answer(plan=diagnosed("possible_bug", line=3, quote=PROMISE)),
    ],
    ids=["flipped", "flipped under another name", "diagnosed"],
)
def test_a_broken_promise_stays_a_possible_bug_and_no_repair_pins_it(prepared, second):
    with FakeModel([answer(f"{HEADER}{FAR_ABOVE}\n\n{AT_LIMIT}", plan=PLAN), second]) as model:
        result = prepared("faulty").generate(model)
    (bug,) = warnings(result, "possible_bug")
    assert (bug.path, bug.line, bug.contradicts) == ("shop/cost.py", 3, f"“{PROMISE}”")
    assert bug.reproduction == HEADER + AT_LIMIT
    assert result.kept == ["test_large_order_is_free"]
    assert list(result.generation.diagnoses.values()) == ["possible_bug"]


def test_a_wrong_expectation_may_be_removed_and_raises_no_alarm(prepared):
    script = [
        answer(f"{HEADER}{FREE}    assert cost(1) == 4\n", plan=plan("test_free_from_100")),
        answer(HEADER + FREE, plan=diagnosed("wrong_expectation")),
    ]
    with FakeModel(script) as model:
        result = prepared().generate(model)
    assert (result.kept, result.warnings) == (["test_free_from_100"], ())
    assert list(result.generation.diagnoses.values()) == ["wrong_expectation"]


def test_a_side_effect_is_shown_as_it_ran_and_pinned_by_no_test(prepared):
    tests = [
        "from shop.cost import cost, label\n",
        FAR_ABOVE,
        'def test_count_is_whole():\n    assert label(2.0) == "2 items"\n',
        'def test_count_keeps_fraction():\n    assert label(3.5) == "3.5 items"\n',
    ]
    doubt = {"test": "test_count_is_whole", "line": 8, "call": "label(2.0)"}
    doubt |= {"before": "'2 items'", "after": "'two'"}
    with FakeModel([answer("\n\n".join(tests), plan=PLAN | {"doubts": [doubt]})]) as model:
        result = prepared("faulty").generate(model)
    (change,) = warnings(result, "behavior_change")
    assert (change.line, change.before) == (9, "'2 items'")
    assert change.text == "`label(2.0)` gave `'2 items'` and now gives `'2.0 items'`."
    assert "label(2.0)" in change.reproduction
    assert result.kept == ["test_large_order_is_free"]
    assert len(result.generation.withheld) == 1


def test_a_doubt_that_no_run_bears_out_is_not_passed_on(prepared):
    invented = "def test_cheap_order_is_free():\n    assert cost(1) == 0\n"
    doubts = [
        {"test": "test_free_from_100", "quote": PROMISE},
        {"test": "test_cheap_order_is_free", "quote": "cheap orders are free too"},
        {"test": "test_never_written", "quote": PROMISE},
        {"quote": PROMISE},
    ]
    with FakeModel([answer(f"{HEADER}{FREE}\n\n{invented}", plan={"doubts": doubts})]) as model:
        result = prepared().generate(model)
    assert [warning.kind for warning in result.warnings] == ["notice"]


def test_a_regression_is_not_hidden_by_a_broken_promise_on_its_line(prepared):
    regression = "def test_large_order_pays():\n    assert cost(500) == 5\n"
    doubts = [
        {"test": "test_limit_is_inclusive", "line": 3, "quote": PROMISE},
        {"test": "test_large_order_pays", "line": 3},
    ]
    script = [answer(f"{HEADER}{AT_LIMIT}\n\n{regression}", plan={"doubts": doubts})] * 2
    with FakeModel(script) as model:
        result = prepared("faulty").generate(model)
    found = [(warning.kind, warning.line) for warning in result.warnings if warning.line]
    assert found == [("possible_bug", 3), ("behavior_change", 3)]


def test_a_doubt_withholds_no_test_that_merely_shares_its_words(prepared):
    doubted = 'def test_text_is_counted():\n    assert label("a b") == "2 items"\n'
    other = 'def test_text_is_shown():\n    assert label("b a") == "b a items"\n'
    doubt = {"test": "test_text_is_counted", "call": 'label("a b")', "after": "'a b items'"}
    script = answer(
        f"from shop.cost import label\n\n\n{doubted}\n\n{other}",
        plan={"doubts": [doubt | {"line": 9, "quote": PROMISE}]},
    )
    with FakeModel([script], always=answer(plan={})) as model:
        result = prepared("faulty").generate(model)
    assert len(warnings(result, "possible_bug")) == 1
    assert result.kept == ["test_text_is_shown"]
