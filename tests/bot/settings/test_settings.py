import pytest

from bot.settings import Settings, default_env_file, load_settings
from gates.errors import UsageError


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (tmp_path / "bot.env").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "bot.env")

    return from_text


def test_the_environment_wins_over_the_file_unless_it_is_empty(load, monkeypatch):
    monkeypatch.setenv("TESTWRIGHT_MAX_TESTS", "3")
    monkeypatch.setenv("TESTWRIGHT_MODEL", "")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "from-environment\n")
    settings = load("TESTWRIGHT_MAX_TESTS=7\nTESTWRIGHT_MODEL=small\nANTHROPIC_API_KEY=from-file")
    assert (settings.max_tests, settings.model) == (3, "small")
    assert settings.anthropic_api_key.get_secret_value() == "from-environment"


def test_the_users_own_file_is_read_and_the_current_folders_never(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("TESTWRIGHT_MAX_TESTS=1")
    assert load_settings().max_tests == 20
    default_env_file().parent.mkdir(parents=True)
    default_env_file().write_text("TESTWRIGHT_MAX_TESTS=2")
    assert load_settings().max_tests == 2


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(UsageError, match=r"missing\.env: No such file"):
        load_settings(tmp_path / "missing.env")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    settings = load(
        'export TESTWRIGHT_GITLAB_TOKEN = "a${B}c" # ours\r\nOTHER=1\r\n'
        'TESTWRIGHT_GITHUB_PRIVATE_KEY="one\r\ntwo"\r\n',
        encoding,
    )
    assert settings.secrets() == ["one\ntwo", "a${B}c"]


def test_a_path_in_the_file_starts_from_the_file(load, tmp_path):
    assert load("TESTWRIGHT_DATA_DIR=state").data_dir == tmp_path / "state"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "TESTWRIGHT_MAX_TESTS=hunter2",
            r"TESTWRIGHT_MAX_TESTS in .*bot\.env: must be a valid int",
        ),
        ("ANTHROPIC_BASE_URL=hunter2", r"ANTHROPIC_BASE_URL in .*bot\.env: must match"),
        ("TESTWRIGHT_MAX_DOLLARS_PER_DAY=inf", "must be a finite number"),
        ("TESTWRIGHT_GITLAB_TOKN=hunter2", "The nearest is TESTWRIGHT_GITLAB_TOKEN"),
        ("GITLAB_WEBHOOK_SECRET=hunter2", "The nearest is TESTWRIGHT_GITLAB_WEBHOOK_SECRET"),
        ("TESTWRIGHT_REDIS_URL=hunter2", "The nearest is REDIS_URL"),
        ("A=1\n\nTESTWRIGHT_GITLAB_TOKEN: hunter2", "Line 3 of .* is not of the form NAME=value"),
        ("TESTWRIGHT_GITLAB_TOKEN=“hunter2”", "curly quotes"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not_shown(load, text, message):
    with pytest.raises(UsageError, match=message) as raised:
        load(text)
    assert "hunter2" not in str(raised.value)


def test_variables_of_other_programs_are_left_alone(load, monkeypatch):
    monkeypatch.setenv("TESTWRIGHT_SERVICE_HOST", "made by Kubernetes")
    monkeypatch.setenv("GITLAB_TOKEN", "for another tool")
    assert load("").gitlab_token is None


def test_secrets_include_passwords_in_addresses_and_key_files(tmp_path):
    (tmp_path / "key.pem").write_text("the key\n")
    settings = Settings(
        redis_url="redis://:p%40ss@db", github_private_key_file=tmp_path / "key.pem"
    )
    assert set(settings.secrets()) == {"redis://:p%40ss@db", "p%40ss", "p@ss", "the key"}
