import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.generate.loop.caller import CutOff
from bot.generate.providers.protocol import ProviderError
from bot.values.request import PULL_REQUEST_CAP, Cancelled
from gates.deadline import Deadline
from gates.errors import DeadlineError, LimitError, OutageError, SpendingCapError
from tests.bot.generate.asking import PROMPT, StoredReplies, ask, caller_for
from tests.fakes.model import FakeModel, Step, failure, tool_call

THOUGHT = {"type": "thinking", "thinking": "Hmm.", "signature": "abc"}


def test_the_shared_context_is_marked_for_caching_and_the_task_is_not():
    with FakeModel([Step("Tests", blocks=[THOUGHT])]) as model:
        assert ask(caller_for(model)) == "Tests"
    (request,) = model.requests
    assert request["model"] == "claude-sonnet-5-6"
    assert request["messages"][0]["content"] == [
        {"type": "text", "text": "The change", "cache_control": {"type": "ephemeral"}},
        {"type": "text", "text": "The task"},
    ]


@pytest.mark.parametrize(
    "fault",
    [
        failure(429),
        failure(529),
        failure(500),
        Step("def test_half(): pass", stop_reason=None),
        Step("def test_half(): pass", stream_error="overloaded_error"),
        Step(""),
    ],
    ids=["rate limit", "overload", "server error", "stream ends", "error in stream", "empty"],
)
def test_a_passing_fault_is_asked_again_and_nothing_is_stitched(fault):
    with FakeModel([fault, "Whole"]) as model:
        assert ask(caller_for(model)) == "Whole"
    assert model.requests[0] == model.requests[1]


def test_a_silent_endpoint_times_out_after_bounded_attempts():
    release = threading.Event()
    with FakeModel(always=Step("Late", wait_for=release)) as model:
        outcome = ask(caller_for(model, model_timeout_seconds=0.2))
        release.set()
    assert "the reply took too long" in str(outcome)
    assert len(model.requests) <= 4


def test_an_endpoint_that_is_down_is_named_as_the_cause():
    with FakeModel() as model:
        caller = caller_for(model)
    assert "the connection failed" in str(ask(caller))


def test_a_long_rate_limit_is_not_waited_out():
    with FakeModel(always=Step("Slow down", status=429, headers={"retry-after": "3600"})) as model:
        assert "HTTP 429: Slow down" in str(ask(caller_for(model)))
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("step", "kind", "words"),
    [
        (Step("def test_x(): pass", stop_reason="max_tokens"), CutOff, "cut off"),
        (Step("No.", stop_reason="refusal"), ProviderError, "declined"),
        (failure(404, "no such model"), ProviderError, "Check TESTWRIGHT_MODEL"),
        (Step(stream_error="invalid_request_error"), ProviderError, "invalid_request_error"),
    ],
)
def test_a_lasting_fault_is_explained_and_not_repeated(step, kind, words):
    with FakeModel(always=step) as model:
        outcome = ask(caller_for(model))
    assert isinstance(outcome, kind)
    assert words in str(outcome)
    assert len(model.requests) == 1


def test_a_refusal_names_its_category():
    with FakeModel([Step(stop_reason="refusal", category="cyber")]) as model:
        assert "category `cyber`" in ask(caller_for(model)).for_author


class Shelf:
    def answer(self, call):
        return {"type": "tool_result", "tool_use_id": call["id"], "content": "cost.py"}


def test_an_empty_text_block_is_not_sent_back():
    look = tool_call("list_folder", path="shop")
    look.blocks.insert(0, {"type": "text", "text": ""})
    with FakeModel([look, "Tests"]) as model:
        assert caller_for(model).ask([PROMPT], Shelf()) == ["Tests"]


def test_tools_are_switched_off_only_if_the_model_goes_on_when_told_to_answer():
    resources = {"replies": StoredReplies()}
    with FakeModel([*[tool_call("list_folder", path="shop")] * 4, "Tests"]) as model:
        for _ in range(2):
            assert caller_for(model, resources=resources).ask([PROMPT], Shelf()) == ["Tests"]
    assert [each.get("tool_choice") for each in model.requests] == [*[None] * 4, {"type": "none"}]
    assert ["Answer now" in prompt for prompt in model.prompts] == [False] * 3 + [True] * 2


