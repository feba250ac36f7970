"""Finding the job that runs a package's tests, and what that job does first."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from gates.ci.commands import ENVIRONMENT_MANAGERS, SimpleCommand, commands_of, lines_of
from gates.ci.containers import servers_started
from gates.ci.github import github_jobs
from gates.ci.gitlab import gitlab_jobs
from gates.ci.job import PORTS, Job, Server, Step
from gates.repo.workspace import Workspace

# Programs that install, fetch, wait or check. We do those things ourselves, or have no need to.
SKIPPED_PROGRAMS = (
    *("pip", "pip3", "pipx", "uvx", "venv", "virtualenv", "ensurepip", "build", "twine", "tox"),
    *("nox", "apt", "apt-get", "add-apt-repository", "apk", "brew", "docker", "docker-compose"),
    *("systemctl", "service", "redis-server", "curl", "wget", "git", "sleep", "playwright"),
    *("corepack", "ruff", "flake8", "black", "isort", "mypy", "pyright", "pylint", "pre-commit"),
    *("codespell", "bandit", "sphinx-build", "mkdocs", "eslint", "prettier"),
)
NODE_MANAGERS = ("npm", "yarn", "pnpm", "bun")
_DO_NOTHING = (
    *SKIPPED_PROGRAMS,
    *ENVIRONMENT_MANAGERS,
    "echo",
    "set",
    "source",
    ".",
    "ls",
    "if",
    "fi",
)
# These would redirect our own tools, or only change how a run is shown.
_NOT_PASSED_ON = re.compile(
    r"PATH|HOME|TMPDIR|VIRTUAL_ENV|PYTHONHASHSEED|(PIP|UV|COVERAGE|PYTEST|TESTWRIGHT)_.*|.*COLORS?"
)
_SPECIAL_PURPOSE = re.compile(
    r"e2e|end.to.end|playwright|cypress|browser|selenium|integration|bench|nightly|release|deploy"
    r"|publish|docs|lint",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class TestJob:
    path: str
    command: SimpleCommand  # the one that runs the tests
    preparation: tuple[Step, ...]
    servers: tuple[Server, ...]
    versions: Mapping[str, tuple[str, ...]]  # by "python" and "node", from all of its matrix
    installs: tuple[str, ...] = ()  # the packages that its steps name to pip

    @property
    def variables(self) -> dict[str, str]:
        return passed_on(self.command.variables)


def passed_on(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in variables.items()
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and "\0" not in value
        if not _NOT_PASSED_ON.fullmatch(name)
    }


def find_job(
    workspace: Workspace, package: str, runs_tests: Callable[[SimpleCommand], bool]
) -> TestJob | None:
    """Of several, the plainest: an everyday job that needs the fewest servers."""
    found = [
        (job, test_job)
        for job in (*github_jobs(workspace), *gitlab_jobs(workspace))
        for test_job in _test_jobs(workspace, job, package, runs_tests)
    ]

    def plainness(pair: tuple[Job, TestJob]) -> tuple[int, ...]:
        job, servers = pair[0], pair[1].servers
        return (
            pair[1].command.folder != package,
            bool(_SPECIAL_PURPOSE.search(f"{job.path.rpartition('/')[2]} {job.name}")),
            sum(server.name not in PORTS for server in servers),
            len(servers),
        )

    if not found:
        return None
    first, chosen = min(found, key=plainness)
    rows = [job for job, _ in found if (job.path, job.name) == (first.path, first.name)]
    versions = {
        runtime: tuple(dict.fromkeys(filter(None, (row.versions.get(runtime) for row in rows))))
        for runtime in ("python", "node")
    }
    return replace(chosen, versions=versions)


def _test_jobs(
    workspace: Workspace, job: Job, package: str, runs_tests: Callable[[SimpleCommand], bool]
) -> Iterator[TestJob]:
    """The job up to its first command that runs the package's tests, if it has one."""
    servers, preparation = list(job.servers), list[Step]()
    lasting: dict[str, str] = {}
    installs: list[str] = []
    for written in job.steps:
        step = replace(written, variables={**lasting, **written.variables})
        acting: list[int] = []
        for command in commands_of(workspace, step):
            if not runs_tests(command):
                servers += servers_started(workspace, command)
                installs += _named_to_pip(command)
                lasting |= _kept_for_later_steps(command)
                acting += [] if _does_nothing(command) else [command.line]
            elif _is_for(command, package):
                if acting and acting[0] < command.line:
                    before = "\n".join(lines_of(step.script)[: command.line])
                    preparation.append(replace(step, script=before))
                elif acting:
                    preparation.append(_before_the_last_command(step, command.line))
                unique = {server.name: server for server in reversed(servers)}
                steps, started = tuple(preparation), tuple(unique.values())
                yield TestJob(job.path, command, steps, started, {}, tuple(installs))
                return
            else:
                acting.clear()  # The step is about another package.
                break
        preparation += [step] if acting else []


def _is_for(command: SimpleCommand, package: str) -> bool:
    """A command at the root that names no folder of the package may be about another."""
    if package in (".", command.folder) or command.folder.startswith(f"{package}/"):
        return command.folder == "." or package != "."
    paths = [word for word in command.words if "/" in word and not word.startswith("-")]
    return command.folder == "." and (not paths or any(package in path for path in paths))


def _before_the_last_command(step: Step, line: int) -> Step:
    *earlier, last = lines_of(step.script)[: line + 1]
    return replace(step, script="\n".join([*earlier, last.rpartition("&&")[0]]))


def _does_nothing(command: SimpleCommand) -> bool:
    installs = command.words[1:2] in ((), ("ci",), ("i",), ("install",), ("add",))
    return command.program in _DO_NOTHING or (command.program in NODE_MANAGERS and installs)


def _named_to_pip(command: SimpleCommand) -> list[str]:
    """Without versions. A word after an option such as `-r` is a file or an address."""
    words = command.words
    if "install" not in words[:3] or not {"pip", "pip3"} & {*words[:2]}:
        return []
    pairs = list(pairwise(words[words.index("install") :]))
    if any(re.match(r"-i$|--(extra-)?index", word) for word in words):
        return []  # The same name may be a stranger's on our index.
    named = (
        re.fullmatch(r"([A-Za-z][\w-]*)(\[.*\])?([<>=!~].*)?", word)
        for before, word in pairs
        if before in ("-U", "--upgrade", "-q", "--user", "--system") or before[:1] != "-"
    )
    return [found[1] for found in named if found]


def _kept_for_later_steps(command: SimpleCommand) -> dict[str, str]:
    # Each sandbox has a new home. Git takes this variable where no file names an address.
    if command.words[:-1] == ("git", "config", "--global", "user.email"):
        return {"EMAIL": command.words[-1]}
    found = re.fullmatch(r"echo (\w+)=([^$`]*?) ?>> ?\$\{?GITHUB_ENV\}?", " ".join(command.words))
    return {found[1]: found[2]} if found else {}
