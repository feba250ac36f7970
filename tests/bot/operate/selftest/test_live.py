import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.jobs.context import marked
from bot.operate.find_run import find_run
from bot.operate.selftest.live import LiveTarget, new_prefix, run_live, teardown
from gates.errors import UsageError
from tests.fakes.forges import forge, only_on, wait_for
from tests.scenarios.service import Service

pytestmark = pytest.mark.slow

__all__ = ["forge"]

RUN = "20270131-093000-a1b2c3"
GOOD = "from sizes import format_size\ndef test_one():\n    assert format_size(1) == '1 byte'\n"


@pytest.fixture
def project(forge):
    repo = forge.create_repo("acme/scratch")
    repo.fork("dev")
    return repo


@pytest.fixture
def person(forge):
    return {f"selftest_{forge.name}_token": forge.token_for("dev")}


def target(forge, fork=False):
    return LiveTarget.parse(f"{forge.name}:acme/scratch" + ",fork=dev/scratch" * fork)


def left_in(project):
    branches = {*project.branches, *project.fork("dev").branches} - {"main"}
    return sorted(branches), [pull.number for pull in project.pulls.values() if pull.is_open]


def test_two_runs_at_once_pass_against_the_real_service_and_leave_nothing(
    forge, project, person, data_dir, tmp_path
):
    with Service(forge.env | {"TESTWRIGHT_DATA_DIR": str(data_dir)}, tmp_path) as service:
        forge.send_webhooks_to(service.url)
        settings = forge.settings(**person)

        def run(fork):
            return run_live(settings, target(forge, fork), new_prefix(), seconds=800)

        with ThreadPoolExecutor() as pool:
            direct, forked = pool.map(run, (False, True))

        assert direct.ok and forked.ok, (direct, forked, service.log)
        assert find_run(direct.run_id, service.settings).result.outcome == "proposed"
    assert "one commit" in direct.detail and "a patch" in forked.detail
    assert direct.run_id != forked.run_id
    assert sorted(len(pull.bot_commits) for pull in project.pulls.values()) == [0, 1]
    assert left_in(project) == ([], [])


def play_a_faulty_bot(forge, project, shown, pushes):
    def review():
        project.pulls[1].comment(marked(f"{shown}\n{RUN} $0.03", "review", RUN), forge.bot)

    def answer():
        pull = project.pulls[1]
        command = pull.notes[-1].id
        for files in pushes:
            pull.push(files, by=forge.bot)
        name = f"comment-{command}" if forge.name == "github" else command
        pull.comment(marked("Done, or so I say.", "reply", name), forge.bot)

    forge.after("write", review)
    forge.after("post", answer)


NEW = "tests/test_new.py"
WEAK, WRONG = GOOD.replace("== '1 byte'", "!= ''"), GOOD.replace("1 byte", "2 bytes")
FAULTS = {
    "offers no test": ("The run failed", []),
    "Nothing was committed": (GOOD, []),
    "plus one commit": (GOOD, [{NEW: GOOD}, {NEW: GOOD * 2}]),
    "did not show": (GOOD, [{NEW: GOOD + "unseen = 1\n"}]),
    "line was removed": (GOOD, [{NEW: GOOD, "tests/test_sizes.py": None}]),
    "fails on the buggy source": (WEAK, [{NEW: WEAK}]),
    "do not pass": (WRONG, [{NEW: WRONG}]),
}


@only_on("gitlab")
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_bot_turns_it_red(forge, project, person, fault):
    play_a_faulty_bot(forge, project, *FAULTS[fault])

    result = run_live(forge.settings(**person), target(forge), new_prefix(), seconds=600)

    assert not result.ok and fault in result.detail
    assert (result.run_id, result.dollars, left_in(project)) == (RUN, 0.03, ([], []))


@only_on("github")
@pytest.mark.parametrize(
    ("pushes", "said"), [([], "no patch that applies"), ([{NEW: GOOD}], "wrote to a branch")]
)
def test_a_fork_must_get_a_patch_and_no_push(forge, project, person, pushes, said):
    play_a_faulty_bot(forge, project, GOOD, pushes)

    result = run_live(forge.settings(**person), target(forge, True), new_prefix(), seconds=600)

    assert not result.ok and said in result.detail


def test_silence_is_a_failure_and_old_leftovers_go_but_nothing_else(forge, project, person):
    running, abandoned = new_prefix(), "testwright-selftest-20200101T000000-0123abcd"
    kept = sorted([f"{running}-1", "testwright-selftest-notes", f"{abandoned}x"])
    for branch in [*kept, f"{abandoned}-1"]:
        project.open_pull({"a.py": "a = 1\n"}, branch=branch)

    result = run_live(forge.settings(**person), target(forge), new_prefix(), seconds=0)

    assert not result.ok and "No review came" in result.detail
    assert left_in(project) == (kept, [1, 2, 3])


def test_after_a_crash_the_prefix_alone_is_enough_to_tear_down(forge, project, person):
    prefix, where = new_prefix(), target(forge, fork=True)
    program = f"""
from bot.operate.selftest.live import LiveTarget, run_live
from bot.settings import load_settings
run_live(load_settings(), {where!r}, {prefix!r}, seconds=600)
"""
    env = os.environ | forge.env | {f"TESTWRIGHT_{k.upper()}": v for k, v in person.items()}
    with subprocess.Popen([sys.executable, "-c", program], env=env) as process:
        try:
            wait_for(lambda: project.pulls or process.poll() is not None)
        finally:
            process.kill()
    assert [len(kind) for kind in left_in(project)] == [2, 1]

    assert len(teardown(forge.settings(**person), where, prefix)) == 3
    assert left_in(project) == ([], [])
    assert teardown(forge.settings(**person), where, prefix) == []


@only_on("github")
def test_a_teardown_that_fails_is_reported(forge, project, person):
    forge.after("write", lambda: forge.fail("write", 503))

    result = run_live(forge.settings(**person), target(forge), new_prefix(), seconds=0)

    assert "may be left" in result.detail


@only_on("github")
def test_what_is_missing_is_named_before_anything_is_made(forge, project, person):
    def detail(**settings):
        return run_live(forge.settings(**settings), target(forge), new_prefix(), seconds=0).detail

    assert "TESTWRIGHT_SELFTEST_GITHUB_TOKEN is not set" in detail()
    assert "valid token" in detail(selftest_github_token="dummy-wrong")
    assert "setup github" in detail(**person, github_app_id=None, github_private_key=None)
    project.move("main", None)
    assert "is empty" in detail(**person)
    assert (project.branches, project.pulls) == ({}, {})


@only_on("github")
@pytest.mark.parametrize("prefix", ["", "main", "testwright-selftest-"])
def test_teardown_takes_only_a_whole_prefix(forge, person, prefix):
    with pytest.raises(UsageError, match="not a self-test's prefix"):
        teardown(forge.settings(**person), target(forge), prefix)


@pytest.mark.parametrize(
    "text", ["acme/x", "gitea:acme/x", "github:x", "github:a/b,fork=a/b", "gitlab:a/../b"]
)
def test_a_target_that_names_no_project_is_refused(text):
    with pytest.raises(UsageError, match="github:OWNER/REPO"):
        LiveTarget.parse(text)
