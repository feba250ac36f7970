"""What a repository may say about how its tests run."""

from pathlib import Path

from gates.values import Frozen


class ProjectOptions(Frozen):
    setup: str = ""  # a shell command, run with the network after the usual install
    services: str = ""  # a shell command that starts what the tests need, in their sandbox
    dependencies: tuple[str, ...] = ()  # further packages, or tighter versions
    python: str = ""
    test_command: str = ""  # the project's own, where it cannot be worked out
    test_args: tuple[str, ...] = ()  # further arguments for the test runner
    env: dict[str, str] = {}
    use_environment: Path | None = None  # the developer's own, on a local run only
