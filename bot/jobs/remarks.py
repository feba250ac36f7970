"""What stands on the lines of the diff: findings, their fixes, and one-click tests."""

import hashlib

from bot.forges.patches import patched_file
from bot.forges.values import PullRequest
from bot.jobs.context import Post, PullJob, marked, marker
from bot.jobs.findings import intended_numbers
from bot.report import replies
from bot.report.commit import suggestion_note
from bot.report.display import Display
from bot.report.findings import MOST_IN_FULL, numbered
from bot.report.markdown import is_shown_exactly, paragraphs, prose
from bot.report.questions import changed_lines, fix_title, render_question
from bot.runs.redact import MARK
from bot.store.pulls import LiveReview, PullState
from bot.values.results import RunWarning, WarningKind


def add_remarks(
    job: PullJob, pull: PullRequest, state: PullState, live: LiveReview, posts: list[Post]
) -> None:
    for number, finding in _standing(state)[:MOST_IN_FULL]:
        with job.optional("an inline finding"):
            _add_finding(job, pull, number, finding, posts)
    proposal, posted = live.result.proposal, {post.name for post in posts}
    if not proposal:
        return
    for file in proposal.files:
        numbers = [test.number for test in proposal.tests if test.file == file.path]
        name = f"{live.series}/{_name(file.path)}"
        if not file.is_new and name not in posted and set(numbers) <= set(live.shown):
            with job.optional("a suggestion"):
                # The marker leads, since the forge puts the suggested lines last.
                body = f"{marker('suggestion', name)}\n\n{suggestion_note(numbers)}"
                job.writer.suggest(pull, file, body)


def ending_of(post: Post, state: PullState) -> str | None:
    """What is to replace a finding's remark, once it no longer holds."""
    digits, separator, _ = post.name.partition(":")
    if post.kind not in ("finding", "fix") or not separator:
        return None
    number = int(digits)
    if number in intended_numbers(state):
        return replies.remark_ended(number, "intended")
    finding = dict(_standing(state)).get(number)
    if not finding:
        is_fixed = number in state.fixed_findings
        return replies.remark_ended(number, "fixed" if is_fixed else "no longer reported")
    is_stale = post.kind == "fix" and post.name != _fix_name(number, finding)
    return replies.SUGGESTION_WITHDRAWN if is_stale else None


def _standing(state: PullState) -> list[tuple[int, RunWarning]]:
    pairs = numbered(state.live.result, state.finding_numbers) if state.live else []
    return [(number, finding) for number, finding in pairs if finding.state != "fixed"]


def _add_finding(
    job: PullJob, pull: PullRequest, number: int, finding: RunWarning, posts: list[Post]
) -> None:
    """One remark: the fix if the forge can offer it, or else the question about a possible bug."""
    if any((post.kind, post.name) == ("fix", _fix_name(number, finding)) for post in posts):
        return
    body = render_question(number, finding, Display(), can_answer=False, is_inline=True)
    if _suggest_fix(job, pull, number, finding, body):
        return
    name, remarks = f"{number}:", [post for post in posts if post.kind == "finding"]
    # An older remark has no number, and is known by its words.
    older = (post.comment.body for post in remarks if ":" not in post.name)
    if any(post.name == name for post in remarks) or any(prose(finding.text) in b for b in older):
        return
    if finding.kind is WarningKind.POSSIBLE_BUG and finding.path and finding.line:
        job.writer.post_inline(pull, finding.path, finding.line, marked(body, "finding", name))


def _suggest_fix(
    job: PullJob, pull: PullRequest, number: int, finding: RunWarning, body: str
) -> bool:
    # One click must give the bytes that were proven, and nothing that a reader cannot see.
    if MARK in finding.fix or not is_shown_exactly(finding.fix):
        return False
    file = patched_file(finding.fix, lambda path: job.forge.read_file(path, pull.head))
    text = paragraphs(marker("fix", _fix_name(number, finding)), body, f"{fix_title(finding)}:")
    return bool(file and job.writer.suggest(pull, file, text))


def _fix_name(number: int, finding: RunWarning) -> str:
    """The same after a rebase, which only moves the lines."""
    return f"{number}:{_name(*changed_lines(finding.fix))}"


def _name(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]
