import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.runs.redact import MARK, Redactor

BODY = "Ab1" * 14
KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY}\n-----END RSA PRIVATE KEY-----"
SHAPES = [
    f"sk-ant-api03-{BODY}",
    f"ghs_{BODY}",
    f"ghs_12345_{BODY}.{BODY}",
    f"github_pat_{BODY}",
    f"glpat-{BODY}.01.{BODY}",
    f"whsec_{BODY}==",
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    f"redis://:{BODY}@cache:6379/0",
    f"https://x-access-token:p@{BODY}@example.com/a.git",
    f"unix:///run/redis.sock?password={BODY}",
    f"Authorization: Basic {BODY}",
    f"{{'PRIVATE-TOKEN': '{BODY}'}}",
    f'{{"Authorization": "Bearer {BODY}"}}',
    f"https://discord.com/api/webhooks/123/{BODY}",
    f"https://hooks.slack.com/services/T0/B0/{BODY}",
    KEY,
    KEY[:60],
]


@pytest.mark.parametrize("secret", SHAPES)
def test_a_token_is_known_by_its_shape_in_text_and_in_json(secret):
    text = f"before\n{secret} (after)"
    redactor = Redactor([])
    for clean in (redactor.text(text), json.loads(redactor.text(json.dumps(text)))):
        assert "Ab1" not in clean
        assert clean.startswith("before\n")
        assert clean.endswith("(after)")


@pytest.mark.parametrize(
    "text",
    [
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "http://localhost:8000/users/@me",
        "git@example.com:group/project.git",
        "test_ghp_tokens_are_refused and task-ant-colony-simulation-step",
        "Authorization: required",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert Redactor(["", "a", "text"]).text(text) == text


def test_a_known_secret_goes_in_every_form_that_a_message_carries():
    secret = 'p@ss "wörd"/1'
    text = f"{secret} p%40ss%20%22w%C3%B6rd%22%2F1 {json.dumps(secret)}"
    assert Redactor([secret]).text(text) == f'{MARK} {MARK} "{MARK}"'


def test_one_line_of_a_known_key_goes_too():
    assert Redactor([KEY]).text(f"bad line: {BODY}") == f"bad line: {MARK}"


def test_a_secret_that_holds_another_goes_whole():
    assert Redactor(["hunter2", "hunter2-and-more"]).text("hunter2-and-more") == MARK


def test_bytes_that_are_not_text_survive():
    assert Redactor(["hunter2"]).data(b"\xff hunter2 \x00") == b"\xff [redacted] \x00"


@given(st.lists(st.sampled_from([*SHAPES, '"', "\\", "\n", "://", ":", "@"]) | st.text(max_size=4)))
def test_json_is_still_json_afterwards(parts):
    document = json.dumps({"text": "".join(parts), "next": 1})
    assert json.loads(Redactor([]).text(document))["next"] == 1
