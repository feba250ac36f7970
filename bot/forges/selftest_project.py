"""A scratch project, worked on with a person's token, for the self-test's `live` tier."""

from abc import ABC, abstractmethod
from typing import ClassVar

from bot.forges.remote import Remote
from bot.forges.values import Comment, PullRequest, Repository
from bot.settings.forges import ForgeSettings


class Scratch(ABC):
    token_setting: ClassVar[str]

    def __init__(self, settings: ForgeSettings, token: str, path: str) -> None:
        self._settings, self._token, self.path = settings, token, path

    @abstractmethod
    def remote(self, path: str) -> Remote:
        """The project itself, or a fork of it."""

    @abstractmethod
    def repository(self) -> Repository: ...

    @abstractmethod
    def open_pull(self, source: str, branch: str, base: str, title: str) -> int:
        """From `branch` in the repository at the path `source`."""

    @abstractmethod
    def open_pulls(self) -> list[PullRequest]: ...

    @abstractmethod
    def comment(self, number: int, body: str) -> Comment: ...

    @abstractmethod
    def close(self, number: int) -> None: ...
