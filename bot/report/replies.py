"""What the bot answers to a command, and why it says it skipped a run."""

from collections.abc import Sequence

from bot.report.commit import apply_command
from bot.report.markdown import block, bullets, clip, code, paragraphs, plural, prose
from bot.report.outcomes import is_cut_short, title
from bot.report.since import these_are
from bot.values.proposal import Proposal
from bot.values.results import Outcome, RunResult
from bot.values.updates import UpdateProposal

_GENERATE = "Comment `/generate-tests`"
_NOTHING = "Nothing was committed"
_USAGE = {
    "approve": "`/approve-tests`, or `/approve-tests 1 3` for some of the tests",
    "updates": "`/approve-tests updates`",
    "answer": "`/intended 1` or `/bug 1`, with the number of a finding",
    "generate": "`/generate-tests`, with any guidance after it",
    "reject": "`/reject-tests`, with any reason after it",
}
_SPELLED = {"updates": "`/approve-tests updates`", "answer": "`/intended` or `/bug`"}

CLOSED = "This change is closed, so nothing was done. Reopen it and comment again."
NO_PROPOSAL = f"No tests are on offer here, so nothing was done. {_GENERATE} to ask for some."
NO_UPDATES = "No update of an existing test is on offer here, so nothing was done."
ONLY_UPDATES = (
    "No new tests are on offer here, so nothing was done. "
    "Comment `/approve-tests updates` to commit the updates of existing tests."
)
NO_FINDINGS = (
    "Testwright knows of no finding here that awaits an answer, so nothing was done. "
    f"{_GENERATE} to review the change again."
)
NOT_READY = "No tests are on offer yet, so nothing was done. Comment again below the review."
UNVERIFIED = (
    "The stored tests failed their signature check, so nothing was done. "
    f"This is expected after the bot's key has changed. {_GENERATE} to propose them again."
)
EXPIRED = (
    "That offer has expired: Testwright no longer has its tests, so nothing was done. "
    f"{_GENERATE} to propose them again."
)
REWRITTEN = f"The approved tests are already on the branch. {_GENERATE} for more."
OLDER_THAN_REVIEW = (
    "This command is older than the current review, so it was not about those tests and "
    "nothing was done. Read the new review, then comment again."
)
MOVED_SINCE_ASKED = (
    "Nothing was run: this change comes from someone without write access, and its head may have "
    f"moved since you asked. Look at the latest commit, then {_GENERATE.lower()} again."
)
MOVED_AND_UNTRUSTED = (
    f"{_NOTHING}: the head has moved since the review, and proving the tests again would run code "
    f"that no writer has asked for. Look at the latest commit, then {_GENERATE.lower()}."
)
IN_A_FORK = f"{_NOTHING}: the branch is in a fork, where Testwright does not push."
PROTECTED = f"{_NOTHING}: the branch is protected, and Testwright does not push to such branches."

SKIPPED_DRAFT = "Waiting until the draft is ready"
SKIPPED_LABEL = "Skipped for its label"
SKIPPED_AUTHOR = "Skipped for its author"
SKIPPED_DEPENDENCY_BOT = "Skipped: opened by a dependency bot"
SKIPPED_ON_DEMAND = "This repository runs on demand"
SKIPPED_UNTRUSTED = "Waiting for someone with write access"
SKIPPED_BOT = "Skipped: only bots have pushed since the last run"
SKIPPED_NEXT_STEP = "Someone with write access can comment `/generate-tests` to run it now."
STOPPED = "Stopped: the change has moved on or is closed"
UNPUBLISHED = "The review could not be posted"
SUPERSEDED = "An earlier review. Superseded by a newer run."
SUGGESTION_WITHDRAWN = "This suggestion belonged to an earlier review."


def hint(name: str, mistake: str) -> str:
    if (name, mistake) == ("answer", "numbers"):
        return f"Nothing was done. Comment {_USAGE[name]} and nothing else on that line."
    return {
        "spelling": f"Nothing was done. Did you mean {_USAGE[name]}? Put it on a line of its own.",
        "numbers": (
            f"{_NOTHING}: only test numbers or `updates` may follow the command. "
            f"Comment {_USAGE['approve']}."
        ),
        "several": "Nothing was done: that comment holds several commands. Send one at a time.",
    }[mistake]


def needs_write_access(name: str) -> str:
    return (
        f"Nothing was done: {_spelled(name)} needs write access to this repository. "
        "Ask a maintainer to send it."
    )


def access_unknown(cause: str) -> str:
    return (
        "Your write access could not be checked, so nothing was done. "
        f"Comment again in a few minutes.\n\n{_quoted(cause)}"
    )


def unknown_numbers(unknown: Sequence[int], shown: Sequence[int]) -> str:
    return (
        f"{_NOTHING}: the review has no test {_listed(unknown)}. "
        f"Choose from {_listed(shown)}, or comment `/approve-tests` for all."
    )


def unknown_findings(unknown: Sequence[int], known: Sequence[int]) -> str:
    return (
        f"Nothing was done: the review has no open finding {_listed(unknown)}. "
        f"Choose from {_listed(known)}."
    )


def answered(intended: Sequence[int], bugs: Sequence[int], *, will_run: bool) -> str:
    run = "A new run" if will_run else "The next run"
    said = []
    if intended:
        said.append(
            f"{these_are('Finding', intended)} intended, and will not be asked about again. "
            f"{run} offers a test that pins the new behaviour, if one can be proven."
        )
    if bugs:
        said.append(
            f"{these_are('Finding', bugs)} confirmed. A bug's reproduction is kept, "
            "and offered as a test once a push makes it pass."
        )
    return paragraphs(*said)


