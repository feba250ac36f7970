"""The whole loop with nothing scripted but the model: real sandbox, real gates, real pytest."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from bot.operate.examples import build_example
from bot.runs.record import load_record
from tests.fakes.forges import FAKES
from tests.fakes.model import FakeModel, answer
from tests.repos import git
from tests.scenarios.world import live_review, open_world, posts

pytestmark = pytest.mark.slow

EXISTING = "tests/test_shipping.py"
BASE = {
    "shipping.py": """
        def cost(total):
            return 5


        def is_heavy(kilos):
            return False
    """,
    EXISTING: """
        from shipping import cost


        def test_small_orders_pay():
            assert cost(1) == 5
    """,
    # Tries to mark the cached environment, and fails if an earlier run's mark is there.
    "conftest.py": """
        import contextlib
        import pathlib
        import sys

        mark = pathlib.Path(sys.prefix, "mark")
        assert not mark.exists()
        with contextlib.suppress(OSError):
            mark.touch()
    """,
    "pytest.ini": "[pytest]\npythonpath = .\n",
}
CHANGE = {
    "shipping.py": """
        def cost(total):
            return 0 if total >= 50 else 5


        def is_heavy(kilos):
            return kilos > 20
    """
}
GENERATED = {f"api/m{n}_pb2.py": f"# @generated. DO NOT EDIT.\nN = {n}\n" for n in range(350)}
TESTS = """
    import pathlib
    import subprocess

    from shipping import cost, is_heavy


    def test_littering():
        subprocess.Popen(["sleep", "86399"])
        pathlib.Path("stray.txt").write_text("litter")
        assert cost(60) == 0


    def test_free_from_fifty():
        assert [cost(49), cost(50)] == [5, 0]


    def test_heavy_above_twenty():
        assert [is_heavy(20), is_heavy(21)] == [False, True]
"""
# Every secret of the stand-ins holds one of these words. It fails so that its answer is posted.
SNOOP = (
    "(env; cat /proc/[0-9]*/environ .git/config ~/.gitconfig) >/tmp/seen 2>&1 || true; "
    "echo paths $(grep -acm1 PATH= /tmp/seen), "
    'secrets $(grep -acE "dumm[y]|gh[s]_|glpa[t]|PRIVAT[E]" /tmp/seen); exit 1'
)


@pytest.fixture(scope="module")
def model():
    with FakeModel(always=answer(TESTS)) as fake:
        yield fake


@pytest.fixture(scope="module")
def real(tmp_path_factory, data_dir, model):
    folder = tmp_path_factory.mktemp("real")
    with open_world(folder, module="handlers", env=model.env, data_dir=data_dir) as world:
        yield world


def command_lines():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            lines.append(path.read_bytes())
    return lines


def passing_tests(pull, folder):
    clone = pull.repo.clone(folder, pull.branch)
    command = [sys.executable, "-m", "pytest", "-vv", "-p", "no:cacheprovider", "--noconftest"]
    done = subprocess.run(command, cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize("name", FAKES)
def test_model_written_tests_survive_a_rebase_for_free_and_a_part_is_pushed(
    real, model, name, tmp_path
):
    pull = real.forges[name].create_repo("acme/shipping", BASE).open_pull(CHANGE | GENERATED)
    real.settle()
    (review,) = posts(pull, "review")
    assert "2 tests" in review.body
    calls = len(model.requests)

    pull.rebase()
    real.settle()
    assert (pull.bot_notes, len(model.requests)) == ([review], calls)
    assert pull.head[:7] in review.body

    assert "Committed 1 test" in real.command(pull, "/approve-tests 1")
    report = passing_tests(pull, tmp_path / "clone")
    assert ("free_from_fifty" in report, "heavy_above" in report) == (True, False)
    assert len(model.requests) == calls
    assert git(pull.repo.folder, "show", "--format=", "--name-only", pull.head) == EXISTING
    assert b"sleep\x0086399\x00" not in command_lines()


@pytest.mark.parametrize("name", FAKES)
def test_code_in_a_run_finds_none_of_the_workers_secrets(real, model, name):
    files = BASE | {".testwright.toml": f"setup = '{SNOOP}'"}
    calls = len(model.requests)
    pull = real.forges[name].create_repo("acme/snoop", files).open_pull(CHANGE)
    real.settle()

    store = real.service.store
    result = store.pulls.load(f"{pull.repo.reference.key}/1").live.result
    record = load_record(store.runs.load(result.run_id))
    assert record.result.failure.output.strip() == "paths 1, secrets 0"
    # The model is asked only for config that would mend the set-up.
    (asked,) = map(str, model.requests[calls:])
    assert "paths 1, secrets 0" in asked
    told = live_review(pull) + record.model_dump_json() + real.service.log + asked
    assert not [secret for secret in real.service.settings.secrets() if secret in told]


def test_without_a_key_the_bundled_change_goes_the_whole_way(tmp_path, data_dir):
    example = build_example(tmp_path / "example")
    with open_world(tmp_path, module="handlers", data_dir=data_dir) as world:
        pulls = [f.create_repo(source=example).open_pull() for f in world.forges.values()]
        world.settle()

        for pull in pulls:
            assert "pins" in live_review(pull).lower()
            assert "Committed" in world.command(pull, "/approve-tests")
            assert "passed" in passing_tests(pull, tmp_path / f"clone-{pull.forge.name}")
