"""What a sandbox is asked to run, and what comes back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gates.values import Overlay

# In `argv` and in the values of `env`, stands for the place where the command sees the tree.
TREE = "{tree}"


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    tree: Path  # seen through a copy that is thrown away, unless `keep_writes`
    cwd: str = "."  # within the tree
    overlay: Overlay = field(default_factory=dict)
    keep_writes: bool = False
    read_only: Sequence[Path] = ()  # seen at their own paths
    writable: Sequence[Path] = ()  # seen at their own paths
    # Beside HOME, TMPDIR and LANG. A PATH given here goes in front of the system's.
    env: Mapping[str, str] = field(default_factory=dict)
    network: bool = False  # install steps only; brings the operator's index and CA settings
    hosts: Sequence[str] = ()  # further names for the sandbox's own loopback address
    stdin: bytes = b""
    timeout: float = 120
    memory_mb: int = 2048

    def arguments(self, tree: str) -> list[str]:
        return [word.replace(TREE, tree) for word in self.argv]

    def variables(self, tree: str, defaults: Mapping[str, str]) -> dict[str, str]:
        own = {name: value.replace(TREE, tree) for name, value in self.env.items()}
        path = ":".join(filter(None, (own.get("PATH"), defaults["PATH"])))
        return {**defaults, **own, "PATH": path}


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: bytes  # capped
    stderr: bytes  # capped
    timed_out: bool
    seconds: float

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.timed_out

    def tail(self, characters: int = 2000) -> str:
        return (self.stdout + self.stderr).decode(errors="replace").strip()[-characters:]


class Sandbox(Protocol):
    @property
    def isolates(self) -> bool:
        """False under --no-sandbox, where commands share the machine's ports and files."""

    def run(self, command: Command) -> Completed:
        """Run to the end or the timeout, leaving no process behind. Safe to call from threads."""
