import html
import os
import re
import socket
import stat
from urllib.parse import urljoin

import pytest
import requests

from bot.forges.github.host import NEEDED_EVENTS, NEEDED_PERMISSIONS
from bot.forges.registry import check_forges
from bot.settings import load_settings
from gates.errors import UsageError
from handlers.setup import envfile
from handlers.setup.manifest import load_manifest
from handlers.webhooks.github import _COMMENT_KINDS
from tests.fakes.forges import only_on

URL = "https://bot.example.test"


def start(setup, forge, *more):
    address = ("--url", URL, "--api-url", f"{forge.url}/api/v3")
    process = setup.start("github", *address, "--no-browser", *more)
    assert "Open this page" in process.stdout.readline()
    return process, process.stdout.readline().strip()


def submit(page):
    """What a browser does with the page's one form."""
    assert page.ok, page.text
    action = html.unescape(re.search(r"action=([\"'])(.*?)\1", page.text)[2])
    fields = re.findall(r'<input type="hidden" name="(\w+)" value="(.*?)"', page.text)
    form = {name: html.unescape(value) for name, value in fields}
    return requests.post(urljoin(page.url, action), form)


def register(setup, forge, *more):
    process, link = start(setup, forge, *more)
    last = submit(submit(requests.get(link)))
    said = process.stdout.read()
    assert process.wait() == 0, said
    return last.text, said


def test_the_manifest_asks_for_the_events_we_handle_and_no_spare_permission():
    manifest, handled = load_manifest(), {"pull_request", *_COMMENT_KINDS}

    assert set(manifest["default_events"]) == handled == NEEDED_EVENTS
    assert manifest["default_permissions"] == NEEDED_PERMISSIONS
    assert manifest["public"] is False


@only_on("github")
def test_the_flow_saves_working_credentials_and_a_second_run_only_updates(setup, forge):
    page, said = register(setup, forge, "--org", "acme")
    saved = setup.env_file.read_text()
    settings = load_settings(setup.env_file)

    assert stat.S_IMODE(setup.env_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(setup.env_file.parent.stat().st_mode) == 0o700
    assert all(check.ok for check in check_forges(settings))
    assert settings.github_webhook_secret.get_secret_value() == forge.webhook_secret
    assert forge.webhooks.url == f"{URL}/webhooks/github"
    assert "/organizations/acme/settings/apps/new" in [call.path for call in forge.calls]
    assert "/installations/new" in page and "/installations/new" in said
    assert forge.webhook_secret not in page + said and "code=" not in said

    status, said = setup.run("github", "--url", "https://moved.example.test/webhooks/github/")

    assert (status, len(forge.registered), setup.env_file.read_text()) == (0, 1, saved), said
    assert forge.webhooks.url == "https://moved.example.test/webhooks/github"


@only_on("github")
def test_a_dead_app_is_replaced_only_on_request_and_its_key_is_kept(setup, forge):
    envfile.save(setup.env_file, forge.env | {"TESTWRIGHT_MAX_TESTS": "7"})
    before, forge.revoked = setup.env_file.read_text(), True
    status, said = setup.run("github", "--url", URL)
    assert status == 3 and "--new" in said

    register(setup, forge, "--new")

    [old] = setup.env_file.parent.glob("*.old")
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == (before, 0o600)
    assert setup.env_file.read_text() != before
    assert load_settings(setup.env_file).max_tests == 7


@only_on("github")
def test_the_page_refuses_a_wrong_state_and_survives_a_failed_exchange(setup, forge):
    process, link = start(setup, forge)
    for wrong in ("/", "/?state=größe", "/callback?code=abc&state=wrong"):
        assert requests.get(urljoin(link, wrong)).status_code == 403
    assert forge.calls == []

    confirmation = submit(requests.get(link))
    forge.after("write", lambda: forge.fail("write", 503))
    failed = submit(confirmation)
    assert failed.status_code == 502 and "Reload" in failed.text

    assert "The App is registered" in requests.get(failed.url).text
    assert process.wait() == 0


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ((), "--url is needed"),
        (("--url", "bot.example.test"), "not an address"),
        (("--url", "http://localhost:8000"), "tunnel"),
        (("--url", URL, "--org", "a/b"), "--org"),
        (("--url", URL, "--api-url", "git.test"), "--api-url must"),
    ],
)
def test_a_mistake_stops_it_before_anything_is_registered(setup, arguments, named):
    status, said = setup.run("github", "--no-browser", *arguments)

    assert status == 2 and named in said, said


def test_settings_go_only_into_a_regular_file_that_can_be_written(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    for name in ("pipe", "pipe/.env", "."):
        with pytest.raises(UsageError, match="--env-file"):
            envfile.save(tmp_path / name, {})
    assert (tmp_path / "pipe").is_fifo()


def test_a_port_in_use_is_named(setup):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, said = setup.run("github", "--url", URL, "--no-browser", "--port", port)

    assert status == 2 and f"Port {port}" in said
