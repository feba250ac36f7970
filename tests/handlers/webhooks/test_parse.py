import json
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest
from pydantic import TypeAdapter

from bot.forges.events import Event
from bot.forges.gitlab.shapes import to_time
from bot.forges.registry import open_hosts
from bot.settings import Settings
from handlers.webhooks.receiver import BrokenPayloadError
from handlers.webhooks.registry import open_receivers
from tests.fakes.forges import forge, only_on
from tests.forge_samples import sample
from tests.handlers.webhooks.payloads import PAYLOADS

__all__ = ["forge"]

SECRETS = {"github_webhook_secret": "s", "gitlab_webhook_secret": "s"}
RECEIVERS = open_receivers(Settings(_env_file=None, github_app_id="1", gitlab_token="t", **SECRETS))


def events(forge):
    parse, hooks = RECEIVERS[forge.name].parse, forge.webhooks
    return [event for one in hooks.log if (event := parse(hooks.headers(one), one.body))]


@pytest.fixture(params=["our own", "captured"])
def payload_of(request):
    if request.param == "captured":
        return lambda name: json.loads(sample(f"payloads/{name}.json"))
    return lambda name: deepcopy(PAYLOADS[name])


def parse_as(name, payload):
    forge_name, _, file = name.partition("/")
    headers = {"X-GitHub-Event": file.partition(".")[0]}
    return RECEIVERS[forge_name].parse(headers, json.dumps(payload).encode())


def test_a_pull_requests_life_gives_the_same_events_on_every_forge(forge):
    repo = forge.create_repo()
    repo.commit("release", {"v.py": "v = 1\n"})
    pr = repo.open_pull({"a.py": "a = 1\n"}, draft=True)
    first = pr.head
    pr.ready()
    pr.label("bug")
    pr.push({"b.py": "b = 1\n"}, by="maintainer")
    pr.retarget("release")
    pr.make_draft()
    pr.close()
    pr.reopen()

    found = events(forge)

    expected = ["opened", "ready", "pushed", "retargeted", "drafted", "closed", "opened"]
    assert [event.action for event in found] == expected
    assert (found[0].head, found[2].head, found[2].sender.login) == (first, pr.head, "maintainer")
    assert {(event.repository, event.number) for event in found} == {(repo.reference, pr.number)}
    assert len({event.delivery for event in found}) == len(found)
    assert events(forge) == found


@pytest.mark.parametrize("kind", ["comment", "inline"])
def test_a_comment_is_the_same_by_webhook_and_by_sweep_and_an_edit_is_no_event(forge, kind):
    pr = forge.create_repo().open_pull({"a.py": "a = 1\n"})
    client = open_hosts(forge.settings())[forge.name].open(pr.repo.reference)
    note = pr.comment("/approve-tests", kind=kind)
    client.reply(pr.number, "Done")
    swept = client.comments(pr.number)
    pr.edit_comment(note, "/reject-tests")

    _, command, echo = events(forge)

    assert [command.comment, echo.comment] == swept
    assert echo.comment.author == client.identity()
    assert TypeAdapter(Event).validate_json(command.model_dump_json()) == command


@only_on("github")
def test_a_command_in_a_reviews_summary_is_heard(forge):
    forge.create_repo().open_pull({"a.py": "a = 1\n"}).comment("/approve-tests", kind="review")

    assert events(forge)[-1].comment.body == "/approve-tests"


MEANINGS = {
    "github/installation.created": None,
    "github/ping": None,
    "github/issue_comment.created.on_issue": None,
    "github/issue_comment.created.on_pr": "comment",
    "github/pull_request_review_comment.created": "comment",
    "github/pull_request.closed": "closed",
    "github/pull_request.opened": "opened",
    "github/pull_request.opened.fork": "opened",
    "github/pull_request.ready_for_review": "ready",
    "github/pull_request.synchronize": "pushed",
    "gitlab/merge_request.close.fork": "closed",
    "gitlab/merge_request.open": "opened",
    "gitlab/merge_request.update.push": "pushed",
    "gitlab/merge_request.update.ready": "ready",
    "gitlab/merge_request.update.target_branch": None,  # it does not say so; the sweep notices
    "gitlab/merge_request.update.title": None,
    "gitlab/note.merge_request.command.derived": "comment",
    "gitlab/note.merge_request.legacy": "comment",
}


@pytest.mark.parametrize("name", PAYLOADS)
def test_each_kind_of_payload_is_understood(payload_of, name):
    event = parse_as(name, payload_of(name))

    assert (event and getattr(event, "action", event.kind)) == MEANINGS[name]
    if event and event.kind == "comment":
        assert event.comment.author.login and event.comment.created_at.tzinfo
    elif event:
        assert len(event.head) == 40


def test_a_note_replayed_by_the_test_button_keeps_its_author(payload_of):
    name = "gitlab/note.merge_request.command.derived"
    payload = payload_of(name) | {"user": {"id": 999_999, "username": "owner"}}

    author = parse_as(name, payload).comment.author

    assert (author.id, author.login) == (payload["object_attributes"]["author_id"], "")


@pytest.mark.parametrize(
    "change",
    [{"system": True}, {"internal": True}, {"noteable_type": "Issue"}, {"action": "update"}],
)
def test_other_notes_are_no_commands(payload_of, change):
    name = "gitlab/note.merge_request.command.derived"
    payload = payload_of(name)
    payload["object_attributes"] |= change

    assert parse_as(name, payload) is None


@only_on("github")
def test_a_form_encoded_body_is_read_like_json(forge):
    forge.create_repo().open_pull({"a.py": "a = 1\n"})
    [delivery] = forge.webhooks.log
    body = urlencode({"payload": delivery.body}).encode()

    assert [RECEIVERS["github"].parse(forge.webhooks.headers(delivery), body)] == events(forge)


@pytest.mark.parametrize("name", RECEIVERS)
@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"null", b"\xff", b"[" * 100_000, b"payload=", b'{"object_kind": "note"}'],
    ids=lambda body: repr(body[:12]),
)
def test_a_broken_body_is_reported_as_such(name, body):
    with pytest.raises(BrokenPayloadError):
        RECEIVERS[name].parse({"X-GitHub-Event": "pull_request"}, body)


def mangled(value):
    yield from (None, [], "text", 1e400, True)
    for key in value if isinstance(value, dict) else ():
        yield {name: one for name, one in value.items() if name != key}
        yield from (value | {key: changed} for changed in mangled(value[key]))


def test_no_missing_or_mistyped_field_crashes_a_parser(forge):
    pr = forge.create_repo().open_pull({"a.py": "a = 1\n"}, draft=True)
    pr.ready()
    pr.comment("Hello")
    outcomes = set()

    for delivery in forge.webhooks.log:
        for payload in mangled(json.loads(delivery.body)):
            event = "broken"
            with suppress(BrokenPayloadError):
                headers, body = forge.webhooks.headers(delivery), json.dumps(payload).encode()
                event = type(RECEIVERS[forge.name].parse(headers, body)).__name__
            outcomes.add(event)

    assert outcomes == {"broken", "NoneType", "PullChanged", "Commented"}


@pytest.mark.parametrize(
    "text",
    ["2020-12-08 04:15:39 UTC", "2020-12-08T04:15:39.000Z", "2020-12-08 05:15:39 +0100"],
)
def test_gitlabs_ways_of_writing_a_time_agree(text):
    assert to_time(text) == datetime(2020, 12, 8, 4, 15, 39, tzinfo=UTC)