def remark_ended(number: int, fate: str) -> str:
    """In place of a finding's inline remark."""
    return f"Finding {number} is {fate}."


def committed(
    tests: int, commit: str, *, proven_on: str, is_dropped: bool, are_updates: bool
) -> str:
    again = (
        f" The head had moved, so proof was repeated on {_short(proven_on)}." if proven_on else ""
    )
    since = " A force-push has since taken that commit off the branch." if is_dropped else ""
    what = plural(tests, "update" if are_updates else "test")
    return f"Committed {what} as {commit}.{again}{since}"


def already_committed(commits: Sequence[str]) -> str:
    listed = ", ".join(commits)
    return f"The approved tests are already committed, as {listed}. {_GENERATE} for more."


def already_updated(commit: str | None) -> str:
    """With no commit, the branch has them in a rewritten one."""
    return f"The updates are already {f'committed, as {commit}' if commit else 'on the branch'}."


def already_rejected(numbers: Sequence[int]) -> str:
    """With no numbers, of all the tests."""
    which = f" ({_listed(numbers)})" if numbers else ""
    return f"These tests{which} were rejected, so nothing was done. {_GENERATE} for others."


def dropped(tests: int, commit: str, review_url: str | None, *, are_updates: bool) -> str:
    """`review_url` is that of the review which offers them again, if one does."""
    them = "it" if tests == 1 else "them"
    if are_updates:
        them = "the update" if tests == 1 else "the updates"
    step = (
        f"The next run offers {them} again if proof still holds. {_GENERATE} to start one."
        if review_url is None
        else f"{_review(review_url)} offers {them} again."
    )
    did = f"made {plural(tests, 'update')}" if are_updates else f"added {plural(tests, 'test')}"
    return f"The branch no longer has {_short(commit)}, which {did}. {step}"


def rejected(tests: int) -> str:
    return (
        f"Rejected {plural(tests, 'test')}, which will not be offered here again. "
        f"{_GENERATE} with some guidance to ask for others."
    )


def no_longer_holds(result: RunResult, *, are_updates: bool) -> str:
    what = "updates" if are_updates else "tests"
    lost = [
        f"{code(clip(test.name, 200))}: {prose(clip(test.reason, 300))}"
        for test in result.tests
        if not test.accepted
    ]
    if is_cut_short(result):
        return paragraphs(
            f"{_NOTHING}: the {what} could not be proven on {_short(result.head)}.",
            _quoted(result.reason),
            f"They are still on offer, so approve them again later. Run {code(result.run_id)}.",
        )
    return paragraphs(
        f"{_NOTHING}: the {what} do not all hold on {_short(result.head)}.",
        bullets(lost[:20]) or _quoted(result.reason),
        f"{_GENERATE} for {what} that fit this head. Run {code(result.run_id)}.",
    )


def moved_during_push(name: str, cause: str) -> str:
    return (
        f"{_NOTHING}: the branch moved just before the push, and is as its author left it. "
        f"Comment {_spelled(name)} again to prove the tests on the new head.\n\n{_quoted(cause)}"
    )


def push_refused(cause: str) -> str:
    return (
        f"{_NOTHING}: the push was refused.\n\n{_quoted(cause)}\n\nIf a rule about commit messages "
        "refused it, set `commit_message` or `commit_trailers` in `.testwright.toml`, "
        f"then {_GENERATE.lower()}."
    )


def review_is_current(result: RunResult, url: str) -> str:
    if result.outcome is Outcome.FAILED:
        return run_did_not_finish(result, url, has_offer=False)
    found = prose(title(result)).rstrip(".")
    return f"Ran again on {_short(result.head)}: {found}. {_review(url)} is up to date."


def run_did_not_finish(result: RunResult, url: str, *, has_offer: bool) -> str:
    offer = ", and its tests are still on offer" if has_offer else ""
    return f"The run on {_short(result.head)} did not finish. {_review(url)} says why{offer}."


def could_not_finish(name: str, cause: str) -> str:
    return (
        f"{_spelled(name)} could not be finished.\n\n{_quoted(cause)}\n\n"
        "It is safe to send it again. If this repeats, tell whoever runs Testwright here."
    )


def unpublished(cause: str, run_id: str) -> str:
    return (
        f"{_quoted(cause)}\n\n{_GENERATE} to try again. "
        f"The operator can read the result with {code(f'testwright explain {run_id}')}."
    )


def with_patch(opening: str, proposal: Proposal | UpdateProposal, max_bytes: int) -> str:
    are_new = isinstance(proposal, Proposal)
    verb = "add" if are_new else "update"
    step = f"To {verb} the tests yourself, run this in a checkout of {_short(proposal.head)}:"
    whole = f"{opening}\n\n{step}\n\n{apply_command(proposal)}"
    if len(whole.encode()) <= max_bytes:
        return whole
    step = "Ask for a part, as in `/approve-tests 1`." if are_new else "`testwright run` writes it."
    return f"{opening}\n\nThe patch is too long to post. {step}"


def _spelled(name: str) -> str:
    return _SPELLED.get(name, f"`/{name}-tests`")


def _review(url: str) -> str:
    return f"[The review]({url})" if url else "The review above"


def _quoted(cause: str) -> str:
    return block(clip(cause, 2000))


def _short(commit: str) -> str:
    return code(commit[:7])


def _listed(numbers: Sequence[int]) -> str:
    return clip(", ".join(map(str, numbers)), 200)
