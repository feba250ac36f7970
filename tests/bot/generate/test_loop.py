import re

import pytest

from bot.generate.prompt import ranking
from bot.settings.repository import RepoConfig
from gates.errors import ExplainedError, LimitError
from tests.bot.generate.reviewing import FAR_ABOVE, FREE, HEADER, plan, warnings
from tests.fakes.model import FakeModel, Step, answer, failure, tool_call

TAX = "from shop.tax import tax\n\n\ndef test_tax_is_a_fifth():\n    assert tax(100) == 20\n"


def task_of(request):
    return request["messages"][0]["content"][1]["text"]


def test_one_call_is_enough_when_nothing_is_left(prepared):
    with FakeModel(
        [answer(HEADER + FREE, plan=plan("test_free_from_100", "test_unsent"))]
    ) as model:
        result = prepared().generate(model)
    assert result.kept == ["test_free_from_100"]
    assert [item.tests for item in result.generation.checklist] == [("test_free_from_100",), ()]
    assert (result.cost.calls, result.cost.calls_in_sequence) == (1, 1)


def test_bugs_that_the_model_calls_harmless_earn_no_further_call(prepared):
    def skip_the_rest(prompt):
        return answer(HEADER + FAR_ABOVE, plan={"skip": re.findall(r"- (B\d+),", prompt)})

    with FakeModel([skip_the_rest]) as model:
        assert prepared().generate(model).cost.calls == 1


def test_repairs_and_survivors_share_one_call(prepared):
    broken = FREE.replace("cost(", "costs(")
    script = [
        answer(f"{HEADER}{broken}\n\n{FAR_ABOVE}"),
        answer(HEADER + FREE, plan={"diagnoses": [{"id": "F1", "kind": "invalid_test"}]}),
    ]
    with FakeModel(script) as model:
        result = prepared().generate(model)
    assert result.kept == ["test_large_order_is_free", "test_free_from_100"]
    assert list(result.generation.diagnoses.values()) == ["invalid_test"]
    _, task = map(task_of, model.requests)
    for part in ("F1: test_free_from_100", "name 'costs' is not defined", "`if total > 100:`"):
        assert part in task
    assert "return 1" not in task


def test_each_test_gets_one_repair_and_the_loop_ends(prepared):
    names = iter(["a", "b", "c"])

    def fail_again(_):
        tests = dict.fromkeys(["a", next(names)])
        return answer(
            HEADER + "\n\n".join(f"def test_{n}():\n    assert f() == 0\n" for n in tests)
        )

    with FakeModel(always=fail_again) as model:
        assert prepared().generate(model).kept == []
    sent_back = [re.findall(r"## F\d: (\w+)", prompt) for prompt in model.prompts]
    assert sent_back == [[], ["test_a"], ["test_b"]]


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["plain", "unittest"])
def test_a_bad_row_costs_only_itself(prepared, variant):
    cases = """
        <cases for="shop/cost.py" target="cost" behaviour="free from 100">
        {"args": [99], "equals": 5}
        {"args": [100], "equals": 0}
        {"args": [777], "equals": 3}
        {"args": [1, 2], "equals": 5}
        {"args": [101], "equals": 0}
        </cases>
        """
    with FakeModel([answer(cases=cases, plan=plan("free from 100"))]) as model:
        result = prepared(variant).generate(model)
    (source,) = [each.candidate.source for each in result.judged if each.verdicts[0].accepted]
    assert ("101" in source, "777" in source) == (True, False)
    assert result.generation.checklist[0].tests == tuple(result.kept)
    assert "a case for `cost` (the arguments do not fit" in warnings(result, "notice")[0].text
    assert len(model.requests) == 1


def write_for_the_named_file(prompt):
    named = re.search(r"Cover only the changes to (\S+);", prompt)[1]
    return answer({"shop/tax.py": TAX, "shop/cost.py": HEADER + FREE}.get(named, ""))


@pytest.mark.slow
def test_a_cut_off_reply_is_asked_for_again_in_pieces(prepared):
    cut = Step(answer(HEADER + FAR_ABOVE), stop_reason="max_tokens")
    with FakeModel([cut, *[write_for_the_named_file] * 3]) as model:
        result = prepared("three files").generate(model)
    assert sorted(result.kept) == ["test_free_from_100", "test_tax_is_a_fifth"]


def test_a_large_change_is_planned_first_and_what_is_left_out_is_named(prepared, monkeypatch):
    monkeypatch.setattr(ranking, "_STATEMENTS_PER_CALL", 2)
    monkeypatch.setattr(ranking, "_MOST_FILES", 2)
    planned = answer(plan=plan("test_free_from_100", "test_tax_is_a_fifth"))
    with FakeModel([planned, *[write_for_the_named_file] * 2]) as model:
        result = prepared("three files").generate(model)
    assert (result.cost.calls, result.cost.calls_in_sequence) == (3, 2)
    assert '"test":"test_tax_is_a_fifth"' in task_of(model.requests[2])
    assert [len(item.tests) for item in result.generation.checklist] == [1, 1]
    assert len({request["messages"][0]["content"][0]["text"] for request in model.requests}) == 1
    assert "`shop/a.py`" in warnings(result, "notice")[0].text


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (Step(answer(HEADER + FREE), stop_reason="max_tokens"), "cut off"),
        ("I cannot help with that.", "neither a plan nor tests, only “I cannot help"),
    ],
)
def test_no_usable_reply_is_an_error_that_gives_the_reason(prepared, step, reason):
    with FakeModel(always=step) as model, pytest.raises(ExplainedError, match=reason):
        prepared().generate(model)
    assert len(set(model.prompts)) == len(model.prompts) == 2


def test_a_budget_too_small_for_any_call_is_a_limit(prepared):
    with FakeModel() as model, pytest.raises(LimitError, match="max_dollars"):
        prepared().generate(model, config=RepoConfig(max_dollars=0.001))


@pytest.mark.parametrize(
    ("usage", "notice"), [({"output_tokens": 17_000}, "budget of $0.2"), ({}, "HTTP 529")]
)
def test_a_run_that_cannot_go_on_keeps_what_is_proven(prepared, usage, notice):
    with FakeModel([Step(answer(HEADER + FAR_ABOVE), usage=usage)], always=failure(529)) as model:
        result = prepared().generate(model, config=RepoConfig(max_dollars=0.2))
    assert result.kept == ["test_large_order_is_free"]
    # The regression pass meets the same cap if it happens to ask second.
    (setback,) = set(map(str, result.generation.setbacks))
    assert notice in setback


def test_tool_turns_return_thinking_unchanged_and_are_bounded(prepared):
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": "abc"}
    look = tool_call("list_folder", path="shop")
    look.blocks.insert(0, thought)
    with FakeModel([look, look, look, answer(HEADER + FREE)]) as model:
        result = prepared().generate(model)
    _, asked, answered = model.requests[1]["messages"]
    assert asked["content"] == look.blocks
    assert answered["content"][0]["content"] == "__init__.py\ncost.py"
    assert [each.get("tool_choice") for each in model.requests] == [None] * 4
    assert (result.kept, result.cost.calls_in_sequence) == (["test_free_from_100"], 4)
