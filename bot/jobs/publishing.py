"""Keeping one live review on the forge. Each function may be repeated after a crash.

All are called with the pull request's record locked.
"""

import hashlib
from contextlib import suppress

from bot.forges.errors import NotFoundError
from bot.forges.values import PullRequest
from bot.jobs.context import MARKER_BYTES, MAX_FAILURES, Post, PullJob, marked, marker
from bot.report import replies
from bot.report.commit import suggestion_note
from bot.report.findings import inline_findings
from bot.report.review import Delivery, ReviewText, render_review, worth_posting
from bot.report.status import render_check, render_superseded
from bot.store.pulls import Ask, LiveReview, Publication, PullState
from bot.values.results import Outcome, RunResult

_LONGEST_REVIEW = 60_000


def room(job: PullJob) -> int:
    return min(job.forge.max_body_bytes, _LONGEST_REVIEW) - MARKER_BYTES


def plan(
    job: PullJob, pull: PullRequest, live: LiveReview | None, result: RunResult, asks: list[Ask]
) -> Publication:
    """A new post notifies people, so there is one only when the tests are new or someone asked."""
    series, is_new = None, False
    if live and not live.closure:
        shown = _render(job, pull, result).shown
        same_tests = (_digest(live.result), live.shown) == (_digest(result), shown)
        if same_tests or not (asks or worth_posting(result)):
            series = live.series
    if not series and (asks or _is_news(result, live)):
        series, is_new = result.run_id, True
    return Publication(result=result, series=series, is_new=is_new, asks=tuple(asks))


def finish(job: PullJob, pull: PullRequest, state: PullState) -> None:
    """Posts the record's pending publication, if it has one."""
    publication = state.publication
    if not publication:
        return
    result = publication.result
    live, posts = None, []
    if publication.series and not job.is_shadow:
        posts = job.posts()
        live = _post(job, pull, state, publication.series, result, posts)
        for ask in publication.asks:
            if publication.is_new:
                job.react(ask.comment, "done")
            else:
                job.answer(ask.comment, replies.review_is_current(result, live.url), "done")
    job.set_status(result.head, render_check(result))
    retire(job, live, posts)
    state.asks = [ask for ask in state.asks if ask not in publication.asks]
    state.publication, state.checking = None, ""
    job.save(state)


def retire(job: PullJob, live: LiveReview | None, posts: list[Post]) -> None:
    """Shrinks each review that is no longer live to a line, and withdraws what is not on offer.

    A stale offer misleads, so this takes all the job's tries. Call it last.
    """
    for post in posts:
        own = live if live and post.name.partition("/")[0] == live.series else None
        if post.kind == "suggestion" and (not own or own.closure or not own.tests):
            line = replies.SUGGESTION_WITHDRAWN
        elif post.kind == "review" and not own:
            line = render_superseded(None)
        elif post.kind == "review" and own and own.closure:
            line = render_superseded(own.result, why=own.closure.verdict)
        else:
            continue
        with job.optional("shrinking a review", MAX_FAILURES):
            job.writer.edit(job.number, post.comment.id, marked(line, "retired", post.name))


def _post(
    job: PullJob,
    pull: PullRequest,
    state: PullState,
    series: str,
    result: RunResult,
    posts: list[Post],
) -> LiveReview:
    review = _render(job, pull, result)
    body = marked(review.body, "review", series)
    comment = None
    for post in posts:
        if (post.kind, post.name) == ("review", series) and not comment:
            with suppress(NotFoundError):
                if post.comment.body != body:
                    job.writer.edit(job.number, post.comment.id, body)
                comment = post.comment
    comment = comment or job.writer.post_review(pull, body)
    live = state.live = LiveReview(
        series=series,
        url=comment.url,
        posted_at=comment.created_at,
        result=result,
        shown=review.shown,
    )
    state.was_unverified = False
    job.store.usage.count_tests(job.repository.key, "offered", len(live.shown), series)
    job.save(state)
    if pull.head == result.head:
        _add_remarks(job, pull, live, posts)
    return live


def _add_remarks(job: PullJob, pull: PullRequest, live: LiveReview, posts: list[Post]) -> None:
    posted = {post.name for post in posts}
    for finding in inline_findings(live.result):
        name = _name(finding.path, finding.body)
        if name not in posted:
            with job.optional("an inline finding"):
                body = marked(finding.body, "finding", name)
                job.writer.post_inline(pull, finding.path, finding.line, body)
    proposal = live.result.proposal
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


def _is_news(result: RunResult, live: LiveReview | None) -> bool:
    if live and not result.proposal and result.outcome is not Outcome.FAILED:
        told = {warning.text for warning in live.result.warnings}
        untold = tuple(warning for warning in result.warnings if warning.text not in told)
        result = result.model_copy(update={"warnings": untold})
    return worth_posting(result)


def _render(job: PullJob, pull: PullRequest, result: RunResult) -> ReviewText:
    delivery = Delivery.PATCH if pull.is_fork else Delivery.PUSH
    return render_review(result, max_bytes=room(job), delivery=delivery)


def _digest(result: RunResult) -> str:
    return result.proposal.digest if result.proposal else ""


def _name(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]
