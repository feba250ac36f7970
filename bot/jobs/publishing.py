"""Keeping one live review on the forge. Each function may be repeated after a crash.

All are called with the pull request's record locked.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.forges.errors import NotFoundError
from bot.forges.values import CommitStatus, PullRequest
from bot.jobs.context import MARKER_BYTES, MAX_FAILURES, Post, PullJob, marked, marker
from bot.jobs.findings import intended_numbers
from bot.jobs.remarks import add_remarks, ending_of
from bot.report import replies
from bot.report.commit import Delivery
from bot.report.findings import findings_of
from bot.report.outcomes import is_cut_short
from bot.report.review import ReviewText, render_review, worth_posting
from bot.report.since import Since, render_decided, without_offer
from bot.report.status import render_check, render_own_commit
from bot.report.updates import updates_of, without_mended
from bot.store.pulls import Ask, LiveReview, Publication, PullState
from bot.values.results import Outcome, RunResult
from bot.values.updates import TestUpdate
from gates.judge.verdicts import Gate

_LONGEST_REVIEW = 60_000


def room(job: PullJob) -> int:
    return min(job.forge.max_body_bytes, _LONGEST_REVIEW) - MARKER_BYTES


def plan(
    job: PullJob, pull: PullRequest, state: PullState, result: RunResult, asks: list[Ask]
) -> Publication:
    """A new post notifies people, so there is one only when the offer is new or someone asked."""
    live, has_offer = state.live, result.proposal or result.update_proposal
    can_commit = not has_offer or job.is_shadow or not job.forge.commit_refusal(pull)
    planned = Publication(
        result=result, series=None, is_new=False, asks=tuple(asks), can_commit=can_commit
    )
    is_wanted = bool(asks) or _is_news(result, live)
    if live and _is_standing(live):
        if _is_setback(result, live):
            return planned.model_copy(update={"series": live.series, "is_setback": True})
        shown = _render(job, pull, result, can_commit, _unchanged(state)).shown
        same_tests = (_offer(live.result), live.shown) == (_offer(result), shown)
        is_untouched = not (live.approved or live.rejected or live.updated)
        if (same_tests and is_untouched) or not is_wanted:
            return planned.model_copy(update={"series": live.series})
    if is_wanted:
        return planned.model_copy(update={"series": result.run_id, "is_new": True})
    return planned


def finish(job: PullJob, pull: PullRequest, state: PullState) -> None:
    """Posts the record's pending publication, if it has one."""
    publication = state.publication
    if not publication:
        return
    result, posts = publication.result, []
    if publication.series and not job.is_shadow:
        posts = job.posts()
        live = _post(job, pull, state, publication, publication.series, posts)
        for ask in publication.asks:
            if publication.is_new:
                job.react(ask.comment, "done")
            elif publication.is_setback:
                text = replies.run_did_not_finish(result, live.url, has_offer=bool(live.on_offer))
                job.answer(ask.comment, text, "refused")
            else:
                job.answer(ask.comment, replies.review_is_current(result, live.url), "done")
    check = render_check(result, will_retry=bool(state.retry), numbers=state.finding_numbers)
    job.set_status(result.head, check)
    refresh(job, pull, state, [post for post in posts if post.name != publication.series])
    state.asks = [ask for ask in state.asks if ask not in publication.asks]
    state.publication, state.checking = None, ""
    job.save(state)


def refresh(
    job: PullJob, pull: PullRequest, state: PullState, posts: list[Post] | None = None
) -> None:
    """Brings the live review in line with the record, and shrinks what is no longer live.

    A stale offer misleads, so this takes all the job's tries. Call it last.
    """
    if job.is_shadow:
        return
    live = state.live
    for post in job.posts() if posts is None else posts:
        own = live if live and post.name.partition("/")[0] == live.series else None
        if post.kind == "suggestion" and not (own and own.tests and own.on_offer == own.tests):
            body = marked(replies.SUGGESTION_WITHDRAWN, "retired", post.name)
        elif own and post.name == own.series:
            body = _body(job, pull, own, state)
        elif post.kind in ("review", "expired"):
            body = marked(replies.SUPERSEDED, "retired", post.name)
        elif ending := ending_of(post, state):
            body = marked(ending, "retired", post.name)
        else:
            continue
        if body != post.comment.body:
            with job.optional("updating a review", MAX_FAILURES), suppress(NotFoundError):
                job.writer.edit(job.number, post.comment.id, body)


def own_commit_status(state: PullState) -> CommitStatus:
    live = state.live
    if not live:
        return render_own_commit(None, Since())
    return render_own_commit(_as_it_stands(live), _since(live, state))


