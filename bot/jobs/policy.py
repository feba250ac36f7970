"""Whether a change is run without anyone asking."""

from bot.forges.values import PullRequest, User
from bot.jobs.context import PullJob
from bot.report import replies
from gates.errors import UsageError

# Their changes bring in code that nobody here has read, and seldom any code to test.
_DEPENDENCY_BOTS = ("dependabot", "renovate", "renovate-bot", "depfu", "pyup-bot", "snyk-bot")


def decision_inputs(pull: PullRequest) -> str:
    """All of a pull request that the decision depends on, for a sweep to compare."""
    return f"{pull.head} {pull.base_branch} {pull.is_open} {pull.is_draft} {sorted(pull.labels)}"


def anyone_may_have_pushed(job: PullJob, pull: PullRequest) -> bool:
    """If so, a writer's word covers only the head that they saw."""
    return not _is_trusted(job, pull, pusher=None)


def _is_trusted(job: PullJob, pull: PullRequest, pusher: User | None) -> bool:
    """Only writers can push to the repository's own branches, but a fork has its own members."""
    if pull.is_fork and not (pusher and job.forge.can_write(pusher)):
        return False
    return is_listed(job, pull, pull.author) or job.forge.can_write(pull.author)


def is_listed(job: PullJob, pull: PullRequest, user: User) -> bool:
    """In `trusted_authors`, which says nothing of forks."""
    try:
        return not pull.is_fork and job.config.trusts_author(user.login)
    except UsageError:
        return False


def reason_to_wait(job: PullJob, pull: PullRequest, pusher: User | None) -> str | None:
    author = pull.author
    if pull.is_draft:
        return replies.SKIPPED_DRAFT
    is_dependency_bot = author.login.casefold().removesuffix("[bot]") in _DEPENDENCY_BOTS
    if is_dependency_bot and not is_listed(job, pull, author):
        return replies.SKIPPED_DEPENDENCY_BOT
    if not _is_trusted(job, pull, pusher):
        return replies.SKIPPED_UNTRUSTED
    if job.mode == "on_demand":
        return replies.SKIPPED_ON_DEMAND
    if job.config.skips_label(pull.labels):
        return replies.SKIPPED_LABEL
    if job.config.skips_author(author.login):
        return replies.SKIPPED_AUTHOR
    return None
