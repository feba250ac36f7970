"""The quick part of every command: the reaction, who may send it, and where it goes next."""

import time

from bot.forges.errors import ForgeError, TransientError
from bot.forges.values import PullRequest
from bot.jobs import findings, publishing
from bot.jobs.closing import RefusalError, announce, closed_by, decide, settled, tests_meant
from bot.jobs.committed import named_in
from bot.jobs.context import PullJob, log
from bot.jobs.policy import anyone_may_have_pushed
from bot.jobs.review import is_reviewed
from bot.queue.tasks import AnswerTask, ApproveTask, CommandTask, ReviewTask
from bot.report import replies
from bot.store.pulls import Ask, Decision, PullState
from bot.values.results import Answer, RunWarning

_ACCESS_TRIES = 3
_CLOCK_SLACK_SECONDS = 2
_FRESH_SECONDS = 60
_REMEMBERED = {"taken": 50, "objections": 5, "declined": 500}
# What the commands of people without write access can cost a repository in an hour.
_HOUR = 3600
_LOOKUPS_FOR_A_STRANGER = 10
_REPLIES_TO_A_STRANGER = 3
_REPLIES_TO_ALL_STRANGERS = 10


def answer(job: PullJob, task: AnswerTask) -> None:
    command = task.command
    if not _is_from_a_writer(job, task):
        return
    job.react(task.comment, "seen")
    if command.mistake:
        raise RefusalError(replies.hint(command.name, command.mistake))
    if command.name in ("approve", "updates"):
        job.services.intake.submit(ApproveTask(**task.model_dump(exclude={"kind"})))
    elif command.name == "generate":
        _generate(job, task)
    elif command.name == "answer":
        _answer_findings(job, task)
    else:
        _reject(job, task)


def _is_from_a_writer(job: PullJob, task: AnswerTask) -> bool:
    """Anyone can comment, so others are refused aloud a few times and then ignored."""
    command, seen, repository = task.command, job.store.last_seen, job.repository.key
    person = f"{repository}:{task.author.id}"

    def admit(name: str, most: int) -> bool:
        return seen.admit(name, task.comment, most=most, seconds=_HOUR)

    if seen.admitted(f"lookups:{person}") >= _LOOKUPS_FOR_A_STRANGER:
        log.info("command_ignored", author=task.author.login)
        return False
    if task.author.id == job.forge.identity().id:
        return False
    try:
        if _can_write(job, task):
            return True
        admit(f"lookups:{person}", _LOOKUPS_FOR_A_STRANGER)
        text = replies.needs_write_access(command.name)
    except RefusalError as unknown:
        text = str(unknown)
    if admit(f"replies:{person}", _REPLIES_TO_A_STRANGER) and admit(
        f"replies:{repository}", _REPLIES_TO_ALL_STRANGERS
    ):
        raise RefusalError(replies.hint(command.name, command.mistake) if command.mistake else text)
    log.info("command_ignored", author=task.author.login)
    return False


def require_writer(job: PullJob, task: CommandTask) -> None:
    if not _can_write(job, task):
        raise RefusalError(replies.needs_write_access(task.command.name))


def _can_write(job: PullJob, task: CommandTask) -> bool:
    try:
        return job.forge.can_write(task.author)
    except ForgeError as error:
        if isinstance(error, TransientError) and (
            error.retry_after or job.job_try.entry.failures + 1 < _ACCESS_TRIES
        ):
            raise
        raise RefusalError(replies.access_unknown(job.for_author(error))) from None


def _generate(job: PullJob, task: AnswerTask) -> None:
    pull = job.forge.pull(job.number)
    if not pull.is_open:
        raise RefusalError(replies.CLOSED)
    if anyone_may_have_pushed(job, pull) and not _head_came_first(job, task, pull):
        raise RefusalError(replies.MOVED_SINCE_ASKED)
    with job.editing() as state:
        if task.comment not in state.taken:
            state.taken = [*state.taken, task.comment][-_REMEMBERED["taken"] :]
            state.asks.append(Ask(comment=task.comment, guidance=task.command.text, head=pull.head))
    job.job_try.fence()
    wanted = ReviewTask(repository=task.repository, number=task.number)
    job.services.intake.submit(wanted, by_person=True)


def _head_came_first(job: PullJob, task: AnswerTask, pull: PullRequest) -> bool:
    """A comment names no commit, so a late one must not allow code that its writer never saw."""
    seen = job.store.last_seen.head(job.key)
    if seen and seen[0] == pull.head:
        return seen[1] <= min(task.received_at, task.written_at + _CLOCK_SLACK_SECONDS)
    job.store.last_seen.note_head(job.key, pull.head)
    return seen is None and time.time() - task.written_at < _FRESH_SECONDS


def _reject(job: PullJob, task: AnswerTask) -> None:
    with settled(job) as (pull, state):
        closure = closed_by(state, task.comment)
        if not closure:
            _, tests = tests_meant(job, task, pull, state)
            declined = [*state.declined, *(test.fingerprint for test in tests)]
            objections = [*state.objections, *filter(None, [task.command.text])]
            state.declined = declined[-_REMEMBERED["declined"] :]
            state.objections = objections[-_REMEMBERED["objections"] :]
            closure = Decision(verdict="rejected", comment=task.comment, tests=len(tests))
            decide(job, state, closure, [test.number for test in tests])
        announce(job, pull, state, closure)


def _answer_findings(job: PullJob, task: AnswerTask) -> None:
    intended, bugs = task.command.intended, task.command.bugs
    with settled(job) as (pull, state):
        if not pull.is_open:
            raise RefusalError(replies.CLOSED)
        known = findings.answerable(state)
        if not known:
            raise RefusalError(replies.NO_FINDINGS)
        if unknown := sorted({*intended, *bugs} - known.keys()):
            raise RefusalError(replies.unknown_findings(unknown, sorted(known)))
        for number in intended:
            findings.note_answer(job, state, Answer(verdict="intended", finding=known[number]))
        for number in bugs:
            if number in findings.intended_numbers(state):
                _forget_pin(state, known[number])
            findings.note_answer(job, state, Answer(verdict="bug", finding=known[number]))
        job.save(state)
        wanted = ReviewTask(repository=task.repository, number=task.number)
        job.services.intake.submit(wanted, by_person=True)
        text = replies.answered(intended, bugs, will_run=is_reviewed(pull, state))
        job.answer(task.comment, text, "done")
        publishing.refresh(job, pull, state)


def _forget_pin(state: PullState, finding: RunWarning) -> None:
    """It was offered for an answer that has now been taken back."""
    source = finding.pin.source.encode() if finding.pin else b""
    pins = named_in(state.earlier.tests, lambda _: source)
    left = tuple(test for test in state.earlier.tests if test not in pins)
    state.earlier = state.earlier.model_copy(update={"tests": left})
