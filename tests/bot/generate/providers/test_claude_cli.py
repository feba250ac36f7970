"""Only a separately installed copy or a stand-in is ever on PATH, with a dummy key."""

import json
import os
import sys

import pytest

from bot.generate.loop.caller import CutOff
from bot.generate.registry import check_model
from bot.values.request import Cancelled
from gates.deadline import Deadline
from gates.errors import DeadlineError
from tests.bot.generate.asking import PROMPT, ask, caller_for, settings_for
from tests.fakes.model import FakeModel, Step, failure


@pytest.fixture
def home(separate_claude, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(separate_claude))
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.mark.slow
def test_it_gets_no_tools_hooks_servers_memory_or_attached_files(home):
    note = home / "note.txt"
    note.write_text("private words")
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").write_text("private words")
    hook = [{"hooks": [{"type": "command", "command": f"echo > {home}/ran"}]}]
    hooks = {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop"), hook)}
    (home / ".claude/settings.json").write_text(json.dumps(hooks))
    server = {"command": "/bin/sh", "args": ["-c", f"echo > {home}/ran"]}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"own": server}}))
    with FakeModel([Step("Tests", usage={"input_tokens": 1000, "output_tokens": 100})]) as model:
        caller = caller_for(model, "claude-cli")
        assert ask(caller, PROMPT.model_copy(update={"task": f"See @{note} too"})) == "Tests"
    (request,) = model.requests
    assert request["tools"] == []
    assert "The rules" in model.prompts[0]
    assert "private words" not in json.dumps(request)
    assert not (home / "ran").exists()
    assert caller.cost.dollars == 0.003


@pytest.mark.slow
def test_a_reply_that_it_continued_by_itself_counts_as_cut_off(home):
    with FakeModel([Step("First half", stop_reason="max_tokens"), "Second half"]) as model:
        assert isinstance(ask(caller_for(model, "claude-cli")), CutOff)


@pytest.mark.slow
def test_an_overload_is_asked_again(home):
    with FakeModel([failure(529), "Tests"]) as model:
        assert ask(caller_for(model, "claude-cli")) == "Tests"


@pytest.mark.slow
def test_a_refused_login_says_to_sign_in(home):
    with FakeModel() as model:
        assert "signed in" in str(ask(caller_for(model, "claude-cli", anthropic_api_key="wrong")))
        assert "is installed" in check_model(settings_for(model, generator="claude-cli"))


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(code):
        (tmp_path / "claude").write_text(f"#!{sys.executable}\nimport json, os, sys, time\n{code}")
        (tmp_path / "claude").chmod(0o755)

    return install


def test_it_runs_in_an_empty_folder_without_the_operators_secrets(stand_in, monkeypatch):
    monkeypatch.setenv("TESTWRIGHT_GITLAB_TOKEN", "dummy-forge-token")
    stand_in(
        "seen = [os.listdir(), 'dummy-forge-token' in os.environ.values()]\n"
        "print(json.dumps({'type': 'result', 'result': str(seen), 'stop_reason': 'end_turn'}))"
    )
    with FakeModel() as model:
        assert ask(caller_for(model, "claude-cli")) == "[[], False]"


@pytest.mark.parametrize(
    ("code", "seconds", "words"),
    [
        ("sys.exit('unknown option --safe-mode')", 60, "--safe-mode”. Run `claude update`"),
        ("time.sleep(600)", 0.1, "the reply took too long"),
    ],
)
def test_a_copy_that_is_too_old_or_hangs_is_explained(stand_in, code, seconds, words):
    stand_in(code)
    with FakeModel() as model:
        assert words in str(ask(caller_for(model, "claude-cli", model_timeout_seconds=seconds)))


def test_a_cancelled_run_ends_every_copy(stand_in, tmp_path):
    stand_in(f"open(f'{tmp_path}/{{os.getpid()}}.pid', 'w')\ntime.sleep(600)")

    def stop_when_both_run():
        if len(list(tmp_path.glob("*.pid"))) == 2:
            raise Cancelled

    with FakeModel() as model:
        resources = {"checkpoint": stop_when_both_run}
        caller = caller_for(model, "claude-cli", resources, model_timeout_seconds=8)
        with pytest.raises(Cancelled):
            caller.ask([PROMPT, PROMPT], None)
    assert "model_call" not in str(caller._resources.recorder.events)
    for file in tmp_path.glob("*.pid"):
        with pytest.raises(ProcessLookupError):
            os.kill(int(file.stem), 0)


def test_a_deadline_ends_a_copy_that_hangs_and_its_cost_is_estimated(stand_in):
    stand_in("time.sleep(600)")
    with FakeModel() as model:
        caller = caller_for(model, "claude-cli")
        assert isinstance(ask(caller, until=Deadline.after(1)), DeadlineError)
    assert caller.cost.dollars > 0


CLOUD_VARIABLES = {"AWS_PROFILE": "dummy", "GOOGLE_APPLICATION_CREDENTIALS": "dummy.json"}


@pytest.mark.parametrize(
    ("exported", "settings", "expected"),
    [
        ({"ANTHROPIC_AUTH_TOKEN": "dummy"}, {}, {"ANTHROPIC_AUTH_TOKEN": "dummy"}),
        (
            {"ANTHROPIC_CUSTOM_HEADERS": "x-team: a"},
            {"anthropic_workspace_id": "wrkspc_1"},
            {"ANTHROPIC_CUSTOM_HEADERS": "x-team: a\nanthropic-workspace-id: wrkspc_1"},
        ),
        (
            {"CLAUDE_CODE_USE_BEDROCK": "1"},
            {},
            {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "dummy"},
        ),
        (
            {},
            {"model_platform": "vertex", "vertex_project": "shop", "vertex_region": "eu"},
            {
                "CLAUDE_CODE_USE_VERTEX": "1",
                "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
                "CLOUD_ML_REGION": "eu",
                "GOOGLE_APPLICATION_CREDENTIALS": "dummy.json",
            },
        ),
    ],
)
def test_it_gets_the_credentials_of_the_platform_in_use_and_of_no_other(
    stand_in, monkeypatch, exported, settings, expected
):
    for name, value in (CLOUD_VARIABLES | exported).items():
        monkeypatch.setenv(name, value)
    stand_in(
        "seen = json.dumps(dict(os.environ))\n"
        "print(json.dumps({'type': 'result', 'result': seen, 'stop_reason': 'end_turn'}))"
    )
    with FakeModel() as model:
        seen = json.loads(ask(caller_for(model, "claude-cli", **settings)))
    assert {name: seen[name] for name in {*CLOUD_VARIABLES, *expected} & {*seen}} == expected


@pytest.mark.slow
def test_it_names_the_workspace(home):
    with FakeModel(["Tests"], workspace="wrkspc_1") as model:
        assert "ANTHROPIC_WORKSPACE_ID" in str(ask(caller_for(model, "claude-cli")))
        assert ask(caller_for(model, "claude-cli", anthropic_workspace_id="wrkspc_1")) == "Tests"
