from pathlib import Path

import pytest

from bot.generate.registry import ALIASES, PROVIDERS, check_model, make_generator, resolve
from bot.settings import Settings
from bot.values.recorder import Recorder
from bot.values.request import Resources
from gates.errors import ExplainedError, UsageError
from tests.bot.generate.asking import settings_for
from tests.fakes.model import FakeModel
from tests.reviews import request_for


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def make(name, **values):
    return make_generator(
        request_for(Path(), generator=name), Resources(Settings(**values), None, Recorder())
    )


@pytest.mark.parametrize("name", [*PROVIDERS, *ALIASES, "keyless", " Claude_CLI "])
def test_every_name_and_alias_makes_a_generator(name, programs):
    (programs / "claude").touch(mode=0o755)
    generator = make(name, anthropic_api_key="dummy")
    assert generator.name == ALIASES.get(name, name.strip().lower().replace("_", "-"))
    assert generator.cost.dollars == 0


@pytest.mark.parametrize(
    ("values", "chosen"),
    [
        ({}, "keyless"),
        ({"anthropic_api_key": "dummy"}, "claude"),
        ({"anthropic_api_key": "dummy", "generator": "keyless"}, "keyless"),
    ],
)
def test_auto_follows_the_operator_and_then_the_key(values, chosen):
    assert resolve("auto", Settings(**values)) == chosen


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("gpt", "Choose one of: auto, claude, claude-cli, keyless"),
        ("claude", "needs ANTHROPIC_API_KEY"),
        ("claude-cli", "`claude` is not on PATH"),
    ],
)
def test_a_generator_that_cannot_be_had_says_why(name, words):
    with pytest.raises(UsageError, match=words):
        make(name)


def test_checking_the_model_tries_the_key_and_spends_nothing():
    with FakeModel() as model:
        assert "claude-sonnet-5-6 is available" in check_model(settings_for(model))
        assert "price is unknown" in check_model(settings_for(model, model="own-model"))
        with pytest.raises(ExplainedError, match="Check ANTHROPIC_API_KEY"):
            check_model(settings_for(model, anthropic_api_key="wrong"))
    assert model.requests == []
