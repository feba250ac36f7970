"""What every step of a run is given. No step changes it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bot.settings import Settings
from bot.settings.repository import RepoConfig
from bot.values.recorder import Recorder
from bot.values.request import Deadline, Request, Resources
from gates.sandbox.command import Command, Completed, Sandbox


@dataclass(frozen=True)
class Context:
    request: Request
    resources: Resources

    @property
    def recorder(self) -> Recorder:
        return self.resources.recorder

    @property
    def settings(self) -> Settings:
        return self.resources.settings

    @property
    def deadline(self) -> Deadline:
        return self.resources.deadline

    @cached_property
    def config(self) -> RepoConfig:
        """The repository's config, within the operator's limits."""
        return self.request.config.within(self.settings)

    @property
    def folder(self) -> Path:
        return self.settings.data_dir.resolve() / "work" / self.recorder.run_id

    @property
    def sandbox(self) -> Sandbox:
        return _CancellableSandbox(self.resources.sandbox, self.resources.checkpoint)

    def progress(self, text: str) -> None:
        self.resources.checkpoint()
        self.recorder.event("progress", text=text)


@dataclass(frozen=True)
class _CancellableSandbox:
    """A sandbox that first asks whether the run is still wanted."""

    sandbox: Sandbox
    checkpoint: Callable[[], None]

    @property
    def isolates(self) -> bool:
        return self.sandbox.isolates

    def run(self, command: Command) -> Completed:
        self.checkpoint()
        return self.sandbox.run(command)
