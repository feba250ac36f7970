import base64

import pytest

from bot.settings import Settings
from gates.errors import UsageError
from handlers.webhooks.receiver import BadSignatureError
from handlers.webhooks.registry import open_receivers
from tests.fakes.forges import forge, only_on

__all__ = ["forge"]

SIGNING_TOKEN = "whsec_" + base64.b64encode(bytes(range(32))).decode()
SIGNED = {
    "webhook-id": "id1",
    "webhook-timestamp": "1700000000",
    "webhook-signature": "v1,older v1,qWcuBcXuVCqBjmptmFWyT6gl2RlnT64WLoSmHKHMDZ4=",
}


def receiver(**settings):
    [only] = open_receivers(Settings(_env_file=None, **settings)).values()
    return only


def first_delivery(forge):
    forge.create_repo().open_pull({"a.py": "a = 1\n"})
    [delivery] = forge.webhooks.log
    return forge.webhooks.headers(delivery), delivery.body


def test_githubs_published_signature_is_accepted_for_its_body_only():
    github = receiver(github_app_id="1", github_webhook_secret="It's a Secret to Everybody")
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"

    github.verify({"X-Hub-Signature-256": f"sha256={digest}"}, b"Hello, World!")
    with pytest.raises(BadSignatureError):
        github.verify({"X-Hub-Signature-256": f"sha256={digest}"}, b"Hello, World?")


def test_a_gitlab_signature_holds_for_its_body_and_for_five_minutes(monkeypatch):
    gitlab = receiver(gitlab_token="t", gitlab_signing_token=SIGNING_TOKEN)
    monkeypatch.setattr("time.time", lambda: 1_700_000_299)
    gitlab.verify(SIGNED, b"{}")
    with pytest.raises(BadSignatureError, match="wrong"):
        gitlab.verify(SIGNED, b"{ }")

    monkeypatch.setattr("time.time", lambda: 1_700_000_301)
    with pytest.raises(BadSignatureError, match="clocks"):
        gitlab.verify(SIGNED, b"{}")


@only_on("gitlab")
def test_with_a_signing_token_the_secret_token_is_not_enough(forge):
    forge.signing_token = SIGNING_TOKEN
    headers, body = first_delivery(forge)
    gitlab = open_receivers(forge.settings())["gitlab"]
    gitlab.verify(headers, body)

    del headers["webhook-signature"]
    with pytest.raises(BadSignatureError):
        gitlab.verify(headers, body)


def test_only_the_right_proof_passes(forge):
    headers, body = first_delivery(forge)
    check = open_receivers(forge.settings())[forge.name].verify
    check(headers, body)

    for proof in ("", "wrong", "größe", "\udce9"):
        with pytest.raises(BadSignatureError):
            check({"X-Hub-Signature-256": proof, "X-Gitlab-Token": proof}, body)
    with pytest.raises(BadSignatureError):
        check({}, body)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "testwright setup"),
        ({"github_app_id": "1"}, "TESTWRIGHT_GITHUB_WEBHOOK_SECRET"),
        ({"github_app_id": "1", "github_webhook_secret": ""}, "TESTWRIGHT_GITHUB_WEBHOOK_SECRET"),
        ({"gitlab_token": "t"}, "TESTWRIGHT_GITLAB_WEBHOOK_SECRET"),
        ({"gitlab_token": "t", "gitlab_signing_token": "whsec_!"}, "whsec_"),
        ({"gitlab_token": "t", "gitlab_signing_token": "whsec_"}, "whsec_"),
    ],
)
def test_there_is_no_receiver_without_a_usable_secret(settings, named):
    with pytest.raises(UsageError, match=named):
        receiver(**settings)