def test_a_refused_key_names_the_setting():
    with FakeModel() as model:
        assert "Check ANTHROPIC_API_KEY" in str(ask(caller_for(model, anthropic_api_key="wrong")))


def test_a_stored_reply_is_not_paid_for_again_even_with_no_budget():
    resources = {"replies": StoredReplies()}
    with FakeModel(["First", "Second"]) as model:
        assert ask(caller_for(model, resources=resources)) == "First"
        again = caller_for(model, resources=resources, max_dollars_per_run=0)
        assert ask(again) == "First"
        assert ask(caller_for(model, resources=resources, model="claude-opus-5-6")) == "Second"
    assert (again.cost.calls, again.cost.dollars) == (0, 0)


def test_prompts_are_sent_side_by_side_and_count_once_in_sequence():
    together = threading.Barrier(3)

    def when_all_have_come(prompt):
        together.wait(60)
        return prompt[-1]

    prompts = [PROMPT.model_copy(update={"task": task}) for task in "abc"]
    with FakeModel(always=when_all_have_come) as model:
        caller = caller_for(model)
        assert caller.ask(prompts, None) == ["a", "b", "c"]
    assert (caller.cost.calls, caller.cost.calls_in_sequence) == (3, 1)


def test_a_cancelled_run_makes_no_call():
    def stop():
        raise Cancelled

    with FakeModel() as model, pytest.raises(Cancelled):
        caller_for(model, resources={"checkpoint": stop}).ask([PROMPT, PROMPT], None)
    assert model.requests == []


def test_a_cancelled_run_ends_the_calls_in_flight():
    with FakeModel(always=Step("Late", wait_for=threading.Event())) as model:

        def stop_when_both_have_come():
            if len(model.requests) == 2:
                raise Cancelled

        resources = {"checkpoint": stop_when_both_have_come}
        caller = caller_for(model, resources=resources, model_timeout_seconds=8)
        with pytest.raises(Cancelled):
            caller.ask([PROMPT, PROMPT], None)
        assert all(model.hang_ups.acquire(timeout=30) for _ in range(2))
    assert "model_call" not in str(caller._resources.recorder.events)


def test_a_deadline_ends_calls_and_pauses_and_keeps_what_was_answered_on_any_thread():
    steps = {
        "a": "Tests",
        "b": Step("Late", wait_for=threading.Event()),
        "c": Step("Slow down", status=429, headers={"retry-after": "80"}),
    }
    prompts = [PROMPT.model_copy(update={"task": task}) for task in "abc"]
    with FakeModel(["Warm"], always=lambda prompt: steps[prompt[-1]]) as model:
        caller = caller_for(model)
        ask(caller)
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(caller.ask, prompts, None, until=Deadline.after(2))
            answered, stalled, paused = asked.result(60)
        assert model.hang_ups.acquire(timeout=30)
    assert (answered, type(stalled), type(paused)) == ("Tests", DeadlineError, DeadlineError)


def test_nothing_is_sent_after_the_deadline_of_the_run():
    with FakeModel() as model:
        outcome = ask(caller_for(model, resources={"deadline": Deadline.after(0)}))
    assert isinstance(outcome, DeadlineError)
    assert model.requests == []


def test_a_reply_of_no_use_is_neither_stored_nor_taken_from_the_store():
    resources = {"replies": StoredReplies()}
    with FakeModel(["Junk", "Junk", "Tests"]) as model:
        caller = caller_for(model, resources=resources)
        assert ask(caller, is_usable="Tests".__eq__) == "Junk"
        assert resources["replies"] == {}
        assert ask(caller) == "Junk"
        assert [ask(caller, is_usable="Tests".__eq__) for _ in range(2)] == ["Tests", "Tests"]
    assert len(model.requests) == 3


def test_a_caller_that_reuses_no_reply_reaches_the_model_and_replaces_the_stored_one():
    resources = {"replies": StoredReplies()}
    with FakeModel(["First", "Second"]) as model:
        assert ask(caller_for(model, resources=resources)) == "First"
        assert ask(caller_for(model, resources=resources, reuses_replies=False)) == "Second"
        assert ask(caller_for(model, resources=resources)) == "Second"


