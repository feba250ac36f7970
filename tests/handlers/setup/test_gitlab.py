import os
import stat
import termios

import pytest

from bot.forges.registry import check_forges
from bot.settings import load_settings
from handlers.setup import envfile
from tests.fakes.forges import only_on, wait_for

pytestmark = only_on("gitlab")

URL = "https://bot.example.test"


def connect(setup, forge, *projects, token=None):
    env = {"TESTWRIGHT_GITLAB_TOKEN": token or forge.token}
    return setup.run("gitlab", *projects, "--url", URL, "--gitlab-url", forge.url, env=env)


def test_each_project_gets_one_hook_however_often_it_is_run(setup, forge):
    shop, nested = forge.create_repo("acme/shop"), forge.create_repo("acme/tools/cli")
    shop.hooks.append({"id": 1, "url": "https://ci.example.test/webhooks/gitlab", "name": "CI"})
    theirs = dict(shop.hooks[0])

    status, said = connect(setup, forge, "acme/shop", f"{forge.url}/acme/tools/cli.git")
    saved, secret = setup.env_file.read_text(), forge.webhook_secret
    assert status == 0 and secret not in said and forge.token not in said, said
    assert stat.S_IMODE(setup.env_file.stat().st_mode) == 0o600
    assert load_settings(setup.env_file).gitlab_webhook_secret.get_secret_value() == secret

    status, said = setup.run("gitlab", "acme/shop", "--url", "https://moved.example.test")

    assert (status, setup.env_file.read_text(), forge.webhook_secret) == (0, saved, secret), said
    assert (shop.hooks[0], len(shop.hooks), len(nested.hooks)) == (theirs, 2, 1)
    assert shop.hooks[1]["url"] == "https://moved.example.test/webhooks/gitlab"
    assert all(check.ok for check in check_forges(load_settings(setup.env_file)))


def test_in_a_terminal_it_asks_for_the_token_without_showing_it(setup, forge):
    repo = forge.create_repo()
    ours, theirs = os.openpty()
    arguments = (repo.path, "--url", URL, "--gitlab-url", forge.url)
    process = setup.start("gitlab", *arguments, stdin=theirs)
    wait_for(lambda: not termios.tcgetattr(theirs)[3] & termios.ECHO)
    os.write(ours, f"{forge.token}\n".encode())

    assert process.wait() == 0
    assert load_settings(setup.env_file).gitlab_token.get_secret_value() == forge.token
    os.close(ours)
    os.close(theirs)


def test_a_wrong_token_is_not_saved(setup, forge):
    status, said = connect(setup, forge, "acme/shop", token="glpat-wrong")

    assert status == 2 and "expired or revoked" in said
    assert setup.env_file.read_text() == ""


def test_a_token_saved_for_one_gitlab_is_not_sent_to_another(setup, forge):
    saved = {"TESTWRIGHT_GITLAB_URL": f"{forge.url}/other", "TESTWRIGHT_GITLAB_TOKEN": "saved"}
    envfile.save(setup.env_file, saved)

    status, said = setup.run("gitlab", "acme/shop", "--url", URL, "--gitlab-url", forge.url)

    assert (status, forge.calls) == (2, []) and "Set TESTWRIGHT_GITLAB_TOKEN" in said


@pytest.mark.parametrize(
    ("project", "named"), [("acme/shop", "Maintainer role"), ("acme/shpo", "no project acme/shpo")]
)
def test_a_project_that_cannot_get_a_hook_says_why(setup, forge, project, named):
    forge.create_repo().set_role(forge.bot, "write")

    status, said = connect(setup, forge, project)

    assert status == 3 and named in said
