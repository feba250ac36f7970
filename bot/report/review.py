"""The review: findings first, then the tests with their evidence, then detail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from bot.report.commit import Delivery, apply_command, render_alone, render_commit
from bot.report.display import Display
from bot.report.findings import findings_of, render_findings
from bot.report.markdown import code, paragraphs, plural
from bot.report.outcomes import explain_outcome, heading, render_partial, title
from bot.report.since import Since, decisions, render_intended, render_setback
from bot.report.tests_table import render_details, render_footer, render_table, what_they_show
from bot.report.updates import render_updates, updates_fit, updates_of
from bot.values.proposal import OfferedTest, Proposal
from bot.values.results import Outcome, RunResult


@dataclass(frozen=True)
class ReviewText:
    body: str
    shown: tuple[int, ...]  # the numbers of the tests that it shows: no other may be approved
    shows_updates: bool = False


def worth_posting(result: RunResult) -> bool:
    """Without being asked."""
    has_more = bool(findings_of(result) or updates_of(result))
    return has_more or result.outcome in (Outcome.PROPOSED, Outcome.FAILED)


def render_review(
    result: RunResult,
    *,
    max_bytes: int = 60_000,
    delivery: Delivery = Delivery.PUSH,
    since: Since | None = None,
) -> ReviewText:
    has_updates = updates_fit(result, max_bytes)
    draft = ReviewDraft(result, delivery, since=since or Since(), has_updates=has_updates)
    for review in _ever_shorter(draft, max_bytes):
        if len(review.body.encode()) <= max_bytes:
            return review
    least = f"The review of run {result.run_id} is too long to post. `testwright explain` shows it."
    return ReviewText(least.encode()[:max_bytes].decode(errors="ignore"), ())


@dataclass(frozen=True)
class ReviewDraft:
    result: RunResult
    delivery: Delivery
    display: Display = field(default_factory=Display)
    since: Since = field(default_factory=Since)
    applied: bool = False
    example: bool = False  # the bundled change, to which nobody would apply anything
    has_details: bool = True
    has_command: bool = True
    has_updates: bool = True
    only: tuple[OfferedTest, ...] | None = None  # when the whole commit does not fit

    def render(self) -> ReviewText:
        result, display = self.result, self.display
        proposal = result.proposal if result.outcome is Outcome.PROPOSED else None
        tests = self.only if self.only is not None else proposal.tests if proposal else ()
        since, is_local = self.since, self.delivery is Delivery.LOCAL
        will_retry = since.will_retry and not since.setback
        if proposal:
            opening = self._offer(proposal, tests)
        else:
            opening = explain_outcome(result, display, is_local=is_local, will_retry=will_retry)
        body = paragraphs(
            heading(title(result), result),
            opening,
            render_setback(result, since),
            render_partial(result, display, will_retry=will_retry),
            render_findings(result, display, since.numbers, can_answer=not is_local),
            render_intended(since),
            render_table(tests, display),
            self._commit(proposal) if proposal else "",
            render_updates(result, self.delivery, is_done=since.is_updated, fits=self.has_updates),
            render_details(result, display) if self.has_details else self._left_out(),
            render_footer(result, display),
            "Try it on your own checkout: `testwright run PATH`" if self.example else "",
        )
        shown = tuple(test.number for test in tests)
        return ReviewText(f"{body}\n", shown, self.has_updates and bool(updates_of(result)))

    def _offer(self, proposal: Proposal, tests: Sequence[OfferedTest]) -> str:
        if not tests:
            return (
                "The tests are too long to show here, so none is offered. "
                "`testwright run` in a checkout writes them to a patch."
            )
        if decided := decisions(self.since):
            return f"{decided} Comment `/approve-tests` for the rest."
        if self.only is not None:
            numbers = " ".join(str(test.number) for test in tests)
            effect = "commit" if self.delivery is Delivery.PUSH else "get a patch with"
            return (
                f"There is room to show {plural(len(tests), 'test')}, and no other is offered. "
                f"Comment `/approve-tests {numbers}` to {effect} what is shown."
            )
        return f"{what_they_show(self.result, tests)} {self._next_step(proposal)}".strip()

    def _next_step(self, proposal: Proposal) -> str:
        them = "it" if len(proposal.tests) == 1 else "them"
        if self.example:
            return ""
        if self.delivery is Delivery.LOCAL:
            paths = ", ".join(code(file.path) for file in proposal.files)
            return (
                f"Added to {paths}." if self.applied else f"Run again with `--apply` to add {them}."
            )
        if self.delivery is Delivery.PATCH:
            how = "Run the command below" if self.has_command else "Comment `/approve-tests`"
            effect = f"to add {them}" if self.has_command else "to get a patch"
            return f"The bot cannot push to this branch. {how} {effect}."
        some = ", or `/approve-tests 1` for some" if len(proposal.tests) > 2 else ""
        return f"Comment `/approve-tests` to commit {them}{some}."

    def _commit(self, proposal: Proposal) -> str:
        if self.only is not None:
            return paragraphs(*map(render_alone, self.only))
        commit = render_commit(proposal, self.display)
        if self.delivery is not Delivery.PATCH or not self.has_command:
            return commit
        where = f"In a checkout of {code(proposal.head[:7])}, from its top folder:"
        command = paragraphs(where, apply_command(proposal))
        return paragraphs(commit, self.display.fold("The command that applies it", command))

    def _left_out(self) -> str:
        explain = code(f"testwright explain {self.result.run_id}")
        return f"Detail was left out for lack of room. {explain} has all of it."


def _ever_shorter(draft: ReviewDraft, max_bytes: int) -> Iterator[ReviewText]:
    yield draft.render()
    draft = replace(draft, display=Display(items=10, characters=1000))
    yield draft.render()
    draft = replace(draft, has_details=False)
    yield draft.render()
    draft = replace(draft, has_command=False, display=Display(items=3, characters=300))
    yield draft.render()
    fitting: tuple[OfferedTest, ...] = ()
    for test in draft.result.proposal.tests if draft.result.proposal else ():
        if len(replace(draft, only=(*fitting, test)).render().body.encode()) <= max_bytes:
            fitting = (*fitting, test)
    yield replace(draft, only=fitting).render()
    yield replace(draft, only=(), display=Display(items=1, characters=80)).render()
