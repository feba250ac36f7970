"""What tox and nox say that the tests need."""

import ast
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field

from gates.languages.python.install.manifest import Manifest
from gates.languages.python.project.files import (
    Files,
    Table,
    join,
    parse_ini,
    string,
    strings,
    table,
)
from gates.languages.python.syntax.source import read_for_hints
from gates.sandbox.command import TREE

# The options that change a verdict. The rest choose reports, speed or which tests to run.
_VALUE_OPTIONS = ("-W", "-c", "-o", "--import-mode", "--ds", "--dc", "--asyncio-mode")
_FLAGS = ("--strict-markers", "--strict-config")
_CONDITION = re.compile(r"([\w.,!{} -]+):\s+(.*)")


@dataclass
class Recipe:
    lines: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    pytest_args: list[str] = field(default_factory=list)
    folder: str = ""  # where tox runs the tests, if it says


def read_recipe(files: Files, manifest: Manifest, python: str) -> Recipe:
    """`python` is the version that will run, such as `3.12`."""
    settings = _tox_toml(files, manifest) or _tox_ini(files, manifest, python)
    recipe = Recipe(groups=_names(strings(settings, "dependency_groups")))
    recipe.lines = [_substitute(line, ".") for line in strings(settings, "deps")]
    recipe.lines += [f".[{extra}]" for extra in _names(strings(settings, "extras"))]
    for name, value in table(settings, "set_env").items():
        text = _substitute(value, "<root>") if isinstance(value, str) else "{"
        if "{" not in text and re.fullmatch(r"(?!PIP_|UV_|COVERAGE_|PYTHONHASH|PYTEST_)\w+", name):
            recipe.env[name] = text.replace("<root>", join(TREE, manifest.folder))
    commands = [words for words in settings.get("commands", []) if isinstance(words, list)]
    recipe.pytest_args = next(filter(None, map(_pytest_options, commands)), [])
    for place in strings(settings, "change_dir"):
        folder = join(manifest.folder, _substitute(place, "."))
        recipe.folder = folder if any(p.startswith(f"{folder}/") for p in files.paths) else ""
    if not recipe.lines and not recipe.groups:
        recipe.lines = _nox_installs(files.read(join(manifest.folder, "noxfile.py")))
    return recipe


def _names(lines: list[str]) -> list[str]:
    return re.findall(r"[\w.-]+", " ".join(lines))


def _substitute(text: str, root: str) -> str:
    text = re.sub(r"\{(toxinidir|tox_root)}", root, text).replace("{/}", "/").replace("{:}", ":")
    return re.sub(r"\{env:\w+:([^{}]*)}", r"\1", text)


def _tox_toml(files: Files, manifest: Manifest) -> Table:
    tox = files.document(join(manifest.folder, "tox.toml"))
    settings = table(tox or table(manifest.pyproject, "tool", "tox"), "env_run_base")
    return settings if isinstance(settings.get("commands", []), list) else {}


def _tox_ini(files: Files, manifest: Manifest, python: str) -> Table:
    config = (
        files.document(join(manifest.folder, "tox.ini"))
        or parse_ini(string(manifest.pyproject, "tool", "tox", "legacy_tox_ini"))
        or files.document(join(manifest.folder, "setup.cfg"))
    )
    factors = {"py", "py3", f"py{python}", f"py{python.replace('.', '')}", python, "test", "tests"}
    factors |= {"sqlite", "sqlite3"}  # Of the databases on offer, this one needs no server.
    sections = ("testenv", "testenv:test", "testenv:tests", "testenv:unit")

    def lines(*keys: str) -> list[str]:
        text = "\n".join(string(config, section, key) for section in sections for key in keys)
        for _ in range(3):
            text = re.sub(r"\{\[([^\]]+)](\w+)}", lambda m: string(config, m[1], m[2]), text)
        chosen = []
        for line in strings(text.replace("\\\n", " ")):
            if not (condition := _CONDITION.fullmatch(line)):
                chosen.append(line)
            elif _applies(condition[1], factors):
                chosen.append(condition[2])
        return chosen

    commands = []
    for line in lines("commands"):
        with suppress(ValueError):
            commands.append(shlex.split(line))
    assignments = (line.partition("=") for line in lines("setenv", "set_env"))
    return {
        **{key: lines(key) for key in ("deps", "extras", "dependency_groups")},
        "set_env": {name.strip(): value.strip() for name, _, value in assignments},
        "commands": commands,
        "change_dir": lines("changedir", "change_dir"),
    }


def _applies(condition: str, factors: set[str]) -> bool:
    if braces := re.search(r"\{([^{}]*)}", condition):
        whole = re.search(rf"[^,]*{re.escape(braces[0])}(?:[^,{{]|\{{[^}}]*}})*", condition)
        if whole is None:
            return False
        spelled = (whole[0].replace(braces[0], choice, 1) for choice in braces[1].split(","))
        others = condition.replace(whole[0], "", 1)
        return any(_applies(text, factors) for text in (*spelled, others))
    return any(
        all((part.lstrip("!") in factors) != part.startswith("!") for part in choice.split("-"))
        for choice in condition.replace(" ", "").split(",")
    )


def _pytest_options(command: list[object]) -> list[str]:
    words = strings(command)
    start = next((at for at, word in enumerate(words) if word in ("pytest", "py.test")), len(words))
    kept = []
    for word, following in zip(words[start:], [*words[start + 1 :], "{"], strict=False):
        if word in _VALUE_OPTIONS and "{" not in following:
            kept += [word, following]
        elif word not in _VALUE_OPTIONS and "{" not in word:
            known = word in _FLAGS or word.startswith("-W") or word.split("=")[0] in _VALUE_OPTIONS
            kept += [word] if known else []
    return kept


def _nox_installs(source: bytes) -> list[str]:
    lines = []
    for session in read_for_hints(source).tree.body:
        if isinstance(session, ast.FunctionDef) and session.name in ("test", "tests", "unit"):
            for call in ast.walk(session):
                if isinstance(call, ast.Call) and ast.unparse(call.func).endswith(".install"):
                    words = [word.value for word in call.args if isinstance(word, ast.Constant)]
                    text = re.sub(r"^(-[rce])\n", r"\1 ", "\n".join(strings(words)), flags=re.M)
                    lines += strings(text)
    return lines
