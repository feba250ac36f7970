import pytest
from pydantic import ValidationError

from bot.forges.registry import check_forges
from bot.settings import Settings
from tests.fakes.forges import only_on
from tests.fakes.forges.github_app import private_pem

HOOK = {
    "url": "https://bot.test/webhooks/gitlab",
    "merge_requests_events": True,
    "note_events": True,
}


@pytest.fixture
def ready(forge, repo):
    repo.hooks.append(dict(HOOK))
    forge.webhooks.url = f"https://bot.test/webhooks/{forge.name}"


def problems(forge, **settings):
    checks = check_forges(forge.settings(**settings))
    assert checks and all(check.ok != bool(check.fix) for check in checks)
    return " ".join(f"{check.detail} {check.fix}" for check in checks if not check.ok)


def test_a_sound_installation_passes_by_reading_alone(forge, ready):
    assert problems(forge) == ""
    operations = {call.operation for call in forge.calls}
    assert operations <= {"read", "repository", "token", "fetch", "git"}


def test_without_a_forge_there_is_nothing_to_check():
    assert check_forges(Settings(_env_file=None)) == []


@pytest.mark.parametrize(
    ("forge", "fault", "said"),
    [
        ("github", lambda forge: forge.permissions.update(contents="read"), "contents: write"),
        ("github", lambda forge: forge.events.remove("issue_comment"), "issue_comment event"),
        ("github", lambda forge: setattr(forge, "installed", False), "/installations/new"),
        ("github", lambda forge: setattr(forge.webhooks, "url", None), "setup github --url"),
        ("github", lambda forge: setattr(forge, "revoked", True), "private key"),
        ("github", lambda forge: forge.fail("any", 503), "503"),
        ("github", lambda forge: setattr(forge, "has_allow_list", True), "IP allow list"),
        ("gitlab", lambda forge: setattr(forge, "serves_git", False), "GIT_SSL_CAINFO"),
        ("github", lambda forge: forge.fail("fetch", 500, times=9), "GIT_SSL_CAINFO"),
        ("gitlab", lambda forge: forge.scopes.pop(), "lacks the scope write_repository"),
        ("gitlab", lambda forge: setattr(forge, "days_to_expiry", 3), "Rotate"),
        ("gitlab", lambda forge: setattr(forge, "revoked", True), "expired or revoked"),
        ("gitlab", lambda forge: forge.repos.clear(), "as a Developer"),
        ("gitlab", lambda forge: forge.create_repo("acme/new"), "setup gitlab acme/new"),
    ],
    indirect=["forge"],
)
def test_each_fault_is_named_with_its_fix(forge, ready, fault, said):
    fault(forge)

    assert said in problems(forge)


@only_on("github")
def test_one_failing_call_hides_no_later_check_and_advises_no_new_app(forge, ready):
    forge.after("read", lambda: forge.fail("read", 404))
    forge.installed = False

    said = problems(forge)

    assert "/app/hook/config" in said and "/installations/new" in said
    assert "--new" not in said


@only_on("gitlab")
def test_a_fine_grained_token_passes_and_a_permission_that_it_lacks_is_named(forge, ready):
    forge.scopes = ["granular"]
    assert problems(forge) == ""

    forge.lacks_permission = "User: Read"
    assert "[User: Read]" in problems(forge)


@only_on("gitlab")
def test_a_disabled_hook_fails_unless_the_token_cannot_see_hooks(forge, repo, ready):
    repo.hooks[0]["alert_status"] = "disabled"
    assert "press Test" in problems(forge)

    repo.set_role(forge.bot, "write")
    assert problems(forge) == ""


@only_on("github")
def test_the_key_may_be_in_a_file_or_on_one_line(forge, ready, tmp_path):
    from_file = {"github_private_key": None, "github_private_key_file": tmp_path / "key.pem"}
    assert "cannot be read" in problems(forge, **from_file)
    (tmp_path / "key.pem").write_text("")
    assert "not an RSA private key" in problems(forge, **from_file)
    (tmp_path / "key.pem").write_text(private_pem())

    assert problems(forge, **from_file) == ""
    assert problems(forge, github_private_key=private_pem().replace("\n", "\\n")) == ""
    assert "Neither" in problems(forge, github_private_key=None)
    assert "TESTWRIGHT_GITHUB_APP_ID" in problems(forge, github_app_id=None)


@only_on("gitlab")
@pytest.mark.parametrize("token", ["glpat-a b", "glpat-a\nb", "glpat-…"])
def test_a_garbled_token_is_named_and_not_sent(forge, token):
    assert "Copy it again" in problems(forge, gitlab_token=token)
    assert forge.calls == []


@pytest.mark.parametrize("url", ["gitlab.test", "https://me:pw@gitlab.test", "https://a.test:x"])
def test_an_address_is_a_plain_one(url):
    with pytest.raises(ValidationError, match="gitlab_url"):
        Settings(_env_file=None, gitlab_url=url)
