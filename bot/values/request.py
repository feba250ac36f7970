"""What the pipeline is asked, and what it is given to work with."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from bot.settings import Settings
from bot.settings.repository import RepoConfig
from bot.values.proposal import OfferedTest
from bot.values.recorder import Recorder
from bot.values.results import Answer, RunResult
from gates.deadline import Deadline
from gates.sandbox.command import Sandbox
from gates.values import Frozen


class Request(Frozen):
    repo: Path  # a git repository, bare or not, that holds the commits below
    base: str  # the target branch; the merge base is found from it
    head: str | None = None  # None for the working tree, uncommitted work included
    trusted: str | None = None  # the default branch; None for the merge base
    repository: str  # names the repository in cache keys
    scope: str = "local"  # names the pull request in cache keys
    title: str = ""
    description: str = ""
    guidance: str = ""  # the text after /generate-tests
    config: RepoConfig = RepoConfig()
    generator: str = "auto"
    use_environment: Path | None = None
    earlier: tuple[OfferedTest, ...] = ()  # gated again before anything is generated
    earlier_change: str = ""  # the `change_digest` of the run that offered them
    earlier_result: RunResult | None = None  # its findings stand while the edits are the same
    declined: frozenset[str] = frozenset()  # fingerprints of tests not to offer again
    answers: tuple[Answer, ...] = ()  # to this pull request's earlier findings
    is_asked_for: bool = False  # by a person, who wants a new reply and not a stored one


class Replies(Protocol):
    """Whole model replies by the hash of their request, so that none is paid for twice."""

    def get(self, key: str) -> str | None: ...

    def put(self, key: str, reply: str) -> None: ...


PULL_REQUEST_CAP = "the cap per pull request"  # the one shared cap that does not lift by itself


class Allowance(Protocol):
    """Caps on spending beyond the run's own. Safe to call from threads."""

    def reserve(self, dollars: float) -> str | None:
        """Set money aside for a call. Returns None, or the name of the cap that forbids it."""

    def settle(self, reserved: float, spent: float) -> None: ...


class Cancelled(BaseException):
    """The run is no longer wanted. Not an Exception, so that no step mistakes it for a crash."""


@dataclass(frozen=True)
class Resources:
    settings: Settings
    sandbox: Sandbox
    recorder: Recorder
    replies: Replies | None = None
    allowance: Allowance | None = None
    # Called between steps, sandbox commands and model calls. Raises Cancelled to stop the run.
    checkpoint: Callable[[], None] = field(default=lambda: None)
    deadline: Deadline = field(default_factory=Deadline)
    keep_state: bool = False
    is_for_authors: bool = False  # the result gets posted, so operators' advice goes to the log
