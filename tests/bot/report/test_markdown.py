import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.report.markdown import block, code, prose, text
from bot.report.review import Delivery, render_review
from bot.report.status import render_check
from bot.report.summary import render_gate
from bot.values.results import ChecklistItem, RunWarning, StepFailure, TestEntry, WarningKind
from bot.values.updates import TestUpdate as Update
from bot.values.updates import UpdateProposal
from gates.contract.language import Difference
from tests.bot.report.results import offered, proposal, result

PIECES = [
    *(
        "`",
        "``",
        "```",
        "~~~",
        "\n",
        "\r",
        "\n\n",
        " ",
        "    ",
        "\t",
        "|",
        "\\",
        "a",
        "1.",
        "- ",
        "=",
    ),
    *(
        "@all",
        "#12",
        "!3",
        "/close",
        "&#64;",
        "*",
        "_",
        "$",
        "(",
        ")",
        '"',
        "!",
        ":",
        "\u202e",
        "\0",
    ),
    *(
        "</details>",
        "<!--",
        "<img src=x>",
        "[a](b)",
        "![",
        "https://example.com",
        "www.example.com",
    ),
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OUR_HTML = re.compile(
    r"<details><summary>[^<]*(<code>[^<]*</code>[^<]*)?</summary>|</details>|</?sub>"
)


def assert_inert(markdown):
    assert not re.search("[\r\0\u202e]|^/", markdown, re.MULTILINE)
    for token in PARSER.parse(markdown):
        assert token.type != "code_block"
        for part in token.children or [token]:
            assert part.type not in ("link_open", "image", "em_open", "s_open")
            if part.type.startswith("html"):
                assert OUR_HTML.fullmatch(part.content.strip())
            elif part.type == "text":
                assert not re.search(r"@|[#!]\d|://|www\.|<|`", part.content), markdown


@given(HOSTILE)
def test_untrusted_words_stay_one_plain_paragraph(hostile):
    for render in (text, prose, code):
        assert_inert(render(hostile))
        kinds = {token.type for token in PARSER.parse(render(hostile))}
        assert kinds <= {"paragraph_open", "inline", "paragraph_close"}


@given(HOSTILE)
def test_nothing_closes_a_block_early(hostile):
    assert [token.type for token in PARSER.parse(block(hostile).replace("\r", ""))] == ["fence"]


@given(HOSTILE, HOSTILE, st.sampled_from(["proposed", "failed"]), st.sampled_from(Delivery))
def test_no_field_of_a_result_can_act_in_a_report(one, other, outcome, delivery):
    difference = Difference(path=one, line=1, call=one, before=other, after=one)
    test = offered(
        1, one, name=other, file=one, catches=(one, other), pins=True, difference=difference
    )
    fields = dict.fromkeys(("path", "reproduction", "contradicts", "before", "after"), other)
    fields |= dict.fromkeys(("summary", "reproduction_path", "fix"), other)
    update = Update(
        file=one, name=other, before=one, after=other, justification=one, quoted_from="title"
    )
    patch = f"+{one}".encode(errors="replace")
    hostile = result(
        outcome,
        reason=one,
        updates=[update, update.model_copy(update={"quoted_from": "diff"})],
        update_proposal=UpdateProposal(head="", message=one, files=(), patch=patch),
        generator=other,
        proposal=proposal(test, message=one),
        warnings=[RunWarning(kind=kind, text=one, line=1, **fields) for kind in WarningKind],
        tests=[TestEntry(file=one, name=one, accepted=False, gate="passes", reason=other)],
        checklist=[ChecklistItem(requirement=one, scenario=other, kind="edge")],
        failure=StepFailure(step=one, output=other, config_line=one),
    )
    body = render_review(hostile, delivery=delivery).body
    for report in (body, render_check(hostile).summary, render_gate(hostile)):
        assert_inert(report)
    assert PARSER.render(body).endswith("</sub></p>\n")


@pytest.mark.parametrize(
    ("given_text", "shown"),
    [
        ("It isn't 50% (see line 7).", "It isn't 50% (see line 7)."),
        ("Thanks, @ann! Fixes #12.", "Thanks, `@ann`! Fixes `#12`."),
        ("ok\r/close", "ok `/close`"),
        ("Call `f(x)` or my_func(1).", "Call `f(x)` or `my_func(1)`."),
        ("1. first", "1\\. first"),
    ],
)
def test_text_stays_readable(given_text, shown):
    assert prose(given_text) == shown
