import json
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from bot.operate.examples import build_example, load_example
from bot.runs.folder import read_folder
from bot.runs.record import dump_record
from tests.fakes.forges import forge, wait_for
from tests.fakes.model import KEY, FakeModel, answer
from tests.handlers.cli.operating import command
from tests.repos import git, write
from tests.scenarios.service import Service
from tests.stores import redis_server, settings, store

pytestmark = pytest.mark.slow

__all__ = ["forge", "redis_server", "settings", "store"]

REPLY = answer("""
    from sizes import format_size

    def test_one_byte_is_singular():
        assert format_size(1) == "1 byte"

    def test_a_kibibyte_starts_at_1024():
        assert format_size(1024) == "1.0 KiB"

    def test_says_nothing():
        format_size(1)
""")
BROKEN_SETUP = {".testwright.toml": 'setup = "echo no compiler >&2; exit 1"'}


@pytest.fixture(scope="module", autouse=True)
def shared_cache(data_dir):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TESTWRIGHT_DATA_DIR", str(data_dir))
        yield


def review_with_the_model(out, hash_seed):
    with FakeModel([REPLY]) as model:
        done = command("run", "--example", "--out", out, PYTHONHASHSEED=hash_seed, **model.env)
    assert done.returncode == 0, done.stderr
    return out


@pytest.fixture(scope="module")
def proposed(tmp_path_factory, shared_cache):
    return review_with_the_model(tmp_path_factory.mktemp("proposed"), 1)


@pytest.fixture(scope="module")
def failed(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("failed")
    repo = build_example(folder / "my repo")
    write(repo, BROKEN_SETUP | {"sizes.py": (repo / "sizes.py").read_text() + "LIMIT = 1\n"})
    done = command("run", repo, "--out", folder / "out", "--keep-state")
    assert done.returncode == 3, done.stderr
    record = read_folder(folder / "out")
    kept = record.meta["kept_state"].partition(":")[2]
    yield SimpleNamespace(repo=repo, out=folder / "out", record=record, kept=kept)
    shutil.rmtree(kept)


def test_the_same_replies_give_byte_identical_prompts_and_tests(proposed, tmp_path):
    first, second = proposed, review_with_the_model(tmp_path, 2)

    assert b"test_one_byte_is_singular" in (first / "tests.patch").read_bytes()
    assert (first / "tests.patch").read_bytes() == (second / "tests.patch").read_bytes()
    hashes = [json.loads((out / "run.meta.json").read_text())["sha256"] for out in (first, second)]
    assert hashes[0] == hashes[1]
    assert all(hashes[0][kind] for kind in ("source", "prompts", "tests"))


def test_explain_tells_each_candidates_fate_and_the_cost(proposed):
    document = command("explain", proposed).stdout

    assert re.search(r"test_one_byte_is_singular` \| offered", document)
    assert re.search(r"test_says_nothing` \| rejected by content", document)
    assert re.search(r"Model: \d calls?, \$0\.\d+", document)
    assert re.search(r"\| generate \| model call", document)
    assert not [path for path in proposed.rglob("*.*") if KEY in path.read_text()]


def test_replaying_generate_reuses_the_replies_and_calls_no_model(proposed):
    with FakeModel() as model:
        done = command("replay", proposed, "--step", "generate", **model.env)

    assert (done.returncode, model.requests) == (0, []), done.stderr
    assert "test_says_nothing` | rejected by content" in done.stdout
    assert "Running the existing tests" not in done.stdout
    assert "| proof |" not in done.stdout


def test_a_reply_that_was_not_recorded_is_not_asked_for(proposed, tmp_path):
    shutil.copytree(proposed, tmp_path / "run", ignore=shutil.ignore_patterns("reply-*"))
    with FakeModel() as model:
        done = command("replay", tmp_path / "run", "--step", "generate", **model.env)

    assert model.requests == []
    assert "holds no reply" in done.stdout


def test_a_failure_is_explained_and_its_command_reproduces_it(failed):
    document = command("explain", failed.record.run_id).stdout

    assert "## The step that failed: environment" in document
    assert "no compiler" in document
    assert failed.kept in document
    done = command(*shlex.split(re.search(r"^testwright (replay .*)", document, re.MULTILINE)[1]))
    assert done.returncode == 3
    assert "Now: failed in `environment`" in done.stdout


def test_only_the_named_step_and_what_it_stands_on_run(failed):
    done = command("replay", failed.out, "--step", "change")

    assert done.returncode == 0, done.stderr
    assert "| environment |" not in done.stdout


def test_a_run_is_found_in_redis_from_another_machine(failed, store, redis_server, tmp_path):
    store.runs.save(failed.record.run_id, dump_record(failed.record))
    elsewhere = {"TESTWRIGHT_DATA_DIR": tmp_path, "REDIS_URL": redis_server.url}

    assert "no compiler" in command("explain", failed.record.run_id, **elsewhere).stdout
    expired = command("explain", "20200101-000000-abcdef", **elsewhere)
    assert expired.returncode == 2
    assert "7 days" in expired.stderr


def test_a_services_run_is_replayed_from_the_forge_without_writing_to_it(forge, tmp_path):
    example = load_example()
    repo = forge.create_repo("acme/sizes", example.base | BROKEN_SETUP)
    with Service(forge.env, tmp_path, workers=1) as service:
        forge.send_webhooks_to(service.url)
        pull = repo.open_pull(example.head)
        [review] = wait_for(lambda: pull.bot_notes)
        service.wait_idle()
        before = (pull.bot_notes, repo.branches)
        run_id = re.search(r"testwright explain ([\w-]+)", review.body)[1]

        done = command("replay", run_id, cwd=tmp_path, REDIS_URL=service.redis_url, **forge.env)

    assert "Now: failed in `environment`" in done.stdout, done.stderr
    assert (pull.bot_notes, repo.branches) == before


@pytest.mark.parametrize(
    ("arguments", "told"),
    [(["--step", "instal"], "one of: change, environment"), (["--step", "gates"], "no candidates")],
)
def test_a_step_that_cannot_be_replayed_is_refused(failed, arguments, told):
    done = command("replay", failed.out, *arguments)

    assert done.returncode == 2
    assert told in done.stderr


def test_a_replay_refuses_code_that_is_not_what_was_recorded(failed, tmp_path):
    git(tmp_path, "clone", "-q", failed.repo, "without-the-edit")
    git(tmp_path, "init", "-q", "without-the-commits")

    edit = command("replay", failed.out, "--repo", tmp_path / "without-the-edit")
    commits = command("replay", failed.out, "--repo", tmp_path / "without-the-commits")

    assert (edit.returncode, commits.returncode) == (2, 2)
    assert "sizes.py has changed since" in edit.stderr
    assert f"git fetch origin {failed.record.result.base}" in commits.stderr


@pytest.mark.parametrize(
    ("reference", "told"), [("../nonsense", "An id looks like"), (".", "holds no readable run")]
)
def test_what_is_no_run_is_refused(reference, told, tmp_path):
    done = command("explain", reference, cwd=tmp_path)

    assert done.returncode == 2
    assert told in done.stderr
