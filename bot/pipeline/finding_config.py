"""Looks for the config under which a repository's tests run. Each proposal is tried by running."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from bot.pipeline.checking import SetupCheck, check_setup
from bot.settings.repository import SETUP_KEYS, parse_config
from bot.values.request import Request, Resources
from gates.errors import SetupError, UsageError
from gates.repo.git import git, git_text
from gates.repo.workspace import Workspace

MOST_PROPOSALS = 4
_MOST_FILES = 12
_ABOUT_SET_UP = re.compile(
    r"^(\.github/workflows/[^/]+|\.gitlab-ci\.yml|README\.\w+|CONTRIBUTING\.\w+)$"
    r"|(^|/)(pyproject\.toml|package\.json|tox\.ini|Makefile|conftest\.py|\.env\.(example|sample))$"
)

Adviser = Callable[[Workspace, dict[str, str]], str]


@dataclass(frozen=True)
class FoundConfig:
    text: str  # the whole file
    check: SetupCheck  # of that config
    works: bool


def find_config(
    request: Request, resources: Resources, adviser: Adviser, *, text: str = "", package: str = ""
) -> FoundConfig:
    """`text` is the present file, whose comments and other keys are kept.

    For one `package`, the request's config stays, and only the further lines are found.
    """
    attempts: dict[str, str] = {}
    while True:
        config = (
            request.config.with_lines(text, package) if package else parse_config(text.encode())
        )
        check = check_setup(
            request.model_copy(update={"config": config}), resources, package=package
        )
        failing, fault, line = _fault(check)
        attempts[text] = fault
        if not fault or not check.packages or len(attempts) > MOST_PROPOSALS:
            return FoundConfig(text, check, works=not fault)
        # Lines for one package of several must not reach the others.
        within = check.folders[failing] if failing and len(check.folders) > 1 else ""
        # Our own advice costs nothing, unless it has a blank that someone must fill in.
        has_blank = re.search(r'"<|"\.\.\."', line)
        proposed = text if has_blank else _with(text, line, within, extend=True)
        if proposed in attempts and check.workspace:
            proposed = _with(text, adviser(check.workspace, attempts), within, extend=False)
        if proposed in attempts:
            return FoundConfig(text, check, works=False)
        resources.recorder.event("progress", text=f"Trying this config:\n{proposed.strip()}")
        text = proposed


def _fault(check: SetupCheck) -> tuple[str, str, str]:
    """The first package that fails, what is wrong, and the line that we know for it."""
    for name, found in check.packages.items():
        if isinstance(found, SetupError):
            return name, f"{name}: {found}\n{found.output}", found.config_line
        if found.is_mostly_red or not found.passed:
            counts = f"{found.passed} tests pass, and {found.failed} fail."
            return name, f"{name}: {counts}\n{found.errors}", ""
    return "", "" if check.packages and not check.result.failure else check.result.reason, ""


def _with(text: str, lines: str, package: str, *, extend: bool) -> str:
    """The text as it was, if the lines are not valid config."""
    document = tomlkit.parse(text)
    try:
        for key, value in tomlkit.parse(lines).unwrap().items():
            if key == "dependencies" and extend:
                known = parse_config(text.encode()).project_options(package=package).dependencies
                value = list(dict.fromkeys([*known, *value]))
            if key in SETUP_KEYS and package:
                packages = document.setdefault("packages", tomlkit.table(is_super_table=True))
                packages.setdefault(package, tomlkit.table())[key] = value
            elif key in SETUP_KEYS:
                document[key] = value
        parse_config(document.as_string().encode())
    except (TOMLKitError, UsageError):
        return text
    return document.as_string()


def setup_files(repo: Path, commit: str) -> dict[str, str]:
    """Committed files only, since others may hold secrets."""
    paths = git_text(repo, "ls-tree", "-rz", "--name-only", commit).split("\0")
    paths.sort(key=lambda path: (path.count("/") if not path.startswith(".github") else 0, path))
    wanted = [path for path in paths if _ABOUT_SET_UP.search(path)][:_MOST_FILES]
    texts = {
        p: git(repo, "cat-file", "blob", f"{commit}:{p}").decode(errors="replace") for p in wanted
    }
    return {"Some of its files": "\n".join(paths[:150]), **texts}
