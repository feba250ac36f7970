"""How long a reply may be, how hard the model may think, and what is counted for it."""

import threading
import time

import pytest

from bot.generate.providers.protocol import Attempt
from gates.errors import LimitError
from tests.bot.generate.asking import PROMPT, ask, caller_for
from tests.fakes.model import FakeModel, Step


def limits(model):
    return [
        (request["max_tokens"], request.get("output_config", {}).get("effort"))
        for request in model.requests
    ]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, (64_000, None)),
        ({"model_effort": "max"}, (64_000, "max")),
        ({"model_max_tokens": 128_000, "max_dollars_per_run": 2}, (128_000, None)),
        ({"model_max_tokens": 2_000, "model": "own-model"}, (2_000, None)),
        ({"model": "own-model", "max_dollars_per_run": 10}, (24_000, None)),
        ({"max_dollars_per_run": 0.3, "model_effort": "max"}, (24_000, "high")),
        ({"max_dollars_per_run": 0.15}, (12_000, "medium")),
        ({"max_dollars_per_run": 0.07}, (6_000, "low")),
        ({"max_dollars_per_run": 0.04, "model": "claude-haiku-4-5"}, (6_000, None)),
    ],
)
def test_a_reply_gets_the_room_that_the_budget_allows_and_an_effort_that_fits(settings, expected):
    with FakeModel() as model:
        ask(caller_for(model, **settings))
    assert limits(model) == [expected]


def test_calls_side_by_side_share_the_room():
    together = threading.Barrier(3)
    with FakeModel(always=lambda _: str(together.wait(30))) as model:
        assert sorted(caller_for(model).ask([PROMPT] * 3, None)) == ["0", "1", "2"]
    assert limits(model) == [(32_000, None)] * 3


@pytest.mark.parametrize(("effort", "then"), [(None, "low"), ("high", "medium"), ("low", "low")])
def test_after_a_cut_the_model_is_asked_to_think_less(effort, then):
    with FakeModel([Step("Half", stop_reason="max_tokens")]) as model:
        caller = caller_for(model, model_effort=effort)
        ask(caller)
        ask(caller)
    assert limits(model) == [(64_000, effort), (64_000, then)]


def test_a_prompt_of_real_density_cannot_pass_the_budget():
    prompt = PROMPT.model_copy(update={"context": "x" * 250_000})
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 100_000, "output_tokens": 3_000}
    with FakeModel([Step("Tests", usage=usage)]) as model:
        assert isinstance(ask(caller_for(model, max_dollars_per_run=0.25), prompt), LimitError)


def test_the_thinking_of_an_interrupted_reply_is_counted():
    thought = {"type": "thinking", "thinking": "x" * 40_000, "signature": "abc"}
    with FakeModel([Step(blocks=[thought], stop_reason=None), "Tests"]) as model:
        caller = caller_for(model)
        ask(caller)
    assert caller.cost.output_tokens >= 16_000


def test_thinking_that_is_not_shown_is_counted_by_the_time_up_to_the_limit(monkeypatch):
    attempt = Attempt(prompt_tokens=10, max_tokens=8_000)
    assert attempt.estimate.input_tokens == 0
    monkeypatch.setattr(time, "monotonic", iter([0, 30, 600]).__next__)
    attempt.begin()
    counted = [attempt.estimate.output_tokens for _ in range(2)]
    monkeypatch.undo()
    assert counted == [3_000, 8_000]
