import json
import re

import pytest

from bot.operate.selftest.notify import NotPosted, post_report
from tests.bot.operate.selftest.chat import chat_service

LOUD = "@everyone @here <@123> <@&45> <!channel> <!subteam^S1> ``` @channel"
MENTION = re.compile(r"@[\w&]|<[@!]")


def test_discord_gets_no_mention_and_the_document_as_a_file():
    with chat_service() as chat:
        post_report(chat.discord, LOUD * 100, "# Run")

    [request] = chat.requests
    message = json.loads(request.form["payload_json"])
    assert message["allowed_mentions"] == {"parse": []}
    assert not MENTION.search(message["content"])
    assert message["content"].count("```") == 2
    assert len(message["content"]) <= 2000
    assert request.files["files[0]"].read() == b"# Run"


def test_slack_gets_no_mention_and_the_document_in_blocks_that_it_accepts():
    with chat_service() as chat:
        post_report(chat.slack, LOUD, "# Run\n" + LOUD * 5000)

    message = chat.requests[0].json
    blocks = [block["text"] for block in message["blocks"]]
    assert not MENTION.search(json.dumps(message, ensure_ascii=False))
    assert (message["mrkdwn"], message["link_names"]) == (False, False)
    assert len(blocks) <= 50
    assert all(block["type"] == "plain_text" and 0 < len(block["text"]) <= 3000 for block in blocks)
    assert blocks[1]["text"].startswith("# Run")
    assert blocks[-1]["text"].endswith("[cut short]")


def test_a_busy_service_is_tried_again():
    with chat_service(429, 503) as chat:
        post_report(chat.discord, "passed")

    assert [request.json["content"] for request in chat.requests] == ["```\npassed\n```"] * 3


@pytest.mark.parametrize(("statuses", "tries"), [([404], 1), ([302], 1), ([500] * 3, 3)])
def test_a_refusal_is_told_without_the_webhooks_address(statuses, tries):
    with chat_service(*statuses) as chat, pytest.raises(NotPosted) as refusal:
        post_report(chat.slack, "passed")

    assert len(chat.requests) == tries
    assert str(statuses[0]) in str(refusal.value)
    assert "dummy-token" not in str(refusal.value)