def mark_expired(job: PullJob) -> bool:
    """For a record with no review. True if a review on the forge offers, or offered, tests."""
    if job.is_shadow:
        return False
    has_expired = False
    for post in job.posts():
        text = post.comment.body.rpartition(marker(post.kind, post.name))[0]
        if post.kind == "review" and (body := without_offer(text)):
            has_expired = True
            with job.optional("marking an expired offer", MAX_FAILURES):
                job.writer.edit(job.number, post.comment.id, marked(body, "expired", post.name))
        has_expired |= post.kind == "expired"
    return has_expired


def _post(
    job: PullJob,
    pull: PullRequest,
    state: PullState,
    publication: Publication,
    series: str,
    posts: list[Post],
) -> LiveReview:
    result, can_commit = publication.result, publication.can_commit
    if publication.is_setback and state.live:
        draft = state.live.model_copy(update={"setback": result})
    else:
        text = _render(job, pull, result, can_commit, _unchanged(state))
        draft = LiveReview(
            series=series,
            url="",
            posted_at=pull.updated_at,
            result=result,
            shown=text.shown,
            shows_updates=text.shows_updates,
            can_commit=can_commit,
        )
    body, comment = _body(job, pull, draft, state), None
    for post in posts:
        if (post.kind, post.name) == ("review", series) and not comment:
            with suppress(NotFoundError):
                if post.comment.body != body:
                    job.writer.edit(job.number, post.comment.id, body)
                comment = post.comment
    comment = comment or job.writer.post_review(pull, body)
    live = draft.model_copy(update={"url": comment.url, "posted_at": comment.created_at})
    state.live, state.was_unverified = live, False
    job.store.usage.count_tests(job.repository.key, "offered", len(live.shown), series)
    job.save(state)
    if pull.head == result.head and not publication.is_setback:
        add_remarks(job, pull, state, live, posts)
    return live


def _is_news(result: RunResult, live: LiveReview | None) -> bool:
    if live and not result.proposal and result.outcome is not Outcome.FAILED:
        told = {warning.text for warning in live.result.warnings}
        untold = tuple(warning for warning in result.warnings if warning.text not in told)
        result = result.model_copy(update={"warnings": untold})
    return worth_posting(result)


def _is_standing(live: LiveReview) -> bool:
    """Whether its post is more than a line."""
    has_more = findings_of(_as_it_stands(live)) or live.updates_on_offer or live.setback
    return not live.is_decided or bool(has_more)


def _as_it_stands(live: LiveReview) -> RunResult:
    return without_mended(live.result) if live.updated else live.result


def _is_setback(result: RunResult, live: LiveReview) -> bool:
    """Whether the run stopped short of showing that the live review no longer holds."""
    if result.proposal or not is_cut_short(result):
        return False
    if live.on_offer:
        return not {test.name for test in live.on_offer} <= disproven(result)
    if updates_of(result):
        return False
    has_findings = bool(findings_of(live.result)) and live.result.outcome is not Outcome.FAILED
    return has_findings or bool(live.updates_on_offer)


def disproven(result: RunResult) -> set[str]:
    """The names of the tests that a gate turned down."""
    return {test.name for test in result.tests if test.gate not in (None, Gate.COULD_NOT_RUN)}


def _unchanged(state: PullState) -> Since:
    """For a review that nothing has happened to yet."""
    return Since(numbers=state.finding_numbers, intended=intended_numbers(state))


def _since(live: LiveReview, state: PullState) -> Since:
    return replace(
        _unchanged(state),
        approved=tuple(sorted(live.approved)),
        rejected=live.rejected,
        setback=live.setback,
        will_retry=bool(state.retry),
        is_updated=bool(live.updated),
    )


def _body(job: PullJob, pull: PullRequest, live: LiveReview, state: PullState) -> str:
    result, since = _as_it_stands(live), _since(live, state)
    if live.is_decided:
        delivery = _delivery(pull, live.can_commit)
        text = render_decided(result, since, max_bytes=room(job), delivery=delivery)
    else:
        text = _render(job, pull, result, live.can_commit, since).body
    return marked(text, "review" if _is_standing(live) else "retired", live.series)


def _render(
    job: PullJob, pull: PullRequest, result: RunResult, can_commit: bool, since: Since
) -> ReviewText:
    delivery = _delivery(pull, can_commit)
    return render_review(result, max_bytes=room(job), delivery=delivery, since=since)


def _delivery(pull: PullRequest, can_commit: bool) -> Delivery:
    return Delivery.PUSH if can_commit and not pull.is_fork else Delivery.PATCH


def _offer(result: RunResult) -> object:
    """What an approval covers. It is the same when only the head has moved."""
    return result.proposal.digest if result.proposal else "", edits_of(updates_of(result))


def edits_of(updates: Sequence[TestUpdate]) -> set[tuple[str, ...]]:
    return {(update.file, update.name, update.before, update.after) for update in updates}
