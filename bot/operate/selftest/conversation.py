"""Acting as a maintainer: open a change, wait for the review, approve it and check the result."""

import re
import secrets
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from bot.forges.errors import TransientError
from bot.forges.protocol import Forge
from bot.forges.registry import open_hosts
from bot.forges.selftest_project import Scratch
from bot.forges.values import Comment
from bot.jobs.context import marker
from bot.operate.examples import BASE_BRANCH, HEAD_BRANCH, build_example, load_example
from bot.operate.selftest.referee import Referee
from bot.pipeline.sandbox import open_sandbox
from bot.runs.record import RUN_ID
from bot.settings import Settings
from gates.errors import ExplainedError, UsageError
from gates.repo.git import GitError, git, git_text

Found = TypeVar("Found")

_LONGEST_PAUSE_SECONDS = 10
_LOOK_HERE = "Check that `testwright serve` is running, and the webhook's recent deliveries."


class ConversationError(ExplainedError):
    """The service did not do what it promises."""


class Conversation:
    def __init__(
        self, settings: Settings, scratch: Scratch, fork: str | None, prefix: str, deadline: float
    ) -> None:
        self._settings, self._scratch, self._fork = settings, scratch, fork
        self._prefix, self._deadline = prefix, deadline
        # One self-test may use a project twice: by itself, and from a fork.
        self._branch = f"{prefix}-{secrets.token_hex(2)}"
        self._source = scratch.remote(fork or scratch.path)
        self._example = load_example()
        self.run_id: str | None = None
        self.dollars: float | None = 0

    def hold(self) -> str:
        """What happened, if all went well. Raises ExplainedError if not."""
        bot, sandbox = self._open_as_bot(), open_sandbox(self._settings)
        with tempfile.TemporaryDirectory(prefix=f"{self._prefix}-") as name:
            repo = build_example(Path(name, "change"))
            number, head = self._open_change(repo)
            review, to_review = self._wait("review", lambda: self._review(bot, number))
            command = self._scratch.comment(number, "/approve-tests")
            mark = marker("reply", command.id)
            replies, to_reply = self._wait("reply", lambda: bot.own_comments(number, mark))
            if len(replies) > 1:
                raise ConversationError(f"One command got {len(replies)} replies.")
            patch = self._outcome(repo, head, replies[0])
            _require_shown(patch, review)
            self._require_sensitive(Referee(sandbox, Path(name, "referee")), patch)
        result = "a patch for the fork" if self._fork else "one commit"
        return (
            f"a review after {to_review:.0f} s, and {result} {to_reply:.0f} s after approval; "
            "its tests fail on the buggy source and pass on the fixed one"
        )

    def _open_as_bot(self) -> Forge:
        repository = self._scratch.repository()
        host = open_hosts(self._settings).get(repository.forge)
        if host is None:
            raise UsageError(
                f"The bot is not set up there. Run `testwright setup {repository.forge}`."
            )
        bot = host.open(repository)
        bot.open_pulls()  # fails now, and not after the wait, if the bot has no access
        return bot

    def _open_change(self, repo: Path) -> tuple[int, str]:
        project, base = self._scratch.remote(self._scratch.path), f"{self._branch}-base"
        if not project.branches(repo):
            # Ours would become the default branch, which cannot be deleted.
            raise UsageError(f"{self._scratch.path} is empty. Commit a README to it first.")
        # Check runs belong to a commit, so two self-tests must not share one.
        identity = {"GIT_COMMITTER_NAME": self._branch, "GIT_COMMITTER_EMAIL": "test@example.com"}
        git(repo, "commit", "-q", "--amend", "--no-edit", "--no-gpg-sign", env=identity)
        head = git_text(repo, "rev-parse", HEAD_BRANCH)
        project.swap(repo, base, "", BASE_BRANCH)
        self._source.swap(repo, self._branch, "", head)
        source, title = self._fork or self._scratch.path, f"[{self._prefix}] {self._example.title}"
        self.dollars = None  # unknown until a review states it
        return self._scratch.open_pull(source, self._branch, base, title), head

    def _review(self, bot: Forge, number: int) -> Comment | None:
        reviews = bot.own_comments(number, marker("review", "|").partition("|")[0])
        if not reviews:
            return None
        body = reviews[0].body
        self.run_id = next(iter(RUN_ID.findall(body)), None)
        self.dollars = next((float(cost) for cost in re.findall(r"\$(\d+\.\d+)", body)), None)
        if len(reviews) > 1:
            raise ConversationError(f"One change got {len(reviews)} reviews.")
        if "def test" not in body:
            raise ConversationError(f"The review offers no test: {_opening(body)}")
        return reviews[0]

    def _outcome(self, repo: Path, head: str, reply: Comment) -> bytes:
        """What the approval added, as a patch."""
        tip = self._source.fetch_branch(repo, self._branch, depth=3)
        if self._fork:
            project = self._scratch.remote(self._scratch.path)
            if tip != head or self._branch in project.branches(repo):
                raise ConversationError("Approving a fork's change wrote to a branch.")
            try:
                git(repo, "apply", "--cached", "--whitespace=nowarn", stdin=reply.body.encode())
            except GitError:
                problem = f"The reply holds no patch that applies: {_opening(reply.body)}"
                raise ConversationError(problem) from None
            tip = git_text(repo, "write-tree")
        elif tip in (head, None):
            raise ConversationError(f"Nothing was committed: {_opening(reply.body)}")
        elif git_text(repo, "log", "-1", "--format=%P", str(tip)) != head:
            raise ConversationError("The branch is not the reviewed head plus one commit.")
        return git(repo, "diff-tree", "-p", head, str(tip))

    def _require_sensitive(self, referee: Referee, patch: bytes) -> None:
        on_fixed = referee.results(self._example, patch, fixed=True)
        if not on_fixed or not all(on_fixed.values()):
            raise ConversationError("The tests that were added do not pass on the change.")
        if all(referee.results(self._example, patch, fixed=False).values()):
            raise ConversationError("No test that was added fails on the buggy source.")

    def _wait(self, what: str, look: Callable[[], Found | None]) -> tuple[Found, float]:
        began, pause = time.monotonic(), 0.2
        # A run's own limit, and the time for a sweep to find it, so one target cannot use up all.
        patience = self._settings.max_run_seconds + self._settings.sweep_seconds
        deadline = min(self._deadline, began + patience)
        while True:
            hint, pause = _LOOK_HERE, min(pause * 1.3, _LONGEST_PAUSE_SECONDS)
            try:
                if found := look():
                    return found, time.monotonic() - began
            except TransientError as error:
                hint, pause = str(error), error.retry_after or pause
            if (now := time.monotonic()) >= deadline:
                raise ConversationError(f"No {what} came within {now - began:.0f} s. {hint}")
            time.sleep(min(pause, deadline - now))


def _require_shown(patch: bytes, review: Comment) -> None:
    for line in patch.decode(errors="replace").splitlines():
        if line.startswith("-") and not line.startswith("--- "):
            raise ConversationError(f"An existing line was removed: {line[1:].strip()}")
        if line.startswith("+") and not line.startswith("+++ ") and line[1:] not in review.body:
            raise ConversationError(f"A line was added that the review did not show: {line[1:]}")


def _opening(body: str) -> str:
    return " ".join(body.partition("<")[0].split())[:300]
