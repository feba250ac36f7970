"""Looks for the config under which a repository's tests run. Each proposal is tried by running."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import tomlkit
from tomlkit.exceptions import TOMLKitError

from bot.generate.registry import KEYLESS, PROVIDERS, resolve
from bot.pipeline import SetupCheck, check_setup
from bot.settings.repository import SETUP_KEYS, parse_config
from bot.values.request import Request, Resources
from gates.errors import SetupError, UsageError
from gates.repo.git import git, git_text

MOST_PROPOSALS = 4
_MOST_FILES = 12
_ABOUT_SET_UP = re.compile(
    r"^(\.github/workflows/[^/]+|\.gitlab-ci\.yml|README\.\w+|CONTRIBUTING\.\w+)$"
    r"|(^|/)(pyproject\.toml|package\.json|tox\.ini|Makefile|conftest\.py|\.env\.(example|sample))$"
)

Adviser = Callable[[dict[str, str]], str]


@dataclass(frozen=True)
class FoundConfig:
    text: str  # the whole file
    check: SetupCheck  # of that config
    works: bool


def find_config(request: Request, resources: Resources, text: str) -> FoundConfig:
    """`text` is the present file. Its comments and its other keys are kept."""
    attempts: dict[str, str] = {}
    adviser = cache(lambda: _adviser(request, resources))
    while True:
        config = parse_config(text.encode())
        check = check_setup(request.model_copy(update={"config": config}), resources)
        fault, line = _fault(check)
        attempts[text] = fault
        if not fault or not check.packages or len(attempts) > MOST_PROPOSALS:
            return FoundConfig(text, check, works=not fault)
        # Our own advice costs nothing, unless it has a blank that someone must fill in.
        proposed = text if re.search(r'"<|"\.\.\."', line) else _with(text, line, extend=True)
        if proposed in attempts:
            proposed = _with(text, adviser()(attempts), extend=False)
        if proposed in attempts:
            return FoundConfig(text, check, works=False)
        resources.recorder.event("progress", text=f"Trying this config:\n{proposed.strip()}")
        text = proposed


def _fault(check: SetupCheck) -> tuple[str, str]:
    """What is wrong, if anything, and the line that we know for it."""
    for found in check.packages.values():
        if isinstance(found, SetupError):
            return f"{found}\n{found.output}", found.config_line
        if found.is_mostly_red or not found.passed:
            return f"{found.passed} tests pass, and {found.failed} fail.\n{found.errors}", ""
    return "" if check.packages and not check.result.failure else check.result.reason, ""


def _with(text: str, lines: str, *, extend: bool) -> str:
    """The text as it was, if the lines are not valid config."""
    document = tomlkit.parse(text)
    try:
        for key, value in tomlkit.parse(lines).unwrap().items():
            if key == "dependencies" and extend:
                value = list(dict.fromkeys([*parse_config(text.encode()).dependencies, *value]))
            if key in SETUP_KEYS:
                document[key] = value
        parse_config(document.as_string().encode())
    except (TOMLKitError, UsageError):
        return text
    return document.as_string()


def _adviser(request: Request, resources: Resources) -> Adviser:
    name = resolve(request.generator, resources.settings)
    if name == KEYLESS:
        return lambda attempts: ""
    from bot.generate.loop.caller import Caller
    from bot.generate.loop.setup_advice import advise

    caller = Caller(PROVIDERS[name](resources.settings), resources)
    return lambda attempts: advise(caller, _files(request.repo), attempts)


def _files(repo: Path) -> dict[str, str]:
    """Committed files only, since others may hold secrets."""
    paths = git_text(repo, "ls-tree", "-rz", "--name-only", "HEAD").split("\0")
    paths.sort(key=lambda path: (path.count("/") if not path.startswith(".github") else 0, path))
    wanted = [path for path in paths if _ABOUT_SET_UP.search(path)][:_MOST_FILES]
    texts = {p: git(repo, "cat-file", "blob", f"HEAD:{p}").decode(errors="replace") for p in wanted}
    return {"Some of its files": "\n".join(paths[:150]), **texts}
