"""The command with which a project runs its own tests."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from gates.ci.commands import SimpleCommand, commands_of
from gates.ci.job import Step
from gates.contract.options import ProjectOptions
from gates.errors import SetupError
from gates.languages.python.project.files import is_within, join
from gates.languages.python.project.roles import is_test
from gates.repo.workspace import Workspace


class Framework(StrEnum):
    PYTEST = "pytest"
    DJANGO = "Django"
    UNITTEST = "unittest"


# These only measure, show or divide a run. Those of the first kind can take a value.
_PYTEST_DROPPED_WITH_VALUE = re.compile(
    r"--(cov(-config|-report|-context|-fail-under)?|junit.*|numprocesses|maxprocesses|dist|tb|color"
    r"|durations.*|maxfail|splits|group|shard.*|html|report-log|basetemp|(benchmark|log|json)-.*)"
    r"|-[nr]"
)
_PYTEST_DROPPED = re.compile(
    r"--(cov-.*|no-cov.*|verbose|quiet|exitfirst|lf|ff)|-([nr].+|[vqxsl]+)"
)
_FOR_JAVASCRIPT = re.compile(r"(p?npm|npx|yarn|bun|node|jest|vitest|mocha)\b")
_TAKES_A_PATH = ("-c", "--ignore", "--deselect", "--rootdir", "--confcutdir")
_KEPT = {
    Framework.DJANGO: (
        "--settings",
        "--configuration",
        "--testrunner",
        "--exclude-tag",
        "--pythonpath",
    ),
    Framework.UNITTEST: ("-s", "--start-directory", "-t", "--top-level-directory"),
}
_DECLARES_TOOLS = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(cfg|py)|tox\.ini|noxfile\.py|Pipfile|[^/]*requirements.*\.(txt|in))$"
)


@dataclass(frozen=True)
class OwnCommand:
    framework: Framework = Framework.PYTEST
    start: tuple[str, ...] = ("-m", "pytest")  # the words after `python`
    options: tuple[str, ...] = ()  # only those that can change a result
    folder: str = "."

    def __str__(self) -> str:
        return shlex.join(["python", *self.start, *self.options])


def runs_tests(command: SimpleCommand) -> bool:
    return bool(_start_of(command)) or command.program in ("tox", "nox")


def find_own_command(
    workspace: Workspace, package: str, options: ProjectOptions, in_ci: SimpleCommand | None
) -> OwnCommand:
    """From `test_command`, or else from the CI, or else from the files."""
    # In a repository of two languages, the command may be the other's.
    if options.test_command and not _FOR_JAVASCRIPT.match(options.test_command):
        commands = commands_of(workspace, Step(options.test_command, package))
        if own := next(filter(None, (_read(workspace, package, c) for c in commands)), None):
            return own
        raise SetupError(
            "Reading `test_command`",
            "it runs none of pytest, `python -m unittest` and `manage.py test`, so the result of "
            "each test could not be read. Name one of those",
        )
    # `test_args` are pytest's.
    if in_ci and not options.test_args and (own := _read(workspace, package, in_ci)):
        return own
    if options.test_args or "pytest" in str(options.dependencies) or uses_pytest(workspace):
        return OwnCommand(folder=package)
    for script in ("manage.py", "src/manage.py"):
        if b"execute_from_command_line" in (workspace.read(join(package, script)) or b""):
            folder = join(package, posixpath.dirname(script))
            return OwnCommand(Framework.DJANGO, ("manage.py", "test"), (), folder)
    if any(b"django" in text for text in _test_texts(workspace)):
        return OwnCommand(folder=package)  # A script of its own sets Django up.
    return OwnCommand(Framework.UNITTEST, ("-m", "unittest"), (), package)


def uses_pytest(workspace: Workspace) -> bool:
    """False only where every sign says that the project's tests are unittest's."""
    texts = list(_test_texts(workspace))
    return (
        not any(b"TestCase" in text for text in texts)
        or any(re.search(rb"(?m)^(def test|(import|from) pytest)", text) for text in texts)
        or any(
            posixpath.basename(path) in ("conftest.py", "pytest.ini")
            or (_DECLARES_TOOLS.search(path) and b"pytest" in (workspace.read(path) or b""))
            for path in workspace.tracked
        )
    )


def _test_texts(workspace: Workspace) -> Iterator[bytes]:
    return (workspace.read(path) or b"" for path in workspace.tracked if is_test(path))


def _start_of(command: SimpleCommand) -> tuple[Framework, tuple[str, ...], Sequence[str]] | None:
    """The framework, the words that start it, and the rest."""
    program, words = command.program, command.words
    rest = words[2 if words[0] == "-m" else 1 :]
    if program in ("pytest", "py.test"):
        return Framework.PYTEST, ("-m", "pytest"), rest
    if program == "unittest":
        return Framework.UNITTEST, ("-m", "unittest"), rest
    if rest[:1] == ("test",) and program in ("django", "django-admin"):
        return Framework.DJANGO, ("-m", "django", "test"), rest[1:]
    if rest[:1] == ("test",) and program == "manage.py":
        return Framework.DJANGO, (posixpath.normpath(words[0]), "test"), rest[1:]
    return None


def _read(workspace: Workspace, package: str, command: SimpleCommand) -> OwnCommand | None:
    if not (found := _start_of(command)):
        return None
    framework, start, rest = found
    if framework is Framework.PYTEST:
        # Its options may hold paths, which mean nothing from another folder.
        options = _pytest_options(workspace, package, rest) if command.folder == package else ()
        return OwnCommand(framework, start, tuple(options), package)
    if start[0] != "-m" and join(command.folder, start[0]) not in workspace.tracked:
        return None
    if rest[:1] == ("discover",) and rest[1:2] and rest[1][:1] != "-":
        rest = ("-s", *rest[1:])
    kept = [pair for pair in _paired(rest) if pair[0].partition("=")[0] in _KEPT[framework]]
    return OwnCommand(framework, start, sum(kept, ()), command.folder)


def _paired(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each option, with the word after it if that could be its value. None that needs a shell."""
    for word, following in zip(words, (*words[1:], "-"), strict=False):
        is_alone = following.startswith("-") or (word.startswith("--") and "=" in word)
        pair = (word,) if is_alone else (word, following)
        if word.startswith("-") and word != "--" and not re.search(r"[$`]", " ".join(pair)):
            yield pair


def _pytest_options(workspace: Workspace, package: str, words: Sequence[str]) -> Iterator[str]:
    for option, *value in _paired(words):
        name = option.partition("=")[0]
        if _PYTEST_DROPPED_WITH_VALUE.fullmatch(name) or _PYTEST_DROPPED.fullmatch(name):
            continue
        place = join(package, "".join(value).partition("::")[0])
        names_tests = re.search(r"[*>]", place) or any(
            is_within(p, place) for p in workspace.tracked
        )
        is_valued = name in (*_TAKES_A_PATH, "-m", "-k", "-o", "-p", "-W")
        yield from (option, *(value if is_valued or not names_tests else ()))