def test_half_a_character_in_a_reply_or_a_prompt_is_replaced():
    prompt = type(PROMPT)(system="The rules", context="caf\udce9.py", task="The task")
    with FakeModel([failure(529, "busy \ud83d"), "a \ud83d b"]) as model:
        caller = caller_for(model, resources={"replies": StoredReplies()})
        assert ask(caller, prompt) == "a \ufffd b"


@pytest.mark.parametrize(
    ("step", "kind"),
    [(failure(529), OutageError), (failure(401), ProviderError), (failure(400), ProviderError)],
)
def test_an_outage_has_its_own_name_and_operators_advice_is_kept_apart(step, kind):
    with FakeModel(always=step) as model:
        outcome = ask(caller_for(model))
    assert type(outcome) is kind
    assert f"HTTP {step.status}" in outcome.for_author
    assert outcome.operator_advice
    assert not any(word in outcome.for_author for word in ("ANTHROPIC_", "TESTWRIGHT_", "doctor"))


USAGE = {
    "input_tokens": 10_000,
    "output_tokens": 2_000,
    "cache_read_input_tokens": 50_000,
    "cache_creation_input_tokens": 4_000,
}


@pytest.mark.parametrize(
    ("settings", "dollars"),
    [
        ({}, 0.06),
        ({"model": "claude-haiku-4-5"}, 0.03),
        ({"model": "own-model"}, None),
        ({"model": "own-model", "model_input_price": 4, "model_output_price": 20}, 0.12),
    ],
)
def test_tokens_are_counted_and_priced(settings, dollars):
    with FakeModel([Step("Tests", usage=USAGE)]) as model:
        caller = caller_for(model, **settings)
        ask(caller)
    cost = caller.cost
    assert (cost.input_tokens, cost.cache_read_tokens, cost.dollars) == (10_000, 50_000, dollars)


def test_a_model_of_unknown_price_still_runs_into_the_budget():
    with FakeModel(always=Step("Tests", usage=USAGE)) as model:
        caller = caller_for(model, model="own-model", max_dollars_per_run=0.4)
        assert ask(caller) == "Tests"
        assert isinstance(ask(caller), LimitError)


def test_a_tight_budget_shortens_the_reply_and_then_forbids_the_call():
    with FakeModel(always=Step("Tests", usage={"output_tokens": 5_000})) as model:
        caller = caller_for(model, max_dollars_per_run=0.07)
        assert ask(caller) == "Tests"
        assert "raise TESTWRIGHT_MAX_DOLLARS_PER_RUN" in str(ask(caller))
    assert [request["max_tokens"] for request in model.requests] == [6_000]


@pytest.mark.parametrize(
    ("operator", "repository", "setting"),
    [(1, 0.01, "`max_dollars`"), (0.01, 5, "TESTWRIGHT_MAX_DOLLARS_PER_RUN")],
)
def test_the_smaller_cap_holds(operator, repository, setting):
    with FakeModel() as model:
        caller = caller_for(model, max_dollars_per_run=operator)
        caller.budget.lower_to(repository)
        assert setting in str(ask(caller))
    assert model.requests == []


class Purse:
    def __init__(self, dollars, name="the day's cap"):
        self.left, self.name = dollars, name

    def reserve(self, dollars):
        if dollars > self.left:
            return self.name
        self.left -= dollars
        return None

    def settle(self, reserved, spent):
        self.left += reserved - spent


def test_the_allowance_pays_for_every_attempt_and_can_refuse():
    purse = Purse(0.14)
    script = [Step("Half", stop_reason=None, usage=USAGE), Step("Tests", usage=USAGE)]
    with FakeModel(script) as model:
        caller = caller_for(model, resources={"allowance": purse})
        assert ask(caller) == "Tests"
        assert purse.left == pytest.approx(0.04, abs=5e-3)
        purse.left = 0.01
        assert "the day's cap" in str(ask(caller))


@pytest.mark.parametrize(
    ("purse", "budget", "kind"),
    [
        (Purse(0), 1, SpendingCapError),
        (Purse(0, PULL_REQUEST_CAP), 1, LimitError),
        (Purse(0), 0, LimitError),
    ],
)
def test_only_a_cap_that_lifts_by_itself_is_a_spending_cap(purse, budget, kind):
    with FakeModel() as model:
        caller = caller_for(model, resources={"allowance": purse}, max_dollars_per_run=budget)
        assert type(ask(caller)) is kind
