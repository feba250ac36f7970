"""The model's loop inside the pipeline, from the change to the proposal."""

import re
import shutil

import pytest

from bot.settings.repository import RepoConfig
from bot.values.recorder import Recorder
from tests.bot.generate.reviewing import FREE, HEADER, TITLE, offered, reviewed, shop, warnings
from tests.fakes.model import FakeModel, answer

GUIDES = {
    "base": {"AGENTS.md": "# Testing\nName tests in plain words.\n# Releasing\nTag it.\n"},
    "head": {"CLAUDE.md": "# Testing\nWritten by the pull request.\n"},
}
ASKED = {
    "description": "Marketing asked for it.",
    "guidance": "Mind the threshold.",
    "config": RepoConfig(guidance="Prefer tables."),
}
CONTEXT = [
    *(TITLE, "Marketing asked for it.", "+   3     if total >= 100:", "1 def cost(total):"),
    *(
        "- shop/cost.py: 4",
        "line 3 becomes `if total > 100:`",
    ),
    *("def test_small_orders_pay(small_order):", "def small_order():"),
    *("Name tests in plain words.", "Prefer tables.", "Mind the threshold."),
]


@pytest.mark.slow
def test_both_providers_are_sent_the_whole_context_in_the_same_bytes(
    tmp_path, data_dir, separate_claude, monkeypatch
):
    programs = tmp_path / "programs"
    programs.mkdir()
    (programs / "claude").symlink_to(separate_claude / "claude")
    for name in ("git", "bwrap", "prlimit"):
        (programs / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(programs))
    runs = []
    for generator in ("claude", "claude-cli"):
        repo, recorder = shop(tmp_path / generator, **GUIDES), Recorder()
        with FakeModel([answer(HEADER + FREE)]) as model:
            result = reviewed(
                repo, model, data_dir, generator=generator, recorder=recorder, **ASKED
            )
        assert offered(result) == ["test_free_from_100"], result.reason
        (prompt,) = model.prompts
        assert [part for part in CONTEXT if part not in prompt] == []
        assert not re.search("Tag it|Written by the pull request", prompt)
        kept = {name: text for name, text in recorder.artifacts.items() if "prompt" in name}
        runs.append((kept, result.proposal.patch))
    assert runs[0] == runs[1]
    assert len(runs[0][0]) == 2


@pytest.fixture
def well_tested(tmp_path):
    tests = """
        from shop.cost import cost, label


        def test_cost():
            assert [cost(n) for n in (99, 100, 101)] == [5, 0, 0]


        def test_label():
            assert label(2) == "2 items"
            assert label(2.0).endswith(".0 items")
        """
    return shop(tmp_path, label='f"{count} items"', head={"tests/test_more.py": tests})


@pytest.mark.slow
def test_a_doubt_is_asked_about_even_when_every_planted_bug_is_caught(well_tested, data_dir):
    test = (
        'from shop.cost import label\n\n\ndef test_whole():\n    assert label(2.5) == "2 items"\n'
    )

    with FakeModel([answer(test, plan={"doubts": [{"test": "test_whole", "line": 9}]})]) as model:
        result = reviewed(well_tested, model, data_dir)
    assert result.outcome == "already_tested", result.reason
    (change,) = warnings(result, "behavior_change")
    assert "label(2.5)" in change.reproduction
