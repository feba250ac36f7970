"""A Python repository's test environment, once it is built."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gates.ci.choosing import TestJob
from gates.contract.language import Project
from gates.languages.python.project.own_command import OwnCommand
from gates.languages.servers.running import Servers
from gates.sandbox.command import Command, Completed
from gates.values import Overlay


@dataclass(frozen=True)
class Interpreter:
    executable: Path  # outside any virtual environment
    prefix: Path
    version: str
    sites: tuple[Path, ...]  # of the environment through which it was found

    @property
    def minor(self) -> str:
        return self.version.rpartition(".")[0]

    @property
    def key(self) -> list[str]:
        return [str(self.executable), self.version]


@dataclass(frozen=True)
class Environment:
    project: Project
    python: Path  # imports pytest, the dependencies, and the project from the command's own tree
    # Holds coverage and time-machine for this Python. Not on its path: the probe borrows it.
    instruments: Path
    package: str  # the folder in the tree where the tests are run
    source_roots: tuple[str, ...]  # folders in the tree from which the project is imported
    read_only: tuple[Path, ...]
    env: Mapping[str, str]
    versions: Mapping[str, str]  # at least "python" and "pytest"
    interpreter: Interpreter
    installed: Mapping[str, str]  # every package's version, by its normalised name
    pytest_args: tuple[str, ...] = ()  # what the project passes outside pytest's own config
    notices: tuple[str, ...] = field(default=())
    own_command: OwnCommand = field(default_factory=OwnCommand)
    ci_job: TestJob | None = None

    @cached_property
    def servers(self) -> Servers:
        return Servers(self.project, self.ci_job, self._command)

    @property
    def _command(self) -> Command:
        read_only = (*self.read_only, self.instruments)
        return Command(
            (), self.project.workspace.tree, self.package, {}, False, read_only, env=self.env
        )

    def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str = "",
        overlay: Overlay | None = None,
        read_only: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float = 120,
        keep_writes: bool = False,
        services: bool = True,
        on_base: bool = False,
    ) -> Completed:
        """Run without a network, after starting the services, by default in the package."""
        command = replace(
            self._command,
            argv=argv,
            cwd=cwd or self.package,
            overlay=overlay or {},
            keep_writes=keep_writes,
            read_only=(*self._command.read_only, *read_only),
            writable=writable,
            env={**self.env, **(env or {})},
            stdin=stdin,
            timeout=timeout,
        )
        if not services:
            return self.project.sandbox.run(command)
        return self.servers.run(command, on_base=on_base)
