import shutil

import pytest

from bot.operate.examples import build_example
from tests.bot.forges.test_access import HOOK
from tests.fakes.forges import forge
from tests.fakes.model import FakeModel
from tests.handlers.cli.operating import command, lines_of
from tests.repos import git, write
from tests.scenarios.service import RedisServer

pytestmark = pytest.mark.slow

__all__ = ["forge"]


@pytest.fixture(autouse=True)
def any_disk_will_do(monkeypatch):
    monkeypatch.setenv("TESTWRIGHT_MIN_FREE_MB", "0")


def names(done, label):
    return {line.split()[0].rstrip(":").lower() for line in lines_of(done, label)}


def test_a_sound_installation_passes_and_costs_nothing(forge):
    forge.create_repo("acme/shop").hooks.append(dict(HOOK))
    with RedisServer() as redis, FakeModel() as model:
        forge.send_webhooks_to(model.url)
        done = command("doctor", REDIS_URL=redis.url, **forge.env, **model.env)

    assert done.returncode == 0, done.stdout
    assert {"git", "uv", "sandbox", "redis", forge.name, "webhooks", "model"} <= names(done, "ok")
    assert model.requests == []


def test_each_fault_is_found_in_one_go_and_comes_with_its_fix(forge, tmp_path):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    (tmp_path / "file").touch()
    env = {name: value for name, value in forge.env.items() if "SECRET" not in name}
    env |= {name: "999" for name in env if name.endswith(("APP_ID", "GITLAB_TOKEN"))}
    with FakeModel() as model:
        done = command(
            "doctor",
            **env,
            **model.env | {"ANTHROPIC_API_KEY": "dummy-wrong-key"},
            PATH=tmp_path,
            REDIS_URL=f"unix://{tmp_path}/absent?password=dummy-password",
            TESTWRIGHT_DATA_DIR=tmp_path / "file/data",
        )

    assert done.returncode == 1
    assert names(done, "FAILED") == {"data", "sandbox", "redis", forge.name, "webhooks", "model"}
    for fix in ("TESTWRIGHT_DATA_DIR", "install bubblewrap", "REDIS_URL", "ANTHROPIC_API_KEY"):
        assert fix in done.stdout
    assert "dummy-" not in done.stdout + done.stderr


def test_a_redis_that_could_lose_work_and_a_readable_settings_file_are_warned_of(tmp_path):
    settings = tmp_path / "settings"
    with RedisServer() as redis:
        redis.client.config_set("appendonly", "no", "maxmemory", "1gb")
        redis.client.config_set("maxmemory-policy", "allkeys-lru")
        settings.write_text(f"REDIS_URL={redis.url}\n")
        settings.chmod(0o644)
        done = command("doctor", "--env-file", settings)

    assert done.returncode == 0, done.stdout
    for fix in ("appendonly yes", "noeviction", f"chmod 600 {settings}"):
        assert fix in done.stdout


def test_a_wrong_setting_is_a_failed_check():
    done = command("doctor", TESTWRIGHT_MAX_TESTS="many")

    assert done.returncode == 1
    assert "TESTWRIGHT_MAX_TESTS" in lines_of(done, "FAILED")[0]


def test_a_repository_is_checked_without_a_change_a_model_or_a_trace(tmp_path, data_dir):
    repo = build_example(tmp_path / "repo")
    git(repo, "switch", "-q", "main")
    with FakeModel() as model:
        done = command("doctor", repo, TESTWRIGHT_DATA_DIR=data_dir, **model.env)

    assert done.returncode == 0, done.stdout
    assert "3 tests pass" in done.stdout
    assert (model.requests, git(repo, "status", "--porcelain", "--ignored")) == ([], "")


def test_a_repository_that_cannot_be_set_up_shows_the_output_and_a_fix(tmp_path, data_dir):
    repo = build_example(tmp_path / "repo")
    write(repo, {".testwright.toml": 'setup = "echo no compiler >&2; exit 1"'})

    done = command("doctor", repo, TESTWRIGHT_DATA_DIR=data_dir)

    assert done.returncode == 1
    assert "| no compiler" in done.stdout
    assert "Fix: " in done.stdout
