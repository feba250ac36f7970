import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.queue.commands import CommentCommand, read_command


@pytest.mark.parametrize(
    ("body", "numbers"),
    [
        ("/approve-tests", ()),
        ("  \t/APPROVE-Tests  \r\n", ()),
        ("Thanks!\r\n\r\n  /approve-tests  3   1 3\r\nBye", (1, 3)),
        ("/approve-tests #1, #2", (1, 2)),
        ("/approve-tests\u00a02", (2,)),
        ("> it said /approve-tests 9\n/approve-tests", ()),
        ("```\n/reject-tests\n```\n/approve-tests", ()),
        ("Use `<pre>` there.\n\n/approve-tests", ()),
        ("/approve-tests\n/approve-tests", ()),
        ("/approve-tests\n\nOn Monday the bot wrote:\n> /reject-tests", ()),
    ],
)
def test_a_command_on_a_line_of_its_own_is_read(body, numbers):
    assert read_command(body) == CommentCommand(name="approve", numbers=numbers)


@pytest.mark.parametrize(
    "body",
    [
        "",
        "> /approve-tests",
        "  >/approve-tests",
        ">>>\n/approve-tests\n>>>",
        "```\n/approve-tests\n```",
        "~~~sh\n```\n/approve-tests",
        "````\n```\n/approve-tests\n````",
        "- ```\n  /approve-tests\n  ```",
        "Like this:\n\n    /approve-tests",
        "`/approve-tests`",
        "Type `\n/approve-tests\n` there",
        "<!--\n/approve-tests\n-->",
        "<blockquote>\n\n/approve-tests\n</blockquote>",
        "Please /approve-tests",
        "No.\n-----Original Message-----\n/approve-tests",
        "/approve",
        "/retest",
        "/debug 1",
        "bug",
        "Intended",
        "/generate-docs",
        "approve tests when you can",
    ],
)
def test_a_command_that_is_only_shown_or_is_another_bots_is_no_command(body):
    assert read_command(body) is None


@pytest.mark.parametrize(
    ("body", "name", "mistake"),
    [
        ("/approve tests", "approve", "spelling"),
        ("/aprove-tests 1", "approve", "spelling"),
        ("/approve-tests.", "approve", "spelling"),
        ("/generate_test", "generate", "spelling"),
        ("\\reject-tests", "reject", "spelling"),
        ("approve-tests", "approve", "spelling"),
        ("/approve-tests except 2", "approve", "numbers"),
        ("/approve-tests 1-3", "approve", "numbers"),
        ("/approve-tests " + "9" * 5000, "approve", "numbers"),
        ("/approve-tests 1\n/reject-tests", "approve", "several"),
        ("/approve-tests updates 1", "approve", "numbers"),
        ("/approve-tests\n/approve-tests updates", "approve", "several"),
        ("/bug", "answer", "numbers"),
        ("/bug 1\n/intended 2 or 3", "answer", "numbers"),
        ("/bug 1\n/intended 1", "answer", "several"),
        ("/intented 1", "answer", "spelling"),
    ],
)
def test_a_near_miss_is_marked_as_one(body, name, mistake):
    assert read_command(body) == CommentCommand(name=name, mistake=mistake)


def test_updates_are_approved_by_name():
    assert read_command("/approve-tests Updates") == CommentCommand(name="updates")


def test_one_comment_can_answer_several_findings():
    command = read_command("/intended 3, #1\nbut\n/Bug 2")
    assert command == CommentCommand(name="answer", intended=(1, 3), bugs=(2,))


def test_guidance_is_everything_after_the_command():
    command = read_command("Hm.\r\n/Generate-tests Try Empty carts\r\n\r\n```\r\nf([])\r\n```")
    assert command == CommentCommand(name="generate", text="Try Empty carts\n\n```\nf([])\n```")


@given(st.lists(st.sampled_from(["/approve-tests", "/reject-tests x", "~~~", "", "a"]) | st.text()))
def test_quoting_any_comment_disarms_it(lines):
    body = "\n".join(lines).replace("\r", "\n")
    assert read_command("\n".join(f"> {line}" for line in body.split("\n"))) is None
