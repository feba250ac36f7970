"""Answers that the stand-ins don't give, fed to the real client libraries."""

import re
import time

import pytest
import requests
import responses
from github import Auth

from bot.forges.errors import (
    CredentialError,
    HeadMovedError,
    NotFoundError,
    PermanentError,
    RefusedError,
    TransientError,
)
from bot.forges.github.api import GitHubApi, web_url
from bot.forges.gitlab.api import GitLabApi

TOKEN = "dummy-token"
HOST = "https://forge.test"
ANY = re.compile(r"https://forge\.test.*")


@pytest.fixture
def wire():
    with responses.RequestsMock() as mock:
        yield mock


@pytest.fixture
def github():
    return GitHubApi(f"{HOST}/api/v3", Auth.Token(TOKEN))


@pytest.fixture(params=["github", "gitlab"])
def api(request, github):
    return github if request.param == "github" else GitLabApi(f"{HOST}/gitlab", TOKEN)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"status": 502, "body": "<html>Bad gateway</html>"}, TransientError),
        ({"status": 500, "body": ""}, TransientError),
        ({"body": requests.ConnectionError(TOKEN)}, TransientError),
        ({"body": requests.ReadTimeout()}, TransientError),
        ({"body": '{"id": 1', "content_type": "application/json"}, TransientError),
        ({"status": 401, "json": {"message": "Bad credentials"}}, CredentialError),
        ({"status": 403, "json": {"message": "Resource not accessible by it"}}, PermanentError),
        ({"status": 403, "json": {"message": "Issue is locked"}}, RefusedError),
        ({"status": 404, "json": {"message": "Not Found"}}, NotFoundError),
        ({"status": 422, "json": {"message": "No", "errors": ["a", {"code": "b"}]}}, RefusedError),
        ({"status": 200, "body": "<html>Sign in</html>"}, PermanentError),
        ({"status": 301, "headers": {"Location": "https://other.test/"}}, PermanentError),
        ({"status": 307, "headers": {"Location": "https://other.test/"}}, PermanentError),
    ],
)
def test_a_failed_write_is_sent_once_and_gets_its_type(api, wire, answer, expected):
    wire.post(ANY, **answer)

    with pytest.raises(expected) as failure:
        api.send("POST", "/things", body="text")

    assert (type(failure.value), len(wire.calls)) == (expected, 1)
    assert not re.search(r"TESTWRIGHT_|doctor|forge\.test", failure.value.for_author)
    assert TOKEN not in str(failure.value) and "<html>" not in str(failure.value)


@pytest.mark.parametrize(
    ("status", "headers", "message", "seconds"),
    [
        (429, {"Retry-After": "120"}, "", 120),
        (429, {}, "", 60),
        (429, {"Retry-After": "soon"}, "", 60),
        (429, {"RateLimit-Reset": "1700000900"}, "", 900),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1700000900"}, "", 900),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "5"}, "", 1),
        (403, {"X-RateLimit-Reset": "1700000900"}, "You have exceeded a secondary rate limit", 60),
        (503, {"Retry-After": "999999"}, "", 3600),
    ],
)
def test_a_limit_gives_its_wait(api, wire, monkeypatch, status, headers, message, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_700_000_000)
    wire.get(ANY, status=status, headers=headers, json={"message": message})

    with pytest.raises(TransientError) as limited:
        api.get("/things")

    assert (limited.value.retry_after, len(wire.calls)) == (seconds, 1)


def test_the_token_follows_no_link_or_redirect_to_another_host(api, wire):
    wire.get(ANY, json=[1], headers={"Link": '<https://other.test/things?page=2>; rel="next"'})
    wire.get(ANY, json=[2])
    wire.get(ANY, status=302, headers={"Location": "https://other.test/things"})

    assert api.pages("/things") == [1, 2]
    with pytest.raises(PermanentError, match="final address"):
        api.get("/things")

    assert [ANY.match(call.request.url) is not None for call in wire.calls] == [True] * 3
    assert all(call.request.req_kwargs["timeout"] for call in wire.calls)


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ({"type": "STALE_DATA", "message": "Expected branch to point to…"}, HeadMovedError),
        ({"type": "RATE_LIMITED", "message": "API rate limit exceeded"}, TransientError),
        ({"message": "Something went wrong while executing your query."}, TransientError),
        ({"type": "FORBIDDEN", "message": "Commits must be signed off"}, RefusedError),
    ],
)
def test_graphql_errors_inside_a_200_get_their_type(github, wire, error, expected):
    wire.post(f"{HOST}:443/api/graphql", json={"data": None, "errors": [error]})

    with pytest.raises(expected):
        github.mutate("createCommitOnBranch", {}, "commit { oid }")

    assert wire.calls[0].request.headers["X-GitHub-Api-Version"] == "2022-11-28"


@pytest.mark.parametrize(
    ("api_url", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://git.acme.test:8443/api/v3", "https://git.acme.test:8443"),
        ("https://api.acme.test/api/v3", "https://api.acme.test"),
    ],
)
def test_the_clone_host_follows_from_the_configured_api(api_url, web):
    assert web_url(api_url) == web
