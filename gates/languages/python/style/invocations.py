"""How a project calls its formatters and linters: in pre-commit, tox, make, scripts and CI."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gates.languages.python.project.files import Files, Table, is_within, join, listed, tables
from gates.repo.patterns import glob_matches, search

_HOOKS = {"ruff": "ruff check", "ruff-check": "ruff check", "ruff-format": "ruff format"}
TOOLS = ("ruff check", "isort", "black", "ruff format", "flake8", "pycodestyle", "mypy", "pyright")

_SCRIPTS = ("tox.ini", "Makefile", "justfile", "noxfile.py", "pyproject.toml", "tox.toml")
_CI = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|scripts?/(lint|check)[\w.-]*")
_COMMAND = re.compile(
    r"(?:^\s*@?|commands\s*=|\brun:|\brun\b(?: +--\S+(?: [\w-]+)?)*?|\s-m|\buvx|&&|^\s*- )\s*"
    r"(?P<tool>ruff +check|ruff +format|isort|black|flake8|pycodestyle|mypy|pyright)"
    r"(?P<rest>(?: +[^&|;#]*)?)(?:$|[&|;#])"
)
# Only what decides which code passes is taken over; how a tool reports and fixes is ours to say.
_VALUED = re.compile(
    r"--(extend-)?(select|ignore|exclude)|--(max-)?line-length|--max-complexity|--per-file-ignores"
    r"|--config(-file)?|--profile|--(target|python)-version|-[lt]"
)
_FLAGS = re.compile(
    r"--strict|--preview|-[SC]|--skip-(string-normalization|magic-trailing-comma)"
    r"|--ignore-missing-imports|--(disallow|check|warn)-[\w-]+|--force-(single|sort)-[\w-]+"
)


@dataclass(frozen=True)
class Invocation:
    tool: str
    options: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    covers: bool | None = None  # None when it names no files, so that the tool's settings decide


def invocations(files: Files, folder: str, path: str) -> Iterator[Invocation]:
    """Those declared in `folder`, each with whether it takes in `path`, which is relative to it."""
    yield from _hooks(files.section(join(folder, ".pre-commit-config.yaml")) or {}, path)
    scripts = [join(folder, name) for name in _SCRIPTS]
    if folder == ".":
        scripts += sorted(filter(_CI.fullmatch, files.paths))
    for script in scripts:
        text = files.text(script).replace("\\\n", " ")
        plugins = tuple(sorted(set(re.findall(r"(?m)^\s+(flake8-[\w-]+|pep8-naming)\b", text))))
        for line in _command_lines(script, text):
            if (found := _COMMAND.search(line)) and (words := _words(found["rest"])) is not None:
                tool = " ".join(found["tool"].split())
                options, targets = _split(words)
                may_fail = re.match(r"\|\|\s*(true|echo|:)", line[found.end("rest") :])
                covers = False if may_fail else _names(targets, path)
                if "--exit-zero" not in words and "--version" not in words:
                    yield Invocation(tool, options, plugins if tool == "flake8" else (), covers)


def _command_lines(script: str, text: str) -> Iterator[str]:
    in_dependencies = False
    for line in text.splitlines():
        if len(line) > 500:
            continue
        if script.endswith((".toml", ".py")):
            # As `check = "flake8 src"`, `["mypy", "src"]` or `session.run("mypy", "src")`.
            quoted = re.findall(r"[\"']([^\"']*)[\"']", line)
            is_list = re.search(r"\brun\(|^\s*\[ *[\"']|commands = \[\[", line)
            yield from [" ".join(quoted)] if is_list else (q for q in quoted if " " in q)
            continue
        if script.endswith(".ini") and line[:1].strip():
            in_dependencies = not line.startswith("commands")
        is_list_of_names = re.fullmatch(r"\s*- \w+\s*", line)
        if not (in_dependencies or is_list_of_names):
            yield line


def _words(rest: str) -> list[str] | None:
    """None for a requirement, such as `black >= 24`."""
    if re.match(r"\s*[<>=~!:@]", rest):
        return None
    try:
        return shlex.split(re.sub(r"\{(?:pos)?args:?([^}]*)\}", r"\1", rest))
    except ValueError:
        return None


def _split(words: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    options, targets, remaining = [], [], iter(words)
    for word in remaining:
        name, equals, _ = word.partition("=")
        if _VALUED.fullmatch(name):
            joint = "=" if name.startswith("--") else ""
            options.append(word if equals else f"{name}{joint}{next(remaining, '')}")
        elif _FLAGS.fullmatch(word):
            options.append(word)
        elif not word.startswith("-"):
            targets.append(word)
    return tuple(option for option in options if not re.search(r"[${]", option)), targets


def _names(targets: Sequence[str], path: str) -> bool | None:
    if not targets or any(re.search(r"[${]", target) for target in targets):
        return None
    return any(is_within(path, join(".", t)) or glob_matches(f"/{t}", path) for t in targets)


def _hooks(config: Table, path: str) -> Iterator[Invocation]:
    for hook in (hook for repo in tables(config, "repos") for hook in tables(repo, "hooks")):
        name = str(hook.get("id"))
        tool = _HOOKS.get(name, name.removesuffix("-jupyter"))
        if tool not in TOOLS or listed(hook.get("stages")) == ["manual"]:
            continue
        words = [word for argument in listed(hook.get("args")) for word in argument.split(" ")]
        plugins = listed(hook.get("additional_dependencies")) if tool == "flake8" else []
        covers = _hook_covers(config, path) and _hook_covers(hook, path)
        takes_files = hook.get("pass_filenames") is not False
        yield Invocation(tool, _split(words)[0], tuple(plugins), covers and (takes_files or None))


def _hook_covers(table: Table, path: str) -> bool:
    included = search(str(table.get("files", "")), path) is not False
    return included and not search(str(table.get("exclude", "^$")), path)
